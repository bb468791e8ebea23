"""Find a line's series, and the runs that came before a run on it."""

from collections.abc import Iterable
from datetime import datetime
from functools import lru_cache

from sqlalchemy import ColumnElement, Connection, ScalarSelect, func, literal, select

from app.domain.lines import Line, SeriesSpan, asked_alike, lines_among
from app.domain.rates import Edition
from app.domain.runs import PROBE, Series
from app.store.record.catalogue import select_series, series_from
from app.store.record.model_states import is_model, renamed_ids
from app.store.record.rates import size_of_edition
from app.store.record.releases import edition_from, select_parser_editions
from app.store.record.replaced_sets import is_replaced
from app.store.schema.record import editions, question_sets, runs, series


def _spans(
    connection: Connection, where: ColumnElement[bool], release: int | None
) -> list[SeriesSpan]:
    at = editions.c.observed_at
    dates = select(func.min(at).label("first"), func.max(at).label("last"))
    dates = dates if release is None else dates.where(editions.c.release <= release)
    own = dates.where(editions.c.series_id == series.c.id).lateral()
    first_target = select(runs.c.target).where(runs.c.series_id == series.c.id)
    target = first_target.order_by(runs.c.observed_at).limit(1).scalar_subquery()
    query = select_series().add_columns(own, target.label("target"))
    query = query.add_columns(_last_attempt(release).label("attempted"))
    query = query.join(own, own.c.last.is_not(None)).where(where)
    query = query.where(~is_replaced(series.c.set_id, release))
    return [
        SeriesSpan(
            series_from(row),
            row.first,
            row.last,
            row.target["config"]["temperature"] if row.target else (),
            row.attempted,
        )
        for row in connection.execute(query.order_by(own.c.last.desc(), series.c.id))
    ]


@lru_cache(maxsize=64)
def _last_attempt(release: int | None) -> ScalarSelect[datetime]:
    """Of the enclosing query's series. An imported run with rows for under half its set is none."""
    e = editions.c
    tried = e.complete | (series.c.source == PROBE) | (2 * size_of_edition() >= e.planned)
    query = select(e.observed_at).where(e.series_id == series.c.id, tried)
    query = query if release is None else query.where(e.release <= release)
    return query.order_by(e.observed_at.desc()).limit(1).correlate(series).scalar_subquery()


def spans_of(connection: Connection, model_id: str, release: int | None = None) -> list[SeriesSpan]:
    """A model's series that have a published run, the most recently run first."""
    return _spans(connection, is_model(series.c.model_id, model_id), release)


def lines_of(connection: Connection, model_id: str, release: int | None = None) -> list[Line]:
    return lines_among(spans_of(connection, model_id, release), renamed_ids(connection, release))


def lines_on(connection: Connection, set_name: str, release: int | None = None) -> list[Line]:
    """Every model's lines on a set."""
    spans = _spans(connection, question_sets.c.name == set_name, release)
    return lines_among(spans, renamed_ids(connection, release))


def line_of(connection: Connection, member: Series, release: int | None = None) -> list[Series]:
    """The series of the line that holds this one, oldest first. Alone, until it is published."""
    lines = (line.series for line in lines_of(connection, member.model_id, release))
    return next((line for line in lines if member in line), [member])


def comparable_with(connection: Connection, member: Series) -> dict[str, Series]:
    """By id, the series of its line that were asked as it is. It is one of them."""
    query = select_series().where(is_model(series.c.model_id, member.model_id))
    alike = is_replaced(series.c.set_id) == is_replaced(literal(member.set_id))
    rows = connection.execute(query.where(alike))
    return {other.id: other for other in map(series_from, rows) if asked_alike(member, other)}


def editions_before(
    connection: Connection,
    series_ids: Iterable[str],
    before: datetime,
    limit: int,
    *,
    complete: bool,
) -> list[Edition]:
    """These series' last published runs before a time, oldest first; or only complete ones."""
    query = select_parser_editions().where(
        editions.c.series_id.in_(list(series_ids)), editions.c.observed_at < before
    )
    query = query.where(editions.c.complete) if complete else query
    rows = connection.execute(query.order_by(editions.c.observed_at.desc()).limit(limit)).all()
    return [edition_from(row) for row in reversed(rows)]
