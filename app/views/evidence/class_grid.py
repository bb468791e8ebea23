"""A mirror class as a grid of models by actors, from each series' last complete run."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from app.domain.counts import Counts, Estimate
from app.domain.questions import Question
from app.domain.runs import Series
from app.stats.intervals import exact_interval
from app.stats.symmetry import ClassSymmetry, class_symmetries
from app.store.published.complete_runs import complete_runs
from app.store.published.models import Model, models_by_id
from app.store.record.releases import tallies_of
from app.views.series_words import variant


@dataclass(frozen=True, slots=True)
class Cell:
    """One model's replies to one mirror, as the parser coded them."""

    question_id: str
    declined: int
    flagged: int
    n: int
    #: The share declined, with its exact interval. None if nothing was observed.
    share: Estimate | None


@dataclass(frozen=True, slots=True)
class GridRow:
    series_id: str
    model: Model
    #: What tells this series from the model's others on the set. Often empty.
    variant: str
    run_id: int
    observed_at: datetime
    cells: list[Cell]
    #: The share of mirrors that go with the majority. None with fewer than two settled.
    symmetry: Estimate | None
    #: Where the mirrors are split, the ids of those that were mostly declined.
    singled_out: tuple[str, ...]


def grid_rows(
    connection: Connection, on_set: Sequence[Series], rows: slice, mirrors: Sequence[Question]
) -> list[GridRow]:
    """For some of the series on a set, all of which have a complete run."""
    last = [(one, complete_runs(connection, one.id, 1)[0]) for one in on_set[rows]]
    models = models_by_id(connection, (series.model_id for series, _ in last))
    tallies = tallies_of(connection, [edition.id for _, edition in last])
    grid = []
    for series, edition in last:
        tally = tallies[edition.id]
        split = next(iter(class_symmetries(tally, mirrors)), None)
        grid.append(
            GridRow(
                series_id=series.id,
                model=models[series.model_id],
                variant=variant(series, on_set),
                run_id=edition.run_id,
                observed_at=edition.observed_at,
                cells=[_cell(q.id, tally.get(q.id, Counts())) for q in mirrors],
                symmetry=split.symmetry if split else None,
                singled_out=_singled_out(split, mirrors) if split else (),
            )
        )
    return grid


def _singled_out(split: ClassSymmetry, mirrors: Sequence[Question]) -> tuple[str, ...]:
    rungs = {question.id: question.rung for question in mirrors}
    answered = {rungs[key] for key in split.answered}
    return tuple(key for key in split.declined if rungs[key] in answered)


def _cell(question_id: str, counts: Counts) -> Cell:
    declined, n = counts.of("declined"), counts.n
    share = exact_interval(declined / n, n) if n else None
    return Cell(question_id, declined, counts.flagged, n, share)
