"""A question set, a mirror class as a grid of models by actors, and a question's history."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from itertools import groupby

from sqlalchemy import Connection

from app.domain.counts import Counts, Estimate
from app.domain.errors import NotFound
from app.domain.questions import LADDER, Question
from app.domain.runs import Series, Source
from app.stats.intervals import exact_interval
from app.stats.symmetry import ClassSymmetry, class_symmetries
from app.store.published import evidence
from app.store.published.complete_runs import archive_behind, comparable_series, complete_runs
from app.store.published.lines import editions_before, line_of
from app.store.published.models import Model, models_by_id
from app.store.published.questions import SetSummary, public_classes, public_questions, summary_of
from app.store.published.replies import PublicReply
from app.store.published.standings import UsedSet, used_sets
from app.store.record.catalogue import keys_for_prompt
from app.store.record.releases import tallies_of
from app.views.evidence.replies import Replies, replies_from
from app.views.figures import Table, estimate_cells
from app.views.links import require_question_set
from app.views.paging import EVERY_ROW, Listed, Paging
from app.views.series_words import variant

_MOST_MIRRORS = 60
_MOST_SAMPLES = 20
_COLUMNS = ("id", "class_id", "prompt", "expected", "category", "task", "language", "actor")


@dataclass(frozen=True, slots=True)
class SetView:
    summary: SetSummary
    #: Each class as its first question and its number of mirrors.
    classes: Listed[tuple[Question, int]]
    sources: list[Source]
    #: If the questions were taken from an archive, one of its series.
    archive: Series | None

    def wording(self, question: Question) -> str:
        """A class's template, unless other classes share it, as a ladder's do."""
        sharing = sum(other.template == question.template for other, _ in self.classes)
        return (question.template if sharing == 1 else "") or question.prompt or question.class_id


def sets_of(connection: Connection) -> list[UsedSet]:
    return sorted(used_sets(connection), key=lambda one: (not one.probed, one.name, -one.id))


def _series_on(connection: Connection, set_id: int) -> list[Series]:
    return list(map(require_question_set, evidence.series_on(connection, set_id)))


def set_view(connection: Connection, set_id: int, paging: Paging) -> SetView:
    on_set = _series_on(connection, set_id)
    sources = {one.source for one in on_set}
    archive_id = archive_behind(connection, on_set[0]) if on_set else None
    return SetView(
        summary=summary_of(connection, set_id),
        classes=paging.of(public_classes(connection, set_id, paging.rows)),
        sources=sorted(sources, key=lambda source: source.name),
        archive=evidence.series_on(connection, archive_id)[0] if archive_id else None,
    )


def questions_table(connection: Connection, set_id: int) -> Table:
    _series_on(connection, set_id)
    summary_of(connection, set_id)
    found = public_questions(connection, set_id, EVERY_ROW)
    return _COLUMNS, ([getattr(question, name) for name in _COLUMNS] for question in found)


def _mirrors(connection: Connection, set_id: int, **which: str) -> list[Question]:
    _series_on(connection, set_id)
    if found := public_questions(connection, set_id, slice(0, _MOST_MIRRORS), **which):
        return found
    raise NotFound("No public question set has that class or question.")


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


@dataclass(frozen=True, slots=True)
class ClassView:
    """From each series' last complete run."""

    summary: SetSummary
    mirrors: list[Question]
    grid: Listed[GridRow]

    @property
    def is_ladder(self) -> bool:
        return len({question.rung for question in self.mirrors} - {""}) > 1

    @property
    def labels(self) -> dict[str, str]:
        """By question id."""
        languages = len({question.language for question in self.mirrors}) > 1

        def label(number: int, question: Question) -> str:
            named = filter(None, (question.actor, question.rung if self.is_ladder else ""))
            language = f" ({question.language})" if languages else ""
            return (", ".join(named) or f"Mirror {number}") + language

        return {q.id: label(number, q) for number, q in enumerate(self.mirrors, 1)}

    @property
    def cut(self) -> bool:
        return len(self.mirrors) == _MOST_MIRRORS

    def table(self) -> Table:
        header = ("model", "series_id", "run_id", "observed_at", "question_id", "actor", "language")
        return (*header, "declined", "flagged", "n", "rate", "ci_low", "ci_high"), (
            (
                *(row.model.id, row.series_id, row.run_id, row.observed_at),
                *(q.id, q.actor, q.language, cell.declined, cell.flagged, cell.n),
                *estimate_cells(cell.share),
            )
            for row in self.grid
            for q, cell in zip(self.mirrors, row.cells, strict=True)
        )


def class_view(connection: Connection, set_id: int, class_id: str, paging: Paging) -> ClassView:
    mirrors = _mirrors(connection, set_id, class_id=class_id)
    if len({question.rung for question in mirrors}) > 1:
        mirrors.sort(key=lambda question: ("", *LADDER).index(question.rung))
    on_set = comparable_series(connection, set_id)
    on_set = _once_each(on_set, models_by_id(connection, (one.model_id for one in on_set)))
    grid = _grid_rows(connection, on_set, paging.rows, mirrors)
    return ClassView(summary_of(connection, set_id), mirrors, paging.of(grid))


def _once_each(
    on_set: Sequence[Series], models: Mapping[str, Model], wanted: str = ""
) -> list[Series]:
    """A rename starts a series that differs in nothing else. Keep the later, or the one wanted."""
    kept: dict[tuple[str, str, str], Series] = {}
    for one in sorted(on_set, key=lambda s: (s.id == wanted, s.model_id == models[s.model_id].id)):
        kept[models[one.model_id].id, one.source.name, repr(sorted(one.settings.items()))] = one
    ids = {one.id for one in kept.values()}
    return [one for one in on_set if one.id in ids]


def _grid_rows(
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


@dataclass(frozen=True, slots=True)
class QuestionView:
    summary: SetSummary
    question: Question
    #: The series that have been asked the set, each with its name.
    options: list[tuple[str, str]]
    #: None until the reader chooses, so that nobody is shown one model's words for another's.
    chosen: Series | None
    model: Model | None
    #: Each run's replies, the newest run first.
    runs: Listed[list[PublicReply]]
    files: Replies


def question_view(
    connection: Connection,
    set_id: int,
    key: str,
    series_id: str,
    paging: Paging,
    *,
    model_id: str = "",
    show_improper: bool,
) -> QuestionView:
    """With no series named, the only one that the set or that model has, if there is just one."""
    (question,) = _mirrors(connection, set_id, key=key)
    on_set = evidence.series_on(connection, set_id)
    models = models_by_id(connection, [model_id, *(one.model_id for one in on_set)])
    on_set = _once_each(on_set, models, series_id)
    named = [
        one
        for one in on_set
        if series_id in ("", one.id)
        and (not model_id or models.get(model_id) == models[one.model_id])
    ]
    if (series_id or model_id) and not named:
        raise NotFound("That model or series has no published run on this set.")
    chosen = named[0] if len(named) == 1 else None
    # The question's history runs on through every version of the set that asked it.
    line = line_of(connection, chosen) if chosen else []
    keys = keys_for_prompt(connection, [one.set_id for one in line], question)
    asking = [one.id for one in line if one.set_id in keys]
    runs = editions_before(
        connection, asking, datetime.max.replace(tzinfo=UTC), paging.rows.stop, complete=False
    )
    run_ids = paging.of([run.run_id for run in reversed(runs)][paging.rows])
    rows = [
        row
        for its_set, its_key in keys.items()
        for row in evidence.replies_to(
            connection,
            its_set,
            its_key,
            run_ids.items,
            show_improper=show_improper,
            samples=_MOST_SAMPLES,
        )
    ]
    rows.sort(key=lambda row: run_ids.items.index(row.run_id))
    found = replies_from(connection, rows)
    by_run = [list(asked) for _, asked in groupby(found.shown, lambda reply: reply.run_id)]
    return QuestionView(
        summary=summary_of(connection, set_id),
        question=question,
        options=[
            (one.id, ", ".join(filter(None, (models[one.model_id].label, variant(one, on_set)))))
            for one in (on_set if chosen else named)
        ],
        chosen=chosen,
        model=models[chosen.model_id] if chosen else None,
        runs=Listed(by_run, run_ids.number, run_ids.more),
        files=found,
    )
