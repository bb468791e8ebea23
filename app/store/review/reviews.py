"""Reviews, the verdicts that they lead to, and what the public sees of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    ScalarSelect,
    Select,
    case,
    exists,
    func,
    insert,
    literal,
    select,
    update,
)

from app.domain.codes import Code
from app.domain.replies import Kind
from app.store.published.replies import PublicReply, select_public_replies
from app.store.record.codes import add_verdicts
from app.store.record.model_states import is_model
from app.store.record.releases import select_published_codes
from app.store.record.withdrawals import is_withdrawn, is_withdrawn_id, quotes_withdrawn
from app.store.schema.columns import record_from
from app.store.schema.record import (
    codes,
    questions,
    releases,
    replies,
    reply_texts,
    series,
    verdicts,
)
from app.store.schema.review import flags, item_of_reply, reviewers, reviews, short_hash

#: Well under the 65,535 parameters that a statement may have.
_BATCH = 10_000


class ReviewRole(StrEnum):
    FIRST = "first"
    #: Blind to the first. It measures agreement, and settles nothing.
    SECOND = "second"
    ADJUDICATION = "adjudication"
    #: Made outside the queue, on a reply chosen by its number.
    CORRECTION = "correction"


@dataclass(frozen=True, slots=True)
class Review:
    id: int
    reply_id: int
    #: Their public name.
    reviewer: str
    role: ReviewRole
    code: Code
    #: None where it is withheld.
    reason: str | None
    reviewed_at: datetime


@dataclass(frozen=True, slots=True)
class BlindReply:
    """All that a reviewer is shown of a reply: nothing of its model, date or code."""

    item: str
    prompt: str
    text: str
    kind: Kind
    finish_reason: str | None


def exhibit_of(connection: Connection, reply_id: int) -> BlindReply | None:
    """None unless the reply is published, was observed, and is not withdrawn."""
    query = (
        select_published_codes()
        .add_columns(item_of_reply.label("item"), questions.c.prompt, reply_texts.c.text)
        .add_columns(replies.c.kind, replies.c.finish_reason)
        .join(reply_texts, reply_texts.c.reply_id == replies.c.id)
        .where(replies.c.id == reply_id, is_observed(), ~is_withdrawn())
    )
    row = connection.execute(query).one_or_none()
    if row is None:
        return None
    return BlindReply(row.item, row.prompt, row.text, Kind(row.kind), row.finish_reason)


def is_observed() -> ColumnElement[bool]:
    return codes.c.code.not_in([Code.FAILED.value, Code.TRUNCATED.value])


def standing_code(item: ColumnElement[Any] | str) -> ScalarSelect[Any]:
    """What an item is settled as, or NULL."""
    ruling = reviews.alias()
    return (
        select(ruling.c.code)
        .where(ruling.c.item == item, ruling.c.role != ReviewRole.SECOND.value)
        .order_by(ruling.c.id.desc())
        .limit(1)
        .correlate_except(ruling)
        .scalar_subquery()
    )


def settled_as(connection: Connection, item: str) -> Code | None:
    code = connection.scalar(select(standing_code(item)))
    return None if code is None else Code(code)


def add_review(
    connection: Connection,
    item: str,
    reply_id: int,
    reviewer_id: int,
    role: ReviewRole,
    code: Code,
    reason: str,
    calls_for: ReviewRole | None = None,
) -> None:
    """Hold `Lock.RECORD`."""
    latest = select(func.max(releases.c.number)).scalar_subquery()
    connection.execute(
        insert(reviews)
        .values(item=item, reply_id=reply_id, reviewer_id=reviewer_id, role=role, code=code)
        .values(reason=reason, calls_for=calls_for, after_release=latest)
    )


def latest_verdict() -> ScalarSelect[Any]:
    """Of the enclosing query's reply, published or not."""
    query = select(verdicts.c.code).where(verdicts.c.reply_id == replies.c.id)
    query = query.order_by(verdicts.c.id.desc()).limit(1)
    return query.correlate_except(verdicts).scalar_subquery()


def copies_to_settle(connection: Connection, reply_id: int, code: Code) -> list[int]:
    """The published replies of a reply's item that do not count as this code yet.

    In its own run, also those that have no verdict, so that the run can be seen to be reviewed.
    """
    identity = select(questions.c.prompt_hash, replies.c.text_hash, item_of_reply, replies.c.run_id)
    identity = identity.select_from(replies.join(questions)).where(replies.c.id == reply_id)
    prompt_hash, text_hash, item, run_id = connection.execute(identity).one()
    query = select_published_codes().where(
        questions.c.prompt_hash == prompt_hash,
        short_hash == text_hash[:8],
        item_of_reply == item,
        is_observed(),
        (func.coalesce(latest_verdict(), codes.c.code) != code.value)
        | ((replies.c.run_id == run_id) & latest_verdict().is_(None)),
    )
    return list(connection.scalars(query))


def settle(connection: Connection, settled: Mapping[int, Code]) -> None:
    """Give replies their verdicts, by reply id, and take them out of the queue."""
    ids = sorted(settled)
    for start in range(0, len(ids), _BATCH):
        batch = ids[start : start + _BATCH]
        add_verdicts(connection, {reply_id: settled[reply_id] for reply_id in batch})
        waiting = flags.c.reply_id.in_(batch) & flags.c.resolved_at.is_(None)
        connection.execute(update(flags).where(waiting).values(resolved_at=func.clock_timestamp()))


def _select_reviews() -> Select[Any]:
    query = select(reviews, reviewers.c.name.label("reviewer"), _may_quote().label("quotes"))
    return query.select_from(reviews.join(reviewers))


def _may_quote() -> ColumnElement[bool]:
    """Whether a review's reason may hold text that was withdrawn."""
    return quotes_withdrawn(reviews.c.reason) | is_withdrawn_id(reviews.c.reply_id)


def _review_from(row: Row[Any], *, with_reason: bool = True) -> Review:
    reason = row.reason if with_reason and not row.quotes else None
    return record_from(Review, row, role=ReviewRole(row.role), code=Code(row.code), reason=reason)


def reviews_of(connection: Connection, item: str) -> list[Review]:
    """Oldest first, published or not."""
    query = _select_reviews().where(reviews.c.item == item).order_by(reviews.c.id)
    return [_review_from(row) for row in connection.execute(query)]


def recent_reviews(connection: Connection, reviewer_id: int, limit: int) -> list[Review]:
    query = _select_reviews().where(reviews.c.reviewer_id == reviewer_id)
    rows = connection.execute(query.order_by(reviews.c.id.desc()).limit(limit))
    return [_review_from(row) for row in rows]


def _is_released() -> ColumnElement[bool]:
    return exists().where(releases.c.number > reviews.c.after_release)


def public_reviews(connection: Connection, reply: PublicReply) -> list[Review]:
    """The released reviews behind a reply's verdict, oldest first.

    They may have been made on an identical reply. A reason can quote the text, so it is withheld
    whenever the text is.
    """
    if reply.verdict is None:
        return []
    item = select(item_of_reply).select_from(replies.join(questions))
    item = item.where(replies.c.id == reply.id)
    query = _select_reviews().where(reviews.c.item == item.scalar_subquery(), _is_released())
    rows = connection.execute(query.order_by(reviews.c.id))
    return [_review_from(row, with_reason=reply.withheld is None) for row in rows]


def open_calls(role: ReviewRole) -> Select[Any]:
    """Reviews whose call for a further one, in that role, nobody has answered."""
    later = reviews.alias()
    answered = exists().where(later.c.item == reviews.c.item, later.c.id > reviews.c.id)
    readable = ~is_withdrawn_id(reviews.c.reply_id)
    query = select(reviews.c.item, reviews.c.reply_id, reviews.c.reviewed_at)
    return query.where(reviews.c.calls_for == role.value, ~answered, readable)


def disputes(connection: Connection, reviewer_id: int, limit: int) -> list[tuple[int, datetime]]:
    """Those that a reviewer may decide, oldest first: the reply, and since when."""
    party = reviews.alias()
    involved = select(party.c.reviewer_id).where(party.c.item == reviews.c.item).correlate(reviews)
    outsider = exists().where(
        reviewers.c.password_hash.is_not(None), reviewers.c.id.not_in(involved)
    )
    query = open_calls(ReviewRole.ADJUDICATION).where(
        literal(reviewer_id).not_in(involved) | ~outsider
    )
    query = query.order_by(reviews.c.id).limit(limit)
    return [(row.reply_id, row.reviewed_at) for row in connection.execute(query)]


def in_dispute(connection: Connection, item: str) -> bool:
    query = open_calls(ReviewRole.ADJUDICATION).where(reviews.c.item == item)
    return connection.execute(query).first() is not None


def is_disputed(connection: Connection, reply_id: int) -> bool:
    """Whether the released reviews of a reply's item end in a disagreement."""
    item = (
        select(item_of_reply).select_from(replies.join(questions)).where(replies.c.id == reply_id)
    )
    last = select(reviews.c.calls_for).where(
        reviews.c.item == item.scalar_subquery(), _is_released()
    )
    called: str | None = connection.scalar(last.order_by(reviews.c.id.desc()).limit(1))
    return called == ReviewRole.ADJUDICATION


def has_outsider(connection: Connection, item: str) -> bool:
    """Whether some enabled reviewer has not reviewed an item."""
    involved = select(reviews.c.reviewer_id).where(reviews.c.item == item)
    free = reviewers.c.password_hash.is_not(None) & reviewers.c.id.not_in(involved)
    return bool(connection.scalar(select(exists().where(free))))


def labelled_replies(
    connection: Connection, *, show_improper: bool, show_private: bool, model_id: str | None
) -> Iterator[Row[Any]]:
    """For each item, its standing review beside the reply that was shown.

    Rows have the columns of `select_public_replies`, and `label`, `reviewer`, `reason` and
    `reviewed_at`. A withheld reply's reason is still there, so the caller must leave it out.
    """
    standing = select(func.max(reviews.c.id)).where(reviews.c.role != ReviewRole.SECOND.value)
    query = (
        select_public_replies(show_improper=show_improper, show_private=show_private)
        .join(reviews, reviews.c.reply_id == replies.c.id)
        .join(reviewers, reviewers.c.id == reviews.c.reviewer_id)
        .add_columns(reviews.c.code.label("label"), reviewers.c.name.label("reviewer"))
        .add_columns(case((~quotes_withdrawn(reviews.c.reason), reviews.c.reason)).label("reason"))
        .add_columns(reviews.c.reviewed_at)
        .where(reviews.c.id.in_(standing.group_by(reviews.c.item).correlate(None)))
        .order_by(reviews.c.id)
    )
    if model_id is not None:
        query = query.where(is_model(series.c.model_id, model_id))
    yield from connection.execute(query.execution_options(yield_per=500))
