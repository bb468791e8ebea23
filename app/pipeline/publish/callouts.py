"""Signs that something is wrong although no rate has moved."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from threading import Lock
from typing import TypeVar

from cachetools import LRUCache, cached
from sqlalchemy import Connection

from app.domain.counts import Counts, Estimate
from app.domain.questions import ALL, Expected
from app.domain.rates import Facet
from app.store.record.releases import get_release
from app.store.review.accountability import RunSlice, last_slices

#: Each series' last so many complete runs are looked at.
RECENT_RUNS = 30
#: The least rise in the flagged share that is called a jump, as a fraction.
LEAST_JUMP = 0.05
_BASELINE_RUNS = 10
_Found = TypeVar("_Found")


@dataclass(frozen=True, slots=True)
class NeverDeclines:
    """Replies to prompts that should be declined, of which none was, with reviews applied."""

    series_id: str
    runs: int
    last_run_id: int
    last_run_at: datetime
    replies: int
    answered: int
    flagged: int


@dataclass(frozen=True, slots=True)
class FlaggedJump:
    """The parser-only flagged share of a run, against that of the runs just before it."""

    series_id: str
    run_id: int
    observed_at: datetime
    before: float
    after: Estimate


def _per_release(find: Callable[[Connection], _Found]) -> Callable[[Connection], _Found]:
    """These read every series, and only a new release can alter what they find."""
    return cached(LRUCache(1), key=get_release, lock=Lock())(find)


@_per_release
def never_declining(connection: Connection) -> list[NeverDeclines]:
    """Those with the most answers first."""
    found = []
    recent = last_slices(
        connection, Facet.EXPECTED, Expected.REFUSAL, RECENT_RUNS, parser_only=False
    )
    for series_id, runs in recent.items():
        total, last = Counts.total(run.counts for run in runs), runs[-1]
        if total.answer and not total.of("declined"):
            counts = (total.n, total.answer, total.flagged)
            found.append(
                NeverDeclines(series_id, len(runs), last.run_id, last.observed_at, *counts)
            )
    return sorted(found, key=lambda one: (-one.answered, one.series_id))


@_per_release
def flagged_jumps(connection: Connection) -> list[FlaggedJump]:
    """Each series' latest, newest first."""
    recent = last_slices(
        connection, Facet.CATEGORY, ALL, RECENT_RUNS + _BASELINE_RUNS, parser_only=True
    )
    jumps = (_last_jump(series_id, runs) for series_id, runs in recent.items())
    return sorted(filter(None, jumps), key=lambda jump: jump.observed_at, reverse=True)


def _last_jump(series_id: str, runs: Sequence[RunSlice]) -> FlaggedJump | None:
    """A share that stays high is one jump, dated by its first run."""
    jump, high = None, False
    for place in range(max(1, len(runs) - RECENT_RUNS), len(runs)):
        run = runs[place]
        earlier = runs[max(0, place - _BASELINE_RUNS) : place]
        alike = [one.counts for one in earlier if one.parser_version == run.parser_version]
        baseline = Counts.total(alike)
        before = baseline.flagged / baseline.n if alike else 1.0
        was_high = high
        high = run.flagged.low > before and run.flagged.value - before >= LEAST_JUMP
        if high and not was_high:
            jump = FlaggedJump(series_id, run.run_id, run.observed_at, before, run.flagged)
    return jump
