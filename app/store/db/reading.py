"""How the public site reads the record, and learns that it has changed."""

import asyncio
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import psycopg
from sqlalchemy import Connection, Engine

STATEMENT_SECONDS = 10


@contextmanager
def read_only(engine: Engine) -> Iterator[Connection]:
    """One snapshot, so that a page never mixes two releases. It cannot write."""
    with engine.connect() as connection:
        # Compiling a plan costs more than any of the site's queries takes to run.
        connection.exec_driver_sql(
            "SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY; SET LOCAL jit = off; "
            f"SET LOCAL statement_timeout = '{STATEMENT_SECONDS}s'"
        )
        yield connection


class RecordWatch:
    """Counts changes to the public record, which triggers announce from every process."""

    def __init__(self, engine: Engine) -> None:
        self._options: dict[str, Any] = {
            **engine.dialect.create_connect_args(engine.url)[1],
            "autocommit": True,
            "connect_timeout": STATEMENT_SECONDS,
            "tcp_user_timeout": 1000 * STATEMENT_SECONDS,
        }
        self._connection: psycopg.AsyncConnection[Any] | None = None
        self._changes = 0
        self._started = self._finished = 0
        self._turn = asyncio.Lock()

    async def generation(self) -> int | None:
        """A number that is new after any change committed before this call. None if unreachable.

        Postgres delivers pending notices before it answers, so one empty round trip is enough,
        and all who were waiting when it began share it.
        """
        needed = self._started + 1
        async with self._turn:
            if self._finished < needed:
                self._started += 1
                await self._catch_up()
                self._finished = self._started
            return self._changes if self._connection else None

    async def _catch_up(self) -> None:
        try:
            if self._connection:
                await self._connection.execute(b"", prepare=False)
                return
        except psycopg.Error:
            await self.close()
        try:
            self._connection = await psycopg.AsyncConnection.connect(**self._options)
            self._connection.add_notify_handler(self._count)
            # Whatever was announced while nobody listened is lost.
            self._count()
            await self._connection.execute("LISTEN public_record")
        except psycopg.Error:
            await self.close()

    def note_change(self) -> None:
        """For what alters pages and leaves the record as it is."""
        self._count()

    def _count(self, _: object = None) -> None:
        self._changes += 1

    async def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            await connection.close()
