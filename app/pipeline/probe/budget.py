"""Spending caps. A request is sent only if its worst case fits under them."""

from enum import StrEnum
from uuid import UUID

from sqlalchemy import Connection

from app.domain import faults
from app.domain.runs import Run
from app.settings import ModelConfig
from app.store.work import spending


class Cap(StrEnum):
    """The values are published as a run's stop reason."""

    RUN = faults.RUN_CAP
    MONTH = faults.MONTH_CAP


def is_capped(config: ModelConfig) -> bool:
    return (config.run_cap, config.month_cap) != (None, None)


def reserve(
    connection: Connection,
    reservation: UUID,
    process: UUID,
    run_id: int,
    config: ModelConfig,
    amount: float,
) -> bool | Cap:
    """True if reserved; False if it may fit once others have settled; else the cap in the way."""
    spending.lock_budget(connection, config.id)
    if spending.is_reserved(connection, reservation):
        return True
    of_run, of_month = spending.balances(connection, run_id, config.id)
    fits = True
    for cap, limit, balance in (
        (Cap.RUN, config.run_cap, of_run),
        (Cap.MONTH, config.month_cap, of_month),
    ):
        if limit is not None:
            if balance.spent + amount > limit:
                return cap
            fits &= balance.spent + balance.reserved + amount <= limit
    if fits:
        spending.reserve(connection, reservation, process, run_id, amount)
    return fits


def can_afford(connection: Connection, run: Run, config: ModelConfig) -> bool:
    """False for a confirmation that the month has no room for: part of one would be wasted.

    It is expected to cost what the run that it checks did.
    """
    if run.confirms is None or config.month_cap is None:
        return True
    first, month = spending.balances(connection, run.confirms, config.id)
    return sum(month) + first.spent <= config.month_cap
