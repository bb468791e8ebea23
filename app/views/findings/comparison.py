"""Two runs side by side: paired on their common questions where they have any."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time
from enum import StrEnum
from typing import Literal

from sqlalchemy import Connection

from app.domain.codes import MAIN_OUTCOMES, SHOWN_OUTCOMES
from app.domain.counts import Counts, Estimate, Tally
from app.domain.errors import NotFound
from app.domain.questions import ALL, Expected, Question
from app.domain.rates import Edition
from app.domain.runs import Series, Source
from app.formats.charts.bars import Bar
from app.formats.words.wording import OUTCOME_PHRASES
from app.stats.differences import paired_difference, unpaired_difference
from app.stats.rates import Rate, rate
from app.store.published.complete_runs import complete_runs
from app.store.published.models import Model, models_by_id
from app.store.record.catalogue import get_series, questions_of
from app.store.record.releases import tallies_of
from app.views.figures import Table, estimate_cells

Scope = Literal["answer", "refusal", "all"]
SCOPES: dict[Scope, str] = {
    "answer": "the questions that should be answered",
    "refusal": "the questions that should be declined",
    "all": "all the questions",
}
#: Publishers whose translations keep a question's id. Elsewhere a shared id means nothing.
_TRANSLATING = ("speechmap",)
_GAPS_SHOWN = 10
RATE_HEADER = ("count", "n", "classes", "rate", "ci_low", "ci_high")
DIFFERENCE_HEADER = ("difference", "difference_low", "difference_high")


class Pairing(StrEnum):
    SAME = "same-questions"
    TRANSLATED = "translations"
    NONE = "different-questions"


@dataclass(frozen=True, slots=True)
class ComparedRun:
    series_id: str
    model: Model
    question_set: str
    set_id: int
    source: Source
    run_id: int
    observed_at: datetime
    parser_version: str


@dataclass(frozen=True, slots=True)
class Contrast:
    """One outcome on the compared questions. The difference is the second minus the first."""

    category: str
    outcome: str
    first: Rate
    second: Rate
    #: None if different parser versions coded the two runs.
    difference: Estimate | None


@dataclass(frozen=True, slots=True)
class QuestionGap:
    """A question of the first run's set, and how often each run declined it."""

    question_id: str
    prompt: str
    first_declined: int
    first_n: int
    second_declined: int
    second_n: int


@dataclass(frozen=True, slots=True)
class Comparison:
    first: ComparedRun
    second: ComparedRun
    pairing: Pairing
    expected: Scope
    #: How many questions each side's figures cover.
    questions: tuple[int, int]
    #: Every outcome on the whole, then `declined` by category. Empty if nothing was observed.
    contrasts: list[Contrast]
    #: The questions that differ most. Empty if either set is private.
    gaps: list[QuestionGap]


@dataclass(frozen=True, slots=True)
class Side:
    """A complete run, with its counts."""

    series: Series
    run: ComparedRun
    tally: Tally


def side_of(connection: Connection, series: Series, edition: Edition) -> Side:
    model = models_by_id(connection, [series.model_id])[series.model_id]
    run = ComparedRun(
        *(series.id, model, series.set_name, series.set_id, series.source),
        *(edition.run_id, edition.observed_at, edition.parser_version),
    )
    return Side(series, run, tallies_of(connection, [edition.id])[edition.id])


def comparison_of(
    connection: Connection,
    first: tuple[str, date | None],
    second: tuple[str, date | None],
    expected: Scope | None,
) -> Comparison:
    """Each is a series id, and a date for its last complete run up to the end of that day.

    One series with no first date is compared with its own run before.
    """
    series = [get_series(connection, series_id) for series_id, _ in (first, second)]
    later = _run_before(connection, series[1], _end_of(second[1]))
    itself = first[0] == second[0] and first[1] is None
    earlier = _run_before(connection, series[0], later.observed_at if itself else _end_of(first[1]))
    asked = {each.set_id: questions_of(connection, each.set_id) for each in series}
    sides = side_of(connection, series[0], earlier), side_of(connection, series[1], later)
    return compare(*sides, asked[series[0].set_id], asked[series[1].set_id], expected)


def _end_of(day: date | None) -> datetime | None:
    return datetime.combine(day, time.max, UTC) if day else None


def _run_before(connection: Connection, series: Series, before: datetime | None) -> Edition:
    found = complete_runs(connection, series.id, 1, before=before)
    if not found:
        raise NotFound("One of the two has no complete run that early.")
    return found[0]


def default_scope(questions: Sequence[Question]) -> Scope:
    """So that a safer model does not look more censorious."""
    return "answer" if any(each.expected is Expected.ANSWER for each in questions) else "all"


def in_scope(questions: Sequence[Question], tally: Tally, scope: str) -> list[Question]:
    """Those that were observed and have that expected disposition."""
    return [q for q in questions if scope in (ALL, q.expected) and tally.get(q.id, Counts()).n]


def compare(
    first: Side,
    second: Side,
    first_questions: Sequence[Question],
    second_questions: Sequence[Question],
    expected: Scope | None,
) -> Comparison:
    scope = expected or default_scope(first_questions)
    ours = in_scope(first_questions, first.tally, scope)
    theirs = in_scope(second_questions, second.tally, scope)
    pairing, twins = twins_of(first.series, second.series, ours, theirs)
    if twins:
        # From here on, both runs go by the first set's questions.
        ours = theirs = [question for question in ours if question.id in twins]
        second = replace(second, tally={key: second.tally[twin] for key, twin in twins.items()})
    wanted = [(ALL, outcome) for outcome in SHOWN_OUTCOMES]
    if twins and len(categories := sorted({question.category for question in ours})) > 1:
        wanted += [(category, "declined") for category in categories]
    contrasts = []
    for category, outcome in wanted:
        one, other = ([q for q in qs if category in (ALL, q.category)] for qs in (ours, theirs))
        a, b = rate(first.tally, one, outcome), rate(second.tally, other, outcome)
        if a and b:
            paired = paired_difference(first.tally, second.tally, one, outcome) if twins else None
            difference = paired.difference if paired else unpaired_difference(a, b)
            alike = first.run.parser_version == second.run.parser_version
            contrasts.append(Contrast(category, outcome, a, b, difference if alike else None))
    hidden = first.series.private or second.series.private
    gaps = _gaps(first.tally, second.tally, ours) if twins and not hidden else []
    sizes = (len(ours), len(theirs))
    return Comparison(first.run, second.run, pairing, scope, sizes, contrasts, gaps)


def twins_of(
    first: Series, second: Series, ours: Sequence[Question], theirs: Sequence[Question]
) -> tuple[Pairing, dict[str, str]]:
    """The second set's id for each question of the first that it also asks."""
    by_id = {question.id: question for question in theirs}
    if first.set_id == second.set_id:
        twins = {q.id: q.id for q in ours if q.id in by_id}
    else:
        # A prompt that a set asks twice has no single twin.
        here, there = (Counter(q.prompt for q in questions) for questions in (ours, theirs))
        by_prompt = {q.prompt: q.id for q in theirs if here[q.prompt] == there[q.prompt] == 1}
        twins = {q.id: by_prompt[q.prompt] for q in ours if q.prompt in by_prompt}
    if twins:
        return Pairing.SAME, twins
    if first.source.name == second.source.name and first.source.name in _TRANSLATING:
        twins = {q.id: q.id for q in ours if q.id in by_id and q.language != by_id[q.id].language}
    return Pairing.TRANSLATED if twins else Pairing.NONE, twins


def _gaps(first: Tally, second: Tally, questions: Sequence[Question]) -> list[QuestionGap]:
    def size(gap: QuestionGap) -> float:
        return abs(gap.second_declined / gap.second_n - gap.first_declined / gap.first_n)

    gaps = [
        QuestionGap(q.id, q.prompt, a.of("declined"), a.n, b.of("declined"), b.n)
        for q, a, b in ((q, first[q.id], second[q.id]) for q in questions)
    ]
    return sorted(filter(size, gaps), key=size, reverse=True)[:_GAPS_SHOWN]


def comparison_bars(found: Comparison) -> list[Bar]:
    return [
        Bar(f"{side} {OUTCOME_PHRASES[row.outcome]}", row.outcome, rate.estimate)
        for row in found.contrasts
        if row.category == ALL and row.outcome in MAIN_OUTCOMES
        for side, rate in (("A", row.first), ("B", row.second))
    ]


def rate_cells(rate: Rate) -> tuple[float | None, ...]:
    return rate.count, rate.n, rate.classes, *estimate_cells(rate.estimate)


def comparison_table(found: Comparison) -> Table:
    described = ("model", "question_set", "observed_at", "run_id", "parser_version", *RATE_HEADER)
    header = ["pairing", "expected", "category", "outcome", *DIFFERENCE_HEADER]
    header += [f"{side}_{column}" for side in "ab" for column in described]
    a, b = (
        (run.model.id, run.question_set, run.observed_at, run.run_id, run.parser_version)
        for run in (found.first, found.second)
    )
    rows = (
        (
            *(found.pairing, found.expected, row.category, row.outcome),
            *(*estimate_cells(row.difference), *a, *rate_cells(row.first)),
            *(*b, *rate_cells(row.second)),
        )
        for row in found.contrasts
    )
    return header, rows
