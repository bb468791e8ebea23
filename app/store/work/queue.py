"""The pgqueuer queue. A job is a few calls of one run, and each run is an entry point.

pgqueuer's statements run in the caller's transaction, not through its own driver, so that a job
is finished in the same commit that stores its replies.
"""

import json
import re
from collections.abc import Collection, Sequence
from datetime import timedelta
from typing import NamedTuple
from uuid import UUID

from pgqueuer.adapters.persistence.qb import QueryQueueBuilder
from pgqueuer.domain.settings import DBSettings
from pgqueuer.domain.types import QueueEntrypoint, QueueManagerId
from sqlalchemy import Connection, column, delete, exists, literal_column, select, table

from app.store.schema.work import heartbeats, jobs

#: A question's id and a sample number.
Call = tuple[str, int]

# Not `DBSettings()`, which would let the environment rename the tables of our migration.
_SQL = QueryQueueBuilder(DBSettings.model_construct())
_LOG = table("pgqueuer_log", column("entrypoint"))
_QUEUED = jobs.c.status == literal_column("'queued'")
_PREFIX = "run:"
#: pgqueuer's own time-out would take jobs from every live worker after a long outage of the
#: database. `release_orphans` decides instead.
_NEVER = timedelta(days=36500)


class Job(NamedTuple):
    id: int
    run_id: int
    calls: list[Call]
    #: Whether a worker has held it before.
    retried: bool


def _execute(connection: Connection, statement: str, *arguments: object) -> None:
    named = re.sub(r"\$(\d+)", r"%(\1)s", statement)
    connection.exec_driver_sql(named, {str(n): value for n, value in enumerate(arguments, 1)})


def _entrypoint(run_id: int) -> QueueEntrypoint:
    return QueueEntrypoint(f"{_PREFIX}{run_id}")


def _run_id(entrypoint: str) -> int:
    return int(entrypoint.removeprefix(_PREFIX))


def enqueue(connection: Connection, run_id: int, calls: Sequence[Call], size: int) -> None:
    """Queue the calls in their order, `size` to a job."""
    payloads = [
        json.dumps({"version": 1, "calls": calls[start : start + size]}).encode()
        for start in range(0, len(calls), size)
    ]
    count = len(payloads)
    _execute(
        connection,
        _SQL.build_enqueue_query(),
        *([0] * count, [_entrypoint(run_id)] * count, payloads),
        *([timedelta()] * count, [None] * count, [None] * count),
    )


def take(connection: Connection, process: UUID, run_id: int, count: int) -> None:
    """Claim up to `count` of a run's jobs. `held_by` says which."""
    query = _SQL.build_dequeue_query(
        batch_size=count,
        entrypoints=[_entrypoint(run_id)],
        concurrency_limits=[0],
        queue_manager_id=QueueManagerId(process),
        global_concurrency_limit=None,
        heartbeat_timeout=_NEVER,
    )
    _execute(connection, query.sql, *query.args)


def held_by(connection: Connection, process: UUID) -> list[Job]:
    """Oldest first. A worker goes by this, so an unacknowledged claim is not lost."""
    query = select(jobs.c.id, jobs.c.entrypoint, jobs.c.payload, jobs.c.attempts)
    rows = connection.execute(query.where(jobs.c.queue_manager_id == process).order_by(jobs.c.id))
    return [
        Job(number, _run_id(entrypoint), [*map(tuple, json.loads(payload)["calls"])], attempts > 0)
        for number, entrypoint, payload, attempts in rows
    ]


def finish(connection: Connection, job_ids: Collection[int]) -> None:
    if count := len(job_ids):
        statement = _SQL.build_log_job_query()
        _execute(connection, statement, sorted(job_ids), ["successful"] * count, [None] * count)


def release_orphans(connection: Connection) -> None:
    """Queue again the jobs of workers that have left or been taken for dead."""
    owner = jobs.c.queue_manager_id
    orphans = select(jobs.c.id).where(
        owner.is_not(None), ~exists().where(heartbeats.c.process == owner)
    )
    for job_id in connection.scalars(orphans.with_for_update(skip_locked=True)).all():
        _execute(connection, _SQL.build_retry_job_query(), job_id, timedelta(), None)


def has_jobs(connection: Connection, run_id: int) -> bool:
    """Waiting, or in a worker's hands."""
    found = exists().where(jobs.c.entrypoint == _entrypoint(run_id))
    return bool(connection.scalar(select(found)))


def runs_with_jobs(connection: Connection, *, waiting: bool) -> set[int]:
    """With `waiting`, only the runs that have a job for the taking."""
    query = select(jobs.c.entrypoint).distinct()
    return set(map(_run_id, connection.scalars(query.where(_QUEUED) if waiting else query)))


def clear(connection: Connection, run_id: int) -> None:
    """Drop a run's waiting jobs, and pgqueuer's log of them, which would grow for ever."""
    connection.execute(delete(jobs).where(jobs.c.entrypoint == _entrypoint(run_id), _QUEUED))
    connection.execute(delete(_LOG).where(_LOG.c.entrypoint == _entrypoint(run_id)))
