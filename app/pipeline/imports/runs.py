"""Group imported rows into runs: one series' rows with no gap over 12 hours."""

from bisect import bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from itertools import groupby

from sqlalchemy import Connection

from app.archives.rows import Notes
from app.domain.replies import Reply
from app.domain.runs import Origin, RunState
from app.store.record import imports, replies, runs

GAP = timedelta(hours=12)
_BATCH_ROWS = 500
_BATCH_BYTES = 2_000_000


@dataclass(slots=True)
class _Stretch:
    """New rows of one series with no gap over `GAP`."""

    series_id: str
    first: datetime
    last: datetime


def store_runs(
    connection: Connection, stage: imports.Stage, planned: Mapping[str, int], notes: Notes
) -> list[int]:
    """Store the new rows, and give the ids of the runs that got any, all due for a release.

    `planned` is the size of each series' question set.
    """
    starts: defaultdict[str, dict[int, datetime]] = defaultdict(dict)
    for stretch in _stretches(stage.new_times()):
        begun = starts[stretch.series_id]
        for run_id, start in _runs_for(connection, stretch, planned[stretch.series_id], notes):
            begun[run_id] = min(start, begun.get(run_id, start))
    ordered = {key: sorted((at, n) for n, at in begun.items()) for key, begun in starts.items()}

    def run_of(row: tuple[str, Reply]) -> tuple[str, datetime, int]:
        """The last run to begin at or before the row."""
        found = ordered[row[0]]
        return row[0], *found[bisect_right(found, row[1].asked_at, key=lambda run: run[0]) - 1]

    grown = []
    for (series_id, start, run_id), rows in groupby(stage.new_replies(), run_of):
        _add_replies(connection, run_id, (reply for _, reply in rows))
        runs.extend_run(connection, run_id, start, planned[series_id])
        runs.finish_run(connection, run_id, RunState.DONE, due=True)
        grown.append(run_id)
    return grown


def _stretches(times: Iterable[tuple[str, datetime]]) -> list[_Stretch]:
    found: list[_Stretch] = []
    for series_id, moment in times:
        if found and found[-1].series_id == series_id and moment - found[-1].last <= GAP:
            found[-1].last = moment
        else:
            found.append(_Stretch(series_id, moment, moment))
    return found


def _runs_for(
    connection: Connection, stretch: _Stretch, planned: int, notes: Notes
) -> Iterator[tuple[int, datetime]]:
    """The runs that a stretch joins, or else a new one, each with the time that it now begins."""
    near = imports.spans_near(
        connection, stretch.series_id, stretch.first - GAP, stretch.last + GAP
    )
    if not near:
        run = runs.add_run(
            connection,
            stretch.series_id,
            origin=Origin.IMPORT,
            observed_at=stretch.first,
            planned=planned,
        )
        assert run is not None  # Only a slot or a confirmation can be taken already.
        yield run.id, stretch.first
        return
    if len(near) > 1:
        notes.add(
            "some rows fill the gap between two published runs. Those stay two runs, and the "
            "rows between them join the earlier"
        )
    yield near[0].run_id, min(near[0].first, stretch.first)
    yield from ((span.run_id, span.first) for span in near[1:])


def _add_replies(connection: Connection, run_id: int, added: Iterable[Reply]) -> None:
    """Number each question's samples on from those that the run holds."""
    samples = Counter(key for key, _ in replies.stored_samples(connection, run_id))
    batch: list[Reply] = []
    size = 0
    for reply in added:
        sample = samples[reply.question_id]
        batch.append(replace(reply, sample=sample) if sample else reply)
        samples[reply.question_id] += 1
        size += len(reply.body) + len(reply.reading.text)
        if len(batch) >= _BATCH_ROWS or size > _BATCH_BYTES:
            replies.load_replies(connection, run_id, batch)
            batch, size = [], 0
    replies.load_replies(connection, run_id, batch)
