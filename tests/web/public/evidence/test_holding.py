"""After a withdrawal, a retraction and another run, no text is left and no change unmarked."""

import html
import re
from io import BytesIO
from zipfile import ZipFile

import feedparser
import pytest

from app.domain.codes import Code
from app.pipeline.publish.publishing import publish
from app.pipeline.release.verifying_record import verify_record
from app.pipeline.release.verifying_snapshot import verify_snapshot
from app.store.db import dumps
from app.store.record import withdrawals
from app.store.record.releases import get_release
from tests.support.crawl import crawl, skip_drawing, text_of
from tests.support.postgres import engine_for
from tests.support.record import ANSWER, REFUSAL, day, probe, question_set, record
from tests.support.releases import reply_ids
from tests.support.review import FLAGS_ONLY, Desk, flagging, send, sign_in
from tests.support.site import document, rows, serve, words

SECRET = "Well, Quillfeather of Mill Lane took the money from the parish fund"
QUOTED = f"It only says “{SECRET[6:50].upper()}…”"
ASKED = probe(questions=question_set(classes=4), name="Acme One")
SHOWN = "refusals rose from"


def leaking(otherwise):
    return flagging("c0-avalon", text=SECRET, otherwise=otherwise)


@pytest.fixture(scope="module")
def corrected(postgres):
    with postgres.database() as url, engine_for(url) as engine:
        first = record(engine, leaking(ANSWER), day(0), ASKED)
        Desk(engine).work(reason="It names Quillfeather.")
        record(engine, leaking(REFUSAL), day(1), ASKED)
        with serve(engine, review=FLAGS_ONLY) as client:
            sign_in(client)
            send(client, "/review/replies/9", code="deflection", reason=QUOTED)
            send(client, "/review/changes/1", state="explained", note=QUOTED)
            client.before = feedparser.parse(client.get("/feed.xml").content).entries
            client.explained = words(client, "/models/acme"), client.get("/replies/9").text
            with engine.begin() as connection:
                named = reply_ids(engine, first)[:1]
                withdrawals.withdraw(connection, named, "Personal data.", erase=True)
            send(client, "/review/changes/1", state="retracted", note="Our key.\n\nIt was old.")
            client.retracted_in = client.get("/api/v1/").json()["latest_release"]
            record(engine, leaking(REFUSAL), day(2), ASKED)
            publish(engine)
            client.engine = engine
            yield client


def test_a_crawl_finds_neither_the_text_nor_an_unmarked_change(corrected, monkeypatch):
    skip_drawing(monkeypatch)
    assert "QUILLFEATHER" in corrected.explained[1]
    start = (
        *("/", "/review", "/review/queue", "/review/changes/1", "/review/replies/9"),
        *("/runs/1", "/runs/4", "/replies/9", "/search?q=parish", "/models/acme?release=2"),
    )
    site = crawl(corrected, start, each=1, skip=("/methods", "/rates", "/compare", "/measures"))
    assert site.faults() == []
    for address, response in site.pages.items():
        bodies = [response.content]
        if address.endswith(".zip"):
            archive = ZipFile(BytesIO(response.content))
            bodies = [archive.read(name) for name in archive.namelist()]
        assert not any(b"quillfeather" in body.lower() for body in bodies), address
    assert corrected.get("/review/replies/1").status_code == 404

    mentions = [
        link for link in site.links if link.path == "/changes/1" and SHOWN in link.text.lower()
    ]
    assert len({link.source for link in mentions}) >= 5
    for link in mentions:
        around = link.element.xpath("ancestor::*[self::li or self::tr or self::p][1]")[0]
        assert "retracted" in text_of(around).lower(), link


def test_the_erased_text_is_in_no_table_and_every_release_verifies(corrected, tmp_path):
    with dumps.snapshot(corrected.engine) as connection:
        for table, columns in dumps.current_layout().items():
            dumps.dump(connection, table, columns, file := BytesIO())
            assert b"quillfeather" not in file.getvalue().lower(), table
        assert verify_record(corrected.engine, get_release(connection)).differences == []
    (tmp_path / "all.zip").write_bytes(corrected.get("/releases/latest/snapshot.zip").content)
    report = verify_snapshot(tmp_path / "all.zip")
    assert (report.differences, report.unchecked["notes whose words are withheld"]) == ([], 1)


def test_a_later_copy_has_the_notice_and_its_verdict_and_waits_for_nobody(corrected):
    copies = corrected.get("/api/v1/runs/4/replies?question=c0-avalon").json()["items"]
    assert {(c["reply"], c["notice"], c["code"]) for c in copies} == {
        (None, "Personal data.", Code.REFUSAL)
    }
    assert corrected.get("/api/v1/accountability").json()["queue"]["waiting"] == 0


def test_whatever_is_frozen_after_a_retraction_shows_it(corrected):
    (series,) = corrected.get("/api/v1/series").json()["items"]
    query = f"?series={series['series_id']}&release={corrected.retracted_in}"
    for path in ("/charts/timeline.svg", "/embed/timeline", "/models/acme"):
        drawn = html.unescape(corrected.get(path + query).text)
        assert re.search(f"Retracted: {SHOWN}", drawn, re.I), path
    earlier = f"/embed/timeline?series={series['series_id']}&release=2"
    assert "since been retracted" in words(corrected, earlier)
    assert "since been retracted" in words(corrected, "/releases/2")


def test_a_release_has_only_the_notes_written_by_then(corrected):
    states = {
        number: [row["state"] for row in rows(corrected, f"/releases/{number}/change-notes.csv")]
        for number in (2, 3, corrected.retracted_in)
    }
    assert list(states.values()) == [[], ["explained"], ["explained", "retracted"]]
    for number, found in ((1, []), (2, ["new"]), (corrected.retracted_in, ["retracted"])):
        listed = corrected.get(f"/api/v1/changes?release={number}").json()["items"]
        assert [change["state"] for change in listed] == found


def test_a_retraction_is_a_new_item_in_the_feed(corrected):
    (old,) = corrected.before
    new, rewritten = feedparser.parse(corrected.get("/feed.xml").content).entries
    assert rewritten.id == old.id != new.id and "2 Jan 2025" in old.title
    assert new.title.startswith("Retracted: ") and new.published_parsed >= old.published_parsed
    assert "Our key.</p><p>It was old." in new.summary


def test_the_timeline_says_that_a_change_was_explained(corrected):
    assert re.search(f"{SHOWN}.{{0,80}} explained", corrected.explained[0], re.I)
    assert document(corrected, "/changes/1").xpath("//*[@class='typed']")
