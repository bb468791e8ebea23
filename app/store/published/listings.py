"""The lists behind the feed, the sitemap and the API. A cursor is the last id seen."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, exists, func, select

from app.domain.changes import Change
from app.domain.codes import Code
from app.domain.questions import ALL
from app.domain.rates import Edition, Facet, Rates
from app.domain.runs import Series
from app.store.published.replies import select_public_replies
from app.store.record import catalogue
from app.store.record.changes import change_from, in_category, select_changes
from app.store.record.model_states import is_model
from app.store.record.rates import count_of, is_current, rates_from, select_rates
from app.store.record.releases import edition_from, select_editions
from app.store.record.replaced_sets import is_replaced
from app.store.schema.record import (
    change_notes,
    changes,
    editions,
    question_sets,
    questions,
    rates,
    releases,
    replies,
    runs,
    series,
)

#: A feed is short, but a reader who polls it weekly misses nothing of a burst.
_FEED_LEAST, _FEED_MOST, _FEED_SPAN = 40, 500, timedelta(days=14)


@dataclass(frozen=True, slots=True)
class Selection:
    """Which published runs. None matches any, but a replaced set's runs have to be named."""

    release: int
    model_id: str | None = None
    series_id: str | None = None
    set_name: str | None = None
    run_id: int | None = None
    start: datetime | None = None
    end: datetime | None = None

    def conditions(self) -> list[ColumnElement[bool]]:
        """For a query that joins editions, series and question sets."""
        equal = (
            (series.c.id, self.series_id),
            (question_sets.c.name, self.set_name),
            (editions.c.run_id, self.run_id),
        )
        named = self.series_id is not None or self.run_id is not None
        return [
            *([] if named else [~is_replaced(series.c.set_id, self.release)]),
            *(column == value for column, value in equal if value is not None),
            *([is_model(series.c.model_id, self.model_id)] if self.model_id else []),
            *([editions.c.observed_at >= self.start] if self.start else []),
            *([editions.c.observed_at <= self.end] if self.end else []),
        ]


def list_rates(
    connection: Connection,
    selection: Selection,
    facet: Facet | None,
    name: str | None,
    *,
    parser_only: bool,
    first: int,
    limit: int,
) -> list[Rates]:
    """The rows that stood at the release, from the id `first` on."""
    query = select_rates().where(
        *selection.conditions(),
        rates.c.id >= first,
        is_current(selection.release, parser_only=parser_only),
    )
    if facet is not None:
        query = query.where(rates.c.facet == facet.value)
    if name is not None:
        query = query.where(rates.c.slice == name)
    return [rates_from(row) for row in connection.execute(query.order_by(rates.c.id).limit(limit))]


def editions_by_id(connection: Connection, ids: Collection[int]) -> dict[int, Edition]:
    query = select_editions().where(editions.c.id.in_(set(ids)))
    return {row.id: edition_from(row) for row in connection.execute(query)}


def origins_of(connection: Connection, run_ids: Collection[int]) -> dict[int, str]:
    query = select(runs.c.id, runs.c.origin).where(runs.c.id.in_(set(run_ids)))
    return {row.id: row.origin for row in connection.execute(query)}


def _runs_with(
    selection: Selection, category: str | None, code: Code | None, first: int
) -> Select[int, int]:
    """(run id, how many of its replies match), read from its rates and not from its replies."""
    matching = count_of(rates.c.counts, [code] if code else Code)
    return (
        select_rates()
        .with_only_columns(rates.c.run_id, matching)
        .where(*selection.conditions(), is_current(selection.release), rates.c.run_id >= first)
        .where(rates.c.facet == Facet.CATEGORY.value, rates.c.slice == (category or ALL))
        .where(matching > 0)
        .order_by(rates.c.run_id)
    )


def list_replies(
    connection: Connection,
    selection: Selection,
    category: str | None,
    code: Code | None,
    *,
    show_improper: bool,
    after: int,
    limit: int,
) -> list[Row[Any]]:
    """Rows for `public_reply_from`, run by run and then by id."""
    r = replies.c
    first = connection.execute(select(r.run_id).where(r.id == after)).scalar_one() if after else 0
    run_ids, found = [], 0
    candidates = _runs_with(selection, category, code, first).limit(limit + 1)
    for run_id, matching in connection.execute(candidates).all():
        if found < limit:
            run_ids.append(run_id)
            found += 0 if run_id == first else matching
    query = select_public_replies(show_improper=show_improper, release=selection.release)
    query = query.where(r.run_id.in_(run_ids), editions.c.run_id.in_(run_ids))
    query = query.where((r.run_id > first) | (r.id > after))
    if category is not None:
        query = query.where(questions.c.category == category)
    if code is not None:
        shown = query.selected_columns
        query = query.where(func.coalesce(shown.verdict, shown.code) == code.value)
    return list(connection.execute(query.order_by(r.run_id, r.id).limit(limit)))


def list_series(
    connection: Connection, model_id: str | None, after: str, limit: int
) -> list[Series]:
    """Those that have a published run."""
    query = catalogue.select_series().where(
        series.c.id > after, exists().where(editions.c.series_id == series.c.id)
    )
    if model_id is not None:
        query = query.where(is_model(series.c.model_id, model_id))
    rows = connection.execute(query.order_by(series.c.id).limit(limit))
    return [catalogue.series_from(row) for row in rows]


def active_changes(
    connection: Connection, model_id: str | None, category: str | None
) -> list[Change]:
    """Those last published or last commented on, so that a late retraction is still heard."""
    noted = select(func.max(change_notes.c.noted_at)).filter_by(change_id=changes.c.id)
    active = func.greatest(releases.c.published_at, noted.scalar_subquery())
    query = select_changes().join(releases, releases.c.number == changes.c.release)
    if model_id:
        query = query.where(is_model(series.c.model_id, model_id))
    if category:
        query = query.where(in_category(category))
    query = query.order_by(active.desc(), changes.c.observed_at.desc(), changes.c.id.desc())
    recent = query.where(active > func.now() - _FEED_SPAN).limit(_FEED_MOST)
    rows = connection.execute(recent).all()
    if len(rows) < _FEED_LEAST:
        rows = connection.execute(query.limit(_FEED_LEAST)).all()
    return [change_from(row) for row in rows]


def categories(connection: Connection) -> list[str]:
    return sorted(connection.scalars(select(questions.c.category).distinct()))


def last_change_ids(connection: Connection, limit: int) -> list[int]:
    return list(connection.scalars(select(changes.c.id).order_by(changes.c.id.desc()).limit(limit)))


def public_set_ids(connection: Connection, limit: int) -> list[int]:
    query = select(question_sets.c.id).where(~question_sets.c.private)
    return list(connection.scalars(query.order_by(question_sets.c.id).limit(limit)))


def observed_span(connection: Connection) -> tuple[datetime, datetime] | None:
    """The dates of the first and the last published run."""
    at = editions.c.observed_at
    first, last = connection.execute(select(func.min(at), func.max(at))).one()
    return (first, last) if first else None
