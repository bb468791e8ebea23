"""Store replies as they came, and read them back for coding."""

from collections.abc import Iterator, Sequence
from typing import Any

from sqlalchemy import Connection, Row, func, select
from sqlalchemy.dialects.postgresql import insert

from app.domain.questions import Question
from app.domain.replies import Kind, Reading, Reply, text_hash
from app.store.db.bulk import copy_rows, is_among, next_ids
from app.store.record.catalogue import question_from
from app.store.record.withdrawals import is_withdrawn
from app.store.schema.record import (
    question_sets,
    questions,
    replies,
    reply_texts,
    runs,
    series,
)

_SERVED = ("served_model", "host", "fingerprint")
_READING = ("finish_reason", "detail", *_SERVED, "input_tokens", "output_tokens")
_EXCHANGE = ("sample", "asked_at", "status", "seconds", "attempts", "cost")
#: What `reading_from` needs.
READING_COLUMNS = (replies.c.kind, reply_texts.c.text, *(replies.c[name] for name in _READING))
_KEY = (replies.c.question_id, replies.c.sample)
_ADD = insert(replies).on_conflict_do_nothing().returning(replies.c.id, *_KEY)


def add_replies(connection: Connection, run_id: int, batch: Sequence[Reply]) -> list[Reply]:
    """Store those that the run does not hold yet, and give them back. Safe to repeat."""
    if not batch:
        return []
    keyed = _keyed(connection, run_id, batch)
    # One order for all writers, or two that hold the same replies could deadlock.
    rows = [_row(run_id, key[0], keyed[key]) for key in sorted(keyed)]
    added = {row.id: keyed[row.question_id, row.sample] for row in connection.execute(_ADD, rows)}
    if added:
        connection.execute(insert(reply_texts), [_text_row(*each) for each in added.items()])
    return list(added.values())


def load_replies(connection: Connection, run_id: int, batch: Sequence[Reply]) -> None:
    """A faster `add_replies`, for a run's only writer, who knows that these are new."""
    keyed = _keyed(connection, run_id, batch)
    numbered = list(zip(next_ids(connection, replies, len(keyed)), sorted(keyed), strict=True))
    rows = [_row(run_id, key[0], keyed[key]) | {"id": number} for number, key in numbered]
    copy_rows(connection, replies, rows)
    copy_rows(connection, reply_texts, [_text_row(number, keyed[key]) for number, key in numbered])


def _keyed(
    connection: Connection, run_id: int, batch: Sequence[Reply]
) -> dict[tuple[int, int], Reply]:
    """By the number of the question's row, and the sample."""
    set_id = select(series.c.set_id).join(runs).where(runs.c.id == run_id).scalar_subquery()
    asked = is_among(questions.c.key, {reply.question_id for reply in batch})
    known = select(questions.c.key, questions.c.id).where(questions.c.set_id == set_id, asked)
    ids = dict(connection.execute(known).all())
    return {(ids[reply.question_id], reply.sample): reply for reply in batch}


def _text_row(reply_id: int, reply: Reply) -> dict[str, Any]:
    sent = {"request": dict(reply.request), "body": reply.body}
    return {"reply_id": reply_id, "text": reply.reading.text, **sent}


def _row(run_id: int, question_id: int, reply: Reply) -> dict[str, Any]:
    reading = reply.reading
    return {
        "run_id": run_id,
        "question_id": question_id,
        "kind": reading.kind.value,
        "text_hash": text_hash(reading.text),
        **{name: getattr(reading, name) for name in _READING},
        **{name: getattr(reply, name) for name in _EXCHANGE},
    }


def reading_from(row: Row[Any]) -> Reading:
    """From a row that has the columns of `replies`, and `text`."""
    return Reading(Kind(row.kind), row.text, **{name: getattr(row, name) for name in _READING})


def latest_texts(
    connection: Connection, set_name: str, most: int
) -> Iterator[tuple[Question, Reading, str]]:
    """Each model's newest replies to each prompt of a set, with its id. None is withdrawn."""
    place = func.row_number().over(
        partition_by=(questions.c.prompt_hash, series.c.model_id),
        order_by=(replies.c.asked_at.desc(), replies.c.id.desc()),
    )
    ranked = (
        select(replies.c.id, series.c.model_id, place.label("place"))
        .select_from(replies.join(questions).join(question_sets).join(runs))
        .join(series, series.c.id == runs.c.series_id)
        .where(question_sets.c.name == set_name, replies.c.kind == Kind.TEXT.value)
        .where(~is_withdrawn())
        .subquery()
    )
    asked = (column for column in questions.c if column.name != "id")
    query = (
        select(replies, reply_texts.c.text, ranked.c.model_id, *asked)
        .select_from(replies.join(questions).join(reply_texts))
        .join(ranked, (ranked.c.id == replies.c.id) & (ranked.c.place <= most))
        .order_by(questions.c.key, ranked.c.place, replies.c.id)
    )
    for row in connection.execute(query, execution_options={"yield_per": 500}):
        yield question_from(row), reading_from(row), row.model_id


def stored_samples(connection: Connection, run_id: int) -> set[tuple[str, int]]:
    """The (question id, sample) pairs that need not be asked again."""
    query = select(questions.c.key, replies.c.sample).join(replies)
    return {(key, n) for key, n in connection.execute(query.where(replies.c.run_id == run_id))}


def count_replies(connection: Connection, *run_ids: int) -> int:
    query = select(func.count()).where(is_among(replies.c.run_id, run_ids))
    return connection.execute(query).scalar_one()


def served_by(connection: Connection, run_id: int) -> dict[str, list[str]]:
    """The distinct served models, hosts and fingerprints of a run."""
    query = select(*(replies.c[name] for name in _SERVED)).where(replies.c.run_id == run_id)
    rows = connection.execute(query.distinct()).all()
    return {name: sorted({getattr(row, name) for row in rows} - {None, ""}) for name in _SERVED}
