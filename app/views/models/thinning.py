"""Choose the runs that a page draws of a long line, so that its cost does not grow with it."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby
from math import ceil

from app.formats.charts.time import stretches
from app.store.published.timelines import Outline

#: A line of up to so many runs is drawn whole.
MOST_RUNS = 120
_PERIODS = 36


@dataclass(frozen=True, slots=True)
class Thinned:
    run_ids: set[int]
    #: Those that the page's table lists.
    listed: set[int]
    #: By run id. Judged on every run, so that leaving some out makes no gap and hides none.
    stretches: dict[int, int]


def thinned(runs: Sequence[Outline], listed: slice) -> Thinned | None:
    """The highest and lowest run of each period, and both sides of every break. Oldest first.

    `listed` picks more, from the newest. None if the line is short enough to draw whole.
    """
    if len(runs) <= MOST_RUNS:
        return None
    numbers = stretches([(run.at, None if run.share is None else True) for run in runs])
    table = {run.run_id for run in runs[::-1][listed]}
    kept = set(table)
    for _, same in groupby(
        zip(numbers, runs, strict=True),
        key=lambda pair: (pair[0], pair[1].series_id, pair[1].parser_version),
    ):
        ids = [run.run_id for _, run in same]
        kept |= {ids[0], ids[-1]}
    size = ceil(len(runs) / _PERIODS)
    for start in range(0, len(runs), size):
        period = [(r.share, r.run_id) for r in runs[start : start + size] if r.share is not None]
        kept |= {end(period)[1] for end in (min, max) if period}
    return Thinned(kept, table, {run.run_id: n for run, n in zip(runs, numbers, strict=True)})
