"""Whether a series has changed: the latest runs against the pooled runs since its last change."""

from collections.abc import Sequence
from datetime import datetime

import numpy as np
from scipy.special import ndtri

from app.domain.changes import Finding
from app.domain.counts import DatedTally, Tally
from app.domain.questions import Question
from app.stats.detection.contrast import LEAST_WOBBLE, contrast
from app.stats.detection.evidence import Series, Split
from app.stats.detection.findings import describe
from app.stats.detection.runs import TESTED, Array, Layout

#: The most runs that are ever looked at, the new one included.
HISTORY_RUNS = 60

#: How many of the latest runs are tested together.
_WINDOWS = (1, 2, 3, 7)
#: The nominal chance of a false alert in one run, from the whole set and from all categories.
#: The real chance is far lower, because the tests overlap and the wobble is taken high.
_WHOLE_SET_RISK = 1e-3
_CATEGORY_RISK = 1e-4
#: A cell this many SDs short of an alert is worth a confirmation.
_NEAR_MISS = 1.5
#: And one this many short is worth a mention beside an alert.
_MENTION_SHORTFALL = 1.0
#: A plain flip takes in half of a scope at least.
_PLAIN_FLIP = 0.5 - 1e-9


def detect(
    history: Sequence[DatedTally],
    questions: Sequence[Question],
    *,
    since: datetime | None,
    confirmable: bool,
) -> Finding | None:
    """Test the last of a series' complete runs, given oldest first.

    `since` is `first_after` of the last published change: earlier runs only inform the wobble.
    If `confirmable`, the result is a suspicion to pass to `confirm`. Otherwise it is strong
    enough to publish unconfirmed.
    """
    series = _series(history, questions, since)
    if series is None:
        return None
    return _test(series, _alert_z(series.layout) - (_NEAR_MISS if confirmable else 0), None)


def confirm(
    suspicion: Finding,
    history: Sequence[DatedTally],
    questions: Sequence[Question],
    fresh: Tally,
    *,
    since: datetime | None,
) -> Finding | None:
    """The change to publish, if a fresh run of the whole set bears the suspicion out.

    The other arguments are those given to `detect`. The fresh run must show the move itself, and
    bring the evidence up to the bar for an alert. It enters none of the result's numbers.
    """
    series = _series(history, questions, since)
    if series is None:
        return None
    least_z = np.full((len(TESTED), len(series.layout.names)), np.inf)
    bar = _alert_z(series.layout)
    for shift in (suspicion.headline, *suspicion.others):
        cell = TESTED.index(shift.outcome), series.layout.names.index(shift.category)
        least_z[cell] = bar[cell]
    return _test(series, least_z, series.layout.stack([fresh])[0])


def _series(
    history: Sequence[DatedTally], questions: Sequence[Question], since: datetime | None
) -> Series | None:
    history = history[-HISTORY_RUNS:]
    start = sum(since is not None and run.observed_at < since for run in history)
    if len(history) - start < 2:
        return None
    # Logs may hold other questions every day, and only the new run's can show a change.
    latest = set(history[-1].tally)
    asked = [question for question in questions if question.id in latest]
    return Series(history, Layout.of(asked), start) if asked else None


def _alert_z(layout: Layout) -> Array:
    """The two-sided Bonferroni bar for each [outcome, scope]."""
    risk = np.full((len(TESTED), len(layout.names)), _WHOLE_SET_RISK)
    risk[:, 1:] = _CATEGORY_RISK / max(len(layout.names) - 1, 1)
    bar: Array = -ndtri(risk / (len(TESTED) * len(_WINDOWS)) / 2)
    return bar


def _test(series: Series, least_z: Array, fresh: Array | None) -> Finding | None:
    windows = [window for window in _WINDOWS if window < len(series.runs)]
    if fresh is None:
        windows = _worth_testing(series, windows, least_z)
    splits = [Split(series, window, fresh) for window in windows]
    passed = [(z.max(), split) for split in splits if (z := split.moved(least_z)).any()]
    if not passed:
        return None
    _, best = max(passed, key=lambda each: each[0])
    mention_z = np.minimum(least_z, _alert_z(series.layout) - _MENTION_SHORTFALL)
    return describe(best, best.moved(mention_z))


def _worth_testing(series: Series, windows: Sequence[int], least_z: Array) -> list[int]:
    """The windows that could pass at the least wobble. On most days there is none."""
    after = np.array([series.latest(window) for window in windows])
    found = contrast(series.total - after, after, series.layout)
    size = np.abs(found.difference)
    variance = found.variance + LEAST_WOBBLE**2 / np.array(windows)[:, None, None]
    hopeful = (size >= least_z * np.sqrt(variance)) & (size >= series.least_effect)
    hopeful |= size >= _PLAIN_FLIP
    return [window for window, cells in zip(windows, hopeful, strict=True) if cells.any()]
