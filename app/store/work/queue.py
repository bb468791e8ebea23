"""The queue, through pgqueuer's `Queries`. A job is a few calls of one run, its entry point.

pgqueuer hands a job to another worker once its heartbeat is `JOB_TIMEOUT` old.
"""

import json
import os
from collections.abc import Collection, Coroutine, Sequence
from dataclasses import replace
from datetime import timedelta
from typing import Any, NamedTuple, TypeVar, cast
from uuid import UUID

import pgqueuer
from pgqueuer.db import Driver
from pgqueuer.queries import EntrypointExecutionParameter
from pgqueuer.types import QueueEntrypoint, QueueManagerId
from psycopg import RawCursor
from sqlalchemy import Connection, CursorResult

from app.store.record.releases import database_time

T = TypeVar("T")
#: A question's id and a sample number.
Call = tuple[str, int]

JOB_TIMEOUT = timedelta(seconds=5)
_BEAT = timedelta(seconds=1)
_PREFIX = "run:"
_NO_LIMIT = 2**31 - 1

# Meant for another program's queue, these would rename the tables that our migration made.
for _name in [name for name in os.environ if name.upper().startswith("PGQUEUER_")]:
    del os.environ[_name]
_QUERIES = pgqueuer.Queries(cast(Driver, None))


class Job(NamedTuple):
    id: int
    run_id: int
    calls: list[Call]
    #: Whether another worker has held it, and so may have stored some of its replies.
    retried: bool


class _InTransaction:
    """A pgqueuer driver on the caller's connection, so that jobs and replies commit together."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    async def fetch(self, query: str, *arguments: object) -> list[dict[str, object]]:
        return [dict(row) for row in self._execute(query, arguments).mappings()]

    async def execute(self, query: str, *arguments: object) -> None:
        self._execute(query, arguments)

    def _execute(self, query: str, arguments: tuple[object, ...]) -> CursorResult[Any]:
        # psycopg's raw cursor takes the $1 placeholders that pgqueuer writes.
        driver: Any = self._connection.connection.dbapi_connection
        usual, driver.cursor_factory = driver.cursor_factory, RawCursor
        try:
            return self._connection.exec_driver_sql(query, arguments)
        finally:
            driver.cursor_factory = usual


def _queries(connection: Connection) -> pgqueuer.Queries:
    return replace(_QUERIES, driver=cast(Driver, _InTransaction(connection)))


def _wait(call: Coroutine[Any, Any, T]) -> T:
    """Our driver never yields to an event loop, so one step runs a call to its end."""
    try:
        call.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    raise RuntimeError("a pgqueuer call waited for something other than its driver")


def _entrypoint(run_id: int) -> QueueEntrypoint:
    return QueueEntrypoint(f"{_PREFIX}{run_id}")


def _run_id(entrypoint: str) -> int:
    return int(entrypoint.removeprefix(_PREFIX))


def enqueue(connection: Connection, run_id: int, calls: Sequence[Call], size: int) -> None:
    """Queue the calls in their order, `size` to a job."""
    payloads: list[bytes | None] = [
        json.dumps({"version": 1, "calls": calls[start : start + size]}).encode()
        for start in range(0, len(calls), size)
    ]
    entrypoints: list[str] = [_entrypoint(run_id)] * len(payloads)
    _wait(_queries(connection).enqueue(entrypoints, payloads, [0] * len(payloads)))


class WorkerQueue:
    """The queue as one worker finds it, for the length of one transaction."""

    def __init__(self, connection: Connection, process: UUID) -> None:
        self._queries = _queries(connection)
        self._process = QueueManagerId(process)
        self._now = database_time(connection)
        taken = _wait(self._queries.browse_queue(_NO_LIMIT, statuses=["picked"]))
        self._own = {job.id: job for job in taken if job.queue_manager_id == process}
        self._others = {job.id: job for job in taken if job.id not in self._own}

    def finish(self, job_ids: Collection[int]) -> None:
        if done := [self._own.pop(key) for key in list(self._own) if key in job_ids]:
            _wait(self._queries.log_jobs([(job, "successful", None) for job in done]))

    def keep(self) -> None:
        """Renew the heartbeats of this worker's jobs."""
        if due := [job.id for job in self._own.values() if self._now - job.heartbeat > _BEAT]:
            _wait(self._queries.update_heartbeat(due))

    def take(self, run_id: int, count: int) -> None:
        """Claim up to `count` of a run's jobs: waiting ones, or those of a silent worker."""
        of_run = {_entrypoint(run_id): EntrypointExecutionParameter(concurrency_limit=0)}
        taken = _wait(self._queries.dequeue(count, of_run, self._process, None, JOB_TIMEOUT))
        self._own |= {job.id: job for job in taken}

    def give_back(self) -> None:
        for job in self._own.values():
            _wait(self._queries.retry_job(job, timedelta(), None))

    def held(self) -> list[Job]:
        """Oldest first. A worker goes by this, so an unacknowledged claim is not lost."""
        return [
            Job(
                id=job.id,
                run_id=_run_id(job.entrypoint),
                calls=[*map(tuple, json.loads(job.payload or b"")["calls"])],
                retried=job.attempts > 0 or job.id in self._others,
            )
            for _, job in sorted(self._own.items())
        ]

    def runs_waiting(self) -> set[int]:
        """The runs that have a job for the taking."""
        queued = (row for row in _wait(self._queries.queue_size()) if row.status == "queued")
        stale = (job for job in self._others.values() if self._now - job.heartbeat > JOB_TIMEOUT)
        return {_run_id(row.entrypoint) for row in queued} | {_run_id(j.entrypoint) for j in stale}


def runs_with_jobs(connection: Connection) -> set[int]:
    """Waiting, or in a worker's hands."""
    return {_run_id(row.entrypoint) for row in _wait(_queries(connection).queue_size())}


def clear(connection: Connection, run_id: int) -> bool:
    """Drop a run's jobs, and their log, which would grow for ever. Not while a worker has one."""
    queries, entrypoint = _queries(connection), _entrypoint(run_id)
    taken = _wait(queries.browse_queue(_NO_LIMIT, statuses=["picked"], entrypoints=[entrypoint]))
    now = database_time(connection)
    if any(now - job.heartbeat <= JOB_TIMEOUT for job in taken):
        return False
    _wait(queries.clear_queue(entrypoint))
    _wait(queries.clear_queue_log(entrypoint))
    return True
