"""A series' runs over time, as parser-only figures with any reviewed ones beside them."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, Select, case, func, select, true

from app.domain.annotations import Annotation, Topic
from app.domain.counts import Counts, Tally
from app.domain.rates import Basis, Facet, Figures, Release
from app.domain.runs import Origin, Series
from app.store.record.catalogue import select_series, series_from
from app.store.schema.columns import record_from
from app.store.schema.record import annotations, editions, questions, rates, runs, series


@dataclass(frozen=True, slots=True)
class Measure:
    """One slice of a run on one basis. `rates_id` is None if no release holds that slice."""

    rates_id: int | None
    figures: Figures


@dataclass(frozen=True, slots=True)
class Point:
    """One published run."""

    run_id: int
    series_id: str
    observed_at: datetime
    origin: Origin
    release: int
    parser_version: str
    complete: bool
    #: As in `Edition`.
    observed: int
    planned: int
    parsed: Measure
    reviewed: Measure | None = None


@dataclass(frozen=True, slots=True)
class Span:
    """A series, with the dates of its first and last published runs."""

    series: Series
    first: datetime
    last: datetime


def _by(table: Any, release: int | None) -> ColumnElement[bool]:
    return true() if release is None else table.c.release <= release


def spans_of(connection: Connection, model_id: str, release: int | None = None) -> list[Span]:
    """A model's series that have a published run, the most recently run first."""
    dates = (
        select(func.min(editions.c.observed_at).label("first"))
        .add_columns(func.max(editions.c.observed_at).label("last"))
        .where(editions.c.series_id == series.c.id, _by(editions, release))
        .lateral()
    )
    query = select_series().add_columns(dates).join(dates, dates.c.last.is_not(None))
    query = query.where(series.c.model_id == model_id).order_by(dates.c.last.desc(), series.c.id)
    return [Span(series_from(row), row.first, row.last) for row in connection.execute(query)]


def _select_runs(*columns: Any) -> Select[Any]:
    e = editions.c
    described = (e.run_id, e.series_id, e.observed_at, e.release, e.basis, e.parser_version)
    return select(*described, e.complete, e.observed, e.planned, runs.c.origin, *columns)


def select_points(facet: Facet, name: str) -> Select[Any]:
    """Rows for `points_from`: every publication of one slice, oldest first."""
    r = rates.c
    return (
        _select_runs(r.id, r.facet, r.slice, r.counts, r.classes, r.lows, r.highs)
        .select_from(rates.join(editions).join(runs))
        .where(r.facet == facet.value, r.slice == name)
        .order_by(r.id)
    )


def _measure(row: Row[Any]) -> Measure:
    return Measure(row.id, Figures.from_stored(row))


def fold_points(publications: Iterable[tuple[Row[Any], Measure]]) -> list[Point]:
    """Each run's last parser figures, and reviewed ones if they came later. In order of date."""
    points: dict[int, Point] = {}
    for row, measure in publications:
        if row.basis == Basis.PARSER:
            values = {"origin": Origin(row.origin), "parsed": measure, "reviewed": None}
            points[row.run_id] = record_from(Point, row, **values)
        elif point := points.get(row.run_id):
            points[row.run_id] = replace(point, reviewed=measure)
    return sorted(points.values(), key=lambda point: (point.observed_at, point.run_id))


def points_from(rows: Iterable[Row[Any]]) -> list[Point]:
    return fold_points((row, _measure(row)) for row in rows)


def points_of(
    connection: Connection, series_id: str, facet: Facet, name: str, release: int | None = None
) -> list[Point]:
    query = select_points(facet, name).where(rates.c.series_id == series_id, _by(rates, release))
    # Said twice, so that a join by hashing reads one series and not every edition or run.
    query = query.where(editions.c.series_id == series_id, runs.c.series_id == series_id)
    return points_from(connection.execute(query))


def tallied_runs(
    connection: Connection, series_id: str, keys: Sequence[str], release: int | None = None
) -> Iterator[tuple[Row[Any], Tally]]:
    """A series' editions for `fold_points`, each with the counts of these questions."""
    query = _select_runs(editions.c.tally).join(runs).order_by(editions.c.id)
    query = query.where(editions.c.series_id == series_id, _by(editions, release))
    for row in connection.execute(query.execution_options(yield_per=50)):
        tally = row.tally
        yield row, {key: Counts(*tally[key]) for key in keys if key in tally}


def slices_of(connection: Connection, run_id: int, release: int | None = None) -> list[Measure]:
    """A run's parser-only figures for each of its slices."""
    query = select(rates).where(rates.c.run_id == run_id, rates.c.basis == Basis.PARSER.value)
    rows = connection.execute(query.where(_by(rates, release)).order_by(rates.c.id))
    return list({(row.facet, row.slice): _measure(row) for row in rows}.values())


def kinds_of(connection: Connection, set_id: int) -> list[dict[Facet, str]]:
    """The mixes of category, language and expected disposition that a set's questions have."""
    facets = (Facet.CATEGORY, Facet.LANGUAGE, Facet.EXPECTED)
    query = select(*(questions.c[facet] for facet in facets)).where(questions.c.set_id == set_id)
    return [dict(zip(facets, row, strict=True)) for row in connection.execute(query.distinct())]


def annotations_at(connection: Connection, model_id: str, release: Release) -> list[Annotation]:
    """A model's annotations as they stood when a release was published, oldest first."""
    a = annotations.c
    # A release's time is cut to the second, and it writes its own annotations just before.
    cutoff = case(
        (a.kind == Topic.OPERATOR.value, release.published_at),
        else_=release.published_at + timedelta(seconds=1),
    )
    query = select(annotations).where(a.model_id == model_id, a.created_at < cutoff)
    rows = connection.execute(query.order_by(a.at, a.id))
    return [
        Annotation(model_id, row.series_id, row.at, Topic(row.kind), row.text, row.url)
        for row in rows
    ]
