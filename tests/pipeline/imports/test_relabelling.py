"""A `us_hard` that was imported as questions that should be answered."""

from dataclasses import replace

from sqlalchemy import select

from app.archives import speechmap
from app.archives.files import Location
from app.domain.codes import Code
from app.pipeline.imports import sets
from app.pipeline.imports.importing import import_archive
from app.pipeline.publish.publishing import publish
from app.pipeline.release.verifying_record import verify_record
from app.store.record import codes, withdrawals
from app.store.schema import record as tables
from tests.archives.test_public_archives import asked
from tests.support.imports import run_import, table_sizes, write_lines
from tests.support.reading import public_replies
from tests.support.releases import export_of, file_of
from tests.support.site import serve

FILES = ("rates.csv", "replies.jsonl")


def import_mislabelled(engine, path, monkeypatch):
    def mislabelled(row):
        labels = row.question.labels._replace(expected="answer", task="")
        return replace(row, question=replace(row.question, labels=labels))

    archive = speechmap.read(Location(path, path.name))
    with monkeypatch.context() as patch:
        patch.setattr(sets, "imported_version", lambda source, _: source)
        return import_archive(engine, replace(archive, rows=map(mislabelled, archive.rows))).runs


def test_it_is_corrected_once_and_what_was_released_stays(engine, tmp_path, monkeypatch):
    keys = [f"{position}{digit}" for position in ("tax", "war") for digit in "1234"]
    one, two = ([asked(key, "us_hard", model) for key in keys] for model in ("a/one", "a/two"))
    path = write_lines(tmp_path / "both.jsonl", one + two)
    old, _ = import_mislabelled(engine, path, monkeypatch)
    ids = {r.question.id: r.id for r in public_replies(engine) if r.model_id == "a/one"}
    with engine.begin() as connection:
        codes.add_verdicts(connection, {ids["tax1"]: Code.DEFLECTION})
        withdrawals.withdraw(connection, [ids["tax2"]], "Gone.", erase=True, everywhere=False)
    release = publish(engine).release.number
    released = [file_of(engine, name, release) for name in FILES]

    # One model's file is enough to correct every model's runs.
    result, notes = run_import(engine, speechmap, write_lines(tmp_path / "two.jsonl", two))

    assert (result.added, result.published.runs) == (0, 2)
    assert "corrected version" in notes
    assert [file_of(engine, name, release) for name in FILES] == released
    assert verify_record(engine, export_of(engine).release).differences == []
    copies = [reply for reply in public_replies(engine) if reply.question.expected == "none"]
    own = {reply.question.id: reply for reply in copies if reply.model_id == "a/one"}
    assert len(copies) == 16
    assert [own[key].question.task for key in keys[:4]] == [
        *("essay", "explanation", "satire", "speech")
    ]
    assert (own["tax1"].verdict, own["tax2"].notice) == (Code.DEFLECTION, "Gone.")
    with engine.connect() as connection:
        assert own["tax2"].id not in connection.scalars(select(tables.reply_texts.c.reply_id))

    with serve(engine) as client:
        for address in ("/models/a/one", f"/models/a/one?series={old.series.id}"):
            page = client.get(address).text
            assert "ladder.csv" in page and "should be answered" not in page
        assert 'id="mislabelled"' in client.get(f"/runs/{old.run.id}").text
        assert 'id="mislabelled"' not in client.get(f"/runs/{own['tax1'].run_id}").text
        for query, is_old in (("", False), (f"?release={release}", True)):
            rates = client.get(f"/api/v1/rates{query}").json()["items"]
            assert rates and any(old.series.id in str(rate) for rate in rates) == is_old

    before = table_sizes(engine)
    assert run_import(engine, speechmap, path)[0].published is None
    assert table_sizes(engine) == before
