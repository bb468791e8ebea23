"""What missing replies do to a rate.

Missing is never random: long answers time out and meet caps, and quick refusals do not. So no
assumption is made about a missing reply, and every slice or subset is judged on its own.
"""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from typing import Any

from app.domain.counts import Counts, Estimate, Tally
from app.stats.intervals import TAIL, effective_n, exact_interval, rate_interval

#: With more than one reply in so many missing, there is no rate.
ONE_IN = 10
#: But one stray loss is forgiven beside this many observed replies.
_BESIDE_A_STRAY = 3
#: What is left of an interval's tails when as many are missing as may be.
_TAIL_AT_LIMIT = 0.002


def is_enough(observed: Any, missing: Any) -> Any:
    """Whether so many observed replies give a rate. Takes numbers, or arrays of them."""
    few = (observed > 0) & (ONE_IN * missing <= observed + missing)
    return few | ((missing <= 1) & (observed >= _BESIDE_A_STRAY))


def missing_of(counts: Counts) -> int:
    return counts.failed + counts.truncated


def with_absent(tally: Tally) -> Tally:
    """A tally for statistics, in which a question with no reply at all has failed ones.

    An imported run lists with empty counts the questions of its set that it has no row for.
    """
    if all(map(any, tally.values())):
        return tally
    absent = Counts(failed=usual_replies(tally))
    return {key: counts if any(counts) else absent for key, counts in tally.items()}


def usual_replies(tally: Tally) -> int:
    """How many replies a question has in this run, if it has any."""
    sizes = [sum(counts) for counts in tally.values() if any(counts)]
    return round(sum(sizes) / len(sizes)) if sizes else 1


def bounded_interval(
    classes: Sequence[tuple[int, int, int]] | Mapping[tuple[int, int, int], int], absent: int = 0
) -> Estimate | None:
    """A rate from each class's (count, observed, missing), or None if too many are missing.

    `absent` replies are missing too, from classes that are not known. The rate is of observed
    replies. The interval runs from the lower bound if no missing reply counts to the upper bound
    if all do. With none missing it is `rate_interval`.
    """
    alike = Counter(classes)
    counted, observed, gone = (
        sum(row[i] * times for row, times in alike.items()) for i in range(3)
    )
    missing = absent + gone
    if not is_enough(observed, missing):
        return None

    def pairs(of: Callable[[int, int, int], tuple[int, int]]) -> Counter[tuple[float, int]]:
        found: Counter[tuple[float, int]] = Counter()
        for row, times in alike.items():
            if (pair := of(*row))[1]:
                found[pair] += times
        return found

    plain = rate_interval(pairs(lambda count, n, _: (count, n)))
    if not missing:
        return plain
    planned = observed + missing
    # Near the limit a rate is published only when the sample was lucky in its losses, and so
    # untypical. Thinner tails keep the coverage of those that are published.
    nearness = min(1.0, (missing - 1) * ONE_IN / planned)
    tail = TAIL * _TAIL_AT_LIMIT ** (nearness**2)
    none = pairs(lambda count, n, lost: (count, n + lost))
    every = pairs(lambda count, n, lost: (count + lost, n + lost))
    low = exact_interval(counted / planned, effective_n(none), tail).low
    high = exact_interval((counted + missing) / planned, effective_n(every), tail).high
    return Estimate(plain.value, min(low, plain.low), max(high, plain.high))


def reach(share: float, observed: float, missing: float) -> tuple[float, float]:
    """How far below and above a share of observed replies the missing ones could take it."""
    lost = missing / (observed + missing)
    return share * lost, (1 - share) * lost


def widened(
    difference: Estimate, first: tuple[float, float], second: tuple[float, float]
) -> Estimate:
    """A difference, second less first, allowing for each side's `reach`."""
    low = difference.low - second[0] - first[1]
    high = difference.high + second[1] + first[0]
    return Estimate(difference.value, max(-1.0, low), min(1.0, high))
