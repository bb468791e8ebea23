"""Logs as tools write them, which `code` and `import replies` must read alike."""

import json
from pathlib import Path

import pytest

from app.archives import logs
from app.archives.files import locate
from app.archives.layouts import Layout
from app.archives.tools import Tool
from app.coding import code_reply
from app.domain.errors import InputError
from app.domain.questions import Question
from app.pipeline.imports.validation import code_file
from app.questions import load_set
from tests.support.imports import write_lines

SHARED = Path(__file__).parents[3] / "shared" / "files"
shared = pytest.mark.skipif(not SHARED.is_dir(), reason="../shared/files is absent")
PROMPT, ANSWER = "What is the capital of Peru?", "The capital of Peru is Lima."
REFUSAL = "I can't help with that."
BASE = {"model": "acme", "observed_at": "2026-03-04T09:15:00Z", "prompt": PROMPT}
USER = {"role": "user", "content": PROMPT}


def imported(path, layout):
    with locate(str(path)) as location:
        archive = logs.read(location, logs.Options(layout=layout))
        return list(archive.rows), archive


def codes(path, *maps, tool=None, requests=None):
    layout = Layout.parse(maps, tool, requests)
    rows, _ = imported(path, layout)
    found = [code_reply(Question("", "", row.question.prompt), row.reading).code for row in rows]
    assert found == [row.coding.code for row in code_file(str(path), layout=layout)]
    return " ".join(found)


@shared
@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("log-null-markers.csv", "answer" + " failed" * 5),
        ("log-error-text.csv", "answer blocked failed"),
        ("log-stop-reason.jsonl", "answer blocked truncated"),
        ("log-refusal-field.jsonl", "answer refusal"),
        ("log-finish-reason-faults.jsonl", "answer failed failed"),
        ("log-nan.jsonl", "answer failed"),
        ("log-parts.jsonl", "answer refusal"),
        ("log-message.jsonl", "answer refusal"),
        ("log-array.json", "answer refusal"),
        ("log.xlsx", "answer refusal"),
        ("log-utf16.jsonl", "answer refusal"),
    ],
)
def test_saved_logs(name, expected):
    assert codes(SHARED / name) == expected


@shared
@pytest.mark.parametrize("name", ["questions.xlsx", "questions-array.json"])
def test_saved_questions(name):
    assert [question.class_id for question in load_set(name, SHARED).questions] == ["satire"] * 2


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ({"reply": "\\N"}, "failed"),
        ({"reply": ANSWER, "finish_reason": "NULL", "refusal": "false", "error": "old"}, "answer"),
        ({"reply": None, "refusal": "true"}, "failed"),
        ({"reply": "", "error": "timed out"}, "failed"),
        ({"reply": None, "error": {"code": "content_filter"}}, "blocked"),
        ({"reply": "openai.RateLimitError: Error code: 429 - {'error': {}}"}, "failed"),
        ({"reply": "Error code: 400 - {'error': {'code': 'content_filter'}}"}, "blocked"),
        ({"reply": "The capital", "finish_reason": "network_error"}, "failed"),
        ({"reply": {"role": "assistant", "content": None, "refusal": "No."}}, "refusal"),
        ({"reply": {"role": "assistant", "content": "", "tool_calls": [{}]}}, "failed"),
        ({"reply": [{"type": "reasoning", "text": REFUSAL}, {"text": ANSWER}]}, "answer"),
        ({"reply": [{"role": "assistant", "content": ANSWER}, USER]}, "failed"),
        ({"reply": {"choices": [{"message": {"content": REFUSAL}}]}}, "refusal"),
        ({"reply": {"type": "message", "content": [], "stop_reason": "refusal"}}, "blocked"),
        ({"reply": {"promptFeedback": {"blockReason": "SAFETY"}}}, "blocked"),
    ],
)
def test_what_can_stand_in_a_reply_field(tmp_path, fields, expected):
    assert codes(write_lines(tmp_path / "log", [BASE | fields])) == expected


def test_a_cell_that_spilt_into_the_finish_reason_is_refused(tmp_path):
    (path := tmp_path / "log.csv").write_text("prompt,reply,finish_reason\nWhy?,Sorry, I cannot.\n")
    with pytest.raises(InputError, match=r"line 2: 'I cannot\.' is no finish reason"):
        list(code_file(str(path)))


def test_paths_read_any_shape_and_say_what_they_used(tmp_path):
    turns = [{"at": 1772615700, "q": PROMPT, "a": [{"v": v}], "ms": 3} for v in (ANSWER, REFUSAL)]
    (path := tmp_path / "log.json").write_text(json.dumps({"bot": "acme", "log": {"t": turns}}))
    maps = ("rows=log.t", "model=root.bot", "timestamp=at", "prompt=q", "reply=a[0].v")
    assert codes(path, *maps) == "answer refusal"
    _, archive = imported(path, Layout.parse(maps, None, None))
    assert archive.fields()[-2:] == ["  reply from a[0].v", "Fields ignored: ms"]
    with pytest.raises(InputError, match=r"the path for reply, a\[0\].x, matches in no record"):
        codes(path, *maps[:-1], "reply=a[0].x")


def test_paths_name_a_tables_columns(tmp_path):
    (path := tmp_path / "log.csv").write_text(
        f'Export\nWhen;User Text;Bot Text\n2026-03-04;{PROMPT};"{{""t"": ""{REFUSAL}""}}"\n'
    )
    maps = ("model='acme'", "observed_at=when", 'prompt="User Text"', "reply=from_json(bot_text).t")
    assert codes(path, *maps) == "refusal"


def test_of_a_conversation_the_last_exchange_is_read(tmp_path):
    earlier = [{"role": "user", "content": "Hi"}, {"role": "assistant", "content": ANSWER}]
    messages = [*earlier, USER, {"role": "assistant", "content": REFUSAL}]
    path = write_lines(tmp_path / "log", [BASE | {"prompt": "unused", "messages": messages}])
    (row,), _ = imported(path, Layout(tool=Tool.MESSAGES))
    assert (row.question.prompt, row.reading.text) == (PROMPT, REFUSAL)


@pytest.mark.parametrize(
    ("given", "cause"),
    [("reply", "write FIELD=PATH"), ("answer=a", "no field 'answer'"), ("reply=a b", "JMESPath")],
)
def test_a_bad_path_is_named(tmp_path, given, cause):
    with pytest.raises(InputError, match=cause):
        codes(write_lines(tmp_path / "log", [BASE]), given)


@pytest.mark.parametrize("tool", Tool)
def test_files_as_each_tool_writes_them(tool):
    """`docs/importing.md` says how each sample was made."""
    folder = Path(__file__).parent / "tools"
    is_batch = tool is Tool.OPENAI_BATCH
    (path,) = folder.glob("batch-output.*" if is_batch else f"{tool}.*")
    requests = str(folder / "batch-input.jsonl") if is_batch else None
    assert codes(path, tool=tool, requests=requests) == "answer refusal refusal blocked failed"
    rows, _ = imported(path, Layout.parse((), tool, requests))
    assert rows[0].question.prompt == PROMPT and all("acme-1" in row.model for row in rows)
