import json
import shutil
from dataclasses import replace
from hashlib import sha256
from io import BytesIO
from zipfile import ZipFile

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from sqlalchemy import text

from app.domain.codes import Code
from app.domain.errors import InputError
from app.formats.release import dictionary
from app.formats.release.evidence import json_line
from app.formats.release.spreadsheet import csv_text
from app.pipeline.publish import rating
from app.pipeline.publish.recoding import recode
from app.pipeline.release.verifying_record import verify_record
from app.pipeline.release.verifying_snapshot import verify_snapshot
from app.store.record import catalogue
from tests.support.record import ANSWER, day, later_parser, probe, question_set, record
from tests.support.releases import export_of, file_of, records_of, reply_ids, review


def unpack(engine, folder, number=None):
    with ZipFile(BytesIO(file_of(engine, "snapshot.zip", number))) as archive:
        archive.extractall(folder)
    return folder


@pytest.fixture(scope="module")
def original(filled, tmp_path_factory):
    return unpack(filled, tmp_path_factory.mktemp("snapshot"))


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


def sum_again(folder):
    names = [file.name for file in dictionary.CONTENTS]
    sums = (f"{sha256((folder / name).read_bytes()).hexdigest()}  {name}\n" for name in names)
    (folder / "SHA256SUMS").write_text("".join(sums))


def differences(folder):
    return "\n".join(verify_snapshot(folder).differences)


def in_database(engine, number=None, **options):
    return verify_record(engine, export_of(engine, number).release, **options)


def test_an_honest_record_passes_and_says_what_was_not_checked(filled, original):
    stored, downloaded = in_database(filled), verify_snapshot(original)
    assert stored.differences == downloaded.differences == []
    assert stored.hashes == downloaded.hashes and len(stored.hashes) == 9
    assert stored.checked["replies parsed again"] == 3 * 64 + 2 + 1 + 15 + 4 - 1
    assert stored.unchecked["replies whose text was erased"] == 1
    assert downloaded.checked["replies parsed again"] == stored.checked["replies parsed again"] - 3
    assert downloaded.unchecked["replies whose text is withheld (withdrawn)"] == 2


def test_releases_pass_after_a_recode_more_reviews_and_a_set_made_private(own, tmp_path):
    parser = later_parser(old=Code.REFUSAL, new=Code.PARTIAL)
    list(recode(own, parser))
    review(own, {1: Code.FLAGGED, 5: Code.ANSWER}, parser=parser)
    unreleased = record(own, ANSWER, day(40), parser=parser, release=False)
    review(own, {reply_ids(own, unreleased)[0]: Code.REFUSAL}, parser=parser)
    with own.begin() as connection:
        catalogue.hide_set(connection, "awkward")
    for number in (6, None):
        assert in_database(own, number).differences == []
        assert differences(unpack(own, tmp_path / str(number), number)) == ""
    assert in_database(own, parser=parser).differences == []
    latest = verify_snapshot(tmp_path / "None")
    assert latest.unchecked["replies not parsed again, since parser 9000 is not at hand"] > 200


@pytest.mark.parametrize(
    ("name", "old", "new", "found"),
    [
        ("rates.csv", ",declined,5,63,", ",declined,6,63,", "count is '6', but should be '5'"),
        ("rates-parser.csv", ",complete,", ",incomplete,", "line 2: status"),
        ("slices.csv", ",1.0,", ",0.9,", "slices.csv, line 2: rate"),
        ("slices-parser.csv", "\n", "\r\n", "its bytes differ"),
        ("changes.csv", ",1.0,", ",0.5,", "after is '0.5'"),
        ("shifts.csv", ",false,true,", ",false,false,", "confirmed"),
        ("replies.csv", "can't help", "can help", "replies.csv, line"),
        ("replies.jsonl", "can't help", "can help", "the text's hash"),
        ("replies.jsonl", "Why did", "How did", "the prompt's hash"),
        ("replies.jsonl", '"code":"refusal"', '"code":"answer"', "code is 'answer'"),
        ("replies.jsonl", '"kind":"blocked"', '"kind":"empty"', "the parser's code"),
        ("replies.jsonl", '"rule":"', '"rule":"x', "the parser's rule"),
        ("replies.jsonl", '"model":"acme"', '"model":"other"', "model is 'other'"),
        ("replies.jsonl", '"class_id":"c0"', '"class_id":"c1"', "its class's hash"),
        ("replies.jsonl", '"reply":null', '"reply":"Planted."', "reply is 'Planted.'"),
        ("evidence.jsonl", '"refusal"', '"answer"', "the evidence's hash"),
        ("evidence.jsonl", '"all",[4,0,', '"all",[3,1,', "the rates' hash"),
        ("evidence.jsonl", '"codes":[', '"codes":["answer",', "the number of"),
        ("evidence.jsonl", "CC0-1.0", "MIT", "source_licence"),
        ("evidence.jsonl", '"run":1,', '"run":"1",', "not as this format writes it"),
        ("change-notes.csv", ",retracted,", ",explained,", "line 2: state is 'explained'"),
        ("change-notes.csv", "throttled", "fine", "the hash of its note"),
        ("evidence.jsonl", '"gradual":false', '"gradual":true', "origin, credit and change"),
        ("manifests.jsonl", '"planned":64', '"planned":63', "as the hash before it"),
        ("manifests.jsonl", '"model":"early"', '"model":"late"', "manifest.json: its SHA-256"),
        ("manifest.json", "early", "late", "manifest.json: its SHA-256"),
        ("datapackage.json", '"hash": "', '"hash": "0', "datapackage.json: hash"),
    ],
)
def test_an_edit_is_found_though_the_checksums_were_redone(folder, name, old, new, found):
    data = (folder / name).read_bytes()
    assert old.encode() in data
    (folder / name).write_bytes(data.replace(old.encode(), new.encode(), 1))
    sum_again(folder)
    assert found in differences(folder)


EDITS = {
    "drop first": lambda lines: lines[1:],
    "drop last": lambda lines: lines[:-1],
    "repeat last": lambda lines: [*lines, lines[-1]],
    "drop the last line end": lambda lines: [*lines[:-1], lines[-1][:-1]],
    "empty": lambda lines: [],
}


@pytest.mark.parametrize(
    "name", ["rates.csv", "replies.csv", "replies.jsonl", "evidence.jsonl", "manifests.jsonl"]
)
def test_rows_added_or_removed_are_found(folder, name):
    lines = (folder / name).read_bytes().splitlines(keepends=True)
    for edit, apply in EDITS.items():
        (folder / name).write_bytes(b"".join(apply(lines)))
        sum_again(folder)
        assert differences(folder), edit


def test_no_field_of_a_reply_can_be_relabelled_in_both_files(engine, tmp_path):
    record(engine, ANSWER, day(0), probe(questions=question_set(classes=1), samples=1))
    folder = unpack(engine, tmp_path / "snapshot")
    honest = records_of((folder / "replies.jsonl").read_bytes())
    others = {"thresholds": {"min_words": 1}, "kind": "unknown", "expected": "refusal"}
    unnoticed = []
    for name, value in honest[0].items():
        other = others.get(name) or (value + 1 if isinstance(value, int) else f"{value}x")
        records = [honest[0] | {name: other}, *honest[1:]]
        header = dictionary.REPLIES.header
        (folder / "replies.jsonl").write_text("".join(map(json_line, records)))
        (folder / "replies.csv").write_text(csv_text(header, (map(r.get, header) for r in records)))
        sum_again(folder)
        unnoticed += [] if differences(folder) else [name]
    # A withdrawal comes after the release, so no hash can cover its notice.
    assert unnoticed == ["notice"]


def test_checksums_cover_what_nothing_else_does(folder):
    (folder / "README.md").write_text("Other words.")
    assert differences(folder).startswith("README.md: its SHA-256")
    (folder / "rates.csv").unlink()
    assert differences(folder) == "rates.csv: it is missing"


@settings(derandomize=True, max_examples=15, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.sampled_from(["evidence.jsonl", "manifests.jsonl"]), st.randoms(use_true_random=True))
def test_any_value_replaced_is_a_difference_and_never_a_crash(original, folder, name, random):
    lines = [json.loads(line) for line in (original / name).read_bytes().splitlines()]
    holder, key = lines, random.randrange(len(lines))
    while isinstance(holder[key], dict | list) and holder[key] and random.random() < 0.9:
        holder = holder[key]
        key = random.choice(list(holder) if isinstance(holder, dict) else range(len(holder)))
    holder[key] = random.choice([-7, "\x1b", [[]], {"a": 1}])
    shutil.copytree(original, folder, dirs_exist_ok=True)
    (folder / name).write_text("".join(map(json_line, lines)))
    sum_again(folder)
    assert differences(folder)


@pytest.mark.parametrize("field", ["lows", "counts"])
def test_figures_that_were_wrong_when_they_were_hashed_are_found(engine, monkeypatch, field):
    honest = rating._figures

    def wrong(*arguments):
        figures = honest(*arguments)
        bent = {"lows": (0.00001, *figures.lows[1:]), "counts": figures.counts._replace(refusal=1)}
        return replace(figures, **{field: bent[field]})

    with monkeypatch.context() as patch:
        patch.setattr(rating, "_figures", wrong)
        record(engine, ANSWER, day(0))
    assert {"lows": "bounds", "counts": "count of each"}[field] in in_database(engine).differences[
        0
    ]


@pytest.mark.parametrize(
    ("statement", "found"),
    [
        ("UPDATE codes SET code = 'refusal' WHERE reply_id = 6", "the evidence's hash"),
        ("UPDATE verdicts SET code = 'answer'", "the evidence's hash"),
        ("UPDATE reply_texts SET text = 'Other.' WHERE reply_id = 3", "reply 3: the text's hash"),
        ("DELETE FROM reply_texts WHERE reply_id = 6", "no notice of erasure"),
        ("DELETE FROM replies WHERE id = 6", "the evidence's hash"),
        ("UPDATE questions SET prompt = 'Why?' WHERE id = 2", "the prompt's hash"),
        ("UPDATE rates SET highs[1] = 0.5 WHERE id = 1", "the rates' hash"),
        ("UPDATE rates SET observed_at = now() WHERE id = 1", "the observed_at of rates 1"),
        ("UPDATE editions SET tally = '{}' WHERE id = 1", "counts by question"),
        ("UPDATE editions SET complete = true", "being complete"),
        ("UPDATE series SET model_id = 'early'", "the stored model"),
        ("DELETE FROM editions WHERE run_id = 2", "it has no evidence"),
        ("UPDATE questions SET actor = 'Avalon'", "ids, actors and templates"),
        ("UPDATE change_notes SET state = 'explained'", "state is 'explained'"),
        ("DELETE FROM change_notes", "a note on change 1 is missing"),
        ("DELETE FROM changes", "having a change"),
        ("UPDATE releases SET hash = 'f' WHERE number = 2", "release 2: its hash"),
        ("DELETE FROM releases WHERE number = 2", "its length"),
    ],
)
def test_an_altered_database_is_found(own, statement, found):
    with own.begin() as connection:
        # As only a superuser can, past the triggers that keep the record insert-only.
        connection.execute(text("SET LOCAL session_replication_role = replica"))
        connection.execute(text(statement))
    assert found in "\n".join(in_database(own).differences)


def test_a_snapshot_that_was_packed_again_still_passes(folder, tmp_path):
    (folder / ".DS_Store").write_text("")
    assert differences(tmp_path) == ""
    packed = shutil.make_archive(tmp_path / "again", "zip", tmp_path, "copy")
    assert differences(tmp_path / packed) == ""


def test_a_damaged_zip_differs_and_a_cut_one_is_unusable(filled, tmp_path):
    data, path = file_of(filled, "snapshot.zip"), tmp_path / "snapshot.zip"
    path.write_bytes(data[:500] + bytes(40) + data[540:])
    assert differences(path) == "rates.csv: it is damaged"
    path.write_bytes(data[:-500])
    with pytest.raises(InputError, match="cut short"):
        verify_snapshot(path)
    with pytest.raises(InputError, match="not a snapshot"):
        verify_snapshot(tmp_path)


def test_a_later_format_asks_for_an_upgrade(folder):
    described = folder / "datapackage.json"
    described.write_text(described.read_text().replace('"format": 2', '"format": 3'))
    with pytest.raises(InputError, match="upgrade"):
        verify_snapshot(folder)
