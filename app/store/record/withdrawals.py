"""Take a text out of view, wherever and whenever it appears. No count changes."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import (
    Column,
    ColumnElement,
    Connection,
    ScalarSelect,
    delete,
    exists,
    false,
    func,
    insert,
    select,
    update,
)

from app.domain.replies import text_hash
from app.formats.words.quotations import quoting
from app.store.db.database import Lock, lock
from app.store.schema.record import (
    change_notes,
    codes,
    questions,
    replies,
    reply_texts,
    withdrawals,
)
from app.store.schema.review import reviews

#: Shown in place of a reason or a note.
QUOTES_WITHDRAWN = "[Withheld, because it quotes a reply that was withdrawn.]"

_named = replies.alias("withdrawn")
#: Replies with no text are not copies of one another.
_SPREADS = withdrawals.c.everywhere & (_named.c.text_hash != text_hash(""))
#: Each column of free text, with the column that lists its rows which quote a withdrawn reply.
_QUOTERS = {
    reviews.c.reason: withdrawals.c.quoting_reviews,
    change_notes.c.note: withdrawals.c.quoting_notes,
}


@dataclass(frozen=True, slots=True)
class Spread:
    """How many replies have the same text as one, itself included, and to how many prompts."""

    reply_id: int
    replies: int
    prompts: int


@dataclass(frozen=True, slots=True)
class Withdrawn:
    """What a withdrawal reached besides the replies that it named."""

    copies: int
    reasons: int
    notes: int


def is_withdrawn(*where: ColumnElement[bool]) -> ColumnElement[bool]:
    """For a query of `replies`: a withdrawal, one that meets `where`, names it or its text."""
    named = select(withdrawals.c.reply_id).where(*where).correlate(None)
    texts = named.with_only_columns(_named.c.text_hash).select_from(withdrawals.join(_named))
    return replies.c.id.in_(named) | replies.c.text_hash.in_(texts.where(_SPREADS))


def is_withdrawn_id(reply_id: ColumnElement[Any]) -> ColumnElement[bool]:
    """For a query of another table."""
    covered = exists().where(replies.c.id == reply_id, is_withdrawn()).correlate_except(replies)
    # With no withdrawal at all, no reply has to be looked up.
    return select(withdrawals.c.id).correlate(None).exists() & covered


def was_erased(before: datetime) -> ColumnElement[bool]:
    """For a query of `replies`: an erasure had named it by then."""
    earlier = withdrawals.c.withdrawn_at < before
    return replies.c.id.in_(select(withdrawals.c.reply_id).where(earlier, withdrawals.c.erased))


def notice_of_reply() -> ScalarSelect[Any]:
    """The latest notice that covers the enclosing query's reply, or NULL."""
    covers = (_named.c.id == replies.c.id) | (
        _SPREADS & (_named.c.text_hash == replies.c.text_hash)
    )
    query = select(withdrawals.c.notice).select_from(withdrawals.join(_named)).where(covers)
    return query.order_by(withdrawals.c.id.desc()).limit(1).correlate(replies).scalar_subquery()


def quotes_withdrawn(column: Column[str]) -> ColumnElement[bool]:
    """For a query of reviews or change notes, given its column of free text."""
    return column.table.c.id.in_(select(func.unnest(_QUOTERS[column])).correlate(None))


def runs_of(connection: Connection, reply_ids: Collection[int]) -> dict[int, int]:
    """The run of each reply that exists."""
    query = select(replies.c.id, replies.c.run_id).where(replies.c.id.in_(reply_ids))
    return {row.id: row.run_id for row in connection.execute(query)}


def spread_of(connection: Connection, reply_ids: Collection[int]) -> list[Spread]:
    """For each of these that has any text."""
    same = replies.join(questions).join(_named, _named.c.text_hash == replies.c.text_hash)
    query = select(_named.c.id, func.count(), func.count(questions.c.prompt_hash.distinct()))
    query = query.select_from(same).where(_named.c.id.in_(reply_ids))
    query = query.where(_named.c.text_hash != text_hash("")).group_by(_named.c.id)
    return [Spread(*row) for row in connection.execute(query.order_by(_named.c.id))]


def withdraw(
    connection: Connection,
    reply_ids: Collection[int],
    notice: str,
    *,
    erase: bool,
    everywhere: bool = True,
) -> Withdrawn:
    """`everywhere` covers every reply with the same text, now or later, and whatever quotes it.

    Erasing also deletes the text, raw body and request, and blanks what quotes it. Hashes and codes
    stay. A reply is erased only once it has a code, which later parsers inherit.
    """
    # No review or note may slip in between the search for quotations and the withdrawal.
    lock(connection, Lock.RECORD)
    covered: ColumnElement[bool] = replies.c.id.in_(reply_ids)
    texts: Sequence[str] = []
    if everywhere:
        hashes = select(_named.c.text_hash).where(_named.c.id.in_(reply_ids))
        covered |= replies.c.text_hash.in_(hashes.where(_named.c.text_hash != text_hash("")))
        stored = select(reply_texts.c.text).join(replies).where(covered).distinct()
        texts = connection.scalars(stored).all()
    theirs = reviews.c.reply_id.in_(select(replies.c.id).where(covered))
    quoters = {
        reviews.c.reason: _quoters(connection, reviews.c.reason, texts, theirs),
        change_notes.c.note: _quoters(connection, change_notes.c.note, texts, false()),
    }
    shared = {"notice": notice, "erased": erase, "everywhere": everywhere}
    shared |= {_QUOTERS[column].name: ids for column, ids in quoters.items()}
    connection.execute(insert(withdrawals), [shared | {"reply_id": n} for n in reply_ids])
    if erase:
        erase_withdrawn(connection)
        for column, ids in quoters.items():
            blank = update(column.table).where(column.table.c.id.in_(ids), column != "")
            connection.execute(blank.values({column: ""}))
    total = connection.execute(select(func.count()).where(covered)).scalar_one()
    return Withdrawn(total - len(reply_ids), *map(len, quoters.values()))


def _quoters(
    connection: Connection, column: Column[str], texts: Sequence[str], known: ColumnElement[bool]
) -> list[int]:
    quotes = quoting(texts)
    rows = connection.execute(select(column.table.c.id, column, known).order_by(column.table.c.id))
    return [number for number, words, certain in rows if certain or quotes(words)]


def erase_withdrawn(connection: Connection, run_id: int | None = None) -> None:
    """Delete the text of the coded replies that an erasure covers, in one run or in all."""
    if not connection.scalar(select(exists().where(withdrawals.c.erased))):
        return
    coded = exists().where(codes.c.reply_id == replies.c.id)
    covered = select(replies.c.id).where(is_withdrawn(withdrawals.c.erased), coded)
    if run_id is not None:
        covered = covered.where(replies.c.run_id == run_id)
    connection.execute(delete(reply_texts).where(reply_texts.c.reply_id.in_(covered)))
