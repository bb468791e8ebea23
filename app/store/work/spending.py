"""What each run has cost, and what requests in flight may yet cost, in the operator's currency."""

from collections.abc import Collection
from typing import Any, NamedTuple
from uuid import UUID

from sqlalchemy import Connection, Date, Select, cast, delete, exists, func, select
from sqlalchemy.dialects.postgresql import insert

from app.store.db.database import Lock, lock
from app.store.record.model_states import is_model
from app.store.schema.record import models, runs, series
from app.store.schema.work import heartbeats, reservations, spending

_MONTH = cast(func.date_trunc("month", func.clock_timestamp()), Date)


class Balance(NamedTuple):
    spent: float
    reserved: float


class Balances(NamedTuple):
    run: Balance
    #: These two are for this UTC month.
    model: Balance
    site: Balance


def lock_budget(connection: Connection, model_id: str, *, whole_site: bool) -> None:
    """One worker at a time reads a model's balances, or the site's, and reserves against them."""
    if whole_site:
        lock(connection, Lock.BUDGET)
    else:
        query = select(models.c.id).where(models.c.id == model_id)
        connection.execute(query.with_for_update(key_share=True))


def balances(connection: Connection, run_id: int, model_id: str) -> Balances:
    """One statement, so that an amount on its way from reserved to spent is seen exactly once."""
    spent = select(func.coalesce(func.sum(spending.c.amount), 0.0))
    reserved = select(func.coalesce(func.sum(reservations.c.amount), 0.0))
    this_month = spent.where(spending.c.month == select(_MONTH).scalar_subquery())
    of_model = is_model(series.c.model_id, model_id)
    sums: list[Select[Any]] = [
        spent.where(spending.c.run_id == run_id),
        reserved.where(reservations.c.run_id == run_id),
        this_month.select_from(spending.join(runs).join(series)).where(of_model),
        reserved.select_from(reservations.join(runs).join(series)).where(of_model),
        this_month,
        reserved,
    ]
    row = connection.execute(select(*(query.scalar_subquery() for query in sums))).one()
    return Balances(Balance(*row[:2]), Balance(*row[2:4]), Balance(*row[4:]))


def reserve(
    connection: Connection, reservation: UUID, process: UUID, run_id: int, amount: float
) -> None:
    row = {"id": reservation, "process": process, "run_id": run_id, "amount": amount}
    connection.execute(insert(reservations), row)


def release(connection: Connection, ids: Collection[UUID]) -> set[UUID]:
    """Remove reservations, and give those that were still there to be charged."""
    if not ids:
        return set()
    statement = delete(reservations).where(reservations.c.id.in_(ids))
    return set(connection.scalars(statement.returning(reservations.c.id)))


def charge(connection: Connection, run_id: int, amount: float) -> None:
    if amount:
        statement = insert(spending).values(run_id=run_id, month=_MONTH, amount=amount)
        more = {"amount": spending.c.amount + amount}
        connection.execute(
            statement.on_conflict_do_update(constraint=spending.primary_key, set_=more)
        )


def charge_orphans(connection: Connection) -> None:
    """A dead worker's requests may have been billed, so its reservations are charged in full."""
    orphaned = ~exists().where(heartbeats.c.process == reservations.c.process)
    statement = delete(reservations).where(orphaned)
    rows = connection.execute(statement.returning(reservations.c.run_id, reservations.c.amount))
    for run_id, amount in sorted(rows):
        charge(connection, run_id, amount)
