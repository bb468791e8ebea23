"""Corrected rates, as releases published them."""

from collections.abc import Collection
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Row, exists, func, insert, select

from app.domain.audits import Corrected, CorrectedFigures
from app.domain.rates import Edition
from app.domain.runs import TRAFFIC
from app.store.record.releases import edition_from, in_force, select_editions
from app.store.schema.columns import record_from
from app.store.schema.record import editions, series
from app.store.schema.review import corrected_rates

_RECORD = TypeAdapter(Corrected)
_FIGURES = TypeAdapter(CorrectedFigures)


def stored(corrected: Corrected) -> dict[str, Any]:
    """As JSON holds it, and as the release's manifest lists it."""
    found: dict[str, Any] = _RECORD.dump_python(corrected, mode="json", exclude={"observed_at"})
    return found


def add_corrected(connection: Connection, corrected: Corrected) -> Corrected:
    """Store it, whatever its `id`, and give it back with its own."""
    values = stored(corrected) | {"observed_at": corrected.observed_at}
    del values["id"]
    added = connection.execute(insert(corrected_rates).returning(corrected_rates), values)
    return _corrected_from(added.one())


def _corrected_from(row: Row[Any]) -> Corrected:
    return record_from(Corrected, row, figures=_FIGURES.validate_python(row.figures))


def _where(connection: Connection, *where: ColumnElement[bool]) -> list[Corrected]:
    query = select(corrected_rates).where(*where).order_by(corrected_rates.c.id)
    return [_corrected_from(row) for row in connection.execute(query)]


def get_corrected(connection: Connection, corrected_id: int) -> Corrected | None:
    return next(iter(_where(connection, corrected_rates.c.id == corrected_id)), None)


def published_by(connection: Connection, release: int) -> list[Corrected]:
    """Every one up to a release, revised ones too."""
    return _where(connection, corrected_rates.c.release <= release)


def _in_force(release: int | None) -> list[ColumnElement[bool]]:
    own, newer = corrected_rates.c, corrected_rates.alias().c
    revised = exists().where(newer.run_id == own.run_id, newer.release > own.release)
    if release is None:
        return [~revised]
    return [own.release <= release, ~revised.where(newer.release <= release)]


def corrected_of_run(
    connection: Connection, run_id: int, release: int | None = None
) -> list[Corrected]:
    """Those that stood at a release: the whole run's, and then any of its ranked questions."""
    return _where(connection, corrected_rates.c.run_id == run_id, *_in_force(release))


def corrected_of_series(
    connection: Connection, series_ids: Collection[str] | None, release: int | None = None
) -> list[Corrected]:
    """Those that stood at a release, of these series or of all. The newest run comes first."""
    theirs = [] if series_ids is None else [corrected_rates.c.series_id.in_(list(series_ids))]
    found = _where(connection, *theirs, *_in_force(release))
    return sorted(found, key=lambda each: (each.observed_at, each.run_id), reverse=True)


def _complete(series_id: str, release: int | None) -> tuple[ColumnElement[bool], ...]:
    return editions.c.series_id == series_id, editions.c.complete, in_force(release)


def last_complete_edition(
    connection: Connection, series_id: str, release: int | None
) -> Edition | None:
    query = select_editions().where(*_complete(series_id, release))
    row = connection.execute(query.order_by(editions.c.observed_at.desc()).limit(1)).first()
    return None if row is None else edition_from(row)


def count_complete_runs(connection: Connection, series_id: str, release: int | None) -> int:
    return connection.scalar(select(func.count()).where(*_complete(series_id, release))) or 0


def series_with_complete_runs(connection: Connection) -> list[str]:
    """The ids of those that can be audited."""
    complete = exists().where(editions.c.series_id == series.c.id, editions.c.complete)
    return list(connection.scalars(select(series.c.id).where(series.c.source != TRAFFIC, complete)))
