"""Test a traffic series' new days for a change."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from statistics import median

import numpy as np
from sqlalchemy import Connection

from app.domain.changes import Finding, Shift
from app.domain.questions import ALL
from app.domain.rates import Facet, Figures
from app.domain.runs import Run
from app.pipeline.publish.rating import figures_of_conversations
from app.stats.differences import unpaired_difference
from app.stats.missing import is_enough
from app.stats.rates import Rate
from app.stats.traffic_changes import (
    HISTORY_DAYS,
    OUTCOMES,
    RECENT_DAYS,
    Step,
    TrafficHistory,
    find_steps,
)
from app.store.record import traffic

#: A log that starts or stops this much nearer the middle of a day than usual has only part of it.
_CUT = timedelta(hours=2)
_USUAL_DAYS = 7


def days_to_test(connection: Connection, days: Sequence[Run]) -> tuple[list[Run], list[Run]]:
    """Of a series' days: those that are due a test, and those with their history.

    Night and day bring different requests, so part of a day is compared with nothing.
    """
    whole = list(days)
    if len(whole) > 1 and _is_cut(connection, whole[-1], whole[-1 - _USUAL_DAYS : -1], end=True):
        whole.pop()
    if len(whole) > 1 and _is_cut(connection, whole[0], whole[1 : 1 + _USUAL_DAYS], end=False):
        whole.pop(0)
    # Days that came late are history for the days after them, so those are tested again.
    first = next((run.observed_at for run in whole if not run.tested), None)
    if first is None:
        return [], []
    since = first - timedelta(days=HISTORY_DAYS)
    history = [run for run in whole if run.observed_at > since]
    return [run for run in history if run.observed_at >= first], history


def _is_cut(connection: Connection, run: Run, others: Sequence[Run], *, end: bool) -> bool:
    def edge(day: Run) -> float:
        return (traffic.hours_of(connection, day.id)[end] - day.observed_at).total_seconds()

    late = edge(run) - median(map(edge, others))
    return (-late if end else late) > _CUT.total_seconds()


def find_traffic_changes(
    connection: Connection, due: Sequence[Run], history: Sequence[Run], parser_version: str
) -> Iterator[tuple[Run, Finding]]:
    """Each change, with the day whose test found it. That version has coded all of `history`."""
    days = _Days(connection, history, parser_version)
    earlier = traffic.changes_of(connection, history[0].series_id)
    taken = {change.run_id for change in earlier}
    for outcome, counted in days.histories.items():
        known = [
            Step(
                days.columns(change.finding.categories),
                days.row(change.finding.first_after),
                days.row(change.observed_at),
            )
            for change in earlier
            if change.finding.headline.outcome == outcome
            and (ALL in change.finding.categories or days.columns(change.finding.categories))
        ]
        # A day reveals one change. Another is found by the next day's test.
        tested = [days.row(run.observed_at) for run in due if run.id not in taken]
        for step in find_steps(counted, tested, known):
            if finding := days.finding(outcome, step, known):
                taken.add(days.runs[step.found_on].id)
                yield days.runs[step.found_on], finding
            known = [*known, step]


class _Days:
    """A series' days as rows, and its tasks as columns."""

    def __init__(self, connection: Connection, history: Sequence[Run], version: str) -> None:
        self._connection, self._version = connection, version
        self._start = history[0].observed_at
        self.runs = {self.row(run.observed_at): run for run in history}
        rows = {run.id: row for row, run in self.runs.items()}
        cells = [
            cell
            # A day at a time, so that the server sorts in memory.
            for run in history
            for cell in traffic.task_days(
                connection, traffic.select_coded([run.id], version), OUTCOMES
            )
            if is_enough(cell.observed, cell.missing)
        ]
        self._tasks = sorted({cell.task for cell in cells}) or [""]
        grids = np.zeros((1 + len(OUTCOMES), max(self.runs) + 1, len(self._tasks)))
        for cell in cells:
            at = rows[cell.run_id], self._tasks.index(cell.task)
            grids[:, *at] = cell.conversations, *cell.shares
        self._conversations = grids[0]
        self.histories = {
            outcome: TrafficHistory(grid, grids[0])
            for outcome, grid in zip(OUTCOMES, grids[1:], strict=True)
        }

    def row(self, moment: datetime) -> int:
        return (moment - self._start).days

    def columns(self, names: Sequence[str]) -> tuple[int, ...]:
        named = (column for column, task in enumerate(self._tasks) if task in names)
        return () if ALL in names else tuple(named)

    def finding(self, outcome: str, step: Step, known: Sequence[Step]) -> Finding | None:
        """Before and after are the shares of requests that the site gives for those days."""
        busy = self._conversations[:, list(step.tasks[:1]) or slice(None)].sum(axis=1)
        since = max(
            [step.first_after - RECENT_DAYS]
            + [
                old.first_after
                for old in known
                if old.first_after < step.first_after and old.shares_a_task(step)
            ]
        )
        before, after = (
            [run for row, run in self.runs.items() if start <= row < stop]
            for start, stop in ((since, step.first_after), (step.first_after, step.found_on + 1))
        )
        for side, end in ((before, -1), (after, 0)):
            while side and not busy[self.row(side[end].observed_at)]:
                side.pop(end)
        if not (before and after):
            return None
        old, new = self._figures(before), self._figures(after)
        shifts = {name: _shift(name, outcome, old[name], new[name]) for name in old.keys() & new}
        moved = [self._tasks[column] for column in step.tasks]
        if self._tasks == [""]:
            moved = [ALL]
        elif not moved:
            moved = [_spokesman(shifts, new)]
        if not (found := [shift for name in moved if (shift := shifts.get(name))]):
            return None
        return Finding(
            headline=found[0],
            last_before=before[-1].observed_at,
            first_after=after[0].observed_at,
            baseline_runs=len(before),
            tested_runs=len(after),
            common_questions=0,
            others=tuple(found[1:]),
            reach=() if step.tasks else (ALL,),
            traffic_since=before[0].observed_at,
        )

    def _figures(self, days: Sequence[Run]) -> dict[str, Figures]:
        """By task, and for `ALL`."""
        coded = traffic.select_coded([run.id for run in days], self._version)
        found = figures_of_conversations(traffic.conversations_in(self._connection, coded))
        return {name: f for (facet, name), f in found.items() if facet is Facet.TASK or name == ALL}


def _shift(name: str, outcome: str, old: Figures, new: Figures) -> Shift | None:
    before, after = Rate.of(old, outcome), Rate.of(new, outcome)
    if before is None or after is None:
        return None
    difference = unpaired_difference(before, after)
    return Shift(name, outcome, before.estimate.value, after.estimate.value, difference)


def _spokesman(shifts: dict[str, Shift | None], after: dict[str, Figures]) -> str:
    """The whole, unless a shift in the mix made it look unlike its tasks. Then the weightiest."""
    moves = {
        name: shift.difference.value * after[name].counts.n
        for name, shift in shifts.items()
        if shift
    }
    whole, within = moves.pop(ALL, 0.0), sum(moves.values())
    if not moves or (whole * within > 0 and 0.5 <= whole / within <= 2):
        return ALL
    return max(sorted(moves), key=lambda name: moves[name] * within)
