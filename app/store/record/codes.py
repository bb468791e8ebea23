"""The parser's codes, and the verdicts that people lay over them."""

from array import array
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from sys import intern
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Row,
    ScalarSelect,
    Select,
    bindparam,
    exists,
    func,
    select,
)
from sqlalchemy.dialects.postgresql import insert

from app.domain.codes import Code, Coding, Span
from app.domain.questions import Question
from app.domain.rates import Edition, Evidence, class_hash
from app.domain.replies import Reading
from app.store.db.bulk import is_among, select_values
from app.store.db.database import Lock, lock
from app.store.record.catalogue import question_from
from app.store.record.replies import READING_COLUMNS, reading_from
from app.store.record.runs import mark_due
from app.store.schema.record import codes, questions, replies, reply_texts, verdicts

STREAM = {"yield_per": 2000}
_BATCH = 500
_BATCH_BYTES = 8 * 2**20
_CODABLE = (
    select(replies.c.id, replies.c.text_hash, *READING_COLUMNS)
    .add_columns(*(column for column in questions.c if column.name != "id"))
    .select_from(replies.join(questions).outerjoin(reply_texts))
    .order_by(replies.c.id)
)


@dataclass(frozen=True, slots=True)
class Codable:
    """A stored reply as the parser needs it. `reading` is None if its text was erased."""

    reply_id: int
    question: Question
    reading: Reading | None
    text_hash: str


def codable_replies(
    connection: Connection, run_id: int, *, uncoded_by: str | None = None
) -> Iterator[list[Codable]]:
    """A run's replies in batches: all of them, or those with no code from that parser version."""
    sized = connection.execute(_sizes(uncoded_by), {"run": run_id}, execution_options=STREAM)
    for ids in list(_batches(sized)):
        batch = _CODABLE.where(is_among(replies.c.id, ids))
        yield [
            Codable(
                r.id, question_from(r), None if r.text is None else reading_from(r), r.text_hash
            )
            for r in connection.execute(batch)
        ]


@lru_cache(maxsize=64)
def _sizes(uncoded_by: str | None) -> Select[int, int]:
    size = func.coalesce(func.octet_length(reply_texts.c.text), 0)
    wanted = select(replies.c.id, size).outerjoin(reply_texts).order_by(replies.c.id)
    wanted = wanted.where(replies.c.run_id == bindparam("run"))
    return wanted if uncoded_by is None else wanted.where(~exists().where(_code_of(uncoded_by)))


def _batches(sized: Iterable[Sequence[int]]) -> Iterator[Sequence[int]]:
    """Ids, from (id, bytes), in batches that are bounded in both."""
    ids, total = array("q"), 0
    for reply_id, size in sized:
        if ids and (len(ids) == _BATCH or total + size > _BATCH_BYTES):
            yield ids
            ids, total = array("q"), 0
        ids.append(reply_id)
        total += size
    if ids:
        yield ids


def _code_of(parser_version: str) -> ColumnElement[bool]:
    return (codes.c.reply_id == replies.c.id) & (codes.c.parser_version == parser_version)


def add_codes(connection: Connection, codings: Mapping[int, Coding]) -> None:
    """Append codes by reply id. A reply keeps the first code that a version gave it."""
    rows = [
        {
            "reply_id": reply_id,
            "parser_version": coding.parser_version,
            "code": coding.code.value,
            "rule": coding.rule,
            "spans": [[span.start, span.end, span.rule] for span in coding.spans],
            "signals": dict(coding.signals),
            "choice": coding.choice,
            "stance": coding.stance,
        }
        for reply_id, coding in codings.items()
    ]
    if rows:
        added = insert(codes).from_select([*rows[0]], select_values(codes, rows))
        connection.execute(added.on_conflict_do_nothing())


def coding_from(row: Row[Any]) -> Coding:
    """From a row that has the columns of `codes`."""
    spans = tuple(Span(*span) for span in row.spans)
    return Coding(
        Code(row.code), row.rule, row.parser_version, spans, row.signals, row.choice, row.stance
    )


def latest_coding(connection: Connection, reply_id: int) -> Coding:
    query = select(codes).where(codes.c.reply_id == reply_id).order_by(codes.c.coded_at.desc())
    return coding_from(connection.execute(query.limit(1)).one())


def add_verdicts(connection: Connection, settled: Mapping[int, Code]) -> None:
    """Append what people settled on, by reply id. The next release carries it."""
    # Under the lock, verdicts commit in the order of their ids, which editions rely on.
    lock(connection, Lock.RECORD)
    rows = [{"reply_id": reply_id, "code": code.value} for reply_id, code in settled.items()]
    connection.execute(insert(verdicts), rows)
    run_ids = select(replies.c.run_id).where(replies.c.id.in_(settled)).distinct()
    mark_due(connection, connection.scalars(run_ids).all())


def last_verdict_id(connection: Connection, run_id: int) -> int:
    """0 if none of the run's replies has a verdict."""
    query = select(func.max(verdicts.c.id)).join(replies).where(replies.c.run_id == run_id)
    return connection.scalar(query) or 0


def verdict_up_to(last_verdict: int | ColumnElement[int]) -> ScalarSelect[Any]:
    """The verdict that counts for the enclosing query's reply, or NULL."""
    return (
        select(verdicts.c.code)
        .where(verdicts.c.reply_id == replies.c.id, verdicts.c.id <= last_verdict)
        .order_by(verdicts.c.id.desc())
        .limit(1)
        .correlate_except(verdicts)
        .scalar_subquery()
    )


def code_up_to(last_verdict: int) -> ColumnElement[Any]:
    """That verdict, or else the parser's code."""
    parsed = codes.c.code
    return func.coalesce(verdict_up_to(last_verdict), parsed) if last_verdict else parsed


def described_replies(connection: Connection, edition: Edition) -> Iterator[Row[Any]]:
    """What an edition's replies were asked and how they came, in the order of their ids."""
    r, q = replies.c, questions.c
    query = (
        select(r.id.label("reply_id"), r.sample, r.asked_at, r.kind, r.finish_reason, r.detail)
        .add_columns(r.served_model, r.host, r.fingerprint, codes.c.rule)
        .add_columns(q.key.label("question_id"), q.actor, q.template, q.polarity, q.thresholds)
        .add_columns(verdict_up_to(edition.last_verdict_id).label("verdict"))
        .select_from(replies.join(questions).join(codes, _code_of(edition.parser_version)))
        .where(r.run_id == edition.run_id, r.id <= edition.last_reply_id)
    )
    with connection.execute(query.order_by(r.id), execution_options=STREAM) as rows:
        yield from rows


def evidence_of(
    connection: Connection, run_id: int, parser_version: str, last_verdict: int = 0
) -> Iterator[tuple[str, Evidence]]:
    """(question id, evidence) for each coded reply of a run, in the order of their ids."""
    q = questions.c
    code = code_up_to(last_verdict)
    in_run = replies.c.run_id == run_id
    # Read once a question, so that all its replies share these strings.
    asked = select(q.id, q.key, q.class_id, q.category, q.expected, q.task, q.language)
    asked = asked.add_columns(q.prompt_hash)
    asked = asked.where(q.id.in_(select(replies.c.question_id).where(in_run)))
    shared = {
        number: (key, (class_hash(class_id), *map(intern, labels), digest))
        for number, key, class_id, *labels, digest in connection.execute(
            asked, execution_options=STREAM
        )
    }
    query = (
        select(replies.c.question_id, replies.c.id, replies.c.text_hash, code)
        .select_from(replies.join(codes, _code_of(parser_version)))
        .where(in_run)
        .order_by(replies.c.id)
    )
    with connection.execute(query, execution_options=STREAM) as rows:
        for number, reply_id, digest, coded in rows:
            key, labels = shared[number]
            yield key, Evidence._make((reply_id, *labels, digest, Code(coded)))
