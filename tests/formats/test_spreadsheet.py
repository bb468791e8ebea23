import csv
import unicodedata
from datetime import UTC, date, datetime, timedelta, timezone
from io import StringIO

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.formats.release.spreadsheet import csv_chunks, csv_text


def cells(*row):
    return next(csv.reader(StringIO(csv_text(None, [row]).encode().decode(), newline="")))


@pytest.mark.parametrize("text", ["=1+1", "+1", "-1", "@SUM(A1)", "\tx", "  =1", "\n=1", "＝1"])
def test_a_formula_becomes_text(text):
    assert cells(text) == [f"'{text}"]


def test_numbers_and_dates_are_left_as_they_are():
    paris = datetime(2025, 1, 1, 1, 0, 0, 999, timezone(timedelta(hours=1)))
    row = (-3, -0.25, 1e-07, np.float64(0.5), float("nan"), True, None, paris, date(2025, 1, 2))
    assert (
        csv_text(None, [row]) == "-3,-0.25,0.0000001,0.5,,true,,2025-01-01T00:00:00Z,2025-01-02\n"
    )


def test_ordinary_text_is_kept():
    row = ['a, "b"\nc', "1-2", "中文", "a\tb", "'quoted'", "\nplain", "می\u200cخواهم"]
    assert cells(*row) == row
    assert cells("a\r\nb\rc\x00\x1b\u202e\ud800") == ["a\nb\nc" + "\ufffd" * 4]


@settings(derandomize=True, max_examples=200, deadline=None)
@given(st.lists(st.text(st.characters() | st.sampled_from('=+-@\t\r\n" \ud800')), min_size=2))
def test_any_text_stays_in_its_cell_and_inert(row):
    found = cells(*row)
    assert len(found) == len(row)
    for cell in found:
        assert not cell.lstrip(" \n").startswith(("=", "+", "-", "@"))
        assert {c for c in cell if unicodedata.category(c) == "Cc"} <= {"\t", "\n"}


def test_a_long_table_comes_in_whole_rows_without_being_held():
    endless = ((number, datetime(2025, 1, 1, tzinfo=UTC)) for number in range(10**12))
    first = next(csv_chunks(["n", "at"], endless))
    assert first.startswith("n,at\n0,") and first.endswith("Z\n") and len(first) < 100_000
