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

_BURIAL_SECONDS = 0.5


class Outcome(NamedTuple):
    """The end of one call. `reply` is None if it was given up."""

    run_id: int
    reply: Reply | None
    reservation: UUID | None
    cost: float


class Demand(NamedTuple):
    """The arguments of `limits.claim_seats`."""

    limit: int
    wanted: int
    in_use: int


@dataclass
class Results:
    """What a worker must not lose, and keeps until an exchange has succeeded."""

    outcomes: list[Outcome] = field(default_factory=list)
    finished_jobs: list[int] = field(default_factory=list)
    #: Reasons, by run.
    stops: dict[int, str] = field(default_factory=dict)

    def __bool__(self) -> bool:
        return bool(self.outcomes or self.finished_jobs or self.stops)

    def move_to(self, other: "Results") -> None:
        other.outcomes += self.outcomes
        other.finished_jobs += self.finished_jobs
        other.stops = self.stops | other.stops
        self.outcomes, self.finished_jobs, self.stops = [], [], {}


@dataclass(frozen=True)
class Wishes:
    #: By account.
    seats: dict[str, Demand]
    #: How many more jobs, by run.
    jobs: dict[int, int]
    notices: list[Notice]
    #: The jobs that the worker already knows to be its own.
    known_jobs: Collection[int]


@dataclass(frozen=True)
class Orders:
    #: The runs that may be asked, oldest first, and those of them with jobs to take.
    runs: list[Run]
    waiting: set[int]
    #: The ids of all the worker's jobs; and the new ones, less any call that is already stored.
    held: set[int]
    new_jobs: list[queue.Job]
    #: Requests that may be in flight, by account.
    seats: dict[str, int]


class Exchange:
    """A worker's lasting connection. Use it from one thread at a time."""

    def __init__(self, engine: Engine, role: Role) -> None:
        self.process = uuid4()
        self._engine = engine
        self._role = role
        self._connection: Connection | None = None
        self._next_burial = 0.0
        self._spoke = False
        self._seated: set[str] = set()

    def _connected(self) -> Connection:
        if self._connection is None or self._connection.invalidated:
            self.close()
            self._connection = self._engine.connect()
            self._connection.detach()
            with self._connection.begin():
                heartbeats.limit_silence(self._connection)
            self._next_burial = time.monotonic() + heartbeats.RECONNECT.total_seconds()
        return self._connection

    def close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None

    def trade(self, results: Results, wishes: Wishes) -> Orders:
        connection = self._connected()
        with connection.begin():
            heartbeats.beat(connection, self.process, self._role)
            _store(connection, results)
            if wishes.notices or self._spoke:
                self._spoke = True
                heartbeats.set_notices(connection, self.process, wishes.notices)
            if time.monotonic() >= self._next_burial:
                heartbeats.bury_workers(connection)
                _clear_up(connection)
                self._next_burial = time.monotonic() + _BURIAL_SECONDS
            orders = self._orders(connection, wishes)
        self._spoke, self._seated = bool(wishes.notices), set(wishes.seats)
        return orders

    def leave(self, results: Results) -> None:
        """Hand in the last replies, and give up jobs and seats for others to take at once."""
        connection = self._connected()
        with connection.begin():
            heartbeats.leave(connection, self.process)
            _store(connection, results)
            _clear_up(connection)

    def _orders(self, connection: Connection, wishes: Wishes) -> Orders:
        process, now = self.process, releases.database_time(connection)
        askable = [
            run
            for run in probing.unfinished(connection)
            if run.state is RunState.ASKING and not is_over(connection, run, now)
        ]
        for run in askable:
            if count := wishes.jobs.get(run.id):
                probing.date_if_unbegun(connection, run.id)
                queue.take(connection, process, run.id, count)
        held = queue.held_by(connection, process) if askable or wishes.known_jobs else []
        new_jobs = [_unstored(connection, job) for job in held if job.id not in wishes.known_jobs]
        waiting = queue.runs_with_jobs(connection, waiting=True) if askable else set()
        if self._seated - set(wishes.seats):
            limits.give_up_seats(connection, process, keep=list(wishes.seats))
        self._seated |= set(wishes.seats)
        # Last, and in one order for all workers, because each account stays locked to the end.
        seats = {
            account: limits.claim_seats(connection, process, account, **demand._asdict())
            for account, demand in sorted(wishes.seats.items())
        }
        return Orders(askable, waiting, {job.id for job in held}, new_jobs, seats)


def _unstored(connection: Connection, job: queue.Job) -> queue.Job:
    """A job that another worker held before may be partly done."""
    if not job.retried:
        return job
    stored = replies.stored_samples(connection, job.run_id)
    return job._replace(calls=[call for call in job.calls if call not in stored])


def _clear_up(connection: Connection) -> None:
    queue.release_orphans(connection)
    spending.charge_orphans(connection)


def _store(connection: Connection, results: Results) -> None:
    for run_id, reason in sorted(results.stops.items()):
        runs.stop_run(connection, run_id, reason)
    released = spending.release(
        connection, [outcome.reservation for outcome in results.outcomes if outcome.reservation]
    )
    for run_id in sorted({outcome.run_id for outcome in results.outcomes}):
        outcomes = [outcome for outcome in results.outcomes if outcome.run_id == run_id]
        batch = [outcome.reply for outcome in outcomes if outcome.reply]
        added = {id(reply) for reply in replies.add_replies(connection, run_id, batch)}
        # Only what this transaction released or added is charged, so a repeat charges nothing.
        cost = sum(
            outcome.cost
            for outcome in outcomes
            if (
                outcome.reservation in released
                if outcome.reservation
                else id(outcome.reply) in added
            )
        )
        spending.charge(connection, run_id, cost)
    queue.finish(connection, results.finished_jobs)
