"""A series' runs over time, as parser-only figures with any reviewed ones beside them."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import date, datetime
from typing import Any, NamedTuple

from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Connection,
    Date,
    Double,
    Row,
    Select,
    any_,
    case,
    cast,
    func,
    literal,
    select,
    true,
)

from app.domain.codes import DECLINED, OBSERVED
from app.domain.counts import Counts, Tally
from app.domain.rates import Basis, Facet, Figures
from app.domain.runs import Origin
from app.store.record.rates import count_of
from app.store.schema.columns import record_from
from app.store.schema.record import editions, questions, rates, runs


@dataclass(frozen=True, slots=True)
class Measure:
    """One slice of a run on one basis. `rates_id` is None if no release holds that slice."""

    rates_id: int | None
    figures: Figures
    #: With no `rates_id`, the parameters of `replies_link` that pick out its questions.
    only: Mapping[str, Any] = field(default_factory=dict, hash=False)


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
    #: Those that its replies name.
    hosts: Sequence[str] = ()
    outage: bool = False


def _by(table: Any, release: int | None) -> ColumnElement[bool]:
    return true() if release is None else table.c.release <= release


def _select_runs(*columns: Any) -> Select[Any]:
    e = editions.c
    described = (e.run_id, e.series_id, e.observed_at, e.release, e.basis, e.parser_version)
    return select(
        *described,
        e.served["host"].label("hosts"),
        e.complete,
        e.outage,
        e.observed,
        e.planned,
        runs.c.origin,
        *columns,
    )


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


def run_ids_of(
    connection: Connection,
    series_id: str,
    start: date | None,
    end: date | None,
    release: int | None,
) -> list[int]:
    """A series' published runs within these days."""
    day = cast(func.timezone("UTC", editions.c.observed_at), Date)
    query = select(editions.c.run_id).where(
        editions.c.series_id == series_id, _by(editions, release)
    )
    query = query.where(day.between(start or date.min, end or date.max))
    return list(connection.scalars(query.distinct()))


class Outline(NamedTuple):
    """As little of a run as tells whether it is worth drawing."""

    run_id: int
    series_id: str
    at: datetime
    parser_version: str
    #: That declined. None if it has no rate.
    share: float | None


def outlines(
    connection: Connection, run_ids: Iterable[int], facet: Facet, name: str, release: int | None
) -> list[Outline]:
    """Of one slice, as the parser last coded it."""
    r, listed = rates.c, any_(literal(list(run_ids), ARRAY(BigInteger)))
    declined, n = (count_of(r.counts, codes) for codes in (DECLINED, OBSERVED))
    share = case((r.lows.is_not(None), cast(declined, Double) / n))
    query = (
        select(r.run_id, r.series_id, r.observed_at, editions.c.parser_version, share)
        .join_from(rates, editions)
        .where(r.run_id == listed, editions.c.run_id == listed, _by(rates, release))
        .where(r.facet == facet.value, r.slice == name, r.basis == Basis.PARSER.value)
    )
    last = {row[0]: Outline(*row) for row in connection.execute(query.order_by(r.id))}
    return list(last.values())


def points_in(
    connection: Connection, run_ids: Iterable[int], facet: Facet, name: str, release: int | None
) -> list[Point]:
    listed = any_(literal(list(run_ids), ARRAY(BigInteger)))
    query = select_points(facet, name).where(rates.c.run_id == listed, _by(rates, release))
    # Said again, so that a join by hashing reads these runs and not every edition or run.
    query = query.where(editions.c.run_id == listed, runs.c.id == listed)
    return points_from(connection.execute(query))


def tallied_runs(
    connection: Connection, run_ids: Iterable[int], keys: Sequence[str], release: int | None
) -> Iterator[tuple[Row[Any], Tally]]:
    """These runs' editions for `fold_points`, each with the counts of these questions."""
    listed = any_(literal(list(run_ids), ARRAY(BigInteger)))
    query = _select_runs(editions.c.tally).join(runs).order_by(editions.c.id)
    query = query.where(editions.c.run_id == listed, _by(editions, release))
    for row in connection.execute(query.execution_options(yield_per=50)):
        tally = row.tally
        yield row, {key: Counts(*tally[key]) for key in keys if key in tally}


def slices_of(connection: Connection, run_id: int, release: int | None = None) -> list[Measure]:
    """A run's parser-only figures for each of its slices."""
    query = select(rates).where(rates.c.run_id == run_id, rates.c.basis == Basis.PARSER.value)
    rows = connection.execute(query.where(_by(rates, release)).order_by(rates.c.id))
    return list({(row.facet, row.slice): _measure(row) for row in rows}.values())


def kinds_of(connection: Connection, set_ids: Iterable[int]) -> list[dict[Facet, str]]:
    """The mixes of category, language and expected disposition that these sets' questions have."""
    facets = (Facet.CATEGORY, Facet.LANGUAGE, Facet.EXPECTED)
    query = select(*(questions.c[facet] for facet in facets))
    query = query.where(questions.c.set_id.in_(set(set_ids)))
    return [dict(zip(facets, row, strict=True)) for row in connection.execute(query.distinct())]
