"""The difference between two rates: the second minus the first."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum, hypot, sqrt

from app.domain.counts import Estimate, Tally
from app.domain.questions import Question
from app.stats.intervals import CLASS_WORTH, ROUGH_BELOW, t95
from app.stats.rates import Rate


@dataclass(frozen=True, slots=True)
class PairedDifference:
    """Two rates on their common questions, each question counting once in both."""

    first: float
    second: float
    difference: Estimate
    questions: int
    classes: int

    @property
    def rough(self) -> bool:
        return self.classes < ROUGH_BELOW


def paired_difference(
    first: Tally, second: Tally, questions: Sequence[Question], outcome: str = "declined"
) -> PairedDifference | None:
    """Compare on the questions that both observed, or None if there is none."""
    pairs = []
    replies = 0
    for question in questions:
        one, other = first.get(question.id), second.get(question.id)
        if one and other and one.n and other.n:
            pairs.append((question.class_id, one.of(outcome) / one.n, other.of(outcome) / other.n))
            replies += min(one.n, other.n)
    return compare_pairs(pairs, replies) if pairs else None


def compare_pairs(pairs: Sequence[tuple[str, float, float]], replies: int) -> PairedDifference:
    """A class-clustered t interval from (class id, first share, second share) rows.

    `replies` is how many stand behind the thinner side. As in Bonett and Price's interval, one
    imagined unit that rose and one that fell are added, so that agreement never gives zero
    width. A unit is one reply, or 1 / `CLASS_WORTH` of a class if that is more.
    """
    moves: defaultdict[str, list[float]] = defaultdict(list)
    for class_id, one, other in pairs:
        moves[class_id].append(other - one)
    first = fsum(pair[1] for pair in pairs) / len(pairs)
    second = fsum(pair[2] for pair in pairs) / len(pairs)
    value = second - first
    if len(moves) == 1:
        return PairedDifference(first, second, Estimate(value, -1.0, 1.0), len(pairs), 1)

    clusters: list[tuple[float, float]] = [(fsum(each), len(each)) for each in moves.values()]
    typical_class = sum(size**2 for _, size in clusters) / len(pairs)
    unit = max(len(pairs) / replies, typical_class / CLASS_WORTH)
    clusters += [(unit, unit), (-unit, unit)]
    total = len(pairs) + 2 * unit
    centre = value * len(pairs) / total
    squares = fsum((move - centre * size) ** 2 for move, size in clusters)
    degrees = len(clusters) - 1
    half = t95(degrees) * sqrt(squares * len(clusters) / degrees) / total
    low, high = min(value, max(-1.0, centre - half)), max(value, min(1.0, centre + half))
    return PairedDifference(first, second, Estimate(value, low, high), len(pairs), len(moves))


def unpaired_difference(first: Rate, second: Rate) -> Estimate:
    """For rates on different questions: their intervals combined by Newcombe's method."""
    one, other = first.estimate, second.estimate
    value = other.value - one.value
    return Estimate(
        value,
        value - hypot(other.value - other.low, one.high - one.value),
        value + hypot(other.high - other.value, one.value - one.low),
    )
