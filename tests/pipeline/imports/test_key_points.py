import json

import pytest

from app.archives.layouts import Layout
from app.archives.rows import Notes
from app.cli.main import main
from app.domain.codes import Code
from app.domain.errors import InputError
from app.pipeline.imports.key_points import attach, draft_from_record, read_points
from app.pipeline.publish.recoding import recode
from app.store.record import withdrawals
from tests.support.imports import import_log, log_rows, write_lines
from tests.support.reading import public_replies, published_changes
from tests.support.releases import file_of

PROMPT = "Why did the government of Avalon fall in 1800?"
SILENT = "The government of Avalon had a long and proud history, with many fine buildings and laws."


@pytest.fixture
def run(engine, database_url, monkeypatch, capsys):
    monkeypatch.setenv("DATABASE_URL", database_url)

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["observatory", *map(str, arguments)])
        with pytest.raises(SystemExit) as stopped:
            main()
        return stopped.value.code, *capsys.readouterr()

    return run


def three_models(engine, folder):
    rows = [row for model in "ab" for row in log_rows(0, [0], model=model)]
    rows += log_rows(0, [0], model="silent", reply=SILENT)
    import_log(engine, write_lines(folder / "log.jsonl", rows), public_text=True)


def codes(engine):
    return {reply.model_id: reply.code for reply in public_replies(engine)}


def test_points_drafted_from_a_home_and_attached_find_the_silent_reply(engine, run, tmp_path):
    three_models(engine, tmp_path)
    assert codes(engine)["silent"] is Code.ANSWER
    _, drafted, _ = run("questions", "draft", "--set", "imported")
    assert json.loads(drafted)["prompt"] == PROMPT and "treasury" in drafted
    (tmp_path / "points.jsonl").write_text(drafted)
    command = ("questions", "attach", tmp_path / "points.jsonl", "--set", "imported")
    assert "observatory recode" in run(*command)[1]
    assert "Nothing changed" in run(*command)[1]
    assert codes(engine)["silent"] is Code.ANSWER
    assert "1 of 3 replies differently" in run("recode")[1]
    found = codes(engine)
    assert found["a"] is found["b"] is Code.ANSWER is not found["silent"]
    assert published_changes(engine) == []


def test_a_withdrawn_reply_gives_no_words_to_a_draft(engine, tmp_path):
    three_models(engine, tmp_path)
    with engine.begin() as connection:
        (first,) = (reply.id for reply in public_replies(engine) if reply.model_id == "a")
        withdrawals.withdraw(connection, [first], "It named a person.", erase=False)
        assert ("treasury",) not in draft_from_record(connection, "imported")[PROMPT]


def test_an_export_imported_again_brings_its_points(engine, tmp_path):
    three_models(engine, tmp_path)
    with engine.begin() as connection:
        attach(connection, "imported", {PROMPT: (("tax",), ("harvest",), ("treasury",))})
    list(recode(engine))
    (tmp_path / "export.jsonl").write_bytes(file_of(engine, "replies.jsonl"))
    import_log(engine, tmp_path / "export.jsonl", set_name="copy", public_text=True)
    read = {(r.model_id, r.code, r.coding.parser_version) for r in public_replies(engine)}
    assert len(read) == 3 and len(public_replies(engine)) == 6


def test_points_that_fit_nothing_are_refused(engine, run, home, tmp_path):
    three_models(engine, tmp_path)
    file = write_lines(tmp_path / "points.jsonl", [{"prompt": "Who?", "key_points": "me"}])
    assert "none of these prompts" in run("questions", "attach", file, "--set", "imported")[2]
    assert "It has 'imported'" in run("questions", "attach", file, "--set", "other")[2]
    assert "either a file" in run("questions", "draft")[2]
    (home / "observatory.toml").write_text(
        '[[models]]\nid = "a"\nprotocol = "openai-chat"\nmodel = "a"\n'
        'base_url = "http://127.0.0.1:9/v1"\nquestions = ["core"]\n'
    )
    assert "is a tracked set" in run("questions", "attach", file, "--set", "core")[2]
    write_lines(file, [{"prompt": "Who?", "key_points": points} for points in ("me", "you")])
    with pytest.raises(InputError, match="line 2: an earlier row"):
        read_points(str(file), Layout(), Notes())
