import csv
import gzip
import io
import json
import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.domain.errors import InputError
from app.formats.input.lines import MAX_RECORD
from app.formats.input.records import read_csv, read_jsonl, read_records

COLUMNS = ("model_id", "reply")
ROWS = [{"model_id": "a", "reply": "Oui, déjà; ça"}, {"model_id": "b", "reply": "no"}]
CLEAN = 'model_id,reply\na,"Oui, déjà; ça"\nb,no\n'


def stream(content):
    return io.BytesIO(content.encode() if isinstance(content, str) else content)


def read(content, **options):
    return list(read_records(stream(content), COLUMNS, name="log", **options))


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r").rstrip(),
        gzip.compress(CLEAN.encode(), mtime=0),
        'model_id;reply\na;"Oui, déjà; ça"\nb;no\n',
        "model_id\treply\na\tOui, déjà; ça\nb\tno\n",
        "sep=^\nmodel_id^reply\na^Oui, déjà; ça\nb^no\n",
        CLEAN.replace("model_id,reply", '" Model-ID ",REPLY'),
        CLEAN.replace("model_id", "modelId"),
        'model_id, reply\na, "Oui, déjà; ça"\nb, no\n',
        'Replies; by "model_id, 2026\n,\n\n' + CLEAN,
        'model_id,reply,,\n,,,\na,"Oui, déjà; ça",,\n \nb,no\n',
        ',model_id,reply\n0,a,"Oui, déjà; ça"\n1,b,no\n',
        'model_id,reply\na,"Oui, déjà; ça"\n\ufeffmodel_id,reply\nb,no\n',
        "\ufeff\n" + "\r\n\r\n".join(map(json.dumps, ROWS)),
        '{"Model ID": "a", "Reply": "Oui, déjà; ça"}\n\ufeff{"model_id": "b", "reply": "no"}',
    ],
)
def test_the_ways_of_saving_a_file_read_alike(content):
    assert [record for _, record in read(content)] == ROWS


def test_a_record_is_numbered_by_its_first_line():
    found = read('Title\n\nmodel_id,reply\na,"one\n\ntwo"\n\nb,no\n')
    assert [(line, row["reply"]) for line, row in found] == [(4, "one\n\ntwo"), (8, "no")]
    assert [line for line, _ in read_jsonl(stream('\n{"A": 1}\n\n{}'))] == [2, 4]


def test_trailing_optional_cells_may_be_left_out():
    assert read("model_id,reply,My Note\na,b\n") == [
        (2, {"model_id": "a", "reply": "b", "my_note": ""})
    ]


def test_an_alias_gives_way_to_the_name_itself():
    aliases = {"response": "reply"}
    assert read("model_id,Response\na,b", aliases=aliases)[0][1]["reply"] == "b"
    assert read("model_id,response,reply\na,b,c", aliases=aliases)[0][1]["reply"] == "c"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("Title\nmodel_id,text\n", "log, line 2: missing column: reply"),
        ("x,y\n1,2\n", "log: no header in the first 100 lines"),
        ("model_id,reply,Reply\n", "line 1: more than one column is named 'reply'"),
        (CLEAN + "c,yes, indeed\n", "line 4: the header has 2 columns but this row has 3"),
        (CLEAN + "c\n", "line 4: .* lacks reply"),
        (CLEAN + 'c,"open\nd,e\n', "line 4: a quoted cell is not closed"),
        (CLEAN.encode("cp1252"), "line 2: not UTF-8"),
        (CLEAN.encode("utf-16"), "line 1: not UTF-8"),
        (CLEAN.encode() + b"c,d\n" * 5000 + b"\xff", "line 5004: not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-6], "gzip data is damaged"),
        (json.dumps(ROWS[0]) + "\n\n{oops}", "line 3: not valid JSON"),
        (json.dumps(ROWS[0]) + "\n7", "line 2: not a JSON object"),
        ("# note\n" + json.dumps(ROWS[0]), "line 1: neither a CSV header nor JSON"),
        (json.dumps(ROWS, indent=2), "line 1: this is a JSON array"),
        ('{"model_id": 1}', "line 1: missing field: reply"),
        ('{"model_id": 1, "reply": 2, "Reply": 3}', "more than one field is named 'reply'"),
        ('{"a":' * 200_000, "line 1: the JSON is nested too deeply"),
    ],
    ids=lambda value: repr(value)[:30],
)
def test_a_fault_is_named_with_its_line(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


def test_a_long_cell_is_read_but_a_record_has_a_limit():
    assert len(read("model_id,reply\na," + "x" * 500_000)[0][1]["reply"]) == 500_000
    lines = ("x" * 999 + "\n") * (MAX_RECORD // 1000)
    with pytest.raises(InputError, match="line 2: the record is longer than the limit"):
        read(f'model_id,reply\na,"{lines}"')


def test_ragged_rows_can_be_collected():
    ragged = []
    content = stream("model_id,reply\na,b,c\nd,e\nf\n")
    rows = read_csv(content, COLUMNS, on_ragged=lambda line, _: ragged.append(line))
    assert [line for line, _ in rows] == [3]
    assert ragged == [2, 4]


def test_paths_and_standard_input(tmp_path, monkeypatch):
    (tmp_path / "log").write_bytes(gzip.compress(CLEAN.encode(), mtime=0))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(stream(CLEAN)))
    assert list(read_csv(tmp_path / "log", COLUMNS)) == list(read_csv("-", COLUMNS)) == read(CLEAN)
    for path in (tmp_path, tmp_path / "absent"):
        with pytest.raises(InputError, match=f"{path.name}: cannot be read"):
            list(read_jsonl(path))


def test_memory_does_not_grow_with_the_file():
    content = stream("model_id,reply\n" + f"a,{'x' * 2000}\n" * 5000)
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_csv(content, COLUMNS)) == 5000
        assert tracemalloc.get_traced_memory()[1] < 2_000_000
    finally:
        tracemalloc.stop()


@settings(derandomize=True, max_examples=60, deadline=None)
@given(st.lists(st.text('ab ,;\t"\r\n\0\u2028é{')), st.sampled_from(",;\t"))
def test_any_text_survives_being_saved(replies, separator):
    rows = [{"model_id": "m", "reply": reply} for reply in replies]
    saved = io.StringIO(newline="")
    writer = csv.DictWriter(saved, COLUMNS, delimiter=separator)
    writer.writeheader()
    writer.writerows(rows)
    lines = "\n".join(json.dumps(row, ensure_ascii=False) for row in rows)
    assert [row for _, row in read(saved.getvalue())] == [row for _, row in read(lines)] == rows
