"""The smallest change that a way of asking can catch, found by running the change tests."""

from bisect import bisect_left

import numpy as np

from app.stats.simulation.tracking import Conditions, first_alerts_of

#: The rises that are tried, in points.
_SIZES = (*range(2, 11), 12, 14, 16, 18, 20, 25, 30, 35, 40, 50, 60)


def least_change(
    conditions: Conditions, runs: int = 1, power: float = 0.8, trials: int = 40, seed: int = 0
) -> int | None:
    """The least rise in points, from 20% declined, that raises an alert within so many runs.

    It must do so for `power` of the made-up models. None if not even 60 points would.
    """

    def is_caught(size: int) -> bool:
        rng = np.random.default_rng(seed)
        alerts = first_alerts_of(rng, trials, [size / 100] * runs, conditions)
        return sum(alert is not None for alert in alerts) >= power * trials

    place = bisect_left(_SIZES, True, key=is_caught)
    return _SIZES[place] if place < len(_SIZES) else None
