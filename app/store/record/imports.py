"""Stage an import's rows in Postgres, which sorts them and finds the new ones in flat memory."""

import pickle
from collections.abc import Iterator
from dataclasses import fields
from datetime import datetime
from operator import attrgetter
from typing import Any, NamedTuple

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Integer,
    LargeBinary,
    MetaData,
    Row,
    Select,
    Table,
    Text,
    exists,
    func,
    insert,
    select,
    text,
)

from app.domain.questions import Question
from app.domain.replies import Reading, Reply
from app.domain.runs import Origin
from app.store.db.bulk import analyse, copy_rows
from app.store.record.catalogue import question_from
from app.store.schema.columns import ExactText, Moment
from app.store.schema.record import (
    codes,
    imported_rows,
    question_sets,
    questions,
    replies,
    reply_texts,
    runs,
    series,
)

_scratch = MetaData()


def _temporary(name: str, *columns: Column[Any]) -> Table:
    return Table(name, _scratch, *columns, prefixes=["TEMPORARY"], postgresql_on_commit="DROP")


_rows = _temporary(
    "staged_rows",
    Column("number", BigInteger),
    Column("file", Integer),
    Column("digest", LargeBinary),
    Column("series_id", Text),
    Column("asked_at", Moment),
    # Pickled, which is safe here: only this session can see a temporary table.
    Column("reply", LargeBinary),
)
_new = _temporary(
    "staged_new",
    Column("number", BigInteger),
    Column("digest", LargeBinary),
    Column("occurrence", Integer),
)
_prompts = _temporary(
    "staged_prompts",
    Column("set_id", BigInteger),
    Column("key", ExactText),
    Column("prompt", ExactText),
)

_BATCH_ROWS = 500
_BATCH_BYTES = 2_000_000
#: Few rows a fetch, since one reply can be megabytes long.
_FETCH = 100
_READING = attrgetter(*(field.name for field in fields(Reading)))


class RunSpan(NamedTuple):
    """When an imported run's first and last rows were asked."""

    run_id: int
    first: datetime
    last: datetime


class RunShape(NamedTuple):
    run_id: int
    first: datetime
    last: datetime
    questions: int
    #: Those that no other run of the series asked.
    own: int


def _stream(connection: Connection, query: Select[Any], size: int = _FETCH) -> Iterator[Row[Any]]:
    with connection.execute(query.execution_options(yield_per=size)) as rows:
        yield from rows


class Stage:
    """One import's rows. It lasts until the transaction ends."""

    def __init__(self, connection: Connection) -> None:
        _scratch.create_all(connection, checkfirst=False)
        # It is read once, so compressing it would only cost time.
        connection.execute(text(f"ALTER TABLE {_rows.name} ALTER reply SET STORAGE EXTERNAL"))
        self.rows = 0
        self._connection = connection
        self._files: dict[str, int] = {}
        self._waiting: dict[Table, list[dict[str, Any]]] = {_rows: [], _prompts: []}
        self._bytes = 0

    def add_reply(self, file: str, digest: bytes, series_id: str, reply: Reply) -> None:
        """Of the exchange, only its time and body are kept."""
        self.rows += 1
        # As plain values, which pickle several times faster than a dataclass.
        packed = pickle.dumps((reply.question_id, _READING(reply.reading), reply.body))
        row = {"number": self.rows, "file": self._files.setdefault(file, len(self._files))}
        found = {"digest": digest, "series_id": series_id, "asked_at": reply.asked_at}
        self._add(_rows, {**row, **found, "reply": packed}, len(packed))

    def add_prompt(self, set_id: int, key: str, prompt: str) -> None:
        self._add(_prompts, {"set_id": set_id, "key": key, "prompt": prompt}, len(prompt))

    def _add(self, table: Table, row: dict[str, Any], size: int) -> None:
        self._waiting[table].append(row)
        self._bytes += size
        if self._bytes > _BATCH_BYTES or len(self._waiting[table]) >= _BATCH_ROWS:
            self._flush()

    def _flush(self) -> None:
        for table, rows in self._waiting.items():
            copy_rows(self._connection, table, rows)
            rows.clear()
        self._bytes = 0

    def claim_new(self) -> int:
        """Find the rows that no import has stored, note them as imported, and count them.

        A file's third copy of a row is new unless some file has had three, so files that overlap
        add nothing twice, whether they come together or one after another.
        """
        self._flush()
        # Autovacuum never looks at temporary tables, and the planner needs their size.
        self._connection.execute(text(f"ANALYZE {_rows.name} (digest, number)"))
        copy = func.row_number().over(
            partition_by=[_rows.c.file, _rows.c.digest], order_by=_rows.c.number
        )
        counted = select(_rows.c.number, _rows.c.digest, copy.label("occurrence")).subquery()
        key = (counted.c.digest, counted.c.occurrence)
        seen = exists().where(
            imported_rows.c.digest == key[0], imported_rows.c.occurrence == key[1]
        )
        new = select(func.min(counted.c.number), *key).where(~seen).group_by(*key)
        self._connection.execute(insert(_new).from_select(_new.c.keys(), new))
        claimed = select(_new.c.digest, _new.c.occurrence)
        self._connection.execute(insert(imported_rows).from_select(imported_rows.c.keys(), claimed))
        return self._connection.execute(select(func.count()).select_from(_new)).scalar_one()

    def prompts(self) -> Iterator[tuple[int, str, str]]:
        """(set id, question id, prompt) of each new question."""
        self._flush()
        for row in _stream(self._connection, select(_prompts)):
            yield row.set_id, row.key, row.prompt

    def new_times(self) -> Iterator[tuple[str, datetime]]:
        """(series id, time asked) of the new rows, by series and then by time."""
        for row in _stream(self._connection, _new_rows(_rows.c.asked_at), 5000):
            yield row.series_id, row.asked_at

    def new_replies(self) -> Iterator[tuple[str, Reply]]:
        """(series id, reply), in the order of `new_times`."""
        query = _new_rows(_rows.c.asked_at, _rows.c.reply)
        for row in _stream(self._connection, query):
            key, reading, body = pickle.loads(row.reply)
            yield row.series_id, Reply(key, 0, row.asked_at, Reading(*reading), body=body)


def _new_rows(*columns: Column[Any]) -> Select[Any]:
    return (
        select(_rows.c.series_id, *columns)
        .join(_new, _new.c.number == _rows.c.number)
        .order_by(_rows.c.series_id, _rows.c.asked_at, _rows.c.number)
    )


def note_growth(connection: Connection) -> None:
    """After many replies were added or coded, so that reading one run does not scan them all."""
    analyse(connection, questions, replies, reply_texts, codes)


def versions_of(connection: Connection, set_name: str) -> dict[str, bool]:
    """Whether each stored version of a set is private."""
    sets = question_sets.c
    query = select(sets.version, sets.private).where(sets.name == set_name)
    return {row.version: row.private for row in connection.execute(query)}


def newest_set(connection: Connection, set_name: str) -> tuple[int, bool]:
    """The id of a stored set's last version, and whether it is private."""
    sets = question_sets.c
    query = select(sets.id, sets.private).where(sets.name == set_name).order_by(sets.id.desc())
    set_id, private = connection.execute(query.limit(1)).one()
    return set_id, private


def models_on(connection: Connection, set_id: int) -> list[str]:
    query = select(series.c.model_id).where(series.c.set_id == set_id).distinct()
    return list(connection.scalars(query))


def stream_questions(connection: Connection, set_id: int) -> Iterator[Question]:
    """A set's questions, in the order that they were added."""
    query = select(questions).where(questions.c.set_id == set_id).order_by(questions.c.id)
    return map(question_from, _stream(connection, query))


def spans_near(
    connection: Connection, series_id: str, start: datetime, end: datetime
) -> list[RunSpan]:
    """The runs of an imported series that reach into a period, oldest first."""
    ours = runs.c.series_id == series_id
    # Runs do not overlap, so only the last one to begin earlier can reach into the period.
    before = select(func.max(runs.c.observed_at)).where(ours, runs.c.observed_at <= start)
    since = func.coalesce(before.correlate(None).scalar_subquery(), start)
    last = func.max(replies.c.asked_at)
    query = (
        select(runs.c.id, runs.c.observed_at, last)
        .join(replies)
        .where(ours, runs.c.observed_at.between(since, end))
        .group_by(runs.c.id)
        .having(last >= start)
        .order_by(runs.c.observed_at)
    )
    return [RunSpan(*row) for row in connection.execute(query)]


def shapes_of(connection: Connection, series_id: str) -> list[RunShape]:
    at = replies.c.asked_at
    asked = (
        select(replies.c.run_id, func.min(at).label("first"), func.max(at).label("last"))
        .add_columns(func.count().over(partition_by=replies.c.question_id).label("runs"))
        .join(runs)
        .where(runs.c.series_id == series_id)
        .group_by(replies.c.run_id, replies.c.question_id)
        .subquery()
    )
    query = select(asked.c.run_id, func.min(asked.c.first), func.max(asked.c.last), func.count())
    query = query.add_columns(func.count().filter(asked.c.runs == 1)).group_by(asked.c.run_id)
    return [RunShape._make(row) for row in connection.execute(query.order_by(asked.c.run_id))]


def count_asked(connection: Connection, series_id: str) -> int:
    query = select(func.count(replies.c.question_id.distinct())).join(runs)
    return connection.execute(query.where(runs.c.series_id == series_id)).scalar_one()


def count_one_offs(connection: Connection, run_id: int, prefix: str) -> int:
    """A run's questions that were asked once, and whose ids start with `prefix`."""
    once = select(replies.c.question_id).join(questions).where(replies.c.run_id == run_id)
    once = once.where(questions.c.key.startswith(prefix)).group_by(replies.c.question_id)
    counted = select(func.count()).select_from(once.having(func.count() == 1).subquery())
    return connection.execute(counted).scalar_one()


def has_bundled_run(connection: Connection, series_id: str, observed_at: datetime) -> bool:
    same = (runs.c.series_id == series_id) & (runs.c.observed_at == observed_at)
    bundled = runs.c.origin == Origin.BUNDLED.value
    return bool(connection.scalar(select(exists().where(same, bundled))))
