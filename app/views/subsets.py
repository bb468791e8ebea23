"""Runs' figures on chosen questions, which several versions of a set may share."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from app.domain.lines import stretches
from app.domain.questions import ALL, Question
from app.domain.rates import Facet
from app.pipeline.publish.rating import subset_figures
from app.store.published import timelines
from app.store.published.timelines import Measure, Point
from app.store.record import catalogue

#: The values that a question must have.
Wanted = Mapping[Facet, str]


@dataclass(frozen=True, slots=True)
class Chosen:
    """Some questions of one version of a set."""

    #: Not read, and so empty, if one slice of one version was wanted.
    questions: Sequence[Question]
    #: The published slice that holds exactly these, if one does.
    published: tuple[Facet, str] | None
    #: Whether some of those wanted were left out, because other versions lack them.
    narrowed: bool
    #: The parameters of `replies_link` that pick these out.
    only: Mapping[str, Any]


def _has(question: Question, wanted: Wanted) -> bool:
    return all(getattr(question, facet) == name for facet, name in wanted.items())


def _one_slice(connection: Connection, set_id: int, wanted: Wanted) -> tuple[Facet, str] | None:
    """The published slice that is just what is wanted, if it can be told without the questions."""
    if len(wanted) <= 1:
        return next(iter(wanted.items()), (Facet.CATEGORY, ALL))
    kinds = timelines.kinds_of(connection, [set_id])
    for facet, name in wanted.items():
        within = [kind for kind in kinds if kind.get(facet) == name]
        if within and all(wanted.items() <= kind.items() for kind in within):
            return facet, name
    return None


def choose(
    connection: Connection, set_ids: Iterable[int], wanted: Wanted
) -> list[dict[int, Chosen]]:
    """Group versions, given newest first, so that each group can be compared on its questions.

    A question is wanted or not by its labels in the newest version that asks it.
    """
    set_ids = list(dict.fromkeys(set_ids))
    slices = [*wanted.items(), (Facet.CATEGORY, ALL)]
    facets = {facet.value: name for facet, name in wanted.items()}
    if len(set_ids) == 1 and (whole := _one_slice(connection, set_ids[0], wanted)):
        return [{set_ids[0]: Chosen((), whole, narrowed=False, only=facets)}]
    every = {key: catalogue.questions_of(connection, key) for key in set_ids}
    own: dict[int, list[Question]] = {}
    decided: dict[str, bool] = {}
    for key, questions in every.items():
        own[key] = [q for q in questions if decided.get(q.prompt, _has(q, wanted))]
        prompts = {question.prompt for question in own[key]}
        decided = {q.prompt: q.prompt in prompts for q in questions} | decided

    def chosen(set_id: int, questions: Sequence[Question]) -> Chosen:
        def are(facets: Wanted) -> bool:
            return {q.id for q in questions} == {q.id for q in every[set_id] if _has(q, facets)}

        exact = (one for one in slices if are({} if one[1] == ALL else dict([one])))
        only = facets if are(wanted) else facets | {"shared": ",".join(map(str, set_ids))}
        return Chosen(questions, next(exact, None), len(questions) < len(own[set_id]), only)

    groups = stretches({key: questions for key, questions in own.items() if questions})
    return [{key: chosen(key, questions) for key, questions in g.items()} for g in groups]


def points_on(
    connection: Connection, run_ids: Collection[int], chosen: Chosen, release: int | None
) -> list[Point]:
    """Oldest first. They carry the ids of published rates wherever those cover the questions."""
    if chosen.published:
        return timelines.points_in(connection, run_ids, *chosen.published, release)
    keys = [question.id for question in chosen.questions]
    return timelines.fold_points(
        (row, Measure(None, figures, chosen.only))
        for row, tally in timelines.tallied_runs(connection, run_ids, keys, release)
        if tally
        for figures in [subset_figures(tally, chosen.questions, complete=row.complete)]
    )
