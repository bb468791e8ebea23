"""The outbox: what is to be announced to each receiver, and how each try went."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Text,
    exists,
    func,
    select,
    update,
)
from sqlalchemy.dialects.postgresql import insert

from app.domain.changes import Change
from app.domain.runs import Origin, Run
from app.store.published.versions import NewVersion, select_versions
from app.store.record.changes import change_from, select_changes
from app.store.record.runs import run_from
from app.store.schema.columns import record_from
from app.store.schema.record import annotations, changes, editions, releases, runs
from app.store.schema.work import deliveries

CHANGE = "change-"
VERSION = "version-"
FAILED_RUN = "failed-run-"
STATE = "state-"
#: The JSON webhook's rows are keyed by the event alone, and others by `EVENT to RECEIVER`.
WEBHOOK = "webhook"
_TO = " to "


@dataclass(frozen=True, slots=True)
class Delivery:
    event: str
    payload: Mapping[str, Any]
    attempts: int


def _suffix(receiver: str) -> str:
    return "" if receiver == WEBHOOK else _TO + receiver


def _is_new(prefix: str, number: ColumnElement[int], receiver: str) -> ColumnElement[bool]:
    return ~exists().where(deliveries.c.event == prefix + number.cast(Text) + _suffix(receiver))


def unannounced_changes(connection: Connection, since: datetime, receiver: str) -> list[Change]:
    recent = select(releases.c.number).where(releases.c.published_at >= since)
    query = select_changes().where(
        changes.c.release.in_(recent), _is_new(CHANGE, changes.c.id, receiver)
    )
    return [change_from(row) for row in connection.execute(query.order_by(changes.c.id))]


def unannounced_versions(
    connection: Connection, since: datetime, receiver: str
) -> list[NewVersion]:
    new = (annotations.c.created_at >= since, _is_new(VERSION, annotations.c.id, receiver))
    query = select_versions().where(*new).order_by(annotations.c.id)
    return [record_from(NewVersion, row) for row in connection.execute(query)]


def unannounced_failures(connection: Connection, since: datetime, receiver: str) -> list[Run]:
    """Our own runs that were stopped, or were published as incomplete."""
    incomplete = exists().where(editions.c.run_id == runs.c.id, ~editions.c.complete)
    query = select(runs).where(
        runs.c.finished_at >= since,
        runs.c.origin == Origin.PROBE.value,
        runs.c.stop_reason.is_not(None) | incomplete,
        _is_new(FAILED_RUN, runs.c.id, receiver),
    )
    return [run_from(row) for row in connection.execute(query.order_by(runs.c.id))]


def add_delivery(
    connection: Connection, event: str, receiver: str, payload: Mapping[str, Any]
) -> None:
    row = insert(deliveries).values(event=event + _suffix(receiver), payload=payload)
    connection.execute(row.on_conflict_do_nothing())


def claim_delivery(connection: Connection, receiver: str) -> Delivery | None:
    """The next one that is due. No other process gets it until this transaction ends."""
    key, suffix = deliveries.c.event, _suffix(receiver)
    theirs = key.endswith(suffix, autoescape=True) if suffix else ~key.contains(_TO)
    query = (
        select(deliveries.c.event, deliveries.c.payload, deliveries.c.attempts)
        .where(theirs, deliveries.c.next_attempt_at <= func.now())
        .order_by(deliveries.c.next_attempt_at)
        .limit(1)
        .with_for_update(skip_locked=True)
    )
    row = connection.execute(query).one_or_none()
    return None if row is None else Delivery(*row)


def record_attempt(
    connection: Connection, event: str, *, delivered: bool, retry_in: timedelta | None
) -> None:
    connection.execute(
        update(deliveries)
        .where(deliveries.c.event == event)
        .values(
            attempts=deliveries.c.attempts + 1,
            delivered_at=func.clock_timestamp() if delivered else None,
            next_attempt_at=None if retry_in is None else func.clock_timestamp() + retry_in,
        )
    )


def count_undelivered(connection: Connection) -> int:
    query = select(func.count()).where(deliveries.c.delivered_at.is_(None))
    return connection.execute(query).scalar_one()
