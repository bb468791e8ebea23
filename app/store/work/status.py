"""What the observatory is doing now. Read-only, and every text here is fit to publish."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, exists, func, select, true

from app.domain import faults
from app.domain.annotations import Topic
from app.domain.cron import next_slot
from app.domain.health import Health, RunResult, SeriesFacts, health_of
from app.domain.replies import FAULTS
from app.domain.runs import Origin, RunState
from app.store.record.releases import database_time
from app.store.schema.record import annotations, editions, question_sets, replies, runs, series
from app.store.schema.work import heartbeats, notices, schedules

#: A process that has been silent for this long is taken for dead.
SILENCE = timedelta(seconds=30)
#: Opens the key of a scheduler's note of missed slots.
MISSED = "missed:"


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
    """Why a model is not being asked yet: a step in progress, or the remedy for a problem."""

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
    #: Whether a slot has passed with no run, or its open run has stalled.
    overdue: bool
    health: Health

    @property
    def label(self) -> str:
        at = "" if self.temperature is None else f" at temperature {self.temperature:g}"
        return f"{self.model_id} on {self.set_name}{at}"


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
    """A few small queries, and one more for each series whose last run gave no rate."""
    now = database_time(connection)
    beats = [
        Heartbeat(Role(role), at, max(0.0, (now - at).total_seconds()), now - at < SILENCE)
        for role, at in connection.execute(
            select(heartbeats.c.role, heartbeats.c.beat_at).order_by(heartbeats.c.beat_at.desc())
        )
    ]
    status = Status(now, beats, [], runs_in_progress(connection), _notices(connection, now))
    status.tracked.extend(_tracked(connection, row, status) for row in _series_rows(connection))
    return status


def result_of(connection: Connection, run_id: int) -> RunResult:
    """Of a run that has been published or abandoned."""
    row = connection.execute(_results().where(runs.c.id == run_id)).one()
    return _result(connection, row)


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


def _results() -> Select[Any]:
    """Runs, each with what its latest edition says."""
    edition = (
        select(editions.c.complete, editions.c.outage, editions.c.observed)
        .where(editions.c.run_id == runs.c.id)
        .order_by(editions.c.id.desc())
        .limit(1)
        .lateral()
    )
    of_run = (runs.c.id.label("run_id"), runs.c.observed_at, runs.c.stop_reason, runs.c.planned)
    query = select(*of_run, has_replies().label("begun"), edition)
    return query.select_from(runs.outerjoin(edition, true()))


def _result(connection: Connection, row: Row[Any]) -> RunResult:
    if row.complete or row.stop_reason or row.outage:
        return RunResult(
            bool(row.complete),
            stop_reason=row.stop_reason,
            begun=row.begun,
            outage=bool(row.outage),
        )
    failed = replies.c.kind.in_([kind.value for kind in FAULTS])
    query = (
        select(failed, replies.c.detail, func.count())
        .where(replies.c.run_id == row.run_id, failed | (replies.c.finish_reason == "length"))
        .group_by(replies.c.kind, replies.c.detail)
    )
    causes: Counter[str] = Counter()
    for is_fault, detail, number in connection.execute(query):
        causes[detail if is_fault else faults.TOKEN_CAP] += number
    return RunResult(
        has_rate=False,
        planned=row.planned,
        lost=row.planned - (row.observed or 0),
        cause=max(sorted(causes), key=causes.__getitem__, default=""),
    )


def _series_rows(connection: Connection) -> Sequence[Row[Any]]:
    own = (runs.c.series_id == series.c.id) & (runs.c.origin == Origin.PROBE.value)
    published = exists().where(editions.c.run_id == runs.c.id)
    abandoned = runs.c.stop_reason.is_not(None) & ~has_replies()
    last = (
        _results()
        .where(own, runs.c.confirms.is_(None), published | abandoned)
        .order_by(runs.c.observed_at.desc())
        .limit(1)
        .lateral()
    )
    unpublished = select(func.min(runs.c.finished_at)).where(own, runs.c.due, ~published)
    missed = (
        select(annotations.c.text)
        .where(annotations.c.model_id == series.c.model_id, annotations.c.kind == Topic.GAP.value)
        .where(annotations.c.series_id == series.c.id, annotations.c.key.startswith(MISSED))
        .where(last.c.observed_at.is_(None) | (annotations.c.at > last.c.observed_at))
        .order_by(annotations.c.at.desc())
        .limit(1)
    )
    query = (
        select(schedules, series.c.model_id, series.c.settings, question_sets.c.name, last)
        .add_columns(unpublished.scalar_subquery().label("unpublished_since"))
        .add_columns(missed.scalar_subquery().label("missed"))
        .select_from(schedules.join(series).join(question_sets).outerjoin(last, true()))
        .order_by(series.c.model_id, question_sets.c.name, series.c.id)
    )
    return connection.execute(query).all()


def _tracked(connection: Connection, row: Row[Any], status: Status) -> Tracked:
    run = next((run for run in status.open_runs if run.series_id == row.series_id), None)
    progress = (run.last_reply_at or run.started_at) if run else None
    asked_in_full = run and run.stored == run.planned
    due = row.next_slot
    if due and row.schedule and row.observed_at and row.observed_at > due:
        # `probe` has run since, as it does where no scheduler is kept running.
        due = next_slot(row.schedule, row.observed_at)
    problems = (n.text for n in status.notices if n.problem and n.model_id == row.model_id)
    facts = SeriesFacts(
        set_up_remedy=next(problems, None),
        unpublished_since=row.unpublished_since or (progress if asked_in_full else None),
        last_progress=progress,
        due=due,
        missed=row.missed,
        last=_result(connection, row) if row.run_id else None,
        has_worker=bool(status.alive(Role.WORKER) or status.alive(Role.PROBE)),
    )
    return Tracked(
        model_id=row.model_id,
        series_id=row.series_id,
        set_name=row.name,
        temperature=row.settings.get("temperature"),
        schedule=row.schedule,
        next_run=row.next_slot,
        last_run_id=row.run_id if row.begun else None,
        last_run=row.observed_at if row.begun else None,
        stop_reason=row.stop_reason,
        overdue=facts.is_stalled(status.now) or facts.is_overdue(status.now),
        health=health_of(facts, status.now),
    )


def _notices(connection: Connection, now: datetime) -> list[Notice]:
    """A problem counts only if every worker has it: one with the key is enough."""
    said, other = notices.c, notices.alias()
    workers, since = heartbeats.alias(), now - SILENCE
    has_problem = exists().where(
        other.c.process == workers.c.process, other.c.model_id == said.model_id, other.c.problem
    )
    able = exists().where(
        workers.c.role == Role.WORKER.value,
        workers.c.beat_at > since,
        ~has_problem.correlate(workers, notices),
    )
    query = (
        select(said.model_id, said.text, said.problem, said.done, said.total)
        .join(heartbeats)
        .where(heartbeats.c.beat_at > since, ~(said.problem & able))
        .distinct()
        .order_by(said.model_id, said.text)
    )
    return [Notice(*row) for row in connection.execute(query)]
