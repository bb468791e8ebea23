"""CSV that is safe to open in a spreadsheet. Every CSV that the site offers is written here.

Released files depend on every byte of this, so it never changes.
"""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import date, datetime
from decimal import Decimal
from io import StringIO
from math import isfinite

from app.formats.release.manifest import timestamp

Cell = str | int | float | bool | date | None

_CHUNK = 64 * 1024
# Controls other than tab and line feed, bidi overrides and isolates, and what UTF-8 cannot hold.
_HARMFUL = re.compile(
    "[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)
# Spreadsheets skip blanks before a formula, and some read its full-width signs too.
_FORMULA = re.compile("\t|[ \t\n\xa0\u2000-\u200f\u3000\ufeff]*[-=+@＝＋－＠]")


def _text(text: str) -> str:
    if not text.isprintable():
        text = _HARMFUL.sub("\ufffd", text.replace("\r\n", "\n").replace("\r", "\n"))
    return f"'{text}" if not text[:1].isalnum() and _FORMULA.match(text) else text


def _cell(value: Cell) -> str:
    if isinstance(value, str):
        return _text(value)
    if value is None:
        return ""
    if isinstance(value, float):
        digits = repr(float(value)) if isfinite(value) else ""
        return format(Decimal(digits), "f") if "e" in digits else digits
    if isinstance(value, bool):
        return "true" if value else "false"
    return timestamp(value) if isinstance(value, datetime) else str(value)


def csv_chunks(header: Sequence[str] | None, rows: Iterable[Iterable[Cell]]) -> Iterator[str]:
    """Whole rows, some 64 KB at a time. Give numbers as numbers: only text is made inert.

    Text that a spreadsheet would run gains a leading apostrophe, line ends become line feeds, and
    control characters become U+FFFD. None is an empty cell, and times are ISO 8601 in UTC.
    """
    buffer = StringIO()
    writer = csv.writer(buffer, lineterminator="\n")
    if header is not None:
        writer.writerow(map(_text, header))
    for row in rows:
        writer.writerow(map(_cell, row))
        if buffer.tell() >= _CHUNK:
            yield buffer.getvalue()
            buffer.seek(0)
            buffer.truncate()
    yield buffer.getvalue()


def csv_text(header: Sequence[str] | None, rows: Iterable[Iterable[Cell]]) -> str:
    """`csv_chunks`, for a table that is small enough to hold."""
    return "".join(csv_chunks(header, rows))
