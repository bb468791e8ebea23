"""Whether traffic has changed. Pure.

A day is compared only with the same weekday and the same task, so neither a weekly rhythm nor a
shift in the mix of tasks is a change. Each conversation weighs one, however long it is.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri, xlogy

Grid = NDArray[np.float64]

#: The most days that a test looks back on, and the most that can lie after a change.
HISTORY_DAYS = 56
RECENT_DAYS = 28
#: Each is tested alone. A new way of declining that the rules do not know shows as `flagged`.
OUTCOMES = ("declined", "flagged")
_WEEK = 7
#: The chance of a false alarm in one day's test at one date, shared among its tasks.
_DAILY_LEVEL = 1e-4
#: Days differ by more than sampling. This is the least that is assumed, as the correlation of two
#: conversations on one day: a standard deviation of about 0.7 points at a rate of 5%.
_LEAST_WOBBLE = 0.001
#: What is assumed until the log shows its own, and how many days that assumption is worth.
_PRIOR_WOBBLE, _PRIOR_DAYS = 0.006, 3
_TINY = 1e-12


@dataclass(frozen=True, slots=True)
class TrafficHistory:
    """One row for each calendar day, with no day skipped, and one column for each task."""

    #: The sum, over the conversations, of the share of their observed replies that declined.
    declined: Grid
    conversations: Grid


class Step(NamedTuple):
    """A change, as rows and columns of a `TrafficHistory`."""

    #: The columns that moved. Empty if only all of them together show it.
    tasks: tuple[int, ...]
    first_after: int
    #: The day whose test found it.
    found_on: int

    def shares_a_task(self, other: "Step") -> bool:
        return not (self.tasks and other.tasks) or bool({*self.tasks} & {*other.tasks})


def find_steps(
    history: TrafficHistory, days: Sequence[int], known: Sequence[Step] = ()
) -> Iterator[Step]:
    """Test each of `days` in turn, on what was known by then. After a step, a task starts anew."""
    steps = list(known)
    for day in days:
        first = max(0, day + 1 - HISTORY_DAYS)
        declined = history.declined[first : day + 1]
        conversations = history.conversations[first : day + 1]
        # Numbers each task's stretches between steps. Only the last, 0, is tested.
        stretch = np.zeros(declined.shape, dtype=int)
        for step in steps:
            if first < step.first_after <= day:
                stretch[: step.first_after - first, list(step.tasks) or slice(None)] += 1
        if (found := _test(declined, conversations, stretch)) is not None:
            step = Step(found[0], first + found[1], day)
            if not any(_is_same(step, other) for other in steps):
                steps.append(step)
                yield step


def _is_same(new: Step, old: Step) -> bool:
    """Older days, imported late, can show a published step again, a day or two earlier."""
    return new.shares_a_task(old) and 0 <= old.first_after - new.first_after <= 2


def _test(
    declined: Grid, conversations: Grid, stretch: NDArray[np.int_]
) -> tuple[tuple[int, ...], int] | None:
    days = len(declined)
    if days <= _WEEK:
        return None
    wobble = _wobble(declined, conversations, stretch)
    # What a day's conversations are worth, given that they share the day's luck.
    weight = (stretch == 0) / (1 + wobble * np.maximum(conversations - 1, 0))
    splits = np.arange(max(1, days - RECENT_DAYS), days)
    (x0, x1), (n0, n1) = (_sides(grid * weight, splits) for grid in (declined, conversations))

    # Cochran–Mantel–Haenszel over the weekdays. Axes: split, weekday, task.
    total = np.maximum(n0 + n1, _TINY)
    share = (x0 + x1) / total
    excess = (x1 - n1 * share).sum(axis=1)
    variance = (share * (1 - share) * n0 * n1 / total).sum(axis=1)
    # With few conversations that test is too bold, so a likelihood ratio must agree with it.
    paired = (n0 > 0) & (n1 > 0)
    ratio = _signed_root(*((side * paired).sum(axis=1) for side in (x0, n0, x1, n1)))
    plain = _signed_root(*(side.sum(axis=1) for side in (x0, n0, x1, n1)))
    scores = excess / np.sqrt(variance + _TINY)
    strength = _agreed(scores, ratio)
    # Splits that differ only in days with no weekday to pair with tie. All the days part them.
    fit = scores**2 + plain**2 / 2

    busy = int((n1[0].sum(axis=0) > 0).sum())
    level = _DAILY_LEVEL / (busy + (busy > 1) or 1)
    threshold = -float(ndtri(level / 2))
    if moved := np.flatnonzero(strength.max(axis=0) > threshold).tolist():
        moved.sort(key=lambda task: -strength[:, task].max())
        dates = {task: _best(fit[:, task], strength[:, task], threshold) for task in moved}
        # A task that moved on another day is found by the next test.
        together = tuple(task for task in moved if dates[task] == dates[moved[0]])
        return together, int(splits[dates[moved[0]]])
    if busy > 1:
        score = excess.sum(axis=1) / np.sqrt(variance.sum(axis=1) + _TINY)
        weights = np.sqrt(variance)
        joint = (ratio * weights).sum(axis=1) / np.sqrt(variance.sum(axis=1) + _TINY)
        # The tasks may share a day's luck, and then are worth less together than it seems.
        strength = _agreed(score, joint) / _shared_luck(wobble, conversations)
        if strength.max() > threshold:
            return (), int(splits[_best(score**2, strength, threshold)])
    return None


def _best(fit: Grid, strength: Grid, threshold: float) -> int:
    """The split that fits best, of those that the test nearly supports."""
    return int(np.argmax(np.where(strength > threshold / 2, fit, -1)))


def _agreed(one: Grid, other: Grid) -> Grid:
    return np.where(one * other > 0, np.minimum(np.abs(one), np.abs(other)), 0)


def _sides(grid: Grid, splits: NDArray[np.int_]) -> tuple[Grid, Grid]:
    """Sums by weekday and task before each split, and from it on."""
    days = np.arange(len(grid))
    by_weekday = np.zeros((len(grid), _WEEK, grid.shape[1]))
    by_weekday[days, days % _WEEK] = grid
    before, after = by_weekday.cumsum(axis=0), by_weekday[::-1].cumsum(axis=0)[::-1]
    return before[splits - 1], after[splits]


def _signed_root(x0: Grid, n0: Grid, x1: Grid, n1: Grid) -> Grid:
    """The root of the likelihood-ratio statistic for two shares, positive for a rise."""

    def likelihood(x: Grid, n: Grid) -> Grid:
        rest, whole = np.maximum(n - x, 0), np.maximum(n, _TINY)
        return np.asarray(xlogy(x, x / whole) + xlogy(rest, rest / whole))

    gain = likelihood(x0, n0) + likelihood(x1, n1) - likelihood(x0 + x1, n0 + n1)
    return np.asarray(np.sign(x1 * n0 - x0 * n1) * np.sqrt(2 * np.maximum(gain, 0)))


def _wobble(declined: Grid, conversations: Grid, stretch: NDArray[np.int_]) -> Grid:
    """Each task's day-to-day variation beyond sampling, from days a week apart.

    The day under test is left out, or a step would hide itself.
    """
    x, n, same = declined[:-1], conversations[:-1], stretch[:-1][_WEEK:] == stretch[:-1][:-_WEEK]
    x0, n0, x1, n1 = x[:-_WEEK], n[:-_WEEK], x[_WEEK:], n[_WEEK:]
    total = np.maximum(n0 + n1, _TINY)
    # A pair with hardly any decline, or hardly any answer, says nothing of the variation.
    used = same & (n0 > 0) & (n1 > 0) & (np.minimum(x0 + x1, total - x0 - x1) >= 2)
    squares = (_signed_root(x0, n0, x1, n1) ** 2 * used).sum(axis=0)
    # A pair's square is expected to be 1 + wobble × its size.
    sizes = (np.maximum(2 * n0 * n1 / total - 1, 0) * used).sum(axis=0)
    pairs = used.sum(axis=0)
    shown = np.maximum(squares - pairs, 0) / np.maximum(sizes, 1)
    blended = (pairs * shown + _PRIOR_DAYS * _PRIOR_WOBBLE) / (pairs + _PRIOR_DAYS)
    # An estimate from few days is taken at the high end.
    return np.asarray(np.maximum(blended * (1 + 2 / np.sqrt(pairs + _PRIOR_DAYS)), _LEAST_WOBBLE))


def _shared_luck(wobble: Grid, conversations: Grid) -> float:
    """How much wider a sum over tasks is if their day-to-day variation is all in common."""
    size = conversations.sum(axis=0) / np.maximum((conversations > 0).sum(axis=0), 1)
    worth = size / (1 + wobble * size)
    common = worth * np.sqrt(wobble)
    return float(np.sqrt(1 + (common.sum() ** 2 - (common**2).sum()) / worth.sum()))
