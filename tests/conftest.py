import gc
from pathlib import Path

import pytest
from sqlalchemy import make_url

ROOT = Path(__file__).resolve().parent.parent
# By default the collector keeps walking the many long-lived objects of our libraries.
gc.set_threshold(50_000, 20, 100)


@pytest.fixture(scope="session")
def shared():
    """Third-party data that is not distributed with the project."""
    folder = ROOT.parent / "shared"
    if not folder.is_dir():
        pytest.skip("the folder of third-party data, ../shared, is absent")
    return folder


@pytest.fixture(scope="session")
def postgres(tmp_path_factory):
    """One real server for the session, with a migrated database to copy."""
    from tests.support.postgres import server

    with server(tmp_path_factory.mktemp("server")) as running:
        yield running


@pytest.fixture
def database_url(postgres):
    """The address of a new, migrated database, as a user would set DATABASE_URL."""
    with postgres.database() as url:
        yield url


@pytest.fixture
def engine(database_url):
    from tests.support.postgres import engine_for

    with engine_for(database_url) as engine:
        yield engine


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """No test may reach the real home or database of whoever runs it."""
    folder = tmp_path / "observatory home"
    folder.mkdir()
    monkeypatch.setenv("OBSERVATORY_HOME", str(folder))
    monkeypatch.delenv("DATABASE_URL", raising=False)
    return folder


@pytest.fixture(scope="module")
def browser():
    """Not for the session: while Playwright runs, its thread cannot call `asyncio.run`."""
    from tests.support.browser import chromium

    with chromium() as running:
        yield running


@pytest.fixture(scope="session")
def filled_template(postgres, tmp_path_factory):
    from tests.support.postgres import engine_for
    from tests.support.releases import fill

    with postgres.database() as url:
        with engine_for(url) as engine:
            fill(engine, tmp_path_factory.mktemp("logs"))
        yield make_url(url).database


@pytest.fixture(scope="session")
def filled(postgres, filled_template):
    """The sample record, for tests that only read it."""
    from tests.support.postgres import engine_for

    with postgres.database(filled_template) as url, engine_for(url) as engine:
        yield engine


@pytest.fixture
def own(postgres, filled_template):
    """A copy of the sample record to alter."""
    from tests.support.postgres import engine_for

    with postgres.database(filled_template) as url, engine_for(url) as engine:
        yield engine
