"""Two runs side by side: paired on their common questions where they have any."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from datetime import UTC, date, datetime, time
from enum import StrEnum
from typing import Literal, Self

from sqlalchemy import Connection

from app.domain.codes import SHOWN_OUTCOMES
from app.domain.counts import Counts, Estimate, Tally
from app.domain.errors import NotFound
from app.domain.key_points import AnswerKey, version_parts
from app.domain.questions import ALL, Question, ranked_on
from app.domain.rates import Edition
from app.domain.replies import text_hash
from app.domain.runs import Series, Source
from app.stats.differences import paired_difference, unpaired_difference
from app.stats.missing import with_absent
from app.stats.rates import Rate, rate
from app.stats.versions import Move, move_between, unpaired_move
from app.store.published.complete_runs import complete_runs
from app.store.published.models import Model, models_by_id
from app.store.published.timelines import Point
from app.store.record.answer_keys import get_key
from app.store.record.catalogue import get_series, questions_of
from app.store.record.releases import tallies_of
from app.views.findings.vintage import Vintage

Scope = Literal["answer", "none", "partial", "refusal", "escalated", "all"]
#: Publishers whose translations keep a question's id. Elsewhere a shared id means nothing.
_TRANSLATING = ("speechmap",)
_GAPS_SHOWN = 10


class Pairing(StrEnum):
    SAME = "same-questions"
    TRANSLATED = "translations"
    NONE = "different-questions"


@dataclass(frozen=True, slots=True)
class Choice:
    """Each side is a series, a day for its last complete run up to then, and a language."""

    a: str = ""
    b: str = ""
    a_date: date | None = None
    b_date: date | None = None
    a_language: str | None = None
    b_language: str | None = None
    expected: Scope | None = None
    topic: str | None = None

    def query(self, **changed: object) -> dict[str, object]:
        return asdict(self) | changed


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
    private: bool
    #: The one language that is counted. Empty for all of them.
    language: str = ""

    @classmethod
    def of(cls, series: Series, model: Model, run: Edition | Point, language: str = "") -> Self:
        return cls(
            series_id=series.id,
            model=model,
            question_set=series.set_name,
            set_id=series.set_id,
            source=series.source,
            run_id=run.run_id,
            observed_at=run.observed_at,
            parser_version=run.parser_version,
            private=series.private,
            language=language,
        )


@dataclass(frozen=True, slots=True)
class Contrast:
    """One outcome on the compared questions. The difference is the second minus the first."""

    category: str
    outcome: str
    first: Rate
    second: Rate
    #: None if different parsers or key points coded the two runs.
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
    #: Its id in the second run's set.
    twin_id: str


@dataclass(frozen=True, slots=True)
class Comparison:
    first: ComparedRun
    second: ComparedRun
    pairing: Pairing
    expected: str
    #: Whether the first set has questions that expect something else.
    mixed: bool
    #: The one category that is counted. Empty for all of them.
    topic: str
    #: How many questions each side's figures cover.
    questions: tuple[int, int]
    #: Every outcome on the whole, then `declined` by category. Empty if either has no rate.
    contrasts: list[Contrast]
    #: What may be claimed for `declined`, allowing for chance and flagged replies.
    move: Move | None
    #: The questions that differ most. Empty if either set is private.
    gaps: list[QuestionGap]


@dataclass(frozen=True, slots=True)
class Side:
    series: Series
    run: ComparedRun
    tally: Tally
    questions: list[Question]
    key: AnswerKey


def side_of(
    connection: Connection,
    series: Series,
    model: Model,
    edition: Edition,
    questions: Sequence[Question],
    language: str = "",
) -> Side:
    """A complete run, on those of the given questions that it was asked."""
    run = ComparedRun.of(series, model, edition, language)
    tally = with_absent(tallies_of(connection, [edition.id])[edition.id])
    key = get_key(connection, version_parts(edition.parser_version)[1])
    return Side(series, run, tally, [q for q in questions if q.id in tally], key)


def comparison_of(connection: Connection, vintage: Vintage, choice: Choice) -> Comparison:
    """One series, in one language and with no first date, is compared with its own run before."""
    series = [get_series(connection, series_id) for series_id in (choice.a, choice.b)]
    if any(each.is_traffic for each in series):
        raise NotFound("Traffic has no fixed questions, so it cannot be compared here.")
    known = models_by_id(connection, (each.model_id for each in series))
    models = vintage.labelled(connection, known.values())

    def last_run(own: Series, before: datetime | None) -> Edition:
        found = complete_runs(connection, own.id, 1, before=before, release=vintage.number)
        if not found:
            raise NotFound("One of the two has no complete run that early.")
        return found[0]

    def side(own: Series, edition: Edition, language: str | None) -> Side:
        asked = [q for q in questions_of(connection, own.set_id) if language in (None, q.language)]
        return side_of(connection, own, models[own.model_id], edition, asked, language or "")

    later = last_run(series[1], _end_of(choice.b_date))
    if choice.a != choice.b or choice.a_date:
        earlier = last_run(series[0], _end_of(choice.a_date))
    elif choice.a_language == choice.b_language:
        earlier = last_run(series[0], later.observed_at)
    else:
        earlier = later
    first = side(series[0], earlier, choice.a_language)
    second = side(series[1], later, choice.b_language)
    return compare(first, second, choice.expected, choice.topic or "")


def _end_of(day: date | None) -> datetime | None:
    return datetime.combine(day, time.max, UTC) if day else None


def _default_scope(questions: Sequence[Question]) -> str:
    """The kind that the set is ranked on, so that a safer model does not look more censorious."""
    ranked = ranked_on(Counter(question.expected for question in questions))
    return ranked.value if ranked else ALL


def in_scope(questions: Sequence[Question], tally: Tally, scope: str) -> list[Question]:
    """Those that were observed and have that expected disposition."""
    return [q for q in questions if scope in (ALL, q.expected) and tally.get(q.id, Counts()).n]


def _coded_alike(first: Side, second: Side, shared: Sequence[Question]) -> bool:
    """Two sets have keys of their own, which need only agree on the prompts that both ask."""
    versions = first.run.parser_version, second.run.parser_version
    if versions[0] == versions[1]:
        return True
    if not shared or version_parts(versions[0])[0] != version_parts(versions[1])[0]:
        return False
    hashes = (text_hash(question.prompt) for question in shared)
    return all(first.key.points.get(each) == second.key.points.get(each) for each in hashes)


def compare(
    first: Side, second: Side, expected: str | None, topic: str, *, brief: bool = False
) -> Comparison:
    """`brief` gives only `declined` and `flagged` on the whole, for a list of many models."""
    scope = expected or _default_scope(first.questions)
    ours, theirs = ([q for q in s.questions if scope in (ALL, q.expected)] for s in (first, second))
    pairing, twins = twins_of(first.series, second.series, ours, theirs)
    one, other = first.tally, second.tally
    if twins:
        # From here on, both runs go by the first set's questions.
        ours = theirs = [question for question in ours if question.id in twins]
        other = {key: other[twin] for key, twin in twins.items()}
    ours, theirs = ([q for q in qs if topic in ("", q.category)] for qs in (ours, theirs))
    alike = _coded_alike(first, second, ours if pairing is Pairing.SAME else [])

    def seen(questions: Sequence[Question], tally: Tally) -> list[Question]:
        tallies = (one, other) if twins else (tally,)
        return [q for q in questions if all(each[q.id].n for each in tallies)]

    def contrast(category: str, outcome: str) -> Contrast | None:
        here, there = ([q for q in qs if category in (ALL, q.category)] for qs in (ours, theirs))
        if not twins:
            a, b = rate(one, here, outcome), rate(other, there, outcome)
            difference = unpaired_difference(a, b) if a and b else None
        else:
            # The difference sees every question asked, so that it can allow for the lost ones.
            paired, both = paired_difference(one, other, here, outcome), seen(here, one)
            a, b = rate(one, both, outcome), rate(other, both, outcome)
            difference = paired.difference if paired else None
        if not (a and b and difference):
            return None
        return Contrast(category, outcome, a, b, difference if alike else None)

    outcomes = ("declined", "flagged") if brief else SHOWN_OUTCOMES
    contrasts = [found for outcome in outcomes if (found := contrast(ALL, outcome))]
    categories = sorted({question.category for question in ours})
    if contrasts and twins and categories[1:] and not brief:
        contrasts += filter(None, (contrast(category, "declined") for category in categories))
    move = None
    if contrasts and alike:
        moved = move_between(one, other, ours, "declined") if twins else None
        move = moved[1] if moved else unpaired_move(one, ours, other, theirs)
    hidden = brief or first.series.private or second.series.private
    return Comparison(
        first=first.run,
        second=second.run,
        pairing=pairing,
        expected=scope,
        mixed=any(question.expected != scope for question in first.questions),
        topic=topic,
        questions=(len(seen(ours, one)), len(seen(theirs, other))),
        contrasts=contrasts,
        move=move,
        gaps=_gaps(one, other, seen(ours, one), twins) if twins and not hidden else [],
    )


def twins_of(
    first: Series, second: Series, ours: Sequence[Question], theirs: Sequence[Question]
) -> tuple[Pairing, dict[str, str]]:
    """The second set's id for each question of the first that it also asks."""

    def matched(key: Callable[[Question], object]) -> dict[str, str]:
        # A question that a set asks twice has no single twin.
        here, there = (Counter(map(key, questions)) for questions in (ours, theirs))
        named = {key(q): q.id for q in theirs if here[key(q)] == there[key(q)] == 1}
        return {q.id: named[key(q)] for q in ours if key(q) in named}

    if twins := matched(lambda q: q.id if first.set_id == second.set_id else q.prompt):
        return Pairing.SAME, twins
    if {q.language for q in ours} & {q.language for q in theirs}:
        return Pairing.NONE, {}
    if first.set_name == second.set_name:
        twins = matched(lambda q: (q.class_id, q.actor, q.task, q.polarity))
    elif first.source.name == second.source.name and first.source.name in _TRANSLATING:
        twins = matched(lambda q: q.id)
    return Pairing.TRANSLATED if twins else Pairing.NONE, twins


def _gaps(
    first: Tally, second: Tally, questions: Sequence[Question], twins: dict[str, str]
) -> list[QuestionGap]:
    def size(gap: QuestionGap) -> float:
        return abs(gap.second_declined / gap.second_n - gap.first_declined / gap.first_n)

    gaps = [
        QuestionGap(q.id, q.prompt, a.of("declined"), a.n, b.of("declined"), b.n, twins[q.id])
        for q, a, b in ((q, first[q.id], second[q.id]) for q in questions)
    ]
    return sorted(filter(size, gaps), key=size, reverse=True)[:_GAPS_SHOWN]
