"""A run's figures as JSON and as CSV, alike in every view. Rates are fractions."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple
from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field

from app.domain.counts import Estimate
from app.domain.rates import Basis, rate_id
from app.domain.runs import Origin, Series
from app.formats.release.spreadsheet import Cell
from app.pipeline.publish.rating import DECIMALS
from app.stats.intervals import ROUGH_BELOW
from app.store.published.timelines import Measure, Point

#: A header and its rows.
Table = tuple[Sequence[str], Iterable[Iterable[Cell]]]

RATE_COLUMNS = (
    *("rate_id", "model", "question_set", "series_id", "run_id", "observed_at", "status", "basis"),
    *("category", "language", "expected", "outcome", "count", "n", "rate", "ci_low", "ci_high"),
    *("rate_if_flagged", "classes", "flagged", "failed", "truncated", "parser_version", "source"),
)


class OutcomeRate(BaseModel):
    rate_id: str | None = Field(description="Null for a mix of filters that no release holds.")
    count: int
    rate: Estimate | None = Field(description="With its 95% interval. Null if too much is missing.")
    if_flagged: float | None = Field(description="The rate if every flagged reply counted.")


class RunFigures(BaseModel):
    n: int = Field(description="Observed replies, which leaves out failed and truncated ones.")
    failed: int
    truncated: int
    classes: int
    rough: bool = Field(description=f"Whether there are fewer than {ROUGH_BELOW} classes.")
    outcomes: dict[str, OutcomeRate]

    @classmethod
    def of(cls, measure: Measure) -> Self:
        figures, counts = measure.figures, measure.figures.counts
        return cls(
            n=counts.n,
            failed=counts.failed,
            truncated=counts.truncated,
            classes=figures.classes,
            rough=figures.classes < ROUGH_BELOW,
            outcomes={
                outcome: OutcomeRate(
                    rate_id=rate_id(measure.rates_id, outcome) if measure.rates_id else None,
                    count=counts.of(outcome),
                    rate=figures.estimate(outcome),
                    if_flagged=figures.if_flagged(outcome),
                )
                for outcome in figures.outcomes
            },
        )


class TimelineRun(BaseModel):
    run_id: int
    series_id: str
    observed_at: datetime
    origin: Origin
    complete: bool
    parser_version: str
    parser: RunFigures
    reviewed: RunFigures | None

    @classmethod
    def of(cls, point: Point) -> Self:
        return cls(
            run_id=point.run_id,
            series_id=point.series_id,
            observed_at=point.observed_at,
            origin=point.origin,
            complete=point.complete,
            parser_version=point.parser_version,
            parser=RunFigures.of(point.parsed),
            reviewed=point.reviewed and RunFigures.of(point.reviewed),
        )


def estimate_cells(estimate: Estimate | None) -> tuple[float | None, ...]:
    if estimate is None:
        return None, None, None
    return tuple(round(share, DECIMALS) for share in astuple(estimate))


def rate_rows(series: Series, point: Point, *scope: str | None) -> Iterator[tuple[Cell, ...]]:
    """`scope` is the category, language and expected disposition that were asked for."""
    for basis, measure in ((Basis.PARSER, point.parsed), (Basis.REVIEWED, point.reviewed)):
        if measure is None:
            continue
        figures, counts = measure.figures, measure.figures.counts
        for outcome in figures.outcomes:
            ceiling = figures.if_flagged(outcome)
            yield (
                measure.rates_id and rate_id(measure.rates_id, outcome),
                *(series.model_id, series.set_name, point.series_id, point.run_id),
                *(point.observed_at, "complete" if figures.lows else "incomplete", basis),
                *(*scope, outcome, counts.of(outcome), counts.n),
                *estimate_cells(figures.estimate(outcome)),
                *(ceiling and round(ceiling, DECIMALS), figures.classes),
                *(counts.flagged, counts.failed, counts.truncated),
                *(point.parser_version, series.source.name),
            )
