"""Reviewers' accounts and sessions, and attempts to sign in."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import Connection, Select, delete, func, select, text, update
from sqlalchemy.dialects.postgresql import insert

from app.store.schema.review import (
    review_leases,
    review_sessions,
    reviewers,
    reviews,
    sign_in_attempts,
)


@dataclass(frozen=True, slots=True)
class Reviewer:
    id: int
    #: For signing in. It is never published, unless it is also the name.
    login: str
    name: str
    enabled: bool
    added_at: datetime


def _select() -> Select[*tuple[Any, ...]]:
    r = reviewers.c
    return select(r.id, r.login, r.name, r.password_hash.is_not(None), r.added_at)


def add_reviewer(connection: Connection, login: str, name: str, password_hash: str) -> bool:
    """False if the login or the name is taken."""
    added = insert(reviewers).values(login=login, name=name, password_hash=password_hash)
    return connection.scalar(added.on_conflict_do_nothing().returning(reviewers.c.id)) is not None


def find_reviewer(connection: Connection, login: str) -> Reviewer | None:
    row = connection.execute(_select().where(reviewers.c.login == login)).one_or_none()
    return None if row is None else Reviewer(*row)


def list_reviewers(connection: Connection) -> list[tuple[Reviewer, int]]:
    """By name, each with the number of their reviews."""
    made = select(func.count()).where(reviews.c.reviewer_id == reviewers.c.id).scalar_subquery()
    rows = connection.execute(_select().add_columns(made).order_by(reviewers.c.name))
    return [(Reviewer(*row[:-1]), row[-1]) for row in rows]


def password_hash_of(connection: Connection, login: str) -> str | None:
    """None for a login that is unknown or disabled."""
    query = select(reviewers.c.password_hash).where(reviewers.c.login == login)
    stored: str | None = connection.scalar(query)
    return stored


def set_password(connection: Connection, reviewer_id: int, password_hash: str | None) -> None:
    """None disables the account. Either way, its sessions end."""
    mine = reviewers.c.id == reviewer_id
    connection.execute(update(reviewers).where(mine).values(password_hash=password_hash))
    for table in (review_sessions, review_leases):
        connection.execute(delete(table).where(table.c.reviewer_id == reviewer_id))


def add_session(
    connection: Connection, login: str, password_hash: str, token_hash: str, life: timedelta
) -> bool:
    """False if the password has changed since it was checked."""
    checked = (reviewers.c.login == login) & (reviewers.c.password_hash == password_hash)
    reviewer_id = connection.scalar(
        select(reviewers.c.id).where(checked).with_for_update(read=True)
    )
    if reviewer_id is None:
        return False
    connection.execute(delete(review_sessions).where(review_sessions.c.expires_at < func.now()))
    connection.execute(
        insert(review_sessions).values(
            token_hash=token_hash, reviewer_id=reviewer_id, expires_at=func.now() + life
        )
    )
    return True


def reviewer_of_session(connection: Connection, token_hash: str) -> Reviewer | None:
    s = review_sessions.c
    query = _select().join(review_sessions)
    query = query.where(s.token_hash == token_hash, s.expires_at > func.now())
    row = connection.execute(query).one_or_none()
    return None if row is None else Reviewer(*row)


def end_session(connection: Connection, token_hash: str) -> None:
    connection.execute(delete(review_sessions).where(review_sessions.c.token_hash == token_hash))


def recent_attempts(
    connection: Connection, login_hash: str, address_hash: str, window: timedelta
) -> tuple[int, int, int]:
    """Attempts on this login from this address, on this login, and from this address.

    Other attempts wait until the transaction ends, so that a burst cannot outrun the count.
    """
    a = sign_in_attempts.c
    connection.execute(text("LOCK TABLE sign_in_attempts IN EXCLUSIVE MODE"))
    connection.execute(delete(sign_in_attempts).where(a.tried_at < func.now() - window))
    login, address = a.login_hash == login_hash, a.address_hash == address_hash
    count = func.count()
    counts = select(count.filter(login & address), count.filter(login), count.filter(address))
    both, by_login, by_address = connection.execute(counts).one()
    return both, by_login, by_address


def add_attempt(connection: Connection, login_hash: str, address_hash: str) -> None:
    connection.execute(
        insert(sign_in_attempts).values(login_hash=login_hash, address_hash=address_hash)
    )


def forget_attempts(
    connection: Connection, login_hash: str, address_hash: str | None = None
) -> None:
    """Those on a login, from one address or from all."""
    forgotten = delete(sign_in_attempts).where(sign_in_attempts.c.login_hash == login_hash)
    if address_hash is not None:
        forgotten = forgotten.where(sign_in_attempts.c.address_hash == address_hash)
    connection.execute(forgotten)
