"""The difference between two rates: the second minus the first."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from math import fsum, hypot, sqrt
from statistics import fmean

from app.domain.counts import Counts, Estimate, Tally
from app.domain.questions import Question
from app.stats.intervals import CLASS_WORTH, ROUGH_BELOW, t95
from app.stats.missing import is_enough, missing_of, widened, with_absent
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
    """Compare on the questions that both were asked. None if either side has no rate on them."""
    first, second = with_absent(first), with_absent(second)
    common = [q for q in questions if q.id in first and q.id in second]
    return compare_counts([(q.class_id, first[q.id], second[q.id]) for q in common], outcome)


def compare_counts(
    rows: Sequence[tuple[str, Counts, Counts]], outcome: str
) -> PairedDifference | None:
    """From each question's (class id, first counts, second counts), allowing for the missing."""
    seen = [(class_id, one, other) for class_id, one, other in rows if one.n and other.n]
    sides = [[one for _, one, _ in rows], [other for _, _, other in rows]]
    if not seen or not all(is_enough(t.n, missing_of(t)) for t in map(Counts.total, sides)):
        return None
    found = compare_pairs(
        [(key, one.of(outcome) / one.n, other.of(outcome) / other.n) for key, one, other in seen],
        sum(min(one.n, other.n) for _, one, other in seen),
    )

    def reach_of(side: Sequence[Counts], share: float) -> tuple[float, float]:
        least = fmean(each.of(outcome) / sum(each) for each in side)
        lost = fmean(missing_of(each) / sum(each) for each in side)
        return max(0.0, share - least), max(0.0, least + lost - share)

    if not any(missing_of(each) for side in sides for each in side):
        return found
    reaches = reach_of(sides[0], found.first), reach_of(sides[1], found.second)
    return replace(found, difference=widened(found.difference, *reaches))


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
