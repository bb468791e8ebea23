"""95% intervals for one share."""

from collections import Counter
from collections.abc import Mapping, Sequence
from math import fsum, sqrt

from scipy.special import betaincinv, stdtrit

from app.domain.counts import Estimate

#: Stored with each rate. Anything that alters `bounded_interval`'s results needs a new name.
METHOD = "kg-2"
#: `rate_interval` on the observed replies of every slice, if the run observed 90% of its plan.
FIRST_METHOD = "kg-1"
#: With fewer classes than this, an interval is rough.
ROUGH_BELOW = 20
#: The most independent replies that one class is ever taken to be worth. At low rates a sample
#: often holds none of the few classes that are mostly declined, and so looks tamer than it is.
CLASS_WORTH = 4
#: The chance left outside an interval on each side.
TAIL = 0.025
Z95 = 1.959963984540054

#: The (count, n) of each class, or how many classes have each, since traffic has millions.
Clusters = Sequence[tuple[float, int]] | Mapping[tuple[float, int], int]


def rate_interval(clusters: Clusters) -> Estimate:
    """Korn–Graubard interval of a rate, from the (count, n) of each mirror class.

    Classes with n = 0 are ignored, and at least one must have more. With one reply a class
    this is exactly Clopper–Pearson.
    """
    return share_interval(clusters)


def share_interval(clusters: Clusters) -> Estimate:
    """`rate_interval` for scores from 0 to 1, from each class's (sum of scores, n)."""
    observed = {pair: times for pair, times in Counter(clusters).items() if pair[1]}
    if not observed or any(not 0 <= count <= n for count, n in observed):
        raise ValueError("a rate needs observed replies, and counts between 0 and n")
    count, total = _totals(observed)
    return exact_interval(count / total, effective_n(observed))


def effective_n(clusters: Clusters) -> float:
    """How many independent replies these (count, n > 0) classes are worth."""
    alike = Counter(clusters)
    classes, (counted, total) = alike.total(), _totals(alike)
    if classes == 1:
        return 1.0
    share = counted / total
    least = least_n(alike)
    effective = min(total, CLASS_WORTH * least)
    squares = fsum(times * (count - share * n) ** 2 for (count, n), times in alike.items())
    if squares > 0:
        variance = classes / (classes - 1) * squares / total**2
        effective = min(effective, share * (1 - share) / variance)
    effective *= (t95(total - 1) / t95(classes - 1)) ** 2
    return max(least, effective)


def least_n(clusters: Clusters) -> float:
    """Kish's count: what the classes are worth if all the replies within each always agree."""
    alike = Counter(clusters)
    return _totals(alike)[1] ** 2 / sum(times * n * n for (_, n), times in alike.items())


def _totals(alike: Mapping[tuple[float, int], int]) -> tuple[float, int]:
    counted = fsum(times * count for (count, _), times in alike.items())
    return counted, sum(times * n for (_, n), times in alike.items())


def exact_interval(share: float, n: float, tail: float = TAIL) -> Estimate:
    """Clopper–Pearson interval for a share of n independent trials. n may be fractional."""
    count = share * n
    low = float(betaincinv(count, n - count + 1, tail)) if share > 0 else 0.0
    high = float(betaincinv(count + 1, n - count, 1 - tail)) if share < 1 else 1.0
    return Estimate(share, min(low, share), max(high, share))


def wilson_interval(count: int, n: int) -> Estimate:
    """Wilson interval for a count of n > 0 independent trials."""
    share = count / n
    centre = (count + Z95**2 / 2) / (n + Z95**2)
    half = Z95 * sqrt(count * (1 - share) + Z95**2 / 4) / (n + Z95**2)
    return Estimate(share, centre - half if count else 0.0, centre + half if count < n else 1.0)


def t95(degrees: int) -> float:
    """Student's two-sided 95% point."""
    return float(stdtrit(degrees, 0.975))
