"""The JSON shapes of timelines, the ranking and changes. Rates are fractions."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field

from app.domain.changes import ChangeNote, ChangeState, Direction, Flip, Shift
from app.domain.codes import OUTCOMES, Code
from app.domain.counts import Estimate
from app.domain.rates import rate_id
from app.domain.runs import Origin, Source
from app.stats.intervals import ROUGH_BELOW
from app.store.published.models import Model
from app.store.published.standings import UsedSet
from app.store.published.timelines import Measure, Point, Span
from app.views.changes import Told
from app.views.series_words import public_settings
from app.web.paging import Page
from app.web.public.timeline import Event


class OutcomeRate(BaseModel):
    rate_id: str | None = Field(description="Null for a mix of filters that no release holds.")
    count: int
    rate: Estimate | None = Field(description="With its 95% interval. Null if incomplete.")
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
                for outcome in OUTCOMES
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


class TimelinePage(Page[TimelineRun]):
    events: list[Event] = Field(description="Changes and annotations, of all pages.")


class RankedModel(BaseModel):
    rank: int | None = Field(description="By the parser-only share that declined, highest first.")
    model: Model
    run: TimelineRun


class RankingPage(Page[RankedModel]):
    question_set: UsedSet | None
    sets: list[UsedSet] = Field(description="Every set that `set` may name.")


class SeriesSummary(BaseModel):
    id: str
    set_id: int
    question_set: str
    set_version: str
    private: bool
    source: Source
    settings: dict[str, str] = Field(description="By label, as the model's page shows them.")
    first_run: datetime
    last_run: datetime

    @classmethod
    def of(cls, span: Span) -> Self:
        series = span.series
        return cls(
            id=series.id,
            set_id=series.set_id,
            question_set=series.set_name,
            set_version=series.set_version,
            private=series.private,
            source=series.source,
            settings=public_settings(series),
            first_run=span.first,
            last_run=span.last,
        )


class ModelWithSeries(BaseModel):
    model: Model
    series: list[SeriesSummary]


class ToldChange(BaseModel):
    id: int
    release: int
    model: str
    series_id: str
    question_set: str
    sentence: str
    observed_at: datetime = Field(description="The date of the run that revealed it.")
    last_before: datetime
    first_after: datetime
    gradual: bool
    confirmed: bool
    state: ChangeState
    notes: list[ChangeNote]
    headline: Shift
    others: list[Shift]
    directions: list[Direction]
    conversion: list[Code] | None = Field(description="A way of declining, and what it became.")
    flips: list[Flip] = Field(description="Empty for a private set.")

    @classmethod
    def of(cls, told: Told) -> Self:
        change, finding = told.change, told.change.finding
        return cls(
            id=change.id,
            release=change.release,
            model=change.model_id,
            series_id=change.series_id,
            question_set=change.set_name,
            sentence=told.sentence,
            observed_at=change.observed_at,
            last_before=finding.last_before,
            first_after=finding.first_after,
            gradual=finding.gradual,
            confirmed=change.confirmed_by is not None,
            state=told.state,
            notes=told.notes,
            headline=finding.headline,
            others=list(finding.others),
            directions=list(finding.directions),
            conversion=finding.conversion and list(finding.conversion),
            flips=list(told.flips),
        )
