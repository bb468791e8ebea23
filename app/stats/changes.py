"""Whether a line has changed: the latest runs against the pooled runs since its last change."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from scipy.special import ndtri

from app.domain.changes import Finding
from app.domain.counts import Counts, DatedTally
from app.domain.questions import Question
from app.stats.detection.contrast import LEAST_WOBBLE, contrast
from app.stats.detection.evidence import History, Split
from app.stats.detection.findings import describe
from app.stats.detection.runs import IS_UNSETTLED, TESTED, Array, RunColumns

#: The most runs that are ever looked at, the new one included.
HISTORY_RUNS = 60

#: How many of the latest runs are tested together.
_WINDOWS = (1, 2, 3, 7)
#: What the risk is shared between: four ways of declining, in each window. The rarer outcomes
#: and the unsettled replies are held to the same bar.
_TESTS = 4 * len(_WINDOWS)
#: The nominal chance of a false alert in one run, from the whole set and from all categories.
#: The real chance is far lower, because the tests overlap and the wobble is taken high.
_WHOLE_SET_RISK = 1e-3
_CATEGORY_RISK = 1e-4
#: A cell this many SDs short of an alert is worth a confirmation.
NEAR_MISS = 1.5
#: And one this many short is worth a mention beside an alert.
_MENTION_SHORTFALL = 1.0
#: A plain flip takes in half of a scope at least.
_PLAIN_FLIP = 0.5 - 1e-9


def detect(
    runs: Sequence[DatedTally],
    questions: Sequence[Question],
    *,
    since: datetime | None,
    confirmable: bool,
) -> Finding | None:
    """Test the last of a line's complete runs, given oldest first.

    A run's tally leaves out any of `questions` that it did not ask in the same words. `since` is
    `first_after` of the last published change: earlier runs only inform the wobble.
    If `confirmable`, the result is a suspicion to pass to `confirm`. Otherwise it is strong
    enough to publish unconfirmed.
    """
    history = _history(runs, questions, since)
    if history is None:
        return None
    return _test(history, _alert_z(history.layout) - (NEAR_MISS if confirmable else 0), None)


def can_confirm(run: DatedTally, fresh: DatedTally) -> bool:
    """Whether the hosts that served a run also served at least half of its confirmation."""
    if run.by_host.keys() >= fresh.by_host.keys():
        return True
    sizes = {host: Counts.total(tally.values()).n for host, tally in fresh.by_host.items()}
    return 2 * sum(sizes.get(host, 0) for host in run.by_host) >= sum(sizes.values())


def confirm(
    suspicion: Finding,
    runs: Sequence[DatedTally],
    questions: Sequence[Question],
    fresh: DatedTally,
    *,
    since: datetime | None,
) -> Finding | None:
    """The change to publish, if a fresh run of the whole set bears the suspicion out.

    The other arguments are those given to `detect`. The fresh run must show the move itself, and
    bring the evidence up to the bar for an alert. It enters none of the result's numbers.
    """
    history = _history(runs, questions, since)
    if history is None:
        return None
    least_z = np.full((len(TESTED), len(history.layout.names)), np.inf)
    bar = _alert_z(history.layout)
    for shift in (suspicion.headline, *suspicion.others):
        cell = TESTED.index(shift.outcome), history.layout.names.index(shift.category)
        least_z[cell] = bar[cell]
    return _test(history, least_z, history.layout.stack([fresh])[0])


def _history(
    runs: Sequence[DatedTally], questions: Sequence[Question], since: datetime | None
) -> History | None:
    runs = runs[-HISTORY_RUNS:]
    if len(runs) < 2:
        return None
    # Logs may hold other questions every day, and only the new run's can show a change.
    latest = set(runs[-1].tally)
    asked = [question for question in questions if question.id in latest]
    if not asked:
        return None
    several = len({host for run in runs for host in run.by_host if host}) > 1
    layout = RunColumns.of(asked, sorted(runs[-1].by_host) if several else ())
    counts = layout.stack(runs)
    # A run that shares no host or no question with the new one is no part of its history.
    alike = counts.sum(axis=(1, 2)) > 0
    dates = [run.observed_at for run, kept in zip(runs, alike, strict=True) if kept]
    start = sum(since is not None and date < since for date in dates)
    if len(dates) - start < 2 or not alike[-1]:
        return None
    return History(dates, counts if alike.all() else counts[alike], layout, start)


def alert_bars(categories: int) -> tuple[float, float]:
    """The two-sided Bonferroni bars, in SDs: for the whole set, and for one of its categories."""
    risks = (_WHOLE_SET_RISK, _CATEGORY_RISK / max(categories, 1))
    whole, category = (float(-ndtri(risk / _TESTS / 2)) for risk in risks)
    return whole, category


def _alert_z(layout: RunColumns) -> Array:
    """The bar for each [outcome, scope]."""
    whole, category = alert_bars(len(layout.names) - 1)
    bar = np.full((len(TESTED), len(layout.names)), category)
    bar[:, 0] = whole
    return bar


def _test(history: History, least_z: Array, fresh: Array | None) -> Finding | None:
    windows = [window for window in _WINDOWS if window < len(history.runs)]
    if fresh is None:
        windows = _worth_testing(history, windows, least_z)
    splits = [Split(history, window, fresh) for window in windows]
    passed = [(z, split) for split in splits if (z := split.moved(least_z)).any()]
    if not passed:
        return None
    # A move in declining is the news, even where more replies became unsettled.
    z, best = max(passed, key=lambda each: (each[0][~IS_UNSETTLED].any(), each[0].max()))
    mention_z = np.minimum(least_z, _alert_z(history.layout) - _MENTION_SHORTFALL)
    moved = best.moved(mention_z, lasting=False)
    return describe(best, moved, unsettled=not z[~IS_UNSETTLED].any())


def _worth_testing(history: History, windows: Sequence[int], least_z: Array) -> list[int]:
    """The windows that could pass at the least wobble. On most days there is none."""
    after = np.array([history.latest(window) for window in windows])
    found = contrast(history.total - after, after, history.layout)
    size = np.abs(found.difference)
    variance = found.variance + LEAST_WOBBLE**2 / np.array(windows)[:, None, None]
    hopeful = (size >= least_z * np.sqrt(variance)) & (size >= history.least_effect)
    hopeful |= size >= _PLAIN_FLIP
    return [window for window, cells in zip(windows, hopeful, strict=True) if cells.any()]
