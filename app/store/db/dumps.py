"""Whole tables out of one database and into another, in Postgres' COPY text format.

Unlike `pg_dump`'s output, this loads into an older server too, and holds no SQL to execute.
"""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import IO, Any

import psycopg
from psycopg import sql
from sqlalchemy import Connection, Engine, exists, inspect, select, text

from app.domain.errors import InputError
from app.store.db.database import Lock, known_revisions, lock, upgrade
from app.store.schema.columns import metadata
from app.store.schema.record import runs

#: Column names by table name, with each table after those that it refers to.
TableColumns = Mapping[str, Sequence[str]]
Opener = Callable[[str], AbstractContextManager[IO[bytes]]]

_SCRATCH = "observatory_restore"
_CHUNK = 1 << 20


def current_layout() -> TableColumns:
    """What a backup holds: all but the tables marked `info={"transient": True}`."""
    return {
        table.name: [column.name for column in table.c if column.computed is None]
        for table in metadata.sorted_tables
        if not table.info.get("transient")
    }


@contextmanager
def snapshot(engine: Engine) -> Iterator[Connection]:
    """A connection that sees every table as of one moment, while others go on writing."""
    with engine.connect().execution_options(isolation_level="REPEATABLE READ") as connection:
        _use_portable_text(connection)
        yield connection


def _use_portable_text(connection: Connection) -> None:
    for setting in ("DateStyle = ISO", "extra_float_digits = 1", "statement_timeout = 0"):
        connection.execute(text(f"SET LOCAL {setting}"))


def _cursor(connection: Connection) -> psycopg.Cursor[Any]:
    driver = connection.connection.driver_connection
    assert isinstance(driver, psycopg.Connection)
    return driver.cursor()


def _statement(template: str, table: str, columns: Sequence[str] = ()) -> sql.Composed:
    names = sql.SQL(", ").join(map(sql.Identifier, columns))
    return sql.SQL(template).format(table=sql.Identifier(table), columns=names)


def dump(connection: Connection, table: str, columns: Sequence[str], file: IO[bytes]) -> None:
    statement = _statement("COPY {table} ({columns}) TO STDOUT", table, columns)
    with _cursor(connection).copy(statement) as copy:
        for row in copy:
            file.write(row)


def holds_runs(connection: Connection) -> bool:
    return bool(connection.scalar(select(exists().select_from(runs))))


def replace_all(
    connection: Connection, revision: str, layout: TableColumns, open_table: Opener
) -> None:
    """Replace the database's content with a dump of that schema revision, migrated."""
    lock(connection, Lock.RECORD)
    _use_portable_text(connection)
    ours = [table.name for table in metadata.sorted_tables]
    try:
        if revision == known_revisions()[-1]:
            with _emptied(connection, ours):
                _load(connection, layout, open_table, known=ours)
        else:
            _migrate_aside(connection, revision, layout, open_table)
            with _emptied(connection, ours):
                move = "INSERT INTO {table} ({columns}) SELECT {columns} FROM %s.{table}"
                for table, columns in current_layout().items():
                    _cursor(connection).execute(_statement(move % _SCRATCH, table, columns))
            connection.execute(text(f"DROP SCHEMA {_SCRATCH} CASCADE"))
    except (psycopg.DataError, psycopg.IntegrityError, psycopg.ProgrammingError) as error:
        raise InputError(f"its tables do not load: {error.diag.message_primary}") from None
    # The triggers that tell a running site to drop its cache were off.
    connection.execute(text("NOTIFY public_record"))


def _migrate_aside(
    connection: Connection, revision: str, layout: TableColumns, opener: Opener
) -> None:
    """Rebuild the dump's own schema beside ours, so that the usual migrations can run on it."""
    path = connection.scalar(text("SHOW search_path"))
    connection.execute(text(f"CREATE SCHEMA {_SCRATCH}; SET LOCAL search_path = {_SCRATCH}"))
    upgrade(connection, revision)
    tables = [t for t in inspect(connection).get_table_names() if t != "alembic_version"]
    with _emptied(connection, tables):
        _load(connection, layout, opener, known=tables)
    upgrade(connection)
    connection.execute(text("SELECT set_config('search_path', :path, true)"), {"path": path})


def _load(
    connection: Connection, layout: TableColumns, open_table: Opener, known: list[str]
) -> None:
    for table, columns in layout.items():
        if table not in known:
            raise InputError(f"it holds a table, {table!r}, that is not the observatory's")
        statement = _statement("COPY {table} ({columns}) FROM STDIN", table, columns)
        with open_table(table) as file, _cursor(connection).copy(statement) as copy:
            while chunk := file.read(_CHUNK):
                copy.write(chunk)


@contextmanager
def _emptied(connection: Connection, tables: Sequence[str]) -> Iterator[None]:
    """Empty tables past their insert-only triggers, and ready them for use once refilled."""
    cursor = _cursor(connection)
    cursor.execute("SET CONSTRAINTS ALL IMMEDIATE")
    for table in tables:
        cursor.execute(_statement("ALTER TABLE {table} DISABLE TRIGGER USER", table))
    cursor.execute(sql.SQL("TRUNCATE {}").format(sql.SQL(", ").join(map(sql.Identifier, tables))))
    yield
    for table in tables:
        cursor.execute(_statement("ALTER TABLE {table} ENABLE TRIGGER USER", table))
        cursor.execute(_statement("ANALYZE {table}", table))
        for column, sequence in cursor.execute(_SEQUENCES, [table, table]).fetchall():
            restart = "SELECT setval(%s, coalesce(max({columns}), 0) + 1, false) FROM {table}"
            cursor.execute(_statement(restart, table, [column]), [sequence])
    cursor.execute("SET CONSTRAINTS ALL DEFERRED")


_SEQUENCES = """
SELECT attname, name FROM pg_attribute, pg_get_serial_sequence(%s, attname) AS name
WHERE attrelid = %s::regclass AND attnum > 0 AND NOT attisdropped AND name IS NOT NULL
"""
