"""Queues, readers who leave, and large downloads."""

import socket
from collections import Counter
from contextlib import ExitStack, contextmanager
from pathlib import Path
from threading import Event
from types import SimpleNamespace

import httpx
import pytest

from app.formats.release import dictionary
from app.pipeline.publish.publishing import publish
from app.settings import Config, Settings
from app.store.record import withdrawals
from app.web import caching, drawing, kept_files
from app.web.public.data import downloads
from app.web.site import create_site
from app.web.turns import Turns
from tests.support.jobs import until
from tests.support.releases import file_of, note
from tests.support.site import serve_app

SNAPSHOT = "/releases/latest/snapshot.zip"
PART = b"x" * (2**18 + 1)


@contextmanager
def site(engine, **config):
    app = create_site(engine, Settings(Path("observatory.toml"), Config(site=config)))
    with serve_app(app) as client:
        yield SimpleNamespace(
            get=client.get,
            client=client,
            queues=app.state.queues,
            files=app.state.downloads.files,
        )


def ask(served, path):
    """A request whose answer is never read."""
    reader = socket.create_connection((served.client.base_url.host, served.client.base_url.port))
    reader.sendall(f"GET {path} HTTP/1.1\r\nHost: x\r\n\r\n".encode())
    return reader


@pytest.fixture
def made(monkeypatch):
    """How often each file was begun."""
    begun, real = Counter(), downloads.file_chunks

    def counted(export, file):
        begun[file.name] += 1
        return real(export, file)

    monkeypatch.setattr(downloads, "file_chunks", counted)
    return begun


@pytest.fixture
def slow(monkeypatch):
    """Snapshots are five parts, of which the second waits for `go`."""
    state, real = SimpleNamespace(go=Event(), parts=0), downloads.file_chunks

    def parts():
        for number in range(5):
            state.parts += 1
            assert number != 1 or state.go.wait(60)
            yield PART

    def chunks(export, file):
        return parts() if file is dictionary.SNAPSHOT else real(export, file)

    monkeypatch.setattr(downloads, "file_chunks", chunks)
    yield state
    state.go.set()


def test_a_snapshot_is_made_once_and_can_be_resumed(filled, made):
    whole = file_of(filled, "snapshot.zip")
    with site(filled) as served:
        rest = served.get(SNAPSHOT, headers={"range": "bytes=100-"})
        assert (rest.status_code, rest.content) == (206, whole[100:])
        assert rest.headers["content-range"] == f"bytes 100-{len(whole) - 1}/{len(whole)}"
        again = served.get("/releases/9/snapshot.zip")
        assert (again.content, again.headers["content-length"]) == (whole, str(len(whole)))
        tag = again.headers["etag"]
        for headers, status, body in [
            ({"range": "bytes=2-5", "if-range": tag}, 206, whole[2:6]),
            ({"range": "bytes=-7"}, 206, whole[-7:]),
            ({"range": f"bytes=9-{10**12}"}, 206, whole[9:]),
            ({"range": f"bytes={len(whole)}-"}, 416, b""),
            ({"range": "bytes=2-5", "if-range": '"older"'}, 200, whole),
            ({"range": "pages=1"}, 200, whole),
            ({"if-none-match": tag}, 304, b""),
        ]:
            found = served.get(SNAPSHOT, headers=headers)
            assert (found.status_code, found.content) == (status, body), headers
    assert made == {"snapshot.zip": 1}


def test_a_withdrawal_or_a_note_ends_a_kept_file(own, monkeypatch):
    monkeypatch.setattr(downloads, "_SMALL_BYTES", 0)
    monkeypatch.setattr(downloads, "_WATCH_SECONDS", 0.05)
    with site(own) as served:
        paths = (SNAPSHOT, "/releases/9/replies.jsonl")
        before = [served.get(path).content for path in paths]
        assert served.files.used == sum(map(len, before))
        with own.begin() as connection:
            withdrawals.withdraw(connection, [10], "It named a person.", erase=True)
        assert served.get(paths[1]).content == file_of(own, "replies.jsonl") != before[1]
        until(lambda: served.files.used == len(file_of(own, "replies.jsonl")))

        withdrawn = served.get(SNAPSHOT).content
        note(own, 1, "retracted", "Once more.")
        assert served.get(SNAPSHOT).content == file_of(own, "snapshot.zip")
        publish(own)
        assert served.get(SNAPSHOT).content == file_of(own, "snapshot.zip") != withdrawn


@pytest.mark.parametrize(("megabytes", "kept"), [(0, 0), (1, 0), (3, 2)])
def test_kept_files_stay_within_the_limit_and_still_arrive_whole(filled, slow, megabytes, kept):
    slow.go.set()
    with site(filled, download_cache_mb=megabytes) as served:
        for number in (1, 2, 3, 3):
            assert served.get(f"/releases/{number}/snapshot.zip").content == 5 * PART
        until(lambda: served.files.used == kept * 5 * len(PART))


def test_work_stops_with_its_last_reader_and_goes_on_for_the_next(filled, slow, monkeypatch):
    monkeypatch.setattr(kept_files, "_QUEUE", 3)
    with site(filled) as served:
        with ExitStack() as readers:
            for _ in range(3):
                readers.enter_context(ask(served, SNAPSHOT))
            until(lambda: served.files._waiting == 3 and slow.parts == 2)
            full = served.get(SNAPSHOT)
            assert (full.status_code, full.headers["retry-after"]) == (503, "5")
            assert served.get("/releases/latest/changes.csv").status_code == 200
        until(lambda: served.files._waiting == 1)
        assert served.get("/healthz").status_code == 200
        slow.go.set()
        until(lambda: not any(file.readers for file in served.files._files.values()))
        assert slow.parts == 2
        assert served.get(SNAPSHOT).content == 5 * PART and slow.parts == 5


def test_a_download_under_way_is_broken_off_by_a_withdrawal(own, slow, monkeypatch):
    monkeypatch.setattr(downloads, "_WATCH_SECONDS", 0.05)
    with site(own) as served, served.client.stream("GET", SNAPSHOT) as response:
        until(lambda: served.files.used)
        with own.begin() as connection:
            withdrawals.withdraw(connection, [10], "It named a person.", erase=True)
        until(lambda: not served.files.used)
        slow.go.set()
        with pytest.raises(httpx.RemoteProtocolError):
            response.read()


def test_abandoned_pictures_are_not_drawn_and_hold_up_no_page(filled, monkeypatch):
    go, drawn = Event(), []

    def draw(kind, spec):
        drawn.append(kind)
        assert go.wait(60)
        return b"picture"

    monkeypatch.setattr(drawing._bitmaps, "_ask", draw)
    monkeypatch.setattr(drawing._vectors, "_ask", lambda kind, spec: b"<svg></svg>")
    monkeypatch.setattr(drawing, "_draw", drawing._draw.__wrapped__)
    with site(filled) as served:
        queue = served.queues.pictures = Turns(1, queue=4)
        with ExitStack() as readers:
            readers.callback(go.set)
            for _ in range(5):
                readers.enter_context(ask(served, "/charts/ranking.png"))
            until(lambda: queue._waiting == 4 and drawn)
            assert served.get("/charts/ranking.png").status_code == 503
            assert served.get("/models/acme").status_code == 200
        until(lambda: not queue._waiting)
        assert served.get("/charts/ranking.svg").status_code == 200
    assert drawn == ["png"]


def test_compression_and_conditions_follow_http(filled, monkeypatch):
    monkeypatch.setattr(downloads, "_SMALL_BYTES", 0)
    table = "/releases/9/rates.csv"
    with site(filled) as served:
        for path in ("/changes", table):
            for offer in ("gzip", "br, GZIP;q=0.5", "*", "gzip;q=0", "*, gzip; q=0.00", "br"):
                found = served.get(path, headers={"accept-encoding": offer})
                wanted = offer in ("gzip", "br, GZIP;q=0.5", "*")
                assert ("content-encoding" in found.headers) == wanted, (path, offer)
                assert path != table or found.content == file_of(filled, "rates.csv")
            assert served.get(path, headers={"if-none-match": "*"}).status_code == 304
        assert served.get("/nowhere", headers={"if-none-match": "*"}).status_code == 404
        assert served.get(table, headers={"range": "bytes=0-6"}).content == b"rate_id"


def test_the_page_cache_does_not_grow_with_the_length_of_an_address():
    scope = {"type": "http", "scheme": "http", "path": "/", "headers": []}
    assert len(caching._Exchange(scope | {"query_string": b"q" * 60_000}, None).key) == 32


def test_crawlers_may_fetch_what_the_dataset_markup_names(filled):
    with site(filled) as served:
        rules = served.get("/robots.txt").text.splitlines()
        page = served.get("/releases/9").text
    allowed = [line.split()[1].replace("*", "9") for line in rules if line.startswith("Allow:")]
    assert len(allowed) == page.count('"DataDownload"') > 0
    assert all(f'{path}"' in page for path in allowed)
