"""Take replies' text out of public view. No count changes."""

from collections.abc import Collection

from sqlalchemy import Connection, delete, insert, select

from app.store.schema.record import replies, reply_texts, withdrawals


def runs_of(connection: Connection, reply_ids: Collection[int]) -> dict[int, int]:
    """The run of each reply that exists."""
    query = select(replies.c.id, replies.c.run_id).where(replies.c.id.in_(reply_ids))
    return {row.id: row.run_id for row in connection.execute(query)}


def copies_of(connection: Connection, reply_ids: Collection[int]) -> list[int]:
    """Other replies with the same text as one of these that are not withdrawn."""
    hashes = select(replies.c.text_hash).where(replies.c.id.in_(reply_ids))
    query = select(replies.c.id).where(
        replies.c.text_hash.in_(hashes),
        replies.c.id.not_in(reply_ids),
        replies.c.id.not_in(select(withdrawals.c.reply_id)),
    )
    return list(connection.scalars(query.order_by(replies.c.id)))


def withdraw(
    connection: Connection, reply_ids: Collection[int], notice: str, *, erase: bool
) -> None:
    """Erasing also deletes the text, raw body and request. Its hash and codes stay."""
    rows = [{"reply_id": reply_id, "notice": notice, "erased": erase} for reply_id in reply_ids]
    connection.execute(insert(withdrawals), rows)
    if erase:
        connection.execute(delete(reply_texts).where(reply_texts.c.reply_id.in_(reply_ids)))
