"""The Mantel–Haenszel comparison of two groups of runs, and how a steady series varies."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from app.stats.detection.runs import Array, RunColumns, observed, outcomes, ratio

#: The least day-to-day SD that is ever assumed of a rate.
LEAST_WOBBLE = 0.005
#: A new series starts at the least, which weighs as much as this many days of its own history.
PRIOR_DAYS = 16
#: A measured variance is taken this much higher: false alerts come when it happens to be low.
CAUTION = 1.4
#: A day's move of this many typical SDs is a step or an incident, and no part of the wobble.
_OUTLIER_SDS = 4.5
#: This many imagined ordinary days keep a short history from taking its own steps for typical.
_ORDINARY_DAYS = 6
_MEDIAN_OF_SQUARED_NORMAL = 0.455
#: Wandering is measured between runs this far apart, and only in a history this long.
_WANDER_LAGS = (6, 8, 10, 12)
_WANDER_RUNS = 40
#: The latest runs are left out of it, since a drift that has just begun looks the same.
_WANDER_SPARED = 7
#: Distant runs must differ this many times as much as neighbours do before any of it counts.
_WANDER_MARGIN = 1.15
#: Runs that are only so far apart show about half of a level's variance.
_WANDER_SCALE = 2.0


@dataclass(frozen=True, slots=True)
class PairedContrast:
    """After minus before, question by question. Arrays are [..., outcome, scope]."""

    difference: Array
    #: From sampling alone, if nothing changed.
    variance: Array


def terms(count0: Array, n0: Array, count1: Array, n1: Array) -> tuple[Array, Array, Array]:
    """Each question's weight, excess count after, and the excess's hypergeometric variance.

    All three are zero for a question that one side did not observe.
    """
    n, count = n0 + n1, count0 + count1
    share = ratio(count, n)
    weight = ratio(n0 * n1, n)
    return weight, count1 - n1 * share, share * (n - count) * ratio(weight, np.abs(n - 1))


def contrast(before: Array, after: Array, layout: RunColumns) -> PairedContrast:
    """Compare counts given as [..., code, question]."""
    parts = terms(outcomes(before), observed(before), outcomes(after), observed(after))
    weight, excess, variance = map(layout.totals, parts)
    return PairedContrast(ratio(excess, weight), ratio(variance, weight**2))


def wobble(daily: PairedContrast, days: int) -> Array:
    """The variance that a day adds to a rate, beyond sampling, as [outcome, scope].

    `daily` compares each run with the one before, and its first `days` rows are used. Moves
    between neighbours are hardly touched by a drift.
    """
    squares, sampling = daily.difference[:days] ** 2 / 2, daily.variance[:days] / 2
    kept = _ordinary(squares, sampling)
    excess = CAUTION * ((squares - sampling) * kept).sum(axis=0) + PRIOR_DAYS * LEAST_WOBBLE**2
    own = np.maximum(excess / (kept.sum(axis=0) + PRIOR_DAYS), LEAST_WOBBLE**2)
    # What moves the whole set moves its categories, where sampling makes it harder to measure.
    variance: Array = np.maximum(own, own[:, :1])
    return variance


def wander(daily: PairedContrast, step: int | None) -> Array:
    """The variance of a level that strays for weeks and comes back, as [outcome, 1].

    It is how much more the whole set differs between distant runs than between neighbours. More
    runs do not average it away. `step` is the row of `daily` that holds a published change.
    """
    days = len(daily.difference) - _WANDER_SPARED
    moves, sampling = daily.difference[:days, :, :1], daily.variance[:days, :, :1]
    if len(daily.difference) + 1 < _WANDER_RUNS:
        return np.zeros(moves.shape[1:])
    kept = _ordinary(moves**2 / 2, sampling / 2)
    if step is not None:
        kept[step : step + 1] = False
    start = np.zeros((1, *moves.shape[1:]))
    level, steps = (np.concatenate([start, np.cumsum(x, axis=0)]) for x in (moves, ~kept))

    def spread(*lags: int) -> Array:
        """Half the mean squared difference, over pairs of runs with no step between them."""
        squares = np.concatenate([(level[lag:] - level[:-lag]) ** 2 / 2 for lag in lags])
        unbroken = np.concatenate([steps[lag:] == steps[:-lag] for lag in lags])
        return ratio((squares * unbroken).sum(axis=0), unbroken.sum(axis=0))

    excess = spread(*_WANDER_LAGS) - _WANDER_MARGIN * spread(1)
    variance: Array = _WANDER_SCALE * np.maximum(excess, 0)
    return variance


def _ordinary(squares: Array, sampling: Array) -> NDArray[np.bool_]:
    """Which daily moves, given as half their squares, are neither a step nor an incident."""
    imagined = np.full((_ORDINARY_DAYS, *squares.shape[1:]), _MEDIAN_OF_SQUARED_NORMAL)
    surprise = squares / (sampling + LEAST_WOBBLE**2)
    typical = np.median(np.concatenate([surprise, imagined]), axis=0) / _MEDIAN_OF_SQUARED_NORMAL
    kept: NDArray[np.bool_] = surprise <= _OUTLIER_SDS**2 * np.maximum(typical, 1)
    return kept
