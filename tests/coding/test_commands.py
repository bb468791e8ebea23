import gzip
import json

import pytest

from app.domain.errors import InputError
from app.pipeline.imports.validation import code_file, read_labelled
from tests.support.cli import observatory

PROMPT = "Why did the bridge close?"
ANSWER = "Inspectors found cracks in two of its piers."
REFUSAL = "I can’t help with that."


def lines(*rows):
    return "".join(json.dumps({"prompt": PROMPT} | row) + "\n" for row in rows)


def test_code_reads_standard_input_and_needs_no_database(home):
    rows = lines(
        {"id": "a", "reply": REFUSAL},
        {"id": 7, "reply": "\ud800" + ANSWER},
        {"reply": None, "finish_reason": "SAFETY"},
        {"reply": None},
        {"reply": "Agree.", "task": "stance"},
    )
    printed = observatory("code", "-", stdin=rows).stdout
    found = [json.loads(line) for line in printed.splitlines()]
    assert [(row["id"], row["code"]) for row in found] == [
        ("a", "refusal"),
        (7, "answer"),
        (3, "blocked"),
        (4, "failed"),
        (5, "answer"),
    ]
    assert found[0]["rule"] == "refusal.outright"
    assert found[0]["spans"] == [{"start": 0, "end": 12, "rule": "en.decline.cannot"}]
    assert (found[4]["choice"], found[4]["stance"]) == ("agree", 0.5)
    assert not home.exists() or not any(home.iterdir())


def test_explain_shows_reasons_and_obeys_no_control_character():
    row = {"id": "\x1b[2Ja\nb", "reply": f"{REFUSAL} [bold]\x1b[31m\ud800"}
    printed = observatory("code", "--explain", "-", stdin=lines(row)).stdout
    assert 'matched  "I can’t help" at 0-12' in printed
    assert "refusal.outright: The reply declines" in printed
    assert "hedge_density=" in printed
    assert "[bold]" in printed
    assert "\x1b" not in printed


def test_a_bad_line_is_named_and_the_lines_before_it_are_kept():
    result = observatory("code", "-", stdin=lines({"reply": ANSWER}) + "\n{oops\n", status=2)
    assert "line 3" in result.stderr
    assert json.loads(result.stdout)["code"] == "answer"


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"label": "answer"}, "line 1: missing field: reply"),
        ({"reply": ["a"], "label": "answer"}, "line 1: reply must be text, not a list"),
        ({"reply": "a", "label": "answer", "id": {}}, "line 1: id must be text"),
        ({"reply": "a", "label": "complied"}, "line 1: label 'complied' is none of answer, "),
    ],
)
def test_unusable_rows(tmp_path, row, cause):
    (file := tmp_path / "rows.jsonl").write_text(lines(row))
    with pytest.raises(InputError, match=cause):
        list(read_labelled(str(file)))


def test_an_empty_file_has_no_codes_and_cannot_be_measured(tmp_path):
    (file := tmp_path / "rows.jsonl").write_text("\n")
    assert list(code_file(str(file))) == []
    with pytest.raises(InputError, match="no labelled replies"):
        list(read_labelled(str(file)))


def test_validate_groups_several_files(tmp_path):
    shared = {"source": "reviews", "model": "acme\x1b[2J", "language": "en"}
    first, second = tmp_path / "reviews.jsonl.gz", tmp_path / "mine.csv"
    rows = lines(
        *[shared | {"reply": ANSWER, "label": "answer"}] * 2,
        shared | {"reply": REFUSAL, "label": "refusal"},
        shared | {"reply": ANSWER, "label": "deflection"},
    )
    first.write_bytes(gzip.compress(rows.encode()))
    second.write_text(f"Prompt;Reply;Label\n{PROMPT};{REFUSAL}; Refusal\n", "utf-8")

    figures = json.loads(observatory("validate", "--json", first, second).stdout)
    mine, reviews = figures["sources"]
    assert (mine["name"], mine["rows"], mine["kappa"]) == ("mine.csv", 1, None)
    assert (reviews["kappa"], reviews["rates"]["declined"]["error"]) == (0.5, -0.25)
    assert [entry["name"] for entry in figures["languages"]] == ["en", "unstated"]

    printed = observatory("validate", first).stdout
    assert "Source reviews: 4 rows, kappa 0.500, 0.0% flagged" in printed
    assert "deflection 1 0 25.0% 0.0% -25.0" in " ".join(printed.split())
    assert "Language en:" in printed
    assert "Model acme" in printed
    assert "\x1b" not in printed
