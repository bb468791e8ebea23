import socket
from datetime import timedelta

import httpx
import pytest
from sqlalchemy import text

from app.formats.release import dictionary
from app.formats.release.manifest import timestamp
from app.web.public.data import downloads
from tests.support.jobs import until
from tests.support.releases import SECRET, export_of, file_of
from tests.support.site import serve


@pytest.mark.parametrize("streamed", [False, True])
def test_only_frozen_files_of_a_numbered_release_are_immutable(filled, monkeypatch, streamed):
    if streamed:
        monkeypatch.setattr(downloads, "_SMALL_BYTES", 0)
    with serve(filled) as client:
        for name, file in dictionary.FILES.items():
            response = client.get(f"/releases/1/{name}")
            assert response.content == file_of(filled, name, 1)
            assert ("immutable" in response.headers["cache-control"]) == file.frozen
            if file.frozen:
                known = {"if-none-match": response.headers["etag"]}
                assert client.get(f"/releases/1/{name}", headers=known).status_code == 304
                assert client.get(f"/releases/2/{name}", headers=known).status_code == 200
        for name in ("latest", "2999-01-01"):
            response = client.get(f"/releases/{name}/rates.csv")
            assert (response.headers["cache-control"], response.headers["x-release"]) == (
                "no-cache",
                "9",
            )


def test_the_sites_settings_reach_the_description_and_no_frozen_file(client, filled):
    assert client.get("/releases/9/rates.csv").content == file_of(filled, "rates.csv")
    described = client.get("/releases/9/datapackage.json").json()
    assert described["contributors"][0]["title"] == "Watch & Ward"
    assert "Corrections: a@b.example" in client.get("/releases/9/README.md").text


def test_replies_to_improper_prompts_follow_the_setting(client, filled):
    assert SECRET not in client.get("/releases/9/replies.csv").text
    with serve(filled, site={"show_improper_replies": True}) as showing:
        found = showing.get("/releases/9/replies.csv").text
    assert SECRET in found and "merger" not in found


def test_a_date_finds_the_release_that_stood_then(own):
    with own.begin() as connection:
        connection.execute(text("SET LOCAL session_replication_role = replica"))
        monthly = "timestamptz '2025-01-15 12:00Z' + (number - 1) * interval '1 month'"
        connection.execute(text(f"UPDATE releases SET published_at = {monthly}"))
    second = export_of(own, 2).release.published_at
    expected = {
        "2025-02-14": 1,
        "2025-02-15": 2,
        timestamp(second): 2,
        timestamp(second - timedelta(seconds=1)): 1,
        "2025-02-15T12:30+01:00": 1,
    }
    with serve(own) as client:
        for moment, number in expected.items():
            found = client.get("/releases", params={"as_of": moment})
            assert found.headers["location"] == f"/releases/{number}"
            assert client.get(f"/releases/{moment}/rates.csv").headers["x-release"] == str(number)
        assert client.get("/releases?as_of=2025-01-14").status_code == 404


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/releases/10/rates.csv", 404),
        ("/releases/0", 404),
        (f"/releases/{10**30}/rates.csv", 404),
        ("/releases/1/other.csv", 404),
        ("/releases/1/rates.csv?model=%00", 404),
        ("/releases/1/snapshot.zip?model=acme", 422),
        ("/releases/2025-13-01/rates.csv", 422),
        ("/releases?as_of=0001-01-01T00:00%2B01:00", 422),
        ("/data/download?file=//elsewhere.example", 422),
        ("/rates/1-failed", 404),
        ("/rates/99999-refusal/citation.bib", 404),
        ("/rates/1-refusal/citation.doc", 422),
        ("/feed.xml?model=nobody", 404),
        ("/feed.xml?category=%00", 404),
        ("/corrections?before=0", 422),
    ],
)
def test_a_bad_address_gets_a_clear_refusal(client, path, status):
    assert client.get(path).status_code == status


def test_before_any_release(engine):
    with serve(engine) as client:
        assert client.get("/releases/latest/rates.csv").text.count("\n") == 1
        assert client.get("/releases/latest/snapshot.zip").status_code == 404
        assert client.get("/api/v1/rates").json() == {"items": [], "next": None}
        for path in ("/data", "/releases", "/corrections", "/feed.xml", "/sitemap.xml", "/api/v1/"):
            assert client.get(path).status_code == 200


def test_stalled_downloads_keep_no_connection_from_other_readers(own):
    with own.begin() as connection:
        connection.execute(text("SET LOCAL session_replication_role = replica"))
        connection.execute(text("UPDATE reply_texts SET text = repeat('word ', 10000)"))
    with serve(own) as client:
        address = (client.base_url.host, client.base_url.port)
        stalled = [socket.create_connection(address, timeout=60) for _ in range(3)]
        for reader in stalled:
            reader.sendall(b"GET /releases/latest/replies.csv HTTP/1.1\r\nHost: x\r\n\r\n")
            assert b"accept-ranges: bytes" in reader.recv(2000).lower()
        assert client.get("/data").status_code == 200
        until(lambda: own.pool.checkedout() == 0)
        for reader in stalled:
            reader.close()


def test_a_download_that_fails_midway_does_not_look_whole(own):
    with own.begin() as connection:
        connection.execute(text("ALTER TABLE reply_texts RENAME TO elsewhere"))
    with serve(own) as client, pytest.raises(httpx.RemoteProtocolError):
        client.get("/releases/latest/snapshot.zip")
