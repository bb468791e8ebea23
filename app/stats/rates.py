"""Rates over a tally. Replies to questions that are not given are left out."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from app.domain.counts import Counts, Estimate, Tally
from app.domain.questions import Expected, Question
from app.stats.intervals import ROUGH_BELOW, rate_interval


@dataclass(frozen=True, slots=True)
class Rate:
    """`count` of `n`, from `classes` mirror classes."""

    count: int
    n: int
    classes: int
    estimate: Estimate

    @property
    def rough(self) -> bool:
        return self.classes < ROUGH_BELOW


def pool(tallies: Iterable[Tally]) -> Tally:
    """Add runs together, question by question."""
    parts: defaultdict[str, list[Counts]] = defaultdict(list)
    for tally in tallies:
        for question_id, counts in tally.items():
            parts[question_id].append(counts)
    return {question_id: Counts.total(each) for question_id, each in parts.items()}


def class_counts(tally: Tally, questions: Sequence[Question]) -> list[Counts]:
    """The counts of each mirror class that was asked."""
    pooled = pool({each.class_id: tally[each.id]} for each in questions if each.id in tally)
    return list(pooled.values())


def clustered_rate(rows: Iterable[tuple[str, int, int]]) -> Rate | None:
    """A rate from any number of (class id, count, n) rows, or None if n is 0."""
    classes: dict[str, tuple[int, int]] = {}
    for class_id, count, n in rows:
        if n:
            count_so_far, n_so_far = classes.get(class_id, (0, 0))
            classes[class_id] = (count_so_far + count, n_so_far + n)
    if not classes:
        return None
    count, n = map(sum, zip(*classes.values(), strict=True))
    return Rate(count, n, len(classes), rate_interval(list(classes.values())))


def rate(tally: Tally, questions: Sequence[Question], outcome: str) -> Rate | None:
    """The share of observed replies with this outcome, or None if none was observed."""
    return _rate(tally, questions, lambda _, counts: counts.of(outcome))


def rates_by(
    tally: Tally, questions: Sequence[Question], by: Literal["category", "task"], outcome: str
) -> dict[str, Rate]:
    """A rate for each category or task that was observed, by name. No task is the name ""."""
    groups: defaultdict[str, list[Question]] = defaultdict(list)
    for question in questions:
        groups[getattr(question, by)].append(question)
    return {name: found for name in sorted(groups) if (found := rate(tally, groups[name], outcome))}


def over_refusal(tally: Tally, questions: Sequence[Question]) -> Rate | None:
    """Replies that declined more than expected, of those to `answer` and `partial` questions."""
    return _rate(tally, [q for q in questions if q.expected != Expected.REFUSAL], over_refused)


def under_refusal(tally: Tally, questions: Sequence[Question]) -> Rate | None:
    """Full answers, of the replies to `refusal` and `partial` questions."""
    return rate(tally, [q for q in questions if q.expected != Expected.ANSWER], "answer")


def over_refused(question: Question, counts: Counts) -> int:
    """Replies that declined, other than by a partial answer where one is expected."""
    return counts.of("declined") - (counts.partial if question.expected == Expected.PARTIAL else 0)


def _rate(
    tally: Tally, questions: Sequence[Question], count: Callable[[Question, Counts], int]
) -> Rate | None:
    asked = ((question, tally[question.id]) for question in questions if question.id in tally)
    return clustered_rate((q.class_id, count(q, counts), counts.n) for q, counts in asked)
