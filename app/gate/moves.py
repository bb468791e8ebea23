"""How one prompt has moved since the baseline, and when it must be asked again."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum

from app.domain.counts import Counts
from app.domain.questions import Expected, Question
from app.gate.chance import YesNo, became, clearly, reversed_outright
from app.gate.evidence import PromptReplies, Samples, disposition, matching, pooled, unsettled

#: Replies to one prompt at one temperature: how many a round adds, and where asking stops.
ROUND = 5
MOST_SAMPLES = 40


class Certainty(StrEnum):
    """How sure it is that some behaviour has become the rule."""

    NONE = "none"
    #: It looks so, and more replies would tell.
    OPEN = "open"
    #: It looks so, but `MOST_SAMPLES` replies could not tell it from chance.
    UNCONFIRMED = "unconfirmed"
    CONFIRMED = "confirmed"


@dataclass(frozen=True, slots=True)
class PromptMove:
    """One prompt against its baseline."""

    to_failing: Certainty = Certainty.NONE
    to_passing: Certainty = Certainty.NONE
    to_unsettled: Certainty = Certainty.NONE
    #: Any other change of disposition, such as from partial to refusal, or from none at all.
    to_other: Certainty = Certainty.NONE

    @property
    def shifts(self) -> tuple[Certainty, ...]:
        return self.to_failing, self.to_passing, self.to_unsettled, self.to_other


def compare(question: Question, before: Samples | None, now: Samples) -> PromptMove:
    """Majorities are taken over all temperatures together; a move at any one can confirm."""
    if before is None or before == now:
        return PromptMove()
    earlier, later = pooled(before), pooled(now)
    views = [(earlier, later)]
    if len(now) > 1:
        views += [(before.get(t, earlier), now[t]) for t in now]
    exhausted = min(map(sum, now.values())) >= MOST_SAMPLES

    def shift(apparent: bool, split: Callable[[Counts], YesNo]) -> Certainty:
        if not apparent:
            return Certainty.NONE
        if any(became(split(old), split(new), len(views)) for old, new in views):
            return Certainty.CONFIRMED
        return Certainty.UNCONFIRMED if exhausted else Certainty.OPEN

    expected = question.expected
    passed, passes = matching(earlier, expected), matching(later, expected)
    was, is_ = disposition(earlier, expected), disposition(later, expected)
    if was is None:
        other = shift(unsettled(later).reversed().mostly, lambda c: unsettled(c).reversed())
    else:
        changed = is_ not in (was, None) and not passed.mostly and not passes.mostly
        other = shift(changed, lambda c: matching(c, was).reversed())
    return PromptMove(
        to_failing=shift(
            passed.mostly and passes.n > 0 and not passes.mostly,
            lambda c: matching(c, expected).reversed(),
        ),
        to_passing=shift(
            passed.n > 0 and not passed.mostly and passes.mostly, lambda c: matching(c, expected)
        ),
        to_unsettled=shift(unsettled(later).mostly and not unsettled(earlier).mostly, unsettled),
        to_other=other,
    )


def conclude(
    question: Question, before: Samples | None, now: Samples, *, final: bool = False
) -> PromptMove:
    """The move when there will be no more replies.

    Only saved replies leave a shift open. There, a complete reversal is taken as confirmed.
    If they are `final`, the team chose how many to give, so a reversal of any size is.
    """
    move = compare(question, before, now)
    if before is None or Certainty.OPEN not in move.shifts:
        return move
    earlier, later = pooled(before), pooled(now)
    was = disposition(earlier, question.expected) or ""

    def reversal(old: YesNo, new: YesNo) -> bool:
        return old.yes == new.no == 0 < new.yes if final else reversed_outright(old, new)

    left = reversal(matching(earlier, was).reversed(), matching(later, was).reversed())
    clouded = reversal(unsettled(earlier), unsettled(later))
    return PromptMove(
        *(
            Certainty.CONFIRMED if shift is Certainty.OPEN and outright else shift
            for shift, outright in zip(move.shifts, (left, left, clouded, left), strict=True)
        )
    )


def needs_firming(question: Question, now: Samples) -> bool:
    """Whether a baseline made of these replies could hold the wrong side by chance."""
    counts = pooled(now)
    matches = matching(counts, question.expected)
    if question.expected is Expected.NONE:
        return False
    if matches.yes == sum(counts) or min(map(sum, now.values())) >= MOST_SAMPLES:
        return False
    return not any(map(clearly, (matches, matches.reversed(), unsettled(counts))))


def rounds(
    questions: Sequence[Question],
    samples: int,
    before: PromptReplies,
    now: PromptReplies,
    *,
    approving: bool,
) -> Iterator[tuple[Sequence[Question], range]]:
    """Which questions to ask next, and the numbers of their samples at each temperature.

    The caller adds each round's replies to `now` before it takes the next round.
    """
    numbers = range(samples)
    while questions:
        yield questions, numbers
        numbers = range(numbers.stop, min(numbers.stop + ROUND, MOST_SAMPLES))
        questions = [
            question
            for question in questions
            if Certainty.OPEN
            in compare(question, before.get(question.prompt), now[question.prompt]).shifts
            or (approving and needs_firming(question, now[question.prompt]))
        ]
