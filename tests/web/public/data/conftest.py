import pytest

from tests.support.site import serve

SITE = {
    "public_url": "https://watch.example",
    "publisher": "Watch & Ward",
    "contact": "a@b.example",
}


@pytest.fixture(scope="module")
def client(filled):
    with serve(filled, site=SITE) as running:
        yield running
