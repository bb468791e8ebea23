"""Runs, and their progress towards a release."""

from collections.abc import Iterable, Mapping
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, exists, func, select, update
from sqlalchemy.dialects.postgresql import insert

from app.domain.runs import Origin, Run, RunState
from app.store.schema.columns import record_from
from app.store.schema.record import runs


def run_from(row: Row[Any]) -> Run:
    return record_from(Run, row, origin=Origin(row.origin), state=RunState(row.state))


def _runs(connection: Connection, *where: ColumnElement[bool]) -> list[Run]:
    query = select(runs).where(*where).order_by(runs.c.observed_at, runs.c.id)
    return [run_from(row) for row in connection.execute(query)]


def add_run(
    connection: Connection,
    series_id: str,
    *,
    origin: Origin,
    observed_at: datetime,
    planned: int,
    target: Mapping[str, Any] | None = None,
    slot: datetime | None = None,
    confirms: int | None = None,
) -> Run | None:
    """A new run, in the state `asking`. None if that slot or confirmation already has its run."""
    row = connection.execute(
        insert(runs)
        .values(series_id=series_id, origin=origin, observed_at=observed_at, planned=planned)
        .values(target=target, slot=slot, confirms=confirms, state=RunState.ASKING)
        .on_conflict_do_nothing()
        .returning(runs)
    ).one_or_none()
    return None if row is None else run_from(row)


def get_run(connection: Connection, run_id: int, *, lock: bool = False) -> Run:
    """With `lock`, others that lock or change the run wait until this transaction ends."""
    query = select(runs).where(runs.c.id == run_id)
    query = query.with_for_update(key_share=True) if lock else query
    return run_from(connection.execute(query).one())


def open_runs(connection: Connection) -> list[Run]:
    return _runs(connection, runs.c.state != RunState.DONE.value)


def due_runs(connection: Connection) -> list[Run]:
    """Oldest first, which is the order that change tests need."""
    return _runs(connection, runs.c.due)


def confirmation_of(connection: Connection, run_id: int) -> Run | None:
    return next(iter(_runs(connection, runs.c.confirms == run_id)), None)


def has_later_test(connection: Connection, run: Run, series_ids: Iterable[str]) -> bool:
    later = runs.c.series_id.in_(list(series_ids)) & (runs.c.observed_at > run.observed_at)
    return bool(connection.scalar(select(exists().where(later, runs.c.tested))))


def _set(connection: Connection, run_ids: Iterable[int], **values: object) -> None:
    connection.execute(update(runs).where(runs.c.id.in_(list(run_ids))).values(**values))


def stop_run(connection: Connection, run_id: int, reason: str) -> None:
    """Record why asking ended early, in words fit to publish. The first reason stays."""
    unstopped = (runs.c.id == run_id) & runs.c.stop_reason.is_(None)
    connection.execute(update(runs).where(unstopped).values(stop_reason=reason))


def finish_run(connection: Connection, run_id: int, state: RunState, *, due: bool) -> None:
    finished_at = func.coalesce(runs.c.finished_at, func.clock_timestamp())
    _set(connection, [run_id], state=state, due=due, finished_at=finished_at)


def extend_run(connection: Connection, run_id: int, observed_at: datetime, planned: int) -> None:
    """An import added replies to this run. Hold `Lock.RECORD` from before they are added."""
    _set(connection, [run_id], observed_at=observed_at, planned=planned, due=True)


def mark_due(connection: Connection, run_ids: Iterable[int]) -> None:
    """Have the next release look at these finished runs again. Hold `Lock.RECORD`."""
    _set(connection, run_ids, due=True)


def mark_published(connection: Connection, run_id: int, *, tested: bool) -> None:
    _set(connection, [run_id], due=False, tested=tested)
