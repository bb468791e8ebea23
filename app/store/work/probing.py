"""The runs that this observatory asks itself, as schedulers and workers need to see them."""

from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, exists, func, select, update

from app.domain.replies import FAULTS
from app.domain.runs import Origin, Run, RunState
from app.store.record.model_states import is_model
from app.store.record.runs import run_from
from app.store.schema.record import editions, replies, runs, series
from app.store.work.status import has_replies

_PROBED = runs.c.origin == Origin.PROBE.value


def lock_series(connection: Connection, series_id: str) -> None:
    """Held by whoever opens a run, so that a series has one open at a time."""
    query = select(series.c.id).where(series.c.id == series_id)
    connection.execute(query.with_for_update(key_share=True))


def unfinished(connection: Connection, series_id: str | None = None) -> list[Run]:
    """Of one series or of all, in the order of opening: a confirmation follows its run."""
    query = select(runs).where(_PROBED, runs.c.state != RunState.DONE.value).order_by(runs.c.id)
    query = query.where(runs.c.series_id == series_id) if series_id else query
    return [run_from(row) for row in connection.execute(query)]


def is_begun(connection: Connection, run_id: int) -> bool:
    return bool(connection.scalar(select(exists().where(replies.c.run_id == run_id))))


def last_begun(connection: Connection, series_id: str) -> int | None:
    """The id of the series' latest run that stored anything, confirmations aside."""
    query = select(runs.c.id).where(runs.c.series_id == series_id, runs.c.confirms.is_(None))
    latest = query.where(_PROBED, has_replies()).order_by(runs.c.observed_at.desc())
    return connection.execute(latest.limit(1)).scalar_one_or_none()


def has_answered(connection: Connection, series_id: str) -> bool:
    """Whether this observatory has ever had anything but faults from the series' model."""
    return _any_answer(connection, runs.c.series_id == series_id)


def has_model_answered(connection: Connection, model_id: str) -> bool:
    """Likewise, in any of a model's series."""
    own = select(series.c.id).where(is_model(series.c.model_id, model_id))
    return _any_answer(connection, runs.c.series_id.in_(own))


def _any_answer(connection: Connection, which: ColumnElement[bool]) -> bool:
    answered = select(replies.c.id).join(runs).where(_PROBED, which)
    answered = answered.where(replies.c.kind.not_in([kind.value for kind in FAULTS]))
    return bool(connection.scalar(select(answered.exists())))


def date_if_unbegun(connection: Connection, run_id: int) -> None:
    """A run is dated by when it is asked, however long it waited for a worker or a download."""
    unbegun = update(runs).where(runs.c.id == run_id, ~has_replies())
    connection.execute(unbegun.values(observed_at=func.clock_timestamp()))


def set_target(connection: Connection, run_id: int, target: Mapping[str, Any]) -> None:
    connection.execute(update(runs).where(runs.c.id == run_id).values(target=target))


def awaits_release(connection: Connection, *, but: Collection[int]) -> bool:
    """Whether a finished run has yet to be published for the first time."""
    published = exists().where(editions.c.run_id == runs.c.id)
    waiting = exists().where(_PROBED, runs.c.due, ~published, runs.c.id.not_in(but))
    return bool(connection.scalar(select(waiting)))
