"""The difference between two rates: the second minus the first."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from math import fsum, hypot, sqrt
from statistics import fmean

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


def compare_pairs(
    pairs: Sequence[tuple[str, float, float]], replies: int, weights: Sequence[float] | None = None
) -> PairedDifference:
    """A class-clustered t interval from (class id, first share, second share) rows.

    `replies` is how many stand behind the thinner side. As in Bonett and Price's interval, one
    imagined unit that rose and one that fell are added, so that agreement never gives zero
    width. A unit is one reply, or 1 / `CLASS_WORTH` of a class if that is more.
    """
    weights = weights or [1.0] * len(pairs)
    moves: defaultdict[str, float] = defaultdict(float)
    sizes: defaultdict[str, float] = defaultdict(float)
    for (class_id, one, other), weight in zip(pairs, weights, strict=True):
        moves[class_id] += weight * (other - one)
        sizes[class_id] += weight
    first = fmean([pair[1] for pair in pairs], weights)
    second = fmean([pair[2] for pair in pairs], weights)
    value = second - first
    if len(moves) == 1:
        return PairedDifference(first, second, Estimate(value, -1.0, 1.0), len(pairs), 1)

    real = fsum(weights)
    typical_class = fsum(size**2 for size in sizes.values()) / real
    unit = max(real / replies, typical_class / CLASS_WORTH)
    clusters = [*zip(moves.values(), sizes.values(), strict=True), (unit, unit), (-unit, unit)]
    total = real + 2 * unit
    centre = value * real / total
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
