import csv
import gzip
import io
import json
import tracemalloc
import zipfile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.domain.errors import InputError
from app.formats.input.lines import MAX_RECORD
from app.formats.input.records import read_jsonl, read_records, read_table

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
        CLEAN.encode("utf-16"),
        json.dumps(ROWS),
        json.dumps(ROWS, indent=2).replace("\n", "\r\n").encode("utf-16"),
        "\n".join(json.dumps(row, indent=1) for row in ROWS),
        json.dumps(ROWS[:1]) + json.dumps(ROWS[1:]),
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
        (CLEAN.encode() + b"c,d\n" * 5000 + b"\xff", "line 5004: not UTF-8"),
        (gzip.compress(CLEAN.encode(), mtime=0)[:-6], "gzip data is damaged"),
        (json.dumps(ROWS[0]) + "\n\n{oops}", "line 3: not valid JSON"),
        (json.dumps(ROWS[0]) + "\n7", "line 2: not a JSON object"),
        ("# note\n" + json.dumps(ROWS[0]), "line 1: neither a CSV header nor JSON"),
        (json.dumps(ROWS, indent=2)[:-2], "line 9: not valid JSON .the array lacks"),
        (json.dumps(ROWS, indent=2).replace('"no"', "no"), "line 8: not valid JSON"),
        (json.dumps([ROWS[0], 7]), "item 2: not a JSON object"),
        (json.dumps([ROWS[0], {"reply": ""}]), "item 2: missing field: model_id"),
        (b"PK\x03\x04 and no more", "not a workbook"),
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


@pytest.mark.parametrize("start", ["", CLEAN, json.dumps(ROWS[0]), "[" + json.dumps(ROWS[0])])
def test_endless_blank_lines_are_refused(start, monkeypatch):
    monkeypatch.setattr("app.formats.input.lines.MAX_BLANK_LINES", 20_000)
    blank = gzip.compress(b"\n" * 1_000_000)
    with pytest.raises(InputError, match="too much blank space"):
        read(gzip.compress(start.encode()) + blank * 2000)


def test_an_array_on_one_line_may_be_longer_than_a_record():
    rows = [{"model_id": str(n), "reply": 'é"\\' * 70_001} for n in range(13)]
    assert len(json.dumps(rows)) > MAX_RECORD
    assert read(json.dumps(rows)) == list(enumerate(rows, 1))


def workbook(**sheets):
    """The least that makes an .xlsx file. Each sheet maps cells, such as B2, to text."""
    data = io.BytesIO()
    with zipfile.ZipFile(data, "w") as file:
        kind = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
        links = (
            f'<Relationship Id="{n}" Type="{kind}/worksheet" Target="worksheets/{n}.xml"/>'
            for n in sheets
        )
        file.writestr(
            "xl/_rels/workbook.xml.rels", f"<Relationships>{''.join(links)}</Relationships>"
        )
        book = f'<Relationship Id="b" Type="{kind}/officeDocument" Target="xl/workbook.xml"/>'
        file.writestr("_rels/.rels", f"<Relationships>{book}</Relationships>")
        listed = "".join(f'<sheet name="{name}" r:id="{name}"/>' for name in sheets)
        file.writestr(
            "xl/workbook.xml", f'<workbook xmlns:r="{kind}"><sheets>{listed}</sheets></workbook>'
        )
        for name, cells in sheets.items():
            row = "".join(f'<c r="{at}" t="str"><v>{text}</v></c>' for at, text in cells.items())
            sheet = f"<worksheet><sheetData><row>{row}</row></sheetData></worksheet>"
            file.writestr(f"xl/worksheets/{name}.xml", sheet)
    return data.getvalue()


def test_a_workbook_is_read_from_the_sheet_that_has_the_header():
    cells = {"A1": "Title", "B3": "Model ID", "C3": "Reply", "B5": "b", "C5": "no"}
    assert read(workbook(notes={"A1": "Read me"}, log=cells)) == [(5, ROWS[1])]
    with pytest.raises(InputError, match="the sheets 'may' and 'june' both have the header"):
        read(workbook(may=cells, june=cells))
    with pytest.raises(InputError, match="span 30,000,000 cells"):
        read(workbook(log=cells | {"XFD1048576": "stray"}))


def test_ragged_rows_can_be_collected():
    ragged = []
    content = stream("model_id,reply\na,b,c\nd,e\nf\n")
    rows = read_table(content, COLUMNS, on_ragged=lambda line, _: ragged.append(line))
    assert [line for line, _ in rows] == [3]
    assert ragged == [2, 4]


def test_paths_and_standard_input(tmp_path, monkeypatch):
    (tmp_path / "log").write_bytes(gzip.compress(CLEAN.encode(), mtime=0))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(stream(CLEAN)))
    assert (
        list(read_table(tmp_path / "log", COLUMNS)) == list(read_table("-", COLUMNS)) == read(CLEAN)
    )
    for path in (tmp_path, tmp_path / "absent"):
        with pytest.raises(InputError, match=f"{path.name}: cannot be read"):
            list(read_jsonl(path))


def test_memory_does_not_grow_with_the_file():
    content = stream("model_id,reply\n" + f"a,{'x' * 2000}\n" * 5000)
    tracemalloc.start()
    try:
        assert sum(1 for _ in read_table(content, COLUMNS)) == 5000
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
