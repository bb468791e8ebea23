"""The configured series, and when each runs next."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import Connection, delete, exists, select
from sqlalchemy.dialects.postgresql import insert

from app.domain.runs import Origin
from app.store.schema.record import runs, series
from app.store.schema.work import schedules


def track(connection: Connection, series_id: str) -> None:
    connection.execute(insert(schedules).values(series_id=series_id).on_conflict_do_nothing())


def untrack_others(connection: Connection, keep: Collection[str], *, scheduled: bool) -> list[str]:
    """Drop the series not in `keep`, and give their ids. A scheduler's go only if `scheduled`."""
    statement = delete(schedules).where(schedules.c.series_id.not_in(keep))
    statement = statement if scheduled else statement.where(schedules.c.schedule.is_(None))
    return list(connection.scalars(statement.returning(schedules.c.series_id)))


def untrack(connection: Connection, series_id: str) -> None:
    connection.execute(delete(schedules).where(schedules.c.series_id == series_id))


def asked_models(connection: Connection) -> tuple[set[str], set[str]]:
    """The ids of the models that this observatory has ever asked, and of those that it tracks."""
    asked = exists().where(runs.c.series_id == series.c.id, runs.c.origin == Origin.PROBE.value)
    ids = select(series.c.model_id)
    return set(connection.scalars(ids.where(asked))), set(connection.scalars(ids.join(schedules)))


def set_schedule(
    connection: Connection, series_id: str, schedule: str, slot: datetime | None
) -> None:
    values = {"schedule": schedule, "next_slot": slot}
    statement = insert(schedules).values(series_id=series_id, **values)
    connection.execute(statement.on_conflict_do_update(index_elements=["series_id"], set_=values))


def schedule_of(connection: Connection, series_id: str) -> tuple[str | None, datetime | None]:
    """The schedule and its next slot, locked until the transaction ends."""
    query = select(schedules).where(schedules.c.series_id == series_id).with_for_update()
    row = connection.execute(query).one_or_none()
    return (row.schedule, row.next_slot) if row else (None, None)


def due_series(connection: Connection, now: datetime) -> list[str]:
    query = select(schedules.c.series_id).where(schedules.c.next_slot <= now)
    return list(connection.scalars(query.order_by(schedules.c.next_slot)))
