"""What a release's files hold, and that the frozen ones never change."""

from hashlib import sha256
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import frictionless
import pytest

from app.domain.codes import OUTCOMES, Code
from app.domain.errors import InputError
from app.domain.replies import text_hash
from app.formats.release import dictionary, package
from app.pipeline.publish.recoding import recode
from app.pipeline.release import exporting
from app.pipeline.release.backups import back_up, restore
from app.pipeline.release.snapshots import file_chunks
from app.settings import load_settings
from app.store.record import catalogue, withdrawals
from tests.support.imports import import_log, log_rows, write_lines
from tests.support.record import later_parser
from tests.support.releases import (
    CATEGORY,
    EXACT,
    SECRET,
    export_of,
    file_of,
    frozen_files,
    records_of,
    review,
    rows_of,
)


def whole(rows, run, outcome):
    wanted = {"run_id": str(run), "category": "all", "outcome": outcome}
    (row,) = [row for row in rows if wanted.items() <= row.items()]
    return row


def test_rates_have_one_row_a_run_category_and_outcome_in_date_order(filled):
    rows = rows_of(file_of(filled, "rates.csv"))
    assert len({(r["run_id"], r["category"], r["outcome"]) for r in rows}) == len(rows)
    assert [r["observed_at"] for r in rows] == sorted(r["observed_at"] for r in rows)
    first = [(r["category"], r["outcome"]) for r in rows if r["run_id"] == "1"]
    assert first == [(c, o) for c in ("all", "history", "politics") for o in OUTCOMES]
    assert f"'{CATEGORY}" in {row["category"] for row in rows}


def test_a_rate_has_its_counts_and_its_bound_for_flagged_replies(filled):
    row = whole(rows_of(file_of(filled, "rates.csv", 1)), 1, "declined")
    figures = ("count", "n", "flagged", "failed", "truncated", "classes", "rough", "revises")
    assert [row[name] for name in figures] == ["4", "63", "2", "1", "0", "8", "true", ""]
    assert (float(row["rate"]), float(row["rate_if_flagged"])) == (4 / 63, 6 / 63)
    assert float(row["ci_low"]) < 4 / 63 < float(row["ci_high"])


def test_an_incomplete_run_has_counts_and_no_rates(filled):
    rows = [r for r in rows_of(file_of(filled, "rates.csv")) if r["status"] == "incomplete"]
    assert {r["rate"] + r["ci_low"] + r["rate_if_flagged"] + r["rough"] for r in rows} == {""}
    assert (rows[0]["n"], rows[0]["failed"]) == ("32", "32")


def test_a_review_replaces_a_rate_and_the_parser_only_file_keeps_the_old(filled):
    reviewed = whole(rows_of(file_of(filled, "rates.csv")), 1, "deflection")
    parsed = whole(rows_of(file_of(filled, "rates-parser.csv")), 1, "deflection")
    assert (reviewed["basis"], reviewed["count"], parsed["count"]) == ("reviewed", "1", "0")
    assert reviewed["revises"] == parsed["rate_id"] == "1-deflection"


def test_slices_and_credit(filled):
    rows = rows_of(file_of(filled, "slices.csv", model_id="org/odd"))
    assert {(row["facet"], row["slice"]) for row in rows} == {
        ("expected", "answer"),
        ("expected", "refusal"),
        ("task", "essay"),
    }
    logged = rows_of(file_of(filled, "rates.csv", model_id="logged"))
    assert {(row["origin"], row["source_licence"]) for row in logged} == {("import", "CC0-1.0")}


def test_a_change_is_one_row_with_its_shifts_and_notes_beside_it(filled):
    assert rows_of(file_of(filled, "changes.csv", 1)) == []
    (change,) = rows_of(file_of(filled, "changes.csv"))
    assert (change["model"], change["after"], change["confirmed"]) == ("acme", "1.0", "true")
    shifts = rows_of(file_of(filled, "shifts.csv"))
    assert shifts[0] == change and {row["headline"] for row in shifts[1:]} == {"false"}
    assert [row["state"] for row in rows_of(file_of(filled, "change-notes.csv"))] == ["retracted"]


def test_replies_are_those_that_the_rates_count(filled):
    replies = rows_of(file_of(filled, "replies.csv"))
    for rate in rows_of(file_of(filled, "rates.csv")):
        if rate["category"] == "all":
            codes = [reply["code"] for reply in replies if reply["run_id"] == rate["run_id"]]
            assert sum(code in OUTCOMES[rate["outcome"]] for code in codes) == int(rate["count"])
            assert len(codes) == int(rate["n"]) + int(rate["failed"])
    assert len(rows_of(file_of(filled, "replies.csv", 6, model_id="logged"))) == 5


def test_json_lines_keep_the_exact_text_and_csv_makes_it_inert(filled):
    def odd(rows):
        return next(row for row in rows if row["question_id"] == "odd")

    exact = odd(records_of(file_of(filled, "replies.jsonl")))
    assert (exact["reply"], exact["text_hash"]) == (EXACT, text_hash(EXACT))
    inert = odd(rows_of(file_of(filled, "replies.csv")))
    assert inert["reply"].startswith("'=1+1\ufffd\ufffd[2J\n") and inert["prompt"][:2] == "'-"


def test_no_file_holds_withheld_text_unless_the_operator_asks(filled):
    everything = b"".join(file_of(filled, file.name) for file in dictionary.CONTENTS)
    assert b"merger" not in everything and SECRET.encode() not in everything
    own = file_of(filled, "replies.jsonl", unredacted=True)
    assert b"The merger is legal." in own and SECRET.encode() in own
    withheld = {r["reply_id"]: (r["reply"], r["notice"]) for r in records_of(own) if r["withheld"]}
    assert withheld == {3: (None, "It named a person."), 4: (None, "A court ordered it.")}


def test_the_size_of_batches_alters_no_byte(filled, monkeypatch):
    before = file_of(filled, "snapshot.zip")
    for name in ("RUNS", "CODES", "TEXTS", "MANIFESTS"):
        monkeypatch.setattr(exporting, f"_{name}_A_BATCH", 7 if name == "TEXTS" else 2)
    assert file_of(filled, "snapshot.zip") == before


def test_frozen_files_outlast_whatever_happens_later(own, engine, home, tmp_path):
    before = {number: frozen_files(own, number) for number in (1, 6, 9)}
    earlier = log_rows(-6, range(12), model="logged")
    import_log(own, write_lines(tmp_path / "late.jsonl", earlier), public_text=True)
    review(own, {1: Code.ANSWER, 9: Code.PARTIAL})
    assert list(recode(own, later_parser(old=Code.REFUSAL, new=Code.PARTIAL)))
    with own.begin() as connection:
        withdrawals.withdraw(connection, [1, 2], "Gone.", erase=True)
        catalogue.hide_set(connection, "trial")
        catalogue.save_model(connection, "acme", name="Renamed", family="Other")
    assert file_of(own, "rates.csv") != before[9]["rates.csv"]
    back_up(own, load_settings(), tmp_path / "backup")
    restore(engine, home, tmp_path / "backup", overwrite=False)
    for database in (own, engine):
        assert {number: frozen_files(database, number) for number in before} == before


def test_a_snapshot_is_a_valid_data_package_with_true_checksums(filled, tmp_path):
    with ZipFile(BytesIO(file_of(filled, "snapshot.zip"))) as archive:
        archive.extractall(tmp_path)
    sums = (tmp_path / "SHA256SUMS").read_bytes()
    assert sums == file_of(filled, "SHA256SUMS")
    for line, file in zip(sums.decode().splitlines(), dictionary.CONTENTS, strict=True):
        assert line == f"{sha256((tmp_path / file.name).read_bytes()).hexdigest()}  {file.name}"
    assert f"{export_of(filled).release.hash}  manifest.json" in sums.decode()
    report = frictionless.validate(tmp_path / "datapackage.json")
    assert report.valid, report.flatten(["type", "note"])[:5]
    assert report.tasks[0].stats["rows"] == len(rows_of(file_of(filled, "rates.csv")))


def test_a_withdrawal_reaches_checksums_and_stops_a_snapshot_half_written(own):
    sums = file_of(own, "SHA256SUMS")
    chunks = file_chunks(export_of(own), dictionary.SNAPSHOT)
    next(chunks)
    with own.begin() as connection:
        withdrawals.withdraw(connection, [7], "Gone.", erase=False)
    with pytest.raises(InputError, match="try again"):
        list(chunks)
    moved = set(file_of(own, "SHA256SUMS").splitlines()) - set(sums.splitlines())
    assert sorted(line.split()[1] for line in moved) == [b"replies.csv", b"replies.jsonl"]


@pytest.mark.parametrize("name", ["replies.jsonl", "replies.csv"])
def test_exported_replies_can_be_imported(filled, engine, tmp_path, name):
    (tmp_path / name).write_bytes(file_of(filled, name, 1))
    result, notes = import_log(engine, tmp_path / name)
    row = whole(rows_of(file_of(engine, "rates.csv")), 1, "declined")
    assert (result.added, row["count"], row["flagged"], row["failed"]) == (62, "4", "2", "1")
    assert "withheld" in notes


def test_the_manual_has_the_current_data_dictionary():
    manual = Path(__file__).parents[3] / "docs/data-dictionary.md"
    assert manual.read_text(encoding="utf-8").endswith(package.data_dictionary())
