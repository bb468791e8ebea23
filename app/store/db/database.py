"""Open the record: find or start Postgres, connect, and migrate."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from enum import IntEnum
from typing import Any

from sqlalchemy import URL, Connection, Engine, create_engine, event, func, make_url, select, text
from sqlalchemy.exc import ArgumentError, DBAPIError, OperationalError

from app import settings
from app.domain.errors import InputError
from app.domain.resources import resource_folder

# Without these, a connection to a host that vanished without a reset waits for hours.
_PATIENCE = {
    "connect_timeout": "10",
    "keepalives_idle": "30",
    "keepalives_interval": "10",
    "keepalives_count": "3",
    "tcp_user_timeout": "60000",
}

#: Few enough that the driver prepares no statement, which a pooler would lose.
_POOLER_TRIALS = 3


class Lock(IntEnum):
    """Advisory locks. Versions running side by side share these numbers, so they never change."""

    MIGRATE = 0x524F0001
    #: Held by whatever publishes, or adds replies or verdicts to a run that may be published.
    RECORD = 0x524F0002
    #: Held while money is set aside under the cap for the whole site.
    BUDGET = 0x524F0003


def lock(connection: Connection, which: Lock) -> None:
    """Wait for a lock, and hold it to the end of the transaction."""
    connection.execute(select(func.pg_advisory_xact_lock(which.value)))


def connect(url: URL) -> Engine:
    """An engine that survives a restart of the server and gives all times in UTC."""
    patience = {key: value for key, value in _PATIENCE.items() if key not in url.query}
    engine = create_engine(
        url.set(drivername="postgresql+psycopg"),
        pool_pre_ping=True,
        max_overflow=20,
        # Statement parameters hold replies and password hashes, and errors get logged.
        hide_parameters=True,
        connect_args={"client_encoding": "utf8"} | patience,
    )

    @event.listens_for(engine, "connect")
    def use_utc(connection: Any, _: object) -> None:
        connection.execute("SET TIME ZONE 'UTC'")
        connection.commit()

    return engine


@contextmanager
def open_database() -> Iterator[Engine]:
    """`DATABASE_URL` or the home's embedded server, migrated to this version."""
    with ExitStack() as stack:
        if external := settings.database_url():
            url = _parse(external)
        else:
            from app.store.db.embedded import embedded_postgres

            url = stack.enter_context(embedded_postgres(settings.home_folder()))
        engine = connect(url)
        stack.callback(engine.dispose)
        try:
            if external:
                _require_sessions(engine)
            migrate(engine)
        except DBAPIError as error:
            raise _unusable(error, external is not None) from None
        try:
            yield engine
        except OperationalError as error:
            raise _unusable(error, external is not None) from None


def _parse(address: str) -> URL:
    try:
        url = make_url(address)
    except (ArgumentError, ValueError):
        url = None
    # An unescaped @ moves part of the password into the host, which error messages quote.
    if not url or url.get_backend_name() not in ("postgres", "postgresql") or "@" in f"{url.host}":
        raise InputError(
            "DATABASE_URL must look like postgresql://user:password@host:5432/database, "
            "with any @ or / in the password percent-encoded"
        )
    return url


def _require_sessions(engine: Engine) -> None:
    """Refuse a transaction pooler, which would lose LISTEN, settings and prepared statements.

    It shows itself by lending one client's server process to another between transactions.
    """

    def backend(connection: Connection) -> object:
        return connection.scalar(select(func.pg_backend_pid()))

    with engine.connect() as first, engine.connect() as second:
        own = backend(first)
        for _ in range(_POOLER_TRIALS):
            first.rollback()
            # In this order, since a pool of one has nothing left while `second` holds it.
            if backend(second) == own or backend(first) != own:
                raise InputError(
                    "DATABASE_URL leads to a transaction pooler; use the database's direct "
                    "address (on Neon, the host without -pooler) or a session pooler"
                )
            second.rollback()


def _unusable(error: DBAPIError, external: bool) -> InputError:
    where = "the database at DATABASE_URL" if external else "the embedded database"
    return InputError(f"cannot use {where}: {str(error.orig).strip().splitlines()[0]}")


def known_revisions() -> list[str]:
    """This version's schema revisions, oldest first. Each file's name starts with its revision."""
    files = (resource_folder("migrations") / "versions").glob("[0-9]*.py")
    return sorted(file.name.partition("_")[0] for file in files)


def schema_revision(connection: Connection) -> str | None:
    """The database's schema revision, or None if it is empty."""
    if connection.scalar(text("SELECT to_regclass('alembic_version')")) is None:
        return None
    found: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return found


def migrate(engine: Engine) -> None:
    with engine.begin() as connection:
        if schema_revision(connection) != known_revisions()[-1]:
            upgrade(connection)


def upgrade(connection: Connection, revision: str = "head") -> None:
    """Migrate inside the caller's transaction. A database newer than the code is refused."""
    # Alembic is slow to import, and nearly every start has nothing to migrate.
    from alembic import command
    from alembic.config import Config

    lock(connection, Lock.MIGRATE)
    found, known = schema_revision(connection), known_revisions()
    if found is not None and found not in known:
        raise InputError(
            f"the database is newer than this program (schema {found}, and this version knows "
            f"up to {known[-1]}); upgrade refusal-observatory"
        )
    if connection.scalar(text("SHOW server_encoding")) != "UTF8":
        raise InputError("the database must be created with ENCODING 'UTF8'")
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(resource_folder("migrations")).replace("%", "%%"))
    command.upgrade(config, revision)
