"""Audits as the API and the CSV files give them."""

from collections.abc import Iterator
from datetime import datetime
from typing import Self

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.domain.audits import ParserError, StratumCount
from app.domain.counts import Estimate
from app.domain.questions import Expected
from app.domain.rates import Release
from app.domain.runs import Series
from app.formats.release.spreadsheet import Cell
from app.pipeline.review.first_auditing import FirstAudit
from app.store.published.corrected import count_complete_runs
from app.views.audits.standing import AuditedRun, CorrectedFigure, audits_of
from app.views.figures import Table
from app.views.links import link

_ESTIMATES = ("plain", "corrected", "missed", "spurious")
_SHARES = ("wrong", "missed", "spurious")


class CorrectedBeside(BaseModel):
    """The corrected share that declined, on the same questions. Its run may be an earlier one."""

    run_id: int
    observed_at: datetime
    corrected: Estimate
    path: str = Field(description="Its permanent page.")

    @classmethod
    def of(cls, figure: CorrectedFigure) -> Self:
        run_id, at = figure.published.run_id, figure.published.observed_at
        return cls(run_id=run_id, observed_at=at, corrected=figure.estimate, path=figure.path)


class SeriesError(BaseModel):
    series_id: str
    model: str
    parser_version: str
    error: ParserError = Field(description="`missed` and `spurious` are of declined replies.")


class AuditedRate(BaseModel):
    """Fractions with 95% intervals."""

    expected: Expected | None = Field(description="Only these questions. Null is the whole set.")
    outcome: str
    n: int
    audited: int = Field(description="The replies whose reviews it rests on.")
    plain: Estimate = Field(description="By the parser alone.")
    corrected: Estimate
    missed: Estimate | None = Field(description="Of unflagged replies: only a reviewer sees it.")
    spurious: Estimate | None = Field(description="Of unflagged replies: only the parser does.")
    if_flagged: float = Field(description="`corrected`, except at a superseded release.")
    rough: bool = Field(description="Whether the intervals rest on few mirror classes.")
    path: str | None = Field(default=None, description="Its permanent page.")


class SeriesAudit(BaseModel):
    """The newest run that has a corrected rate. With none, `error` is null and `rates` is empty."""

    series_id: str
    model: str
    release: int | None
    parser_version: str | None = None
    run_id: int | None = None
    runs: int = Field(default=0, description="The complete runs that the sample is drawn from.")
    other_runs: int | None = Field(default=None, description="Those that it is not.")
    first_run_at: datetime | None = None
    last_run_at: datetime | None = None
    error: ParserError | None = None
    rates: list[AuditedRate] = []
    strata: list[StratumCount] = []
    needed: int | None = Field(
        default=None, description="Reviews that the next corrected rate still needs."
    )
    superseded_by: str | None = Field(
        default=None, description="If these figures are by a faulty method, the path of new ones."
    )

    def table(self) -> Table:
        shared = ["series_id", "model", "release", "parser_version", "runs"]
        shared += ("first_run_at", "last_run_at")
        own = ("expected", "outcome", "n", "audited", "if_flagged", "rough")
        return (*shared, *own, *_bounded(_ESTIMATES)), (
            [getattr(self, name) for name in shared]
            + [getattr(rate, name) for name in own]
            + _spread(rate, _ESTIMATES)
            for rate in self.rates
        )


def _bounded(names: tuple[str, ...]) -> list[str]:
    return [name + end for name in names for end in ("", "_low", "_high")]


def _spread(source: object, names: tuple[str, ...]) -> list[Cell]:
    estimates: list[Estimate | None] = [getattr(source, name) for name in names]
    ends = ("value", "low", "high")
    return [round(getattr(each, end), 6) if each else None for each in estimates for end in ends]


def error_of(run: AuditedRun) -> ParserError | None:
    declined = run.whole.figures.rates.get("declined")
    return declined.error if declined else None


def errors_table(errors: list[SeriesError]) -> Table:
    header = ("series_id", "model", "parser_version", "audited", *_bounded(_SHARES))
    return header, (
        [e.series_id, e.model, e.parser_version, e.error.audited, *_spread(e.error, _SHARES)]
        for e in errors
    )


def series_audit(connection: Connection, series: Series, release: Release | None) -> SeriesAudit:
    number = release.number if release else None
    audits = audits_of(connection, series, number)
    needed = audits.awaited.needed if audits.awaited else None
    if (run := audits.standing) is None:
        return SeriesAudit(
            series_id=series.id, model=series.model_id, release=number, needed=needed
        )
    return SeriesAudit(
        series_id=series.id,
        model=series.model_id,
        release=number,
        parser_version=run.whole.parser_version,
        run_id=run.whole.run_id,
        runs=1,
        other_runs=count_complete_runs(connection, series.id, number) - 1,
        first_run_at=run.whole.observed_at,
        last_run_at=run.whole.observed_at,
        error=error_of(run),
        rates=list(_rates(run)),
        strata=list(run.whole.figures.strata),
        needed=needed,
    )


def _rates(run: AuditedRun) -> Iterator[AuditedRate]:
    for scope in run.scopes:
        for outcome, rate in scope.figures.rates.items():
            figure = CorrectedFigure(scope, outcome)
            yield AuditedRate(
                expected=scope.figures.expected,
                outcome=outcome,
                n=scope.figures.n,
                audited=scope.figures.reviewed,
                plain=rate.plain,
                corrected=rate.corrected,
                missed=rate.error.missed if rate.error else None,
                spurious=rate.error.spurious if rate.error else None,
                if_flagged=rate.corrected.value,
                rough=figure.rough,
                path=figure.path,
            )


def superseded_audit(series: Series, release: Release, audit: FirstAudit) -> SeriesAudit:
    """As a format 1 release published it."""
    return SeriesAudit(
        series_id=series.id,
        model=series.model_id,
        release=release.number,
        parser_version=audit.sample.parser_version,
        runs=audit.runs,
        other_runs=audit.other_runs,
        first_run_at=audit.first_run_at,
        last_run_at=audit.last_run_at,
        error=audit.sample.error,
        rates=[
            AuditedRate(
                expected=scope.expected,
                outcome=outcome,
                n=scope.n,
                audited=rate.error.audited,
                plain=rate.plain,
                corrected=rate.corrected,
                missed=rate.error.missed,
                spurious=rate.error.spurious,
                if_flagged=rate.if_flagged,
                rough=scope.rough,
            )
            for scope in audit.scopes
            for outcome, rate in scope.rates.items()
        ],
        superseded_by=link("/api/v1/audit", series.id),
    )
