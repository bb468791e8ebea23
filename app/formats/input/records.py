"""The one reader of users' tables: CSV, workbooks, JSON Lines and JSON, told apart by content.

Every function streams `(number, record)`. The number is that of the record's first line, or of
its place in a JSON array, and `position` words it. Every fault is an `InputError` that names the
file, the place and the cause.
"""

import re
from collections.abc import Collection, Iterator, Mapping
from typing import Any

from app.domain.errors import InputError
from app.formats.input import workbooks
from app.formats.input.columns import Columns, repeated
from app.formats.input.json_values import Objects, objects_by_line, objects_in_turn
from app.formats.input.lines import MAX_RECORD, Lines, Source, open_blocks, position, source_name
from app.formats.input.tables import OnRagged, csv_rows, sheet_rows

__all__ = [
    "Source",
    "named",
    "position",
    "read_as_written",
    "read_jsonl",
    "read_records",
    "read_table",
    "source_name",
]

#: The most characters in a JSON object that holds all the rows, and so is read whole.
MAX_DOCUMENT = 256_000_000

_ARRAY = re.compile(r"\s*\[\s*(\{|\]|$)")
#: An object whose first line leaves it open, as indented JSON does.
_INDENTED = re.compile(r"\s*\{[ \t]*[\r\n]")


def read_records(
    source: Source,
    required: Collection[str],
    *,
    optional: Collection[str] = (),
    aliases: Mapping[str, str] | None = None,
    name: str | None = None,
) -> Objects:
    """Records with the `required` keys. In JSON their values can be of any type.

    Keys are named in lower case with underscores. The `required` and `optional` ones, and the
    keys of `aliases`, are recognised however they are spaced or capitalised. A table starts at
    the first line that holds every required column, and its cells are not trimmed. A source with
    nothing but blank lines has no records.
    """
    name, columns = name or source_name(source), Columns(required, optional, aliases)
    for number, record in read_as_written(source, columns, name):
        try:
            yield number, named(record, columns)
        except ValueError as error:
            raise InputError(f"{name}, {position(number)}: {error}") from None


def read_table(
    source: Source,
    required: Collection[str],
    *,
    optional: Collection[str] = (),
    aliases: Mapping[str, str] | None = None,
    name: str | None = None,
    on_ragged: OnRagged = None,
) -> Iterator[tuple[int, dict[str, str]]]:
    """As `read_records`, where every value is text, and an empty file is a fault.

    `on_ragged(number, cause)` takes the rows that do not fit the header, in place of an error.
    """
    name, columns = name or source_name(source), Columns(required, optional, aliases)
    for number, record in read_as_written(source, columns, name, on_ragged, may_be_empty=False):
        try:
            cells = named(record, columns)
            for key in (*required, *optional):
                if isinstance(cells.get(key), list | dict):
                    raise ValueError(f"{key} must be text, as in a spreadsheet's cell")
        except ValueError as error:
            if on_ragged is None:
                raise InputError(f"{name}, {position(number)}: {error}") from None
            on_ragged(number, str(error))
            continue
        # NaN, from pandas, is the one value that differs from itself.
        yield number, {k: "" if v is None or v != v else str(v) for k, v in cells.items()}


def read_jsonl(source: Source, *, name: str | None = None) -> Objects:
    """JSON Lines alone, with keys as written: for files that this program wrote."""
    name = name or source_name(source)
    with open_blocks(source, name) as (_, blocks):
        yield from objects_by_line(Lines(blocks, name))


def read_as_written(
    source: Source,
    columns: Columns,
    name: str,
    on_ragged: OnRagged = None,
    *,
    may_be_empty: bool = True,
    documents: bool = False,
) -> Objects:
    """Records under the file's own labels. `documents` allows objects up to `MAX_DOCUMENT`."""
    with open_blocks(source, name) as (head, blocks):
        if head in workbooks.MARKS:
            yield from sheet_rows(workbooks.read_sheets(blocks, name), name, columns, on_ragged)
            return
        lines = Lines(blocks, name)
        start = _first_text(lines)
        if not start:
            if not may_be_empty:
                wanted = ", ".join(columns.required)
                raise InputError(
                    f"{name}: the file is empty. The header needs the columns {wanted}"
                )
        elif _ARRAY.match(start) or _INDENTED.match(start) or (documents and start[0] == "{"):
            yield from objects_in_turn(lines, MAX_DOCUMENT if documents else MAX_RECORD)
        elif start[0] == "{":
            yield from objects_by_line(lines)
        else:
            yield from csv_rows(lines, columns, on_ragged)


def named(record: Mapping[str, Any], columns: Columns) -> dict[str, Any]:
    """A record under the caller's names, or `ValueError`."""
    names = columns.names(tuple(record))
    found = dict(zip(names, record.values(), strict=True))
    if len(found) < len(record) and (twice := repeated(names)):
        raise ValueError(f"more than one field is named {twice!r}")
    if missing := columns.missing(found):
        raise ValueError(f"missing field: {', '.join(missing)}{columns.advice}")
    return found


def _first_text(lines: Lines) -> str:
    """Pass the blank lines at the top, and show how the text starts without using it up."""
    text = ""
    while block := lines.block():
        text += block
        space = len(text) - len(text.lstrip())
        blank = text[: max(text.rfind("\n", 0, space), text.rfind("\r", 0, space)) + 1]
        lines.number += blank.count("\n") + blank.count("\r") - blank.count("\r\n")
        text = text[len(blank) :]
        lines.skip_record(len(blank))
        if len(text) > MAX_RECORD:
            raise lines.too_long(MAX_RECORD)
        if len(text.lstrip()) > 100 or "\n" in text:
            break
    lines.put_back(text)
    return text.lstrip()
