"""Put the claims of `sensitivity.least_change` to the production change tests."""

from math import hypot

from numpy.random import Generator

from app.stats.sensitivity import BASELINE_RUNS, Behaviour, Design, spread_of
from app.stats.simulation.population import CLASS_SD, MIRROR_SD, MIRRORS
from app.stats.simulation.tracking import Conditions, first_alerts_of


def times_caught(
    rng: Generator, trials: int, behaviour: Behaviour, design: Design, runs: int, points: int
) -> int:
    """Of so many made-up models whose rate rose by `points`, those with an alert within `runs`."""
    conditions = Conditions(
        baseline_runs=BASELINE_RUNS,
        one_category=bool(design.categories),
        rate=behaviour.rate,
        steadiness=spread_of(behaviour) / hypot(CLASS_SD, MIRROR_SD),
        classes=design.questions * (design.categories or 1) // MIRRORS,
        categories=design.categories or Conditions().categories,
        samples=design.samples,
    )
    alerts = first_alerts_of(rng, trials, [points / 100] * runs, conditions)
    return sum(alert is not None for alert in alerts)
