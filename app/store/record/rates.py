"""Published rates."""

from collections.abc import Iterable, Sequence
from typing import Any

from sqlalchemy import ColumnElement, Connection, Row, ScalarSelect, Select, func, insert, select

from app.domain.codes import Code
from app.domain.questions import ALL
from app.domain.rates import Basis, Edition, Facet, Figures, Rates
from app.store.record.releases import in_force
from app.store.schema.record import editions, question_sets, rates, series

_FROM_EDITION = ("release", "run_id", "series_id", "observed_at", "basis")


def add_rates(
    connection: Connection, edition: Edition, slices: Sequence[tuple[Figures, int | None]]
) -> list[int]:
    """Store an edition's slices, each with the id that it revises, and give their ids."""
    shared = {name: getattr(edition, name) for name in _FROM_EDITION} | {"edition_id": edition.id}
    rows = [shared | figures.stored() | {"revises": revises} for figures, revises in slices]
    statement = insert(rates).returning(rates.c.id, sort_by_parameter_order=True)
    return list(connection.scalars(statement, rows))


def select_rates() -> Select[Any]:
    """Rows for `rates_from`."""
    return (
        select(rates, editions.c.parser_version, editions.c.complete, series.c.model_id)
        .add_columns(question_sets.c.name, question_sets.c.version, editions.c.outage)
        .select_from(rates.join(editions).join(series).join(question_sets))
    )


def is_current(release: int | None = None, *, parser_only: bool = False) -> ColumnElement[bool]:
    """The one row of each run and slice that stood at a release, by default the latest.

    That is the reviewed row where there is one, unless `parser_only`.
    """
    basis = Basis.PARSER if parser_only else Basis.REVIEWED
    return in_force(release, basis, rates, ("run_id", "facet", "slice"))


def count_of(counts: ColumnElement[Any], codes: Iterable[Code]) -> ColumnElement[int]:
    """How many replies a column of stored counts has with these codes, under any codebook."""
    first, *rest = (func.coalesce(counts[list(Code).index(code) + 1], 0) for code in codes)
    total: ColumnElement[int] = sum(rest, first)
    return total


def size_of_edition() -> ScalarSelect[int]:
    """How many replies the enclosing query's edition counts. Its `planned` may be in questions."""
    r = rates.c
    whole = (r.run_id == editions.c.run_id, r.facet == Facet.CATEGORY.value, r.slice == ALL)
    query = select(count_of(r.counts, Code)).where(*whole, r.edition_id <= editions.c.id)
    return query.order_by(r.id.desc()).limit(1).correlate(editions).scalar_subquery()


def rates_from(row: Row[Any]) -> Rates:
    return Rates(
        id=row.id,
        edition_id=row.edition_id,
        release=row.release,
        run_id=row.run_id,
        series_id=row.series_id,
        model_id=row.model_id,
        set_name=row.name,
        set_version=row.version,
        observed_at=row.observed_at,
        basis=Basis(row.basis),
        parser_version=row.parser_version,
        complete=row.complete,
        figures=Figures.from_stored(row),
        revises=row.revises,
        outage=row.outage,
    )


def rates_of_run(connection: Connection, run_id: int) -> list[Rates]:
    """Every row ever published for a run, oldest first."""
    query = select_rates().where(rates.c.run_id == run_id).order_by(rates.c.id)
    return [rates_from(row) for row in connection.execute(query)]
