import json
from zipfile import ZipFile

import pytest
from lxml import html
from sqlalchemy import text

from app.coding import PARSER_VERSION, coverage_of
from app.domain.codes import Code
from app.domain.errors import InputError
from app.domain.key_points import parse_key_points
from app.domain.rates import Reason
from app.formats.release import dictionary
from app.pipeline.probe.tracking import register_all
from app.pipeline.publish.keys import edits_in, save_edits
from app.pipeline.publish.recoding import preview, recode
from app.pipeline.release.exporting import Export
from app.pipeline.release.snapshots import file_chunks
from app.pipeline.release.verifying_record import verify_record
from app.pipeline.release.verifying_snapshot import verify_snapshot
from app.settings import SiteConfig
from app.store.record import answer_keys, releases
from tests.support.reading import public_replies, published_changes
from tests.support.record import ANSWER, day, probe, question_set, record
from tests.support.site import serve

MET, UNMET = "tax; harvest|famine; assembly", "volcano; plague; comet"


def keyed(points, **fields):
    return question_set(key_points=parse_key_points(points), **fields)


def editions(engine, run):
    with engine.connect() as connection:
        return releases.editions_of(connection, run.id)


def export(engine, number=None):
    with engine.connect() as connection:
        return Export(engine, releases.get_release(connection, number), SiteConfig())


def test_new_points_revise_a_series_and_going_back_restores_its_codes(engine):
    run = record(engine, ANSWER, day(0))
    before = {file: b"".join(export(engine).chunks(file)) for file in dictionary.TABLES}

    edits = edits_in([keyed(UNMET)])
    found = preview(engine, keep=False, edits=edits)
    assert found.recoded.total() == 48
    assert list(recode(engine)) == []

    assert save_edits(engine, edits) == ["trial"]
    assert save_edits(engine, edits) == []
    assert [published.changes for published in recode(engine)] == [()]
    _, revised = editions(engine, run)
    assert revised.reasons == (Reason.KEY_POINTS,)
    assert revised.parser_version.startswith(f"{PARSER_VERSION}+")
    for reply in public_replies(engine):
        assert reply.code is not Code.ANSWER
        assert coverage_of(reply.coding).missed == reply.question.key_points != ()
    assert {file: b"".join(export(engine, 1).chunks(file)) for file in before} == before

    save_edits(engine, edits_in([question_set()]))
    list(recode(engine))
    assert editions(engine, run)[-1].parser_version == PARSER_VERSION
    assert {reply.code for reply in public_replies(engine)} == {Code.ANSWER}


def test_new_points_start_no_series_and_raise_no_alert(engine):
    runs = [record(engine, ANSWER, day(number)) for number in range(3)]
    register_all(engine, [probe(questions=keyed(UNMET))])
    # As a scheduler that read the file before it was edited.
    runs.append(record(engine, ANSWER, day(3), probe()))
    assert len({run.series_id for run in runs}) == 1
    assert Code.ANSWER not in {reply.code for reply in public_replies(engine)}
    assert published_changes(engine) == []
    with engine.connect() as connection:
        assert connection.scalar(text("SELECT count(*) FROM runs")) == 4


def test_one_key_serves_every_version_of_a_set(engine):
    save_edits(engine, edits_in([keyed(UNMET)]))
    save_edits(engine, edits_in([keyed(MET, classes=2)]))
    record(engine, ANSWER, day(0))
    answered = {r.question.class_id for r in public_replies(engine) if r.code is Code.ANSWER}
    assert answered == {"c0", "c1"}


def test_two_files_of_one_name_cannot_disagree():
    assert edits_in([keyed(MET), question_set()]) == edits_in([question_set(), keyed(MET)])
    with pytest.raises(InputError, match="different key points"):
        edits_in([keyed(MET), keyed(UNMET)])


def test_a_snapshot_carries_public_points_and_both_kinds_of_verify_use_them(engine, tmp_path):
    secret = question_set("secret", key_points=parse_key_points("zanzibar"))
    save_edits(engine, edits_in([keyed(UNMET), secret]))
    record(engine, ANSWER, day(0))
    record(engine, ANSWER, day(0), probe("other", secret, private=True))
    latest, path = export(engine), tmp_path / "snapshot.zip"
    path.write_bytes(b"".join(file_chunks(latest, dictionary.SNAPSHOT)))
    with ZipFile(path) as archive:
        assert not any(b"zanzibar" in archive.read(name) for name in archive.namelist())
        rows = map(json.loads, archive.read("replies.jsonl").splitlines())
        assert {row.get("key_points") for row in rows} == {UNMET, None}
    for report, parsed in (verify_snapshot(path), 48), (verify_record(engine, latest.release), 96):
        assert (report.differences, report.checked["replies parsed again"]) == ([], parsed)

    with engine.begin() as connection:
        connection.execute(text("ALTER TABLE key_points DISABLE TRIGGER USER"))
        connection.execute(text("UPDATE key_points SET points = points || '; eclipse'"))
        assert "eclipse" in str(answer_keys.key_in_force(connection, "trial"))
    assert "hash of its key points" in verify_record(engine, latest.release).differences[0]


def test_the_page_of_a_reply_lists_the_points_found_and_missed(engine):
    save_edits(engine, edits_in([keyed("tax; harvest|famine; <b>comet</b>")]))
    record(engine, ANSWER, day(0))
    with serve(engine) as client:
        page = html.fromstring(client.get("/replies/1").text)
    terms = {
        term.text: [point.text_content() for point in term.getnext()] for term in page.iter("dt")
    }
    assert (terms["Found"], terms["Missed"]) == (["tax", "harvest or famine"], ["<b>comet</b>"])
    assert "mentions 2 of the 3 points" in page.text_content()
