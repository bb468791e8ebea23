"""A worker's one transaction: hand in what it has, and learn what to do next.

It can be repeated after a failure, even one that came after the commit.
"""

import time
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple
from uuid import UUID, uuid4

from sqlalchemy import Connection, Engine

from app.domain.replies import Reply
from app.domain.runs import Run, RunState
from app.pipeline.probe.advancing import is_over
from app.store.record import releases, replies, runs
from app.store.work import heartbeats, limits, probing, queue, spending
from app.store.work.status import Notice, Role

_CHECK_SECONDS = 0.5


class CallResult(NamedTuple):
    """The end of one call. `reply` is None if it was given up."""

    run_id: int
    reply: Reply | None
    reservation: UUID | None
    cost: float


class SeatRequest(NamedTuple):
    """The arguments of `limits.claim_seats`."""

    limit: int
    wanted: int
    in_use: int


@dataclass
class Results:
    """What a worker must not lose, and keeps until a sync has succeeded."""

    calls: list[CallResult] = field(default_factory=list)
    finished_jobs: list[int] = field(default_factory=list)
    #: Reasons, by run.
    stops: dict[int, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.calls or self.finished_jobs or self.stops)

    def move_to(self, other: "Results") -> None:
        other.calls += self.calls
        other.finished_jobs += self.finished_jobs
        other.stops = self.stops | other.stops
        self.calls, self.finished_jobs, self.stops = [], [], {}


@dataclass(frozen=True)
class WorkRequest:
    #: By account.
    seats: dict[str, SeatRequest]
    #: How many more jobs, by run.
    jobs: dict[int, int]
    notices: list[Notice]
    #: The jobs that the worker already knows to be its own.
    known_jobs: Collection[int]


@dataclass(frozen=True)
class Assignment:
    #: The runs that may be asked, oldest first, and those of them with jobs to take.
    runs: list[Run]
    waiting: set[int]
    #: The ids of all the worker's jobs; and the new ones, less any call that is already stored.
    held: set[int]
    new_jobs: list[queue.Job]
    #: Requests that may be in flight, by account.
    seats: dict[str, int]


class WorkerConnection:
    """A worker's lasting connection. Use it from one thread at a time."""

    def __init__(self, engine: Engine, role: Role) -> None:
        self.process = uuid4()
        self._engine = engine
        self._role = role
        self._connection: Connection | None = None
        self._next_check = 0.0
        #: After an outage every worker's jobs look abandoned, until it has reconnected too.
        self._no_jobs_before = 0.0
        self._spoke = False
        self._seated: set[str] = set()

    def _connected(self) -> Connection:
        if self._connection is None or self._connection.invalidated:
            lost = self._next_check > 0
            self.close()
            self._connection = self._engine.connect()
            self._connection.detach()
            with self._connection.begin():
                heartbeats.limit_silence(self._connection)
            self._next_check = time.monotonic() + heartbeats.RECONNECT.total_seconds()
            self._no_jobs_before = self._next_check if lost else 0.0
        return self._connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def sync(self, results: Results, request: WorkRequest) -> Assignment:
        connection = self._connected()
        with connection.begin():
            heartbeats.beat(connection, self.process, self._role)
            jobs = _store(connection, self.process, results)
            jobs.keep()
            if request.notices or self._spoke:
                self._spoke = True
                heartbeats.set_notices(connection, self.process, request.notices)
            if time.monotonic() >= self._next_check:
                heartbeats.remove_dead_workers(connection)
                spending.charge_orphans(connection)
                self._next_check = time.monotonic() + _CHECK_SECONDS
            assignment = self._assign(connection, jobs, request)
        self._spoke, self._seated = bool(request.notices), set(request.seats)
        return assignment

    def leave(self, results: Results) -> None:
        """Hand in the last replies, and give up jobs and seats for others to take at once."""
        connection = self._connected()
        with connection.begin():
            heartbeats.leave(connection, self.process)
            _store(connection, self.process, results).give_back()
            spending.charge_orphans(connection)

    def _assign(
        self, connection: Connection, jobs: queue.WorkerQueue, request: WorkRequest
    ) -> Assignment:
        process, now = self.process, releases.database_time(connection)
        askable = [
            run
            for run in probing.unfinished(connection)
            if run.state is RunState.ASKING and not is_over(connection, run, now)
        ]
        for run in askable:
            if (count := request.jobs.get(run.id)) and time.monotonic() >= self._no_jobs_before:
                probing.date_if_unbegun(connection, run.id)
                jobs.take(run.id, count)
        held = jobs.held()
        new_jobs = [_unstored(connection, job) for job in held if job.id not in request.known_jobs]
        waiting = jobs.runs_waiting() if askable else set()
        if self._seated - set(request.seats):
            limits.give_up_seats(connection, process, keep=list(request.seats))
        self._seated |= set(request.seats)
        # Last, and in one order for all workers, because each account stays locked to the end.
        seats = {
            account: limits.claim_seats(connection, process, account, **demand._asdict())
            for account, demand in sorted(request.seats.items())
        }
        return Assignment(askable, waiting, {job.id for job in held}, new_jobs, seats)


def _unstored(connection: Connection, job: queue.Job) -> queue.Job:
    """A job that another worker held before may be partly done."""
    if not job.retried:
        return job
    stored = replies.stored_samples(connection, job.run_id)
    return job._replace(calls=[call for call in job.calls if call not in stored])


def _store(connection: Connection, process: UUID, results: Results) -> queue.WorkerQueue:
    for run_id, reason in sorted(results.stops.items()):
        runs.stop_run(connection, run_id, reason)
    released = spending.release(
        connection, [call.reservation for call in results.calls if call.reservation]
    )
    for run_id in sorted({call.run_id for call in results.calls}):
        calls = [call for call in results.calls if call.run_id == run_id]
        batch = [call.reply for call in calls if call.reply]
        added = {id(reply) for reply in replies.add_replies(connection, run_id, batch)}
        # Only what this transaction released or added is charged, so a repeat charges nothing.
        cost = sum(
            call.cost
            for call in calls
            if (call.reservation in released if call.reservation else id(call.reply) in added)
        )
        spending.charge(connection, run_id, cost)
    jobs = queue.WorkerQueue(connection, process)
    jobs.finish(results.finished_jobs)
    return jobs
