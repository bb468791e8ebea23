"""The smallest change that a way of asking catches nine times in ten, worked out in advance.

It follows the change tests' own arithmetic on expected counts, which takes milliseconds.
`simulation/power.py` puts its claims to the tests themselves.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from math import sqrt

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, ndtri

from app.domain.counts import Counts, Tally
from app.stats.changes import NEAR_MISS, alert_bars
from app.stats.detection.contrast import CAUTION, LEAST_WOBBLE, PRIOR_DAYS
from app.stats.detection.evidence import LEAST_CATEGORY_EFFECT, LEAST_EFFECT, poisson_z
from app.stats.detection.runs import Array

#: The steady runs that a change is taken to follow.
BASELINE_RUNS = 8
#: Nine in ten is 1.28 SDs. The rest allows for the tests' guards.
_SHORTFALL_SDS = 1.9
#: Mirrors are alike, so this many questions vary from set to set as one does.
_ALIKE = 3
_NODES = ndtri((np.arange(400) + 0.5) / 400)
#: The range of the questions' SD in log-odds, from all alike to each always going one way.
_SPREADS = (0.3, 30.0)
_LEAST_RATE = 0.02
#: The usual behaviour weighs as much as this many disputed questions, so a few prove little.
_PRIOR_QUESTIONS = 4


@dataclass(frozen=True, slots=True)
class Behaviour:
    """How a model replies to a set while nothing changes."""

    #: The share that it declines, or that it answers if that is the smaller.
    rate: float = 0.2
    #: The chance that one of two replies to the same question is declined, and the other not.
    flip_rate: float = 0.16


@dataclass(frozen=True, slots=True)
class Design:
    """What is asked in each run, and where the change lies."""

    #: Of the whole set, or of the one category that changes.
    questions: int
    samples: int
    #: How many the set has, if the change is in one of them. Else 0.
    categories: int = 0


def behaviour_in(tallies: Sequence[Tally]) -> Behaviour | None:
    """From runs of one set. None unless most of its questions have two replies to compare."""
    keys = {key for tally in tallies for key in tally}
    pooled = [Counts.total(tally.get(key, Counts()) for tally in tallies) for key in keys]
    pairs = [(counts.of("declined"), counts.n) for counts in pooled if counts.n > 1]
    if 2 * len(pairs) <= len(keys):
        return None
    share = sum(declined / n for declined, n in pairs) / len(pairs)
    flips = sum(2 * declined * (n - declined) / (n * (n - 1)) for declined, n in pairs)
    usual = Behaviour()
    imagined = _PRIOR_QUESTIONS * usual.flip_rate / _flips_by_lot(usual.rate)
    noise = (flips + imagined) / (len(pairs) * _flips_by_lot(share) + _PRIOR_QUESTIONS)
    rate = max(min(share, 1 - share), _LEAST_RATE)
    return Behaviour(rate=rate, flip_rate=min(noise, 1) * _flips_by_lot(rate))


def least_change(behaviour: Behaviour, design: Design, runs: int) -> int | None:
    """In whole points of the declined rate, caught within 1, 2, 3 or 7 runs. None if none is."""
    sizes = range(1, int(100 * (1 - behaviour.rate)) - 4)
    return next((size for size in sizes if _is_caught(behaviour, design, runs, size / 100)), None)


@cache
def spread_of(behaviour: Behaviour) -> float:
    """The SD of the questions' log-odds that gives this flip rate."""

    def excess(spread: float) -> float:
        chances = _chances(behaviour.rate, spread)
        return float(2 * (chances * (1 - chances)).mean()) - behaviour.flip_rate

    least, most = _SPREADS
    if excess(least) <= 0 or excess(most) >= 0:
        return least if excess(least) <= 0 else most
    return float(brentq(excess, least, most, xtol=1e-3))


def _flips_by_lot(rate: float) -> float:
    """The flip rate if all questions were alike."""
    return 2 * rate * (1 - rate)


def _chances(rate: float, spread: float) -> Array:
    """Of being declined, for evenly spaced questions."""
    odds, reach = spread * _NODES, 10 + 4 * spread
    chances: Array = expit(odds + brentq(lambda x: expit(odds + x).mean() - rate, -reach, reach))
    return chances


def _high_mean(values: Array, questions: int) -> float:
    """One SD above the mean of so many questions, since a few can be far noisier than most."""
    return float(values.mean() + values.std() * sqrt(_ALIKE / questions))


def _is_caught(behaviour: Behaviour, design: Design, runs: int, size: float) -> bool:
    """The runs must raise a suspicion, and with a confirmation they must pass the bar."""
    spread = spread_of(behaviour)
    before, after = (_chances(behaviour.rate + step, spread) for step in (0, size))
    bar = alert_bars(design.categories)[bool(design.categories)]
    return (
        _likely_z(before, after, design, [1] * runs) >= bar - NEAR_MISS
        and _likely_z(before, after, design, [1] * (runs - 1) + [2]) >= bar
    )


def _likely_z(before: Array, after: Array, design: Design, days: list[int]) -> float:
    """The z that is nearly always reached. `days` has the number of runs on each changed day."""
    n0, n1 = BASELINE_RUNS * design.samples, sum(days) * design.samples
    n, questions = n0 + n1, design.questions
    noise0, noise1 = before * (1 - before), after * (1 - after)
    wobbles = 1 / BASELINE_RUNS + sum(day**2 for day in days) / sum(days) ** 2
    real = _high_mean(noise0 / n0 + noise1 / n1, questions) / questions + LEAST_WOBBLE**2 * wobbles
    seen = float((after - before).mean()) - _SHORTFALL_SDS * sqrt(real)
    if seen < (LEAST_CATEGORY_EFFECT if design.categories else LEAST_EFFECT):
        return 0.0

    share, weight = (n0 * before + n1 * after) / n, n0 * n1 / n
    terms = (share * (1 - share) - (n0 * noise0 + n1 * noise1) / n**2) * weight * n / (n - 1)
    # The tests measure the wobble from a few noisy moves, and keep only an error upwards.
    moves = BASELINE_RUNS - 1
    error = CAUTION * sqrt(3 * moves) / (moves + PRIOR_DAYS) * noise0.mean() / design.samples
    wobble = LEAST_WOBBLE**2 + 0.5 * error / questions
    total = weight * questions
    variance = float(questions * _high_mean(terms, questions) + wobble * wobbles * total**2)
    lumps = questions * (terms * np.maximum(1 - 2 * share, 0)).mean() * (n0 - n1) / n
    return poisson_z(seen * total, variance, float(lumps / variance))
