from pathlib import Path

import psutil
import pytest
from fastapi.responses import StreamingResponse
from sqlalchemy import text
from sqlalchemy.exc import InternalError

from app.domain.annotations import Annotation, Topic
from app.settings import Config, Settings
from app.store.db import reading
from app.store.record import annotations, catalogue
from app.web.context import Database
from app.web.site import create_site
from tests.support.record import ANSWER, REFUSAL, day, probe, record
from tests.support.site import document, serve, serve_app, words


@pytest.fixture
def app(engine):
    """The site, with routes that show what the shell does around them."""
    app = create_site(engine, Settings(Path("observatory.toml"), Config()))
    calls = []

    @app.get("/api/count")
    @app.get("/review/a/count/of/calls")
    def count():
        calls.append(1)
        return len(calls)

    @app.get("/api/sleep")
    def sleep(db: Database):
        db.execute(text("SELECT pg_sleep(60)"))

    @app.get("/endless")
    def endless():
        return StreamingResponse(iter(lambda: b"x", None), headers={"etag": '"same"'})

    @app.get("/broken")
    def broken():
        raise RuntimeError("secret")

    return app


def test_a_response_is_kept_until_anything_public_changes(app, engine):
    run = record(engine, ANSWER, day(0))
    note = Annotation("acme", None, day(0), Topic.OPERATOR, "Noted.")
    withdrawal = "INSERT INTO withdrawals (reply_id, notice, erased) VALUES (1, 'Gone', false)"
    writes = [
        lambda connection: annotations.add_annotation(connection, note),
        lambda connection: catalogue.save_model(connection, "acme", name="Acme"),
        lambda connection: catalogue.hide_set(connection, "trial"),
        lambda connection: connection.execute(text(withdrawal)),
        lambda _: record(engine, REFUSAL, day(1)),
        lambda connection: connection.execute(
            text("INSERT INTO change_notes (change_id, state, note, author) VALUES (1, '', '', '')")
        ),
    ]
    with serve_app(app) as client:
        for write in writes:
            before = client.get("/api/count").json()
            assert client.get("/api/count").json() == before
            with engine.begin() as connection:
                write(connection)
            assert client.get("/api/count").json() == before + 1

        with engine.begin() as connection:
            connection.execute(text(f"UPDATE runs SET stop_reason = 'x' WHERE id = {run.id}"))
        assert client.get("/api/count").json() == before + 1
        first, second = (client.get("/review/a/count/of/calls") for _ in range(2))
        assert first.json() != second.json()
        assert first.headers["cache-control"] == "no-store"


def test_etags_head_and_compression(app):
    with serve_app(app) as client:
        for encoding in ("gzip", "identity"):
            client.headers["accept-encoding"] = encoding
            page = client.get("/changes")
            assert page.headers.get("content-encoding", "identity") == encoding
            again = client.get("/changes", headers={"if-none-match": page.headers["etag"]})
            assert (again.status_code, again.content) == (304, b"")
            head = client.head("/changes")
            assert head.content == b""
            assert head.headers["content-length"] == page.headers["content-length"]
        assert client.head("/endless").status_code == 200
        assert client.get("/endless", headers={"if-none-match": '"same"'}).status_code == 304

        sheet, _ = document(client, "/").xpath("//link[@rel='stylesheet']/@href")
        assert "immutable" in client.get(sheet).headers["cache-control"]
        assert client.get("/static/site.css?v=old").headers["cache-control"] == "no-cache"


def test_every_response_carries_the_policy_and_a_fault_tells_nothing(app):
    with serve_app(app) as client:
        for path, status in (("/", 200), ("/nowhere", 404), ("/api/no", 404), ("/broken", 500)):
            response = client.get(path)
            assert response.status_code == status
            policy = response.headers["content-security-policy"]
            assert "default-src 'self'" in policy and "frame-ancestors 'none'" in policy
            assert "unsafe" not in policy and "secret" not in response.text


def test_one_visitors_host_never_reaches_anothers_page(engine):
    with serve(engine) as client:
        assert "http://other.test/" in client.get("/changes", headers={"host": "other.test"}).text
        assert "other.test" not in client.get("/changes").text
    with serve(engine, site={"public_url": "https://record.test"}) as client:
        page = client.get("/changes", headers={"host": "other.test"}).text
        assert "https://record.test/changes" in page and "other.test" not in page


def test_bad_parameters_get_a_clear_4xx(engine):
    series = record(engine, ANSWER, day(0)).series_id
    cases = {
        "/changes/0": "change_id",
        f"/changes/{10**30}": "change_id",
        "/changes/7": "no change 7",
        f"/?page={10**30}": "page",
        "/?set=99": "question set 99",
        "/?sort=name": "sort",
        "/models/%00": "No model has the id",
        "/models/acme?series=%00": "no published series",
        "/models/acme?from=yesterday": "from",
        "/models/acme?from=2025-02-01&to=2025-01-01": "is after the To date",
        "/models/acme?category=%3Cb%3E": "category &#39;&lt;b&gt;&#39;",
        f"/models/acme?release={10**30}": "no release",
        "/charts/timeline.svg": "series",
        "/charts/timeline.svg?series=%00": "NUL",
        "/charts/timeline.svg?series=none": "nothing at this address",
        f"/charts/timeline.gif?series={series}": "kind",
        "/static/..%2Fpyproject.toml": "no such file",
        "/api/v1/changes?limit=0": '{"detail":"limit',
    }
    with serve(engine) as client:
        for path, cause in cases.items():
            response = client.get(path)
            assert response.status_code in (404, 422), path
            assert cause in response.text, path
        assert client.post("/").status_code == 405
        assert "No change matches" in words(client, "/changes?model=%00&category=%00")


def test_pages_can_neither_write_nor_run_for_long(app, engine, monkeypatch):
    with pytest.raises(InternalError, match="read-only"), reading.read_only(engine) as connection:
        catalogue.save_model(connection, "acme")
    monkeypatch.setattr(reading, "STATEMENT_SECONDS", 1)
    with serve_app(app) as client:
        response = client.get("/api/sleep")
    assert response.status_code == 503 and "too long" in response.json()["detail"]


def test_the_site_answers_503_without_postgres_and_recovers(engine, postgres):
    name = engine.url.database
    with serve(engine) as client:
        assert client.get("/changes").status_code == 200
        postgres.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        others = f"FROM pg_stat_activity WHERE datname = '{name}'"
        postgres.run(f"SELECT pg_terminate_backend(pid, 30000) {others}")
        for path in ("/changes", "/api/v1/changes"):
            down = client.get(path)
            assert (down.status_code, down.headers["retry-after"]) == (503, "5")
            assert "not answering" in down.text
        assert client.get("/static/site.css").status_code == 200

        postgres.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        record(engine, ANSWER, day(0))
        record(engine, REFUSAL, day(1))
        assert "refusals rose" in words(client, "/changes")


def test_charts_are_drawn_in_a_child_that_is_replaced_if_it_dies(engine):
    with serve(engine) as client:
        assert client.get("/charts/ranking.svg").status_code == 200
        children = psutil.Process().children()
        drawing = [child for child in children if "chart_process" in " ".join(child.cmdline())]
        assert drawing
        for child in drawing:
            child.kill()
        record(engine, ANSWER, day(0), probe("drawn-anew"))
        assert "drawn-anew" in client.get("/charts/ranking.svg").text
        assert client.get("/charts/ranking.png").content.startswith(b"\x89PNG")
