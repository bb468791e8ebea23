"""Which schedulers and workers are alive. A row's seats and notices go with it."""

from collections.abc import Iterable
from dataclasses import asdict
from datetime import timedelta
from uuid import UUID

from sqlalchemy import Connection, column, delete, exists, func, select, table
from sqlalchemy.dialects.postgresql import insert

from app.store.schema.work import heartbeats, notices
from app.store.work.status import SILENCE, Notice, Role

#: How long a live worker may need to come back after losing its connection.
RECONNECT = timedelta(seconds=2)
_BACKENDS = table("pg_stat_activity", column("pid"))


def limit_silence(connection: Connection) -> None:
    """Have the server end this session if it hangs in a transaction, holding others up."""
    limit = f"{SILENCE.total_seconds():.0f}s"
    connection.execute(select(func.set_config("idle_in_transaction_session_timeout", limit, False)))


def beat(connection: Connection, process: UUID, role: Role) -> None:
    """A worker must beat on one lasting connection: that ending is the quick sign of its death."""
    backend = None if role is Role.SCHEDULER else func.pg_backend_pid()
    latest = {"beat_at": func.clock_timestamp(), "backend": backend}
    statement = insert(heartbeats).values(process=process, role=role, **latest)
    connection.execute(statement.on_conflict_do_update(index_elements=["process"], set_=latest))


def leave(connection: Connection, process: UUID) -> None:
    connection.execute(delete(heartbeats).where(heartbeats.c.process == process))


def remove_dead_workers(connection: Connection) -> None:
    """Remove those whose connection has ended, or that have been silent too long.

    Call it only after being connected for `RECONNECT`: after an outage, everyone has been silent.
    """
    silent = func.clock_timestamp() - heartbeats.c.beat_at
    gone = ~exists().where(_BACKENDS.c.pid == heartbeats.c.backend)
    dead = select(heartbeats.c.process).where(
        heartbeats.c.role != Role.SCHEDULER.value, (silent > SILENCE) | gone & (silent > RECONNECT)
    )
    chosen = dead.with_for_update(skip_locked=True)
    connection.execute(delete(heartbeats).where(heartbeats.c.process.in_(chosen)))


def remove_dead_schedulers(connection: Connection) -> None:
    """Only a live scheduler calls this, so the last one to die stays on the status page."""
    silent = func.clock_timestamp() - heartbeats.c.beat_at > SILENCE
    connection.execute(delete(heartbeats).where(heartbeats.c.role == Role.SCHEDULER.value, silent))


def set_notices(connection: Connection, process: UUID, said: Iterable[Notice]) -> None:
    """Replace what a worker has to say. Of several for one model, the last is kept."""
    connection.execute(delete(notices).where(notices.c.process == process))
    if rows := {notice.model_id: asdict(notice) | {"process": process} for notice in said}:
        connection.execute(insert(notices), list(rows.values()))
