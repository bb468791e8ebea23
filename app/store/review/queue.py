"""What waits for a reviewer, and who holds what."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from enum import StrEnum
from typing import Any

from sqlalchemy import ColumnElement, Connection, Engine, delete, exists, func, select, text
from sqlalchemy.dialects.postgresql import insert

from app.domain.codes import Code
from app.store.db.database import Lock
from app.store.record.withdrawals import is_withdrawn_id
from app.store.review.reviews import ReviewRole, open_calls, standing_code
from app.store.schema.columns import record_from
from app.store.schema.record import codes, questions, replies, verdicts
from app.store.schema.review import (
    flags,
    item_of_reply,
    review_leases,
    review_skips,
    reviews,
)

_STATEMENT_SECONDS = 30


class QueueReason(StrEnum):
    """Why an item is in the queue. Reviewers are never told."""

    FLAG = "flag"
    AUDIT = "audit"
    SECOND = "second"


@dataclass(frozen=True, slots=True)
class Candidate:
    item: str
    reply_id: int


@dataclass(frozen=True, slots=True)
class Lease:
    item: str
    reply_id: int
    source: QueueReason
    #: Stands for the item in a form, where a reply's id would lead to its model and code.
    ticket: str


@contextmanager
def writing(engine: Engine) -> Iterator[Connection]:
    """A transaction for a web request, which gives up if an import holds the record for long."""
    with engine.begin() as connection:
        connection.exec_driver_sql(
            f"SET LOCAL jit = off; SET LOCAL statement_timeout = '{_STATEMENT_SECONDS}s'"
        )
        yield connection


def lock_leases(connection: Connection) -> None:
    """One reviewer at a time takes or returns an item. After this, never wait for `Lock.RECORD`."""
    connection.execute(text("LOCK TABLE review_leases IN EXCLUSIVE MODE"))


def try_record_lock(connection: Connection) -> bool:
    return bool(connection.scalar(select(func.pg_try_advisory_xact_lock(Lock.RECORD.value))))


def is_waiting() -> ColumnElement[bool]:
    return flags.c.resolved_at.is_(None) & ~is_withdrawn_id(flags.c.reply_id)


def _is_free(item: ColumnElement[Any], reviewer_id: int) -> ColumnElement[bool]:
    held, skipped = review_leases.c, review_skips.c
    return item.not_in(
        select(held.item)
        .where(held.expires_at > func.now())
        .union_all(
            select(skipped.item).where(
                skipped.reviewer_id == reviewer_id, skipped.expires_at > func.now()
            )
        )
    )


def oldest_flagged(connection: Connection, reviewer_id: int) -> Candidate | None:
    query = (
        select(flags.c.item, flags.c.reply_id)
        .where(is_waiting(), _is_free(flags.c.item, reviewer_id))
        .where(standing_code(flags.c.item).is_(None))
        .order_by(flags.c.queued_at, flags.c.reply_id)
    )
    row = connection.execute(query.limit(1)).first()
    return None if row is None else Candidate(*row)


def oldest_wanting_second(connection: Connection, reviewer_id: int) -> Candidate | None:
    query = open_calls(ReviewRole.SECOND).where(
        reviews.c.reviewer_id != reviewer_id, _is_free(reviews.c.item, reviewer_id)
    )
    row = connection.execute(query.order_by(reviews.c.id).limit(1)).first()
    return None if row is None else Candidate(row.item, row.reply_id)


def state_of(
    connection: Connection, reply_id: int, reviewer_id: int
) -> tuple[str, Code | None, bool]:
    """A reply's item, what that is settled as, and whether this reviewer may be handed it."""
    own = select(item_of_reply.label("item")).select_from(replies.join(questions))
    item = own.where(replies.c.id == reply_id).subquery().c.item
    row = connection.execute(select(item, standing_code(item), _is_free(item, reviewer_id))).one()
    return row[0], row[1] and Code(row[1]), row[2]


def waiting_repeats(connection: Connection) -> dict[int, Code]:
    """Flagged replies whose item was settled before they came, with what it was settled as."""
    query = select(flags.c.reply_id, standing_code(flags.c.item)).where(
        flags.c.resolved_at.is_(None), flags.c.item.in_(select(reviews.c.item))
    )
    return {reply_id: Code(code) for reply_id, code in connection.execute(query)}


def repeats_in(connection: Connection, run_id: int, parser_version: str) -> dict[int, Code]:
    """`waiting_repeats` for the replies of a run that are about to be published as flagged."""
    flagged = (codes.c.parser_version == parser_version) & (codes.c.code == Code.FLAGGED.value)
    query = (
        select(replies.c.id, standing_code(item_of_reply).correlate(replies, questions))
        .select_from(replies.join(questions).join(codes))
        .where(replies.c.run_id == run_id, flagged)
        .where(~exists().where(verdicts.c.reply_id == replies.c.id))
    )
    return {reply_id: Code(code) for reply_id, code in connection.execute(query) if code}


def lease_of(connection: Connection, reviewer_id: int) -> Lease | None:
    """One that has run out is still good, until another reviewer is handed its item."""
    query = select(review_leases).where(review_leases.c.reviewer_id == reviewer_id)
    row = connection.execute(query).one_or_none()
    return None if row is None else record_from(Lease, row, source=QueueReason(row.source))


def grant(connection: Connection, reviewer_id: int, lease: Lease, life: timedelta) -> None:
    release(connection, lease.item)
    connection.execute(
        insert(review_leases)
        .values(item=lease.item, reviewer_id=reviewer_id, reply_id=lease.reply_id)
        .values(source=lease.source, ticket=lease.ticket, expires_at=func.now() + life)
    )


def release(connection: Connection, item: str) -> None:
    connection.execute(delete(review_leases).where(review_leases.c.item == item))


def add_skip(connection: Connection, reviewer_id: int, item: str, life: timedelta) -> None:
    connection.execute(delete(review_skips).where(review_skips.c.expires_at <= func.now()))
    connection.execute(
        insert(review_skips)
        .values(reviewer_id=reviewer_id, item=item, expires_at=func.now() + life)
        .on_conflict_do_nothing()
    )


def count_skips(connection: Connection, reviewer_id: int) -> int:
    s = review_skips.c
    query = select(func.count()).where(s.reviewer_id == reviewer_id, s.expires_at > func.now())
    return connection.execute(query).scalar_one()


def forget_skips(connection: Connection, reviewer_id: int) -> None:
    connection.execute(delete(review_skips).where(review_skips.c.reviewer_id == reviewer_id))
