"""What the observatory is doing now. Read-only, and every text here is fit to publish."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from sqlalchemy import ColumnElement, Connection, exists, func, select, true

from app.domain.runs import Origin, RunState
from app.store.record.releases import database_time
from app.store.schema.record import question_sets, replies, runs, series
from app.store.schema.work import heartbeats, notices, schedules

#: A process that has been silent for this long is taken for dead.
SILENCE = timedelta(seconds=30)
#: How late a scheduled run may start. After that, its slot is missed.
GRACE = timedelta(minutes=15)
#: An open run that has stored nothing for this long is overdue.
STALL = timedelta(hours=1)


class Role(StrEnum):
    SCHEDULER = "scheduler"
    WORKER = "worker"
    #: `observatory probe`, which asks only its own runs.
    PROBE = "probe"


@dataclass(frozen=True, slots=True)
class Heartbeat:
    role: Role
    at: datetime
    #: Seconds since `at`, by the database's clock.
    age: float
    alive: bool


@dataclass(frozen=True, slots=True)
class Notice:
    """Why a model is not being asked yet: a step in progress, or a problem and its remedy."""

    model_id: str
    text: str
    problem: bool
    #: Bytes of a download. `total` is 0 for anything else.
    done: int = 0
    total: int = 0


@dataclass(frozen=True, slots=True)
class OpenRun:
    """A run that is being asked, or waits for a worker."""

    run_id: int
    model_id: str
    series_id: str
    set_name: str
    started_at: datetime
    stored: int
    planned: int
    #: Whether it asks again to check a suspected change.
    confirmation: bool
    last_reply_at: datetime | None


@dataclass(frozen=True, slots=True)
class Tracked:
    """A series in the configuration, with its last finished run."""

    model_id: str
    series_id: str
    set_name: str
    temperature: float | None
    #: Cron, in UTC. None, like `next_run`, until a scheduler has run.
    schedule: str | None
    next_run: datetime | None
    last_run_id: int | None
    last_run: datetime | None
    #: Why the last run ended early, such as a dead key or a spending cap.
    stop_reason: str | None
    #: Whether its slot passed `GRACE` ago with no run, or its open run has stalled.
    overdue: bool


@dataclass(frozen=True, slots=True)
class Status:
    now: datetime
    heartbeats: list[Heartbeat]
    tracked: list[Tracked]
    open_runs: list[OpenRun]
    notices: list[Notice]

    def alive(self, role: Role) -> int:
        return sum(beat.alive and beat.role is role for beat in self.heartbeats)

    @property
    def unavailable(self) -> set[str]:
        """The ids of the models that cannot be asked at all."""
        return {notice.model_id for notice in self.notices if notice.problem}

    @property
    def asking(self) -> list[OpenRun]:
        """The open runs whose model can be asked."""
        return [run for run in self.open_runs if run.model_id not in self.unavailable]


def read_status(connection: Connection) -> Status:
    """Five small queries, whatever the size of the history."""
    now = database_time(connection)
    running = runs_in_progress(connection)
    stalled = {r.series_id for r in running if now - (r.last_reply_at or r.started_at) > STALL}
    beats = [
        Heartbeat(Role(role), at, max(0.0, (now - at).total_seconds()), now - at < SILENCE)
        for role, at in connection.execute(
            select(heartbeats.c.role, heartbeats.c.beat_at).order_by(heartbeats.c.beat_at.desc())
        )
    ]
    tracked = _tracked(connection, now, stalled)
    return Status(now, beats, tracked, running, _notices(connection, now))


def has_replies() -> ColumnElement[bool]:
    """For a query on `runs`. A run that no worker could begin has none."""
    return exists().where(replies.c.run_id == runs.c.id)


def runs_in_progress(connection: Connection) -> list[OpenRun]:
    """Oldest first."""
    stored = (
        select(func.count().label("stored"), func.max(replies.c.stored_at).label("last"))
        .where(replies.c.run_id == runs.c.id)
        .lateral()
    )
    query = (
        select(runs.c.id, series.c.model_id, series.c.id, question_sets.c.name, runs.c.observed_at)
        .add_columns(stored.c.stored, runs.c.planned, runs.c.confirms.is_not(None), stored.c.last)
        .select_from(runs.join(series).join(question_sets).join(stored, true()))
        .where(runs.c.state == RunState.ASKING.value, runs.c.origin == Origin.PROBE.value)
        .order_by(runs.c.id)
    )
    return [OpenRun(*row) for row in connection.execute(query)]


def _tracked(connection: Connection, now: datetime, stalled: set[str]) -> list[Tracked]:
    last = (
        select(runs.c.id.label("run_id"), runs.c.observed_at, runs.c.stop_reason)
        .where(runs.c.series_id == series.c.id, runs.c.origin == Origin.PROBE.value)
        .where(runs.c.confirms.is_(None), runs.c.state != RunState.ASKING.value, has_replies())
        .order_by(runs.c.observed_at.desc())
        .limit(1)
        .lateral()
    )
    query = (
        select(schedules, series.c.model_id, series.c.settings, question_sets.c.name, last)
        .select_from(schedules.join(series).join(question_sets).outerjoin(last, true()))
        .order_by(series.c.model_id, question_sets.c.name, series.c.id)
    )
    return [
        Tracked(
            model_id=row.model_id,
            series_id=row.series_id,
            set_name=row.name,
            temperature=row.settings.get("temperature"),
            schedule=row.schedule,
            next_run=row.next_slot,
            last_run_id=row.run_id,
            last_run=row.observed_at,
            stop_reason=row.stop_reason,
            overdue=row.series_id in stalled or now - (row.next_slot or now) > GRACE,
        )
        for row in connection.execute(query)
    ]


def _notices(connection: Connection, now: datetime) -> list[Notice]:
    said = notices.c
    query = (
        select(said.model_id, said.text, said.problem, said.done, said.total)
        .join(heartbeats)
        .where(heartbeats.c.beat_at > now - SILENCE)
        .distinct()
        .order_by(said.model_id, said.text)
    )
    return [Notice(*row) for row in connection.execute(query)]
