"""The cells of an Excel or OpenDocument workbook, as the text that a CSV file would hold."""

import io
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import date, time

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from app.domain.errors import InputError

_ZIP = b"PK\x03\x04"
#: How .xlsx and .ods files start, and how .xls files do.
MARKS = (_ZIP, b"\xd0\xcf\x11\xe0")

#: A workbook is held in memory whole, and so is the rectangle that a sheet's cells span.
_MAX_BYTES = 200_000_000
_MAX_CELLS = 30_000_000
_FILLED_CELL = re.compile(rb'<(?:\w+:)?c r="([A-Z]{1,3})(\d{1,9})"[^>/]{0,200}>')


def read_sheets(blocks: Iterator[bytes], name: str) -> dict[str, list[list[str]]]:
    """The rows of each visible sheet, from its first, by the sheet's name."""
    data = io.BytesIO()
    for block in blocks:
        data.write(block)
        if data.tell() > _MAX_BYTES:
            raise _too_large(name)
    with _as_workbook(name):
        data.seek(0)
        if data.read(len(_ZIP)) == _ZIP:
            _check_size(zipfile.ZipFile(data), name)
        data.seek(0)
        book = CalamineWorkbook.from_filelike(data)
        return {
            sheet.name: [
                list(map(_text, row))
                for row in book.get_sheet_by_name(sheet.name).to_python(skip_empty_area=False)
            ]
            for sheet in book.sheets_metadata
            if sheet.visible == SheetVisibleEnum.Visible
        }


@contextmanager
def _as_workbook(name: str) -> Iterator[None]:
    try:
        yield
    except (CalamineError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError):
        raise InputError(
            f"{name}: not a workbook that can be read. It may be damaged, locked with a "
            "password, or a zip file of something else"
        ) from None


def _check_size(archive: zipfile.ZipFile, name: str) -> None:
    parts = archive.infolist()
    if any(part.filename.startswith("_journal/") for part in parts):
        raise InputError(
            f"{name}: this is an Inspect log in its zipped form. "
            "`inspect log convert --to json` writes one that --from inspect reads"
        )
    if sum(part.file_size for part in parts) > _MAX_BYTES:
        raise _too_large(name)
    cells = 0
    for part in parts:
        if part.filename.startswith("xl/worksheets/"):
            width = height = 0
            for cell in _FILLED_CELL.finditer(archive.read(part)):
                column = sum((c - 64) * 26**n for n, c in enumerate(reversed(cell[1])))
                width, height = max(width, column), max(height, int(cell[2]))
            cells += width * height
    if cells > _MAX_CELLS:
        raise _too_large(name)


def _too_large(name: str) -> InputError:
    return InputError(
        f"{name}: a workbook may unpack to {_MAX_BYTES // 10**6} MB and span {_MAX_CELLS:,} "
        'cells. Save the sheet as "CSV UTF-8", which has no such limit'
    )


def _text(cell: object) -> str:
    if isinstance(cell, float) and cell.is_integer():
        return str(int(cell))
    return cell.isoformat() if isinstance(cell, date | time) else str(cell)
