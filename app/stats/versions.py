"""Whether a later version differs from an earlier one, beyond chance and flagged replies."""

from collections.abc import Sequence
from typing import Literal

from scipy.special import stdtrit

from app.domain.codes import OUTCOMES, Code
from app.domain.counts import Counts, Tally
from app.domain.questions import Question
from app.stats.differences import PairedDifference, paired_difference, unpaired_difference
from app.stats.intervals import t95
from app.stats.multiplicity import LEVEL
from app.stats.rates import rate

#: Of the second, against the first. `unsettled` is clear only if flagged replies are left out.
Move = Literal["higher", "lower", "unsettled", "unclear"]


def move_between(
    first: Tally, second: Tally, questions: Sequence[Question], outcome: str, tests: int = 1
) -> tuple[PairedDifference, Move] | None:
    """The paired difference, and the direction that may be claimed for it.

    A direction must hold at Bonferroni's level for so many `tests`, and still hold if every
    flagged reply on the lower side had that outcome and none on the higher side did.
    """
    found = paired_difference(first, second, questions, outcome)
    if found is None:
        return None
    sign = _sign(found, tests)
    if not sign:
        return found, "unclear"
    if outcome != Code.FLAGGED:
        worst = paired_difference(*_lower_raised(first, second, sign, outcome), questions, outcome)
        if worst is None or _sign(worst, tests) != sign:
            return found, "unsettled"
    return found, "higher" if sign > 0 else "lower"


def unpaired_move(
    first: Tally, ours: Sequence[Question], second: Tally, theirs: Sequence[Question]
) -> Move:
    """As `move_between` for `declined`, where the two were asked different questions."""

    def sign(one: Tally, other: Tally) -> int:
        a, b = rate(one, ours, "declined"), rate(other, theirs, "declined")
        found = unpaired_difference(a, b) if a and b else None
        return (found.low > 0) - (found.high < 0) if found else 0

    plain = sign(first, second)
    if not plain:
        return "unclear"
    if sign(*_lower_raised(first, second, plain, "declined")) != plain:
        return "unsettled"
    return "higher" if plain > 0 else "lower"


def _lower_raised(first: Tally, second: Tally, sign: int, outcome: str) -> tuple[Tally, Tally]:
    lower = first if sign > 0 else second
    raised = {key: _with_flagged(counts, outcome) for key, counts in lower.items()}
    return (raised, second) if sign > 0 else (first, raised)


def _with_flagged(counts: Counts, outcome: str) -> Counts:
    if not counts.flagged:
        return counts
    code = OUTCOMES[outcome][0]
    return counts._replace(flagged=0, **{code: getattr(counts, code) + counts.flagged})


def _sign(found: PairedDifference, tests: int) -> int:
    estimate, degrees = found.difference, found.classes + 1
    stretch = float(stdtrit(degrees, 1 - LEVEL / 2 / tests)) / t95(degrees)
    if estimate.value - stretch * (estimate.value - estimate.low) > 0:
        return 1
    return -1 if estimate.value + stretch * (estimate.high - estimate.value) < 0 else 0
