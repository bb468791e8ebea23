"""Find published replies: by id, by run, and by question."""

from collections.abc import Collection, Mapping
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, select

from app.domain.codes import OUTCOMES
from app.domain.rates import Facet
from app.store.published.replies import select_public_replies
from app.store.record.releases import select_parser_editions
from app.store.schema.record import editions, questions, replies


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


def replies_of_run(
    connection: Connection,
    run_id: int,
    facets: Mapping[Facet, str],
    outcome: str | None,
    rows: slice,
    *,
    show_improper: bool,
) -> list[Row[Any]]:
    """An outcome matches the parser's code or the verdict, so both bases find their evidence."""
    query = select_public_replies(show_improper=show_improper).where(
        replies.c.run_id == run_id, *(questions.c[facet] == name for facet, name in facets.items())
    )
    if outcome:
        wanted = [str(code) for code in OUTCOMES.get(outcome, (outcome,))]
        shown = query.selected_columns
        query = query.where(shown.code.in_(wanted) | shown.verdict.in_(wanted))
    query = query.order_by(replies.c.question_id, replies.c.sample)
    return list(connection.execute(query.slice(rows.start, rows.stop)))


def recent_run_ids(connection: Connection, series_id: str, rows: slice) -> list[int]:
    """A series' published runs, newest first."""
    query = select_parser_editions().with_only_columns(editions.c.run_id)
    query = query.where(editions.c.series_id == series_id).order_by(editions.c.observed_at.desc())
    return list(connection.scalars(query.slice(rows.start, rows.stop)))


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
