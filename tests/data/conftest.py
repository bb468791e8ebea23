import pytest
from sqlalchemy import make_url

from tests.support.postgres import engine_for
from tests.support.releases import fill
from tests.support.site import serve

SITE = {
    "public_url": "https://watch.example",
    "publisher": "Watch & Ward",
    "contact": "a@b.example",
}


@pytest.fixture(scope="session")
def filled_template(postgres, tmp_path_factory):
    with postgres.database() as url:
        with engine_for(url) as engine:
            fill(engine, tmp_path_factory.mktemp("logs"))
        yield make_url(url).database


@pytest.fixture(scope="session")
def filled(postgres, filled_template):
    """The sample record, for tests that only read it."""
    with postgres.database(filled_template) as url, engine_for(url) as engine:
        yield engine


@pytest.fixture
def own(postgres, filled_template):
    """A copy of the sample record to alter."""
    with postgres.database(filled_template) as url, engine_for(url) as engine:
        yield engine


@pytest.fixture(scope="module")
def client(filled):
    with serve(filled, site=SITE) as running:
        yield running
