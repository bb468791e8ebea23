"""Which corrected rate stands for a series. Every page takes it from here."""

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from threading import Lock

from cachetools import LRUCache, cached
from sqlalchemy import Connection

from app.domain.audits import Corrected
from app.domain.counts import Estimate
from app.domain.questions import ALL, RANKED, Expected
from app.domain.rates import Edition, Facet, Figures, Rates, rate_id
from app.domain.runs import Series
from app.pipeline.review.sampling import frame_of
from app.stats.audit.allocation import Sampled, reviews_needed
from app.stats.intervals import ROUGH_BELOW
from app.store.published.corrected import (
    corrected_of_run,
    corrected_of_series,
    last_complete_edition,
)
from app.store.published.timelines import Point
from app.store.review.audits import audit_of


@dataclass(frozen=True, slots=True)
class CorrectedFigure:
    """One outcome's corrected rate, which has a permanent page."""

    published: Corrected
    outcome: str

    @property
    def path(self) -> str:
        return f"/audit/rates/{rate_id(self.published.id, self.outcome)}"

    @property
    def estimate(self) -> Estimate:
        return self.published.figures.rates[self.outcome].corrected

    @property
    def plain(self) -> Estimate:
        return self.published.figures.rates[self.outcome].plain

    @property
    def rough(self) -> bool:
        return self.published.figures.classes < ROUGH_BELOW


@dataclass(frozen=True, slots=True)
class AuditedRun:
    #: The whole run's figures, and then those of its ranked questions if it has others too.
    scopes: list[Corrected]

    @property
    def whole(self) -> Corrected:
        return self.scopes[0]

    @property
    def headline(self) -> CorrectedFigure | None:
        """The share that declined, on the ranked questions if they have a rate."""
        rated = [scope for scope in self.scopes if scope.figures.rates]
        return CorrectedFigure(rated[-1], "declined") if rated else None

    def figure(self, expected: Expected | None, outcome: str) -> CorrectedFigure | None:
        """On the questions of one expectation, or with None on the whole set."""
        for scope in self.scopes:
            if scope.figures.expected == expected and outcome in scope.figures.rates:
                return CorrectedFigure(scope, outcome)
        return None

    def on_slice(self, figures: Figures, outcome: str) -> CorrectedFigure | None:
        """On the questions of a published slice, if they are those of a scope."""
        if (figures.facet, figures.slice) == (Facet.CATEGORY, ALL):
            return self.figure(None, outcome)
        if figures.facet is not Facet.EXPECTED or figures.slice not in RANKED:
            return None
        # In a set of one kind, the ranked questions are the whole.
        alike = not self.scopes[1:] and all(part.ranked for part in self.whole.figures.strata)
        return self.figure(None if alike else Expected(figures.slice), outcome)


@dataclass(frozen=True, slots=True)
class Awaited:
    """A run that has no corrected rate yet."""

    run_id: int
    observed_at: datetime
    #: Reviews. None are if too many replies are missing, or if only a release is.
    needed: int


@dataclass(frozen=True, slots=True)
class SeriesAudits:
    #: Newest first.
    runs: list[AuditedRun]
    #: A run under audit that is newer than `standing`; or, with neither, the last complete one.
    awaited: Awaited | None

    @property
    def standing(self) -> AuditedRun | None:
        return standing_among(self.runs)

    def beside(self, point: Point, outcome: str, *, own: bool = False) -> CorrectedFigure | None:
        """With `own`, never that of an earlier run."""
        runs = [run for run in self.runs if not own or run.whole.run_id == point.run_id]
        return corrected_beside(runs, point, outcome)


def standing_among(runs: list[AuditedRun]) -> AuditedRun | None:
    """The newest that has a corrected rate."""
    return next((run for run in runs if run.headline), None)


def corrected_beside(runs: list[AuditedRun], point: Point, outcome: str) -> CorrectedFigure | None:
    """On the same questions as a parser's rate: of its run, or else of the last before it."""
    if point.parsed.rates_id is None:
        return None
    earlier = (
        run.on_slice(point.parsed.figures, outcome)
        for run in runs
        if run.whole.series_id == point.series_id and run.whole.observed_at <= point.observed_at
    )
    return next(filter(None, earlier), None)


def correction_of(connection: Connection, rates: Rates, outcome: str) -> CorrectedFigure | None:
    """The corrected rate that now stands for the same replies as a published rate."""
    scopes = corrected_of_run(connection, rates.run_id)
    return AuditedRun(scopes).on_slice(rates.figures, outcome) if scopes else None


def audited_runs(
    connection: Connection, series_ids: Collection[str] | None, release: int | None
) -> dict[str, list[AuditedRun]]:
    """By series id, of these or of all, and newest first."""
    found: defaultdict[str, list[AuditedRun]] = defaultdict(list)
    published = corrected_of_series(connection, series_ids, release)
    for _, scopes in groupby(published, lambda each: each.run_id):
        run = AuditedRun(list(scopes))
        found[run.whole.series_id].append(run)
    return dict(found)


def audits_of(connection: Connection, series: Series, release: int | None) -> SeriesAudits:
    runs = audited_runs(connection, [series.id], release).get(series.id, [])
    if runs:
        newest = runs[0].whole
        awaited = Awaited(newest.run_id, newest.observed_at, newest.figures.needed)
        return SeriesAudits(runs, None if runs[0].headline else awaited)
    edition = None if series.is_traffic else last_complete_edition(connection, series.id, release)
    return SeriesAudits([], _awaited(connection, edition) if edition else None)


# It reads every reply of the run, and each view of a model asks.
@cached(LRUCache(1024), key=lambda db, edition: (db.engine.url, edition), lock=Lock())
def _awaited(connection: Connection, edition: Edition) -> Awaited:
    audit = audit_of(connection, edition.run_id)
    frame = frame_of(connection, edition, audit, edition.last_verdict_id)
    needed = reviews_needed([Sampled.of(part.group) for part in frame.parts])
    return Awaited(edition.run_id, edition.observed_at, needed)
