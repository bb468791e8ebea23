"""`format-1` is a backup as users hold them, of simulated runs. It is never made again."""

import json
from hashlib import sha256
from pathlib import Path
from zipfile import ZipFile

from sqlalchemy import text

from app.pipeline.publish.publishing import publish
from app.pipeline.release.backups import restore
from app.pipeline.release.verifying_record import verify_record
from app.questions import load_set
from app.settings import load_settings
from tests.pipeline.release.test_kept_snapshot import SAMPLE_PARSER
from tests.support.cli import observatory
from tests.support.imports import table_sizes
from tests.support.reading import public_replies, whole_run
from tests.support.record import ANSWER, day, probe, question_set, record
from tests.support.releases import NAME, export_of, file_of
from tests.support.review import sign_in
from tests.support.site import serve

KEPT = Path(__file__).with_name("format-1")


def test_it_opens_whole_verifies_and_gives_the_same_files(engine, home):
    restore(engine, home, KEPT / "backup.zip", overwrite=False)

    with ZipFile(KEPT / "backup.zip") as kept:
        tables = json.loads(kept.read("backup.json"))["tables"]
        saved = {name: kept.read(f"tables/{name}").count(b"\n") for name in tables}
    sizes = table_sizes(engine)
    assert {name: sizes[name] for name in saved} == saved
    assert verify_record(engine, export_of(engine).release, SAMPLE_PARSER).differences == []
    for line in (KEPT / "SHA256SUMS").read_text().splitlines():
        digest, path = line.split()
        release, name = path.split("/")
        assert sha256(file_of(engine, name, int(release))).hexdigest() == digest, path


def test_its_configuration_reviewers_and_series_carry_on(engine, home):
    contents, _ = restore(engine, home, KEPT / "backup.zip", overwrite=False)

    model = load_settings().model("acme")
    assert len(load_set(model.questions[0], home).questions) == 2
    with serve(engine) as client:
        assert sign_in(client).status_code == 303
    asked = probe(questions=question_set(classes=8), name=NAME, max_tokens=2048)
    run = record(engine, ANSWER, day(9), asked)
    assert whole_run(engine, run)[0].release > contents.latest_release
    assert table_sizes(engine)["series"] == 5


def test_an_old_withdrawal_reaches_its_copies_and_a_new_hash_the_old_runs(engine, home, tmp_path):
    with ZipFile(KEPT / "backup.zip") as kept, ZipFile(tmp_path / "backup.zip", "w") as edited:
        added = {"tables/withdrawals": b"9\t1\tGone.\tf\t2026-01-01 00:00:00+00\n"}
        for name in kept.namelist():
            edited.writestr(name, kept.read(name) + added.get(name, b""))
    restore(engine, home, tmp_path / "backup.zip", overwrite=False)
    # Replies 3 and 4 have the stock answer, which was given to every prompt.
    assert {reply.id for reply in public_replies(engine) if reply.notice} == {1, 2, 3, 4}

    old = export_of(engine).release
    assert publish(engine).runs == 0
    with engine.begin() as connection:
        connection.execute(text("SET LOCAL session_replication_role = replica"))
        connection.execute(text("UPDATE questions SET actor = 'Elsewhere' WHERE id = 1"))
    assert verify_record(engine, old, SAMPLE_PARSER).differences == []
    found = verify_record(engine, export_of(engine).release, SAMPLE_PARSER).differences
    assert found and all("ids, actors and templates" in difference for difference in found)


def test_the_commands_move_it_from_the_embedded_database_to_another(database_url, tmp_path):
    observatory("restore", KEPT / "backup.zip")
    observatory("backup", tmp_path / "moved.zip")
    observatory("restore", tmp_path / "moved.zip", DATABASE_URL=database_url)

    again = observatory("restore", tmp_path / "moved.zip", status=2, DATABASE_URL=database_url)
    assert "--force" in again.stderr
    observatory("verify", DATABASE_URL=database_url)
