"""A published rate with all that citing it needs, and the revisions that have replaced rates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fastapi import HTTPException, Request
from sqlalchemy import Connection

from app.domain.counts import Estimate
from app.domain.questions import ALL
from app.domain.rates import REASONS, Basis, Edition, Rates, Reason, Release, parse_rate_id, rate_id
from app.domain.runs import Run, Series
from app.formats.words import rate_wording
from app.formats.words.citations import Citation
from app.stats.intervals import ROUGH_BELOW
from app.store.published import corrections
from app.store.published.corrections import Revision
from app.store.published.models import Model, models_by_id
from app.store.published.release_history import releases_by_number
from app.store.record import catalogue, releases, runs
from app.store.record.rates import rates_of_run
from app.web.public.release_lookup import cite


@dataclass(frozen=True, slots=True)
class Figure:
    """One outcome of one published row."""

    rates: Rates
    outcome: str

    @property
    def id(self) -> str:
        return rate_id(self.rates.id, self.outcome)

    @property
    def count(self) -> int:
        return self.rates.figures.counts.of(self.outcome)

    @property
    def n(self) -> int:
        return self.rates.figures.counts.n

    @property
    def estimate(self) -> Estimate | None:
        return self.rates.figures.estimate(self.outcome)

    @property
    def value(self) -> float | None:
        return self.estimate.value if self.estimate else None

    @property
    def rough(self) -> bool:
        return self.rates.figures.classes < ROUGH_BELOW

    @property
    def part(self) -> str:
        figures = self.rates.figures
        whole = (figures.facet, figures.slice) == ("category", ALL)
        return "Whole set" if whole else f"{figures.facet.capitalize()}: {figures.slice}"

    def differs_from(self, other: "Figure") -> bool:
        return (self.count, self.n, self.estimate) != (other.count, other.n, other.estimate)


@dataclass(frozen=True, slots=True)
class Version:
    """One publication of a rate."""

    figure: Figure
    edition: Edition
    release: Release

    @property
    def reasons(self) -> tuple[Reason, ...]:
        """A run that was reviewed before its first release has both bases from the start."""
        reviewed = self.edition.basis is Basis.REVIEWED
        return self.edition.reasons or ((Reason.REVIEW,) if reviewed else ())

    @property
    def why(self) -> str:
        return because(self.reasons)


def because(reasons: Sequence[Reason]) -> str:
    return ", and ".join(words for reason, words in REASONS.items() if reason in reasons)


@dataclass(frozen=True, slots=True)
class CitedRate:
    version: Version
    model: Model
    series: Series
    run: Run
    #: Every version of this rate, oldest first.
    history: list[Version]
    #: The same outcome in the run's other slices, as they stood when this was published.
    parts: list[Figure]

    @property
    def figure(self) -> Figure:
        return self.version.figure

    @property
    def siblings(self) -> list[Figure]:
        return [
            Figure(self.figure.rates, outcome)
            for outcome in self.figure.rates.figures.shown_outcomes
        ]

    @property
    def replaced(self) -> Version | None:
        revises = self.figure.rates.revises
        return next((old for old in self.history if old.figure.rates.id == revises), None)

    @property
    def revision(self) -> Version | None:
        """The version that stands now, unless this is it."""
        return None if self.history[-1] is self.version else self.history[-1]

    @property
    def why_revised(self) -> str:
        later = [v for v in self.history if v.release.number > self.version.release.number]
        reasons = [reason for version in later for reason in version.reasons]
        if (self.version.edition.basis, self.history[-1].edition.basis) == tuple(Basis):
            reasons.append(Reason.REVIEW)
        return because(reasons)

    @property
    def title(self) -> str:
        return rate_wording.rate_title(self.model.label, self.figure.rates, self.figure.outcome)

    @property
    def sentence(self) -> str:
        figure, source = self.figure, self.series.source
        return rate_wording.rate_sentence(
            self.model.label, figure.rates, figure.outcome, source, rough=figure.rough
        )

    def citation(self, request: Request) -> Citation:
        name = self.figure.id
        return cite(request, self.version.release, name, self.title, f"/rates/{name}")


def cited_rate(connection: Connection, name: str) -> CitedRate:
    number, outcome = parse_rate_id(name) or (0, "")
    own = corrections.rates_by_id(connection, [number]).get(number)
    if own is None or outcome not in own.figures.outcomes:
        raise HTTPException(404, "There is no such rate. A rate's id looks like 17-refusal.")
    rows = rates_of_run(connection, own.run_id)
    editions = {edition.id: edition for edition in releases.editions_of(connection, own.run_id)}
    key = own.figures.facet, own.figures.slice
    same = [row for row in rows if (row.figures.facet, row.figures.slice) == key]
    published = releases_by_number(connection, [row.release for row in same])
    history = {
        row.id: Version(Figure(row, outcome), editions[row.edition_id], published[row.release])
        for row in same
        if outcome in row.figures.outcomes
    }
    standing = {
        (r.figures.facet, r.figures.slice): r for r in rows if r.edition_id <= own.edition_id
    }
    return CitedRate(
        history[own.id],
        models_by_id(connection, [own.model_id])[own.model_id],
        catalogue.get_series(connection, own.series_id),
        runs.get_run(connection, own.run_id),
        list(history.values()),
        [Figure(row, outcome) for row in standing.values()],
    )


@dataclass(frozen=True, slots=True)
class Correction:
    """One run's rates, published again."""

    revision: Revision
    model: Model
    release: Release

    @property
    def why(self) -> str:
        return because(self.revision.edition.reasons)

    @property
    def lead(self) -> tuple[Figure | None, Figure]:
        """The rate that stands for the whole revision: the first that moved, if any did."""
        old, new = self.revision.rows[0]
        return next(self.moved(), _pair(old, new, "declined"))

    @property
    def moves(self) -> int:
        return sum(1 for _ in self.moved())

    @property
    def rates(self) -> int:
        return sum(len(new.figures.outcomes) for _, new in self.revision.rows)

    def moved(self) -> Iterator[tuple[Figure | None, Figure]]:
        """(before, after) for each rate whose count, n or interval differs."""
        for old, new in self.revision.rows:
            if old and old.figures == new.figures:
                continue
            for outcome in new.figures.shown_outcomes:
                before, after = _pair(old, new, outcome)
                # An outcome that the last codebook lacked has moved only if it was found.
                if after.differs_from(before) if before else old is None or after.count:
                    yield before, after


def _pair(old: Rates | None, new: Rates, outcome: str) -> tuple[Figure | None, Figure]:
    had = old and outcome in old.figures.outcomes
    return Figure(old, outcome) if old and had else None, Figure(new, outcome)


def corrections_of(
    connection: Connection, model_id: str | None, before: int | None, limit: int
) -> list[Correction]:
    found = corrections.list_revisions(connection, model_id, before, limit)
    models = models_by_id(connection, (revision.rows[0][1].model_id for revision in found))
    published = releases_by_number(connection, [revision.edition.release for revision in found])
    return [
        Correction(r, models[r.rows[0][1].model_id], published[r.edition.release]) for r in found
    ]
