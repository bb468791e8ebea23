"""Spending caps. A request is sent only with money set aside for its worst case."""

from enum import StrEnum
from uuid import UUID

from sqlalchemy import Connection

from app.domain import faults
from app.domain.runs import Run
from app.providers.costs import Price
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
    price: Price,
) -> float | Cap | None:
    """The amount reserved; None if there may be room once others have settled; else the cap.

    When the full price no longer fits, a call gets all that is left, and so runs alone.
    """
    spending.lock_budget(connection, config.id)
    # An earlier try may have been committed without our hearing of it.
    spending.release(connection, [reservation])
    of_run, of_month = spending.balances(connection, run_id, config.id)
    limits = [
        (cap, limit - balance.spent, balance.reserved)
        for cap, limit, balance in (
            (Cap.RUN, config.run_cap, of_run),
            (Cap.MONTH, config.month_cap, of_month),
        )
        if limit is not None
    ]
    if reached := next((cap for cap, left, _ in limits if left < price.least), None):
        return reached
    amount = min(price.most, *(left for _, left, _ in limits))
    if any(reserved + amount > left for _, left, reserved in limits):
        return None
    spending.reserve(connection, reservation, process, run_id, amount)
    return amount


def can_afford(connection: Connection, run: Run, config: ModelConfig) -> bool:
    """False for a confirmation that the month has no room for: part of one would be wasted.

    It is expected to cost what the run that it checks did.
    """
    if run.confirms is None or config.month_cap is None:
        return True
    first, month = spending.balances(connection, run.confirms, config.id)
    return sum(month) + first.spent <= config.month_cap
