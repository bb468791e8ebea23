"""Questions whose log-odds of being declined vary by class and by mirror."""

from math import hypot

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from app.stats.detection.runs import Array

CLASS_SD = 2.5
MIRROR_SD = 1.5
MIRRORS = 6
SAMPLES = 5
OFFSETS = np.linspace(-14, 8, 441)


def spread(rng: Generator, *classes: int, mirrors: int = MIRRORS) -> Array:
    """Log-odds about zero, as [*classes, mirror]."""
    return rng.normal(0, CLASS_SD, (*classes, 1)) + rng.normal(0, MIRROR_SD, (*classes, mirrors))


def offset_for(rate: float) -> float:
    """What to add to `spread` for this mean rate over all the classes that could be drawn."""
    nodes, weights = np.polynomial.hermite_e.hermegauss(80)
    rates = expit(OFFSETS[:, None] + hypot(CLASS_SD, MIRROR_SD) * nodes) @ weights / weights.sum()
    return float(np.interp(rate, rates, OFFSETS))


def declined_counts(rng: Generator, trials: int, classes: int, rate: float) -> list[list[int]]:
    """Declined replies as [trial][class], with new classes in every trial."""
    chances = expit(offset_for(rate) + spread(rng, trials, classes))
    counts: list[list[int]] = rng.binomial(SAMPLES, chances).sum(axis=-1).tolist()
    return counts
