"""An account's concurrency and pace, shared between workers."""

from collections.abc import Collection
from datetime import timedelta
from uuid import UUID

from sqlalchemy import Connection, delete, func, select
from sqlalchemy.dialects.postgresql import insert

from app.store.schema.work import accounts, seats


def claim_seats(
    connection: Connection, process: UUID, account: str, *, limit: int, wanted: int, in_use: int
) -> int:
    """How many requests a worker may have in flight from now on: a fair share of `limit`.

    `in_use` is the most that it may have in flight until it hears the answer. Those seats stay
    its own until its next claim, so that a seat is never in two workers' hands.
    """
    lock = insert(accounts).values(key=account)
    connection.execute(lock.on_conflict_do_update(index_elements=["key"], set_={"key": account}))
    others = connection.execute(
        select(seats.c.wanted, seats.c.held).where(
            seats.c.account == account, seats.c.process != process
        )
    ).all()
    even = -(-limit // (1 + sum(row.wanted > 0 for row in others)))
    share = max(even, limit - sum(row.wanted for row in others))
    allowed: int = max(0, min(wanted, share, limit - sum(row.held for row in others)))
    claim = {"wanted": wanted, "held": max(allowed, in_use)}
    statement = insert(seats).values(process=process, account=account, **claim)
    connection.execute(statement.on_conflict_do_update(constraint=seats.primary_key, set_=claim))
    return allowed


def give_up_seats(connection: Connection, process: UUID, *, keep: Collection[str]) -> None:
    """In every account but those in `keep`."""
    connection.execute(
        delete(seats).where(seats.c.process == process, seats.c.account.not_in(keep))
    )


def take_turn(connection: Connection, account: str, per_minute: float) -> float:
    """Seconds to wait before one request. Turns are evenly spaced, so no minute holds too many."""
    # No run lasts longer than a day, and a gap of centuries would overflow.
    gap, now = timedelta(minutes=min(1 / per_minute, 24 * 60)), func.clock_timestamp()
    later = {"next_request_at": func.greatest(accounts.c.next_request_at, now) + gap}
    turn = (
        insert(accounts)
        .values(key=account, next_request_at=now + gap)
        .on_conflict_do_update(index_elements=["key"], set_=later)
        .returning(accounts.c.next_request_at - now)
    )
    wait: timedelta = connection.execute(turn).scalar_one() - gap
    return max(0.0, wait.total_seconds())
