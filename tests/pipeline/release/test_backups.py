import json
from dataclasses import replace
from zipfile import ZipFile

import pytest
from sqlalchemy import select, text
from sqlalchemy.exc import IntegrityError

from app.domain.errors import InputError
from app.pipeline.release.backups import back_up, restore
from app.settings import load_settings
from app.store.schema.columns import metadata
from tests.support.reading import whole_run
from tests.support.record import ANSWER, REFUSAL, day, probe, record

AWKWARD = replace(ANSWER, text=ANSWER.text + "\n\\.\n\\N\t\x00\ud800 中文\r")
TOML = '[[models]]\nid = "a"\nprotocol = "local"\nmodel = "m"\nquestions = "sets/own.csv"\n'


def content(engine):
    with engine.connect() as connection:
        return {
            table.name: sorted(map(repr, connection.execute(select(table))))
            for table in metadata.sorted_tables
            if not table.info.get("transient")
        }


@pytest.fixture
def saved(engine, home, tmp_path):
    (home / "observatory.toml").write_text(TOML)
    (home / "sets").mkdir()
    (home / "sets/own.csv").write_text("class_id,template\n")
    record(engine, AWKWARD, day(0))
    record(engine, REFUSAL, day(1))
    back_up(engine, load_settings(), tmp_path / "backup.zip")
    return tmp_path / "backup.zip"


def rewritten(path, change):
    """A copy of a backup in which `change` has edited the members, by name."""
    with ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    index = json.loads(members["backup.json"])
    change(index, members)
    with ZipFile(path.with_name("edited.zip"), "w") as archive:
        for name, data in (members | {"backup.json": json.dumps(index)}).items():
            archive.writestr(name, data)
    return path.with_name("edited.zip")


def test_a_restore_brings_back_every_row_and_file_and_the_record_goes_on(engine, saved, tmp_path):
    assert saved.stat().st_mode & 0o777 == 0o600
    before = content(engine)
    record(engine, ANSWER, day(2), probe("later"))
    elsewhere = tmp_path / "new home"

    with pytest.raises(InputError, match="--force"):
        restore(engine, elsewhere, saved, overwrite=False)
    assert not elsewhere.exists()
    restore(engine, elsewhere, saved, overwrite=True)

    assert content(engine) == before
    assert (elsewhere / "observatory.toml").read_text() == TOML
    assert (elsewhere / "sets/own.csv").exists()
    assert whole_run(engine, record(engine, REFUSAL, day(2)))[0].release == 3
    with engine.connect() as connection, pytest.raises(IntegrityError, match="insert-only"):
        connection.execute(text("DELETE FROM rates"))


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        (lambda index, _: index.update(format=2), "a newer version"),
        (lambda index, _: index.update(schema_revision="9999"), "a newer version"),
        (lambda index, _: index["tables"].update(pg_authid=["rolname"]), "not the observatory's"),
        (lambda _, members: members.pop("tables/rates"), "damaged"),
        (lambda _, members: members.update({"tables/runs": b""}), "do not load"),
    ],
)
def test_a_bad_backup_is_refused_and_loses_nothing(engine, saved, home, change, cause):
    before = content(engine)
    with pytest.raises(InputError, match=cause):
        restore(engine, home, rewritten(saved, change), overwrite=True)
    assert content(engine) == before


def test_a_cut_or_corrupted_file_is_refused(engine, saved, home):
    whole = saved.read_bytes()
    inside = whole.index(b"tables/rates") + 80
    before = content(engine)
    for data in (b"", whole[: len(whole) // 2], whole[:inside] + b"xxxx" + whole[inside + 4 :]):
        saved.write_bytes(data)
        with pytest.raises(InputError, match="was not restored"):
            restore(engine, home, saved, overwrite=True)
    assert content(engine) == before
