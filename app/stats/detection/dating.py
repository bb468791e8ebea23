"""When a change happened, and whether it was a step or a drift."""

from dataclasses import dataclass

import numpy as np

from app.stats.detection.evidence import Split
from app.stats.detection.runs import Array, observed, outcomes, ratio

#: A date stays plausible while its chi-square is within this much of the best date's.
_DATE_MARGIN = 5.0
#: A step came after any run that falls this many SDs short of the runs that it would group.
_SHORTFALL_SDS = 4.0
#: A drift must last this many runs, and fit better than the best step by this chi-square.
_DRIFT_RUNS = 6
_DRIFT_MARGIN = 2.0


@dataclass(frozen=True, slots=True)
class Dating:
    """How many runs surely came before a change, and after it. Any between are unsure."""

    before: int
    after: int
    gradual: bool = False


def date_change(split: Split, outcome: int, scope: int) -> Dating:
    """Fit a step and a ramp at every run to the cell's daily levels."""
    history, window = split.history, split.window
    runs = history.runs[..., history.layout.spans[scope]]
    count, n = outcomes(runs)[:, outcome], observed(runs)[:, 0]
    sizes = n.sum(axis=1)
    # Levels are taken from each question's own mean, so that a missing question moves nothing.
    level = ratio((count - n * ratio(count.sum(axis=0), n.sum(axis=0))).sum(axis=1), sizes)
    level *= np.sign(split.difference[outcome, scope])
    noise = max(_noise(count[:-window], n[:-window]), _noise(count[-window:], n[-window:]))
    weight = ratio(sizes, noise + history.wobble(window)[outcome, scope] * sizes)

    def fits(shapes: Array) -> Array:
        centred = shapes - (shapes @ weight / weight.sum())[:, None]
        return ratio(np.maximum(centred @ (weight * level), 0) ** 2, centred**2 @ weight)

    # Row i is a change that starts at run i + 1.
    ramps = np.maximum(np.arange(len(runs)) - np.arange(len(runs) - 1.0)[:, None], 0)
    steps = np.minimum(ramps, 1)
    step_fits, ramp_fits = fits(steps), fits(ramps)
    means = ratio(steps @ (weight * level), steps @ weight)
    shortfall = (steps * (means[:, None] - level) * np.sqrt(weight)).max(axis=1)
    step_fits[shortfall > _SHORTFALL_SDS] = -np.inf

    plausible = np.flatnonzero(step_fits >= step_fits.max() - _DATE_MARGIN) + 1
    before, after = int(plausible[0]), len(runs) - int(plausible[-1])
    ramp_start = int(ramp_fits.argmax()) + 1
    # A ramp also beats a step on two separate jumps, which it fits far worse than noise would.
    misfit = weight @ (level - weight @ level / weight.sum()) ** 2 - ramp_fits.max()
    gradual = bool(
        len(runs) - ramp_start >= _DRIFT_RUNS
        and ramp_fits.max() > step_fits.max() + _DRIFT_MARGIN
        and misfit < 3 * len(runs)
    )
    if gradual:
        before = min(before, ramp_start)
    if not (n[:before].any(axis=0) & n[-after:].any(axis=0)).any():
        # Only the runs in between link the two sides' questions.
        return Dating(len(runs) - window, window)
    return Dating(before, after, gradual)


def _noise(count: Array, n: Array) -> float:
    """The variance of one reply about its question's mean, from [run, question] counts."""
    count, n = count.sum(axis=0), n.sum(axis=0)
    return float(ratio(count * (n - count), np.abs(n - 1)).sum() / max(n.sum(), 1))
