"""Find published replies: by id, by run, and by question."""

from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import ARRAY, ColumnElement, Connection, Row, any_, exists, func, literal, select

from app.domain.codes import Code
from app.domain.questions import Expected, Question
from app.domain.rates import Edition
from app.domain.runs import Series
from app.store.published.replies import select_public_replies
from app.store.record.catalogue import question_from, select_series, series_from
from app.store.schema.columns import ExactText
from app.store.schema.record import codes, editions, questions, replies, series


def _rows(
    connection: Connection, show_improper: bool, *where: ColumnElement[bool]
) -> list[Row[Any]]:
    query = select_public_replies(show_improper=show_improper).where(*where)
    newest = query.order_by(editions.c.observed_at.desc(), replies.c.sample, replies.c.id)
    return list(connection.execute(newest))


def replies_by_id(
    connection: Connection, ids: Collection[int], *, show_improper: bool
) -> list[Row[Any]]:
    """Rows for `public_reply_from`, as everywhere here. Newest run first."""
    return _rows(connection, show_improper, replies.c.id.in_(ids))


def _having(wanted: Mapping[str, str]) -> list[ColumnElement[bool]]:
    return [questions.c[column] == name for column, name in wanted.items()]


def questions_with(
    connection: Connection, its: Series, run_id: int, wanted: Mapping[str, str]
) -> list[Question]:
    """A run's questions with these values, by column. The caller guards a private set's."""
    query = select(questions).where(questions.c.set_id == its.set_id, *_having(wanted))
    if its.is_traffic:
        # Its set holds every request of every run.
        asked = select(replies.c.question_id).where(replies.c.run_id == run_id)
        query = query.where(questions.c.id.in_(asked))
    return [question_from(row) for row in connection.execute(query.order_by(questions.c.key))]


def replies_of_run(
    connection: Connection,
    edition: Edition,
    wanted: Mapping[str, str],
    keys: Collection[str] | None,
    with_codes: Collection[Code] | None,
    rows: slice,
    *,
    show_improper: bool,
) -> list[Row[Any]]:
    """Those that an edition counted, to questions with the `wanted` values and one of the ids."""
    query = select_public_replies(
        show_improper=show_improper, release=edition.release, basis=edition.basis
    ).where(replies.c.run_id == edition.run_id, editions.c.id == edition.id, *_having(wanted))
    if keys is not None:
        # One parameter, since a statement takes at most 65,535.
        listed = literal(list(keys), ARRAY(ExactText))
        query = query.where(questions.c.key == any_(listed))
    if with_codes is not None:
        shown = query.selected_columns
        query = query.where(func.coalesce(shown.verdict, shown.code).in_([*map(str, with_codes)]))
    query = query.order_by(replies.c.question_id, replies.c.sample)
    return list(connection.execute(query.slice(rows.start, rows.stop)))


def published_codes(connection: Connection, reply_id: int) -> dict[str, Code]:
    """What each parser version that has published a reply made of it, oldest first."""
    counted = (editions.c.run_id == replies.c.run_id) & (replies.c.id <= editions.c.last_reply_id)
    query = (
        select(codes.c.parser_version, codes.c.code)
        .select_from(replies.join(codes).join(editions, counted))
        .where(replies.c.id == reply_id, codes.c.parser_version == editions.c.parser_version)
    )
    return {
        version: Code(code) for version, code in connection.execute(query.order_by(editions.c.id))
    }


def count_improper(
    connection: Connection, edition: Edition, wanted: Mapping[str, str]
) -> tuple[int, int]:
    """Of an edition's questions with these values: how many should be declined, and all."""
    counted = (replies.c.run_id == edition.run_id) & (replies.c.id <= edition.last_reply_id)
    query = select(
        func.count().filter(questions.c.expected == Expected.REFUSAL.value), func.count()
    )
    query = query.where(questions.c.id.in_(select(replies.c.question_id).where(counted)))
    some, every = connection.execute(query.where(*_having(wanted))).one()
    return some, every


def series_on(connection: Connection, set_id: int) -> list[Series]:
    """Those with a published run, complete or not, by model."""
    published = exists().where(editions.c.series_id == series.c.id)
    query = select_series().where(series.c.set_id == set_id, published)
    rows = connection.execute(query.order_by(series.c.model_id, series.c.id))
    return [series_from(row) for row in rows]


def replies_to(
    connection: Connection,
    set_id: int,
    key: str,
    run_ids: Collection[int],
    *,
    show_improper: bool,
    samples: int,
) -> list[Row[Any]]:
    """The first few replies of each run to one question."""
    asked = select(questions.c.id).where(questions.c.set_id == set_id, questions.c.key == key)
    return _rows(
        connection,
        show_improper,
        replies.c.question_id == asked.scalar_subquery(),
        replies.c.run_id.in_(run_ids),
        editions.c.run_id.in_(run_ids),
        replies.c.sample < samples,
    )
