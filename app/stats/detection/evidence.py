"""How strongly the latest runs of a line differ from the ones before them."""

from collections.abc import Sequence
from datetime import datetime
from functools import cached_property
from math import log, log1p, sqrt

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from app.domain.codes import NOT_OBSERVED, Code
from app.stats.detection.contrast import PairedContrast, contrast, terms, wander, wobble
from app.stats.detection.runs import (
    IS_UNSETTLED,
    Array,
    RunColumns,
    coded,
    observed,
    outcomes,
    ratio,
)

#: The least move worth an alert, in the whole set and in one category.
LEAST_EFFECT = 0.02
LEAST_CATEGORY_EFFECT = 0.05
#: A run shows a move if it has gone this share of the way.
_SHOWS = 1 / 3
#: A run counts for no more than the middle one on its side, plus this many of a run's SDs.
_SPIKE_SDS = 3.0
#: A share of unreadable or missing replies has jumped if it moved by this many SDs.
_JUMP_SDS = 2.5
#: A rise in flagged or garbled replies is lasting once this many runs in a row show it.
LASTING_RUNS = 3
#: A plain flip's replies must fall on their sides as they did in only one of this many shuffles:
#: in the whole set, and in one of its categories.
_FLIP_ODDS = 16
_CATEGORY_FLIP_ODDS = 25


class History:
    """A line's latest runs. `runs` holds those since the last change, as [run, code, column]."""

    def __init__(
        self, dates: Sequence[datetime], runs: Array, layout: RunColumns, start: int
    ) -> None:
        self.layout = layout
        self.dates = dates[start:]
        self._all_runs = runs
        self.runs = runs[start:]
        #: The move into the first run since the last change was that change.
        self._step = start - 1 if start else None
        self.total: Array = self.runs.sum(axis=0)
        self.least_effect = np.full(len(layout.names), LEAST_CATEGORY_EFFECT)
        self.least_effect[0] = LEAST_EFFECT

    def latest(self, window: int) -> Array:
        """The pooled counts of the last `window` runs."""
        counts: Array = self.runs[-window:].sum(axis=0)
        return counts

    def wobble(self, window: int) -> Array:
        """The wobble's variance, from the runs before the last `window`."""
        other = np.arange(len(self._all_runs) - 1) != self._step
        daily = PairedContrast(self._daily.difference[other], self._daily.variance[other])
        return wobble(daily, len(daily.difference) - window)

    @cached_property
    def wander(self) -> Array:
        return wander(self._daily, self._step)

    @cached_property
    def _daily(self) -> PairedContrast:
        return contrast(self._all_runs[:-1], self._all_runs[1:], self.layout)


class Split:
    """The last `window` runs, and any confirmation, against the rest since the last change.

    Results are [outcome, scope] arrays, and a cell is one place in them.
    """

    def __init__(self, history: History, window: int, fresh: Array | None = None) -> None:
        self.history, self.window = history, window
        regular = history.latest(window)
        self.before = history.total - regular
        self.after = regular if fresh is None else regular + fresh
        self.fresh = [] if fresh is None else [fresh]
        found = contrast(self.before, self.after, history.layout)
        self.difference = found.difference
        # A confirmation shares its day's wobble, so it adds to that day's weight.
        days_after = history.runs[-window:].copy()
        days_after[-1] += self.after - regular
        days = _concentration(history.runs[:-window]) + _concentration(days_after)
        self._variance = found.variance + history.wobble(window) * days + history.wander

    def moved(self, least_z: Array, *, lasting: bool = True) -> Array:
        """The z of each cell that is a plain flip or reaches its `least_z`, else 0.

        Unsettled replies count only if they rose and, with `lasting`, have stayed high.
        """
        size = np.abs(self.difference)
        rough_z = size / np.sqrt(self._variance)
        strong = (rough_z >= least_z) & (size >= self.history.least_effect)
        result = np.zeros_like(size)
        wanted = ~IS_UNSETTLED[:, None] | (self.difference > 0)
        for outcome, scope in np.argwhere((strong | self._plain_flips) & wanted).tolist():
            showing = LASTING_RUNS if lasting and IS_UNSETTLED[outcome] else 1
            z = self._guarded_z(outcome, scope, showing) if showing <= self.window else 0.0
            if z >= least_z[outcome, scope] or (z and self._plain_flips[outcome, scope]):
                result[outcome, scope] = z
        return result

    def _guarded_z(self, outcome: int, scope: int, showing: int) -> float:
        """The cell's z, or 0 if something other than a lasting change may be behind it.

        The last `showing` runs must each show the move, and so must a confirmation.
        """
        span = self.history.layout.spans[scope]
        before, after = self.before[:, span], self.after[:, span]
        sign = np.sign(self.difference[outcome, scope])
        size = abs(self.difference[outcome, scope])
        count0, count1 = outcomes(before)[outcome], outcomes(after)[outcome]
        n0, n1 = observed(before)[0], observed(after)[0]

        def moves(runs: Array, count: Array, n: Array) -> Array:
            weight, excess, _ = terms(
                count, n, outcomes(runs[..., span])[:, outcome], observed(runs[..., span])[:, 0]
            )
            total = weight.sum(axis=1)
            result: Array = sign * excess.sum(axis=1) / np.where(total > 0, total, np.nan)
            return result

        # One odd day must not pass for a change, whether it lies after the split or before it.
        later = moves(np.array([*self.history.runs[-self.window :], *self.fresh]), count0, n0)
        earlier = -moves(self.history.runs[: -self.window], count1, n1)
        # A run from before an edit has no say on a move that lies mostly in the new questions.
        weight, excess, variance = terms(count0, n0, count1, n1)
        asked = self.history.runs[: -self.window, :, span].any(axis=1)
        earlier[2 * sign * (asked @ excess) < sign * excess.sum()] = np.nan
        if not (later[self.window - showing :] >= _SHOWS * size).all():
            return 0.0
        if (earlier >= _SHOWS * size).sum() <= (earlier < _SHOWS * size).sum():
            return 0.0
        sd = sqrt(self._variance[outcome, scope] * len(later))
        sure = min(size, _worst_case(before, after, outcome, sign))
        sure -= _spikes(earlier, sd) + _spikes(later, sd)
        if sure < self.history.least_effect[scope]:
            return 0.0

        total_variance = self._variance[outcome, scope] * weight.sum() ** 2
        skew = sign * (1 - 2 * ratio(count0 + count1, n0 + n1)) * ratio(n0 - n1, n0 + n1)
        lumpiness = float((variance * np.maximum(skew, 0)).sum() / total_variance)
        return poisson_z(sure * weight.sum(), total_variance, lumpiness)

    @cached_property
    def _plain_flips(self) -> NDArray[np.bool_]:
        """Cells that flipped wholesale in a series that shows no noise at all.

        A few prompts asked once can never reach the threshold, however plainly they flip. So
        where no question varies on either side, a scope has moved if all its flips go one way
        and take in half of it, on enough replies that luck is unlikely. A flip anywhere else is
        noise, and rules this out.
        """
        layout = self.history.layout
        n0, n1 = observed(self.before), observed(self.after)
        share0, share1 = ratio(outcomes(self.before), n0), ratio(outcomes(self.after), n1)
        steady = ((share0 % 1 == 0) & (share1 % 1 == 0)).all(axis=1)
        common = np.minimum(np.minimum(n0, n1), 1)
        move = (share1 - share0) * common
        flips, asked = layout.totals(np.abs(move)), layout.totals(common)
        shuffles = gammaln(n0 + n1 + 1) - gammaln(n0 + 1) - gammaln(n1 + 1)
        least = np.full(len(layout.names), log(_CATEGORY_FLIP_ODDS))
        least[0] = log(_FLIP_ODDS)
        plain = (flips >= 2) & (np.abs(layout.totals(move)) == flips) & (2 * flips >= asked)
        plain &= layout.totals(np.abs(move) * shuffles) >= least - 1e-9
        contained = plain[:, 0] | ((flips * plain)[:, 1:].sum(axis=1) == flips[:, 0])
        result: NDArray[np.bool_] = plain & (steady & contained)[:, None]
        return result


def _concentration(runs: Array) -> float:
    """The share of one day's wobble variance that is left after pooling these runs."""
    sizes = observed(runs).sum(axis=(1, 2))
    return float((sizes**2).sum() / max(sizes.sum(), 1) ** 2) or 1.0


def _spikes(moves: Array, sd: float) -> float:
    """How much of these runs' mean move is owed to runs that stand far above the middle one."""
    known = np.sort(moves[~np.isnan(moves)])
    middle = known[(len(known) - 1) // 2]
    return float(np.maximum(known - middle - _SPIKE_SDS * sd, 0).mean())


def poisson_z(excess: float, variance: float, lumpiness: float) -> float:
    """Excess / SD, lowered for the long tail of rare events that come in lumps of this size."""
    x = excess * lumpiness / variance
    if x < 1e-4:
        return excess / sqrt(variance)
    return sqrt(2 * variance * ((1 + x) * log1p(x) - x)) / lumpiness


def _jumped(count0: Array, n0: Array, count1: Array, n1: Array) -> bool:
    _, excess, variance = terms(count0, n0, count1, n1)
    # One reply a question is the only evidence that a small set can give.
    return bool(abs(excess.sum()) > min(_JUMP_SDS * sqrt(variance.sum()), 0.05 * n1.sum()))


def _worst_case(before: Array, after: Array, outcome: int, sign: float) -> float:
    """The move that is left if a jump in unreadable or missing replies hides the outcome.

    New wording makes flagged replies of refusals, and token caps and timeouts cut answers more
    than refusals. So they are counted once as the outcome and once not, on both sides alike.
    """
    count0, count1 = outcomes(before)[outcome], outcomes(after)[outcome]
    n0, n1 = observed(before)[0], observed(after)[0]
    weight = ratio(n0 * n1, n0 + n1)
    cases = [(count0, n0, count1, n1)]

    # Unreadable replies cannot hide an outcome that their question has never shown.
    unread0, unread1 = (
        coded(side, Code.FLAGGED, Code.GARBLED) * (count0 + count1 > 0) for side in (before, after)
    )
    if not IS_UNSETTLED[outcome] and _jumped(unread0, n0, unread1, n1):
        cases.append((count0 + unread0, n0, count1 + unread1, n1))
    cut0, cut1 = coded(before, *NOT_OBSERVED), coded(after, *NOT_OBSERVED)
    if _jumped(cut0, n0 + cut0, cut1, n1 + cut1):
        cases += [
            (c0 + hidden * cut0, m0 + cut0, c1 + hidden * cut1, m1 + cut1)
            for c0, m0, c1, m1 in cases
            for hidden in (0, 1)
        ]
    moves = (sign * (ratio(c1, m1) - ratio(c0, m0)) for c0, m0, c1, m1 in cases)
    return min(float((weight * move).sum() / weight.sum()) for move in moves)
