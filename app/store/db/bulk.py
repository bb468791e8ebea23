"""Write many rows at once. An `INSERT` for each row costs several times as much."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any, cast

import psycopg
from psycopg import sql
from sqlalchemy import (
    ARRAY,
    Column,
    ColumnElement,
    Connection,
    Dialect,
    Select,
    Table,
    any_,
    func,
    literal,
    select,
    text,
)


def copy_rows(connection: Connection, table: Table, rows: Sequence[Mapping[str, Any]]) -> None:
    """The rows all have the same keys. One that conflicts with a stored row is an error."""
    if not rows:
        return
    dialect, names = connection.dialect, list(rows[0])
    binders = [table.c[name].type.dialect_impl(dialect).bind_processor(dialect) for name in names]
    statement = sql.SQL("COPY {} ({}) FROM STDIN BINARY").format(
        sql.Identifier(table.name), sql.SQL(", ").join(map(sql.Identifier, names))
    )
    driver = cast(psycopg.Connection[Any], connection.connection.driver_connection)
    with driver.cursor() as cursor, cursor.copy(statement) as copy:
        copy.set_types([_type_name(table.c[name], dialect) for name in names])
        for row in rows:
            cells = zip(binders, names, strict=True)
            copy.write_row([bind(row[name]) if bind else row[name] for bind, name in cells])


def _type_name(column: Column[Any], dialect: Dialect) -> str:
    return column.type.compile(dialect).partition(" COLLATE")[0].lower()


def next_ids(connection: Connection, table: Table, count: int) -> list[int]:
    """Ids for rows that are yet to be copied, in order."""
    sequence = func.pg_get_serial_sequence(table.name, "id")
    query = select(func.nextval(sequence)).select_from(func.generate_series(1, count))
    return sorted(connection.scalars(query))


def is_among(column: ColumnElement[Any], values: Iterable[Any]) -> ColumnElement[bool]:
    """`IN` with one parameter, so that the statement is short and always the same."""
    return column == any_(_array(column, values))


def select_values(table: Table, rows: Sequence[Mapping[str, Any]]) -> Select[Any]:
    """The rows as a query, for an `INSERT` that allows for conflicts. They have the same keys."""
    arrays = (_array(table.c[name], (row[name] for row in rows)) for name in rows[0])
    return select(func.unnest(*arrays).table_valued(*rows[0]).render_derived())


def _array(column: ColumnElement[Any], values: Iterable[Any]) -> ColumnElement[Any]:
    return literal(list(values), ARRAY(column.type, dimensions=1))


def analyse(connection: Connection, *tables: Table) -> None:
    """Tell the planner that these have grown, which autovacuum would do a minute too late."""
    for table in tables:
        keys = ", ".join(c.name for c in table.c if c.primary_key or c.foreign_keys)
        connection.execute(text(f"ANALYZE {table.name} ({keys})"))
