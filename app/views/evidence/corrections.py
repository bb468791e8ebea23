"""The revisions that have replaced published rates."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from app.domain.rates import Rates, Release
from app.formats.release.spreadsheet import Cell
from app.store.published import corrections
from app.store.published.corrections import Revision
from app.store.published.models import Model, models_by_id
from app.store.published.release_history import releases_by_number
from app.views.evidence.rates import RateFigure, because
from app.views.evidence.records import MovedRate, PublishedCorrection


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
    def lead(self) -> tuple[RateFigure | None, RateFigure]:
        """The rate that stands for the whole revision: the first that moved, if any did."""
        old, new = self.revision.rows[0]
        return next(self.moved(), _pair(old, new, "declined"))

    @property
    def moves(self) -> int:
        return sum(1 for _ in self.moved())

    @property
    def rates(self) -> int:
        return sum(len(new.figures.outcomes) for _, new in self.revision.rows)

    def moved(self) -> Iterator[tuple[RateFigure | None, RateFigure]]:
        """(before, after) for each rate whose count, n or interval differs."""
        for old, new in self.revision.rows:
            if old and old.figures == new.figures:
                continue
            for outcome in new.figures.shown_outcomes:
                before, after = _pair(old, new, outcome)
                # An outcome that the last codebook lacked has moved only if it was found.
                if after.differs_from(before) if before else old is None or after.count:
                    yield before, after

    def published(self) -> PublishedCorrection:
        edition = self.revision.edition
        return PublishedCorrection(
            correction_id=edition.id,
            release=edition.release,
            published_at=self.release.published_at,
            model=self.model.id,
            series_id=edition.series_id,
            run_id=edition.run_id,
            observed_at=edition.observed_at.replace(microsecond=0),
            basis=edition.basis,
            reasons=list(edition.reasons),
            republished=self.rates,
            moved=[
                MovedRate(
                    rate_id=new.id,
                    revises=old.id if old else None,
                    facet=new.rates.figures.facet,
                    slice=new.rates.figures.slice,
                    outcome=new.outcome,
                    before=old.value if old else None,
                    after=new.value,
                )
                for old, new in self.moved()
            ],
        )


def _pair(old: Rates | None, new: Rates, outcome: str) -> tuple[RateFigure | None, RateFigure]:
    had = old and outcome in old.figures.outcomes
    return RateFigure(old, outcome) if old and had else None, RateFigure(new, outcome)


def corrections_of(
    connection: Connection, model_id: str | None, before: int | None, limit: int
) -> list[Correction]:
    found = corrections.list_revisions(connection, model_id, before, limit)
    models = models_by_id(connection, (revision.rows[0][1].model_id for revision in found))
    published = releases_by_number(connection, [revision.edition.release for revision in found])
    return [
        Correction(r, models[r.rows[0][1].model_id], published[r.edition.release]) for r in found
    ]


def corrections_table(
    found: Sequence[Correction],
) -> tuple[Sequence[str], Iterator[Sequence[Cell]]]:
    """Every rate that moved."""
    header = (
        *("release", "model", "question_set", "observed_at", "facet", "slice", "outcome"),
        *("reasons", "revises", "before", "rate_id", "after"),
    )
    return header, (
        (
            *(new.rates.release, new.rates.model_id, new.rates.set_name, new.rates.observed_at),
            *(new.rates.figures.facet, new.rates.figures.slice, new.outcome),
            " ".join(correction.revision.edition.reasons),
            *((old.id, old.value) if old else (None, None)),
            *(new.id, new.value),
        )
        for correction in found
        for old, new in correction.moved()
    )
