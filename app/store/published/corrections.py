"""Rates that were published again, and changes that were retracted."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection, exists, select

from app.domain.changes import Change, ChangeState
from app.domain.rates import Edition, Rates
from app.store.published.exports import rates_by_edition
from app.store.record.changes import change_from, select_changes
from app.store.record.model_states import is_model
from app.store.record.rates import rates_from, select_rates
from app.store.record.releases import edition_from, select_editions
from app.store.schema.record import REVISED, change_notes, changes, editions, rates, series


@dataclass(frozen=True, slots=True)
class Revision:
    """An edition that replaced published rates."""

    edition: Edition
    #: (replaced, new), the whole set first. A slice that had no replies before replaces None.
    rows: list[tuple[Rates | None, Rates]]


def rates_by_id(connection: Connection, ids: Collection[int]) -> dict[int, Rates]:
    query = select_rates().where(rates.c.id.in_(ids))
    return {row.id: rates_from(row) for row in connection.execute(query)}


def list_revisions(
    connection: Connection, model_id: str | None, before: int | None, limit: int
) -> list[Revision]:
    """Newest first, from below an edition id. A review that altered no count is not one."""
    query = select_editions().where(REVISED, exists().where(rates.c.edition_id == editions.c.id))
    if before is not None:
        query = query.where(editions.c.id < before)
    if model_id:
        theirs = select(series.c.id).where(is_model(series.c.model_id, model_id))
        query = query.where(editions.c.series_id.in_(theirs))
    rows = connection.execute(query.order_by(editions.c.id.desc()).limit(limit))
    found = [edition_from(row) for row in rows]
    new = rates_by_edition(connection, [edition.id for edition in found])
    replaced = rates.alias()
    ids = select(replaced.c.revises).where(replaced.c.edition_id.in_(new))
    old = {
        r.id: rates_from(r) for r in connection.execute(select_rates().where(rates.c.id.in_(ids)))
    }
    return [Revision(e, [(old.get(row.revises), row) for row in new[e.id]]) for e in found]


def retracted_changes(connection: Connection, model_id: str | None, rows: slice) -> list[Change]:
    """Those that were ever retracted, the latest retraction first."""
    note, later = change_notes.c, change_notes.alias().c
    query = (
        select_changes()
        .join(change_notes, note.change_id == changes.c.id)
        .where(note.state == ChangeState.RETRACTED.value)
        .where(
            ~exists().where(
                later.change_id == note.change_id, later.id > note.id, later.state == note.state
            )
        )
    )
    if model_id:
        query = query.where(is_model(series.c.model_id, model_id))
    query = query.order_by(note.id.desc()).slice(rows.start, rows.stop)
    return [change_from(row) for row in connection.execute(query)]
