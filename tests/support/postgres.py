"""A real Postgres that hands out throwaway databases."""

from contextlib import contextmanager
from itertools import count

from sqlalchemy import make_url, text

from app.store.db.database import connect, migrate
from app.store.db.embedded import embedded_postgres


@contextmanager
def engine_for(url):
    engine = connect(make_url(url))
    try:
        yield engine
    finally:
        engine.dispose()


class Server:
    def __init__(self, url):
        self._url = url
        self._numbers = count()

    def run(self, statement):
        with engine_for(self._url) as engine, engine.connect() as connection:
            connection.execution_options(isolation_level="AUTOCOMMIT").execute(text(statement))

    @contextmanager
    def database(self, template="migrated"):
        """The URL of a copy of `template`. `template0` gives an empty database."""
        name = f"test_{next(self._numbers)}"
        self.run(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
        yield self._url.set(database=name).render_as_string()
        self.run(f"DROP DATABASE {name} WITH (FORCE)")


@contextmanager
def server(folder):
    with embedded_postgres(folder) as url:
        running = Server(url)
        for setting in ("fsync", "full_page_writes", "jit"):
            running.run(f"ALTER SYSTEM SET {setting} = off")
        running.run("SELECT pg_reload_conf()")
        running.run("CREATE DATABASE migrated")
        with engine_for(url.set(database="migrated")) as engine:
            migrate(engine)
        yield running
