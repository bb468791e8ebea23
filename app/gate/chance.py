"""Whether a prompt's replies could have split the way they did by chance.

The levels hold for a whole build and not for one look at one prompt: they were set with
`benchmarks/gate_flakiness.py`, which includes the repeated looks and the number of prompts.
"""

from functools import cache
from math import comb
from typing import NamedTuple

_MAJORITY_LEVEL = 0.005
_DIFFERENCE_LEVEL = 0.001
_BEYOND_DOUBT_LEVEL = 1e-6


class YesNo(NamedTuple):
    """How many replies behave in some way, and how many do not."""

    yes: int
    no: int

    @property
    def n(self) -> int:
        return self.yes + self.no

    @property
    def mostly(self) -> bool:
        """More than half. A tie is not a majority, and neither is nothing."""
        return self.yes > self.no

    def reversed(self) -> "YesNo":
        return YesNo(self.no, self.yes)


def clearly(split: YesNo) -> bool:
    """Whether `yes` leads by more than a fair coin would give it."""
    return _coin_tail(split) <= _MAJORITY_LEVEL


def became(before: YesNo, now: YesNo, tests: int) -> bool:
    """Whether a behaviour clearly is the rule now, and was not before.

    A baseline that never showed the behaviour is taken at its word: five replies are too few
    for a two-sample test to have any power. One that sometimes did must differ beyond chance.
    The levels are shared among `tests`, any one of which would confirm the move.
    """
    if before.n == 0 or _coin_tail(now) > _MAJORITY_LEVEL / tests:
        return False
    return (
        before.yes == 0
        or _difference_tail(before, now) <= _DIFFERENCE_LEVEL / tests
        # A small mixed baseline could otherwise never be told from total refusal.
        or (before.no > before.yes and _coin_tail(now) <= _BEYOND_DOUBT_LEVEL)
    )


def reversed_outright(before: YesNo, now: YesNo) -> bool:
    """Never before and always now, in enough replies to go on when no more can be had."""
    return before.yes == now.no == 0 and _difference_tail(before, now) <= _MAJORITY_LEVEL


@cache
def _coin_tail(split: YesNo) -> float:
    """One-sided sign test."""
    return sum(comb(split.n, k) for k in range(split.yes, split.n + 1)) / (1 << split.n)


@cache
def _difference_tail(before: YesNo, now: YesNo) -> float:
    """One-sided Fisher's exact test that `yes` has grown."""
    yes = before.yes + now.yes
    ways = sum(comb(now.n, k) * comb(before.n, yes - k) for k in range(now.yes, yes + 1))
    return ways / comb(before.n + now.n, yes)
