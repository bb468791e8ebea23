"""The rows under a header, in CSV as spreadsheets save it and in workbooks."""

import csv
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import islice

from app.domain.errors import InputError
from app.formats.input.columns import Columns, repeated
from app.formats.input.lines import MAX_RECORD, Lines

#: Line numbers, and cells by the header's own labels.
Rows = Iterator[tuple[int, dict[str, str]]]
OnRagged = Callable[[int, str], None] | None

#: The header must be within this many lines of the top.
_HEADER_LINES = 100
_MAX_HEADER = 100_000
_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w"\r\n])"?[,;\t]*\s*', re.IGNORECASE)

# The module's own limit, 128 KiB a cell, is less than a long reply. `Lines` enforces ours.
csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))


class _Search:
    """Looks for the header, and remembers the nearest miss."""

    def __init__(self, name: str, columns: Columns) -> None:
        self._name = name
        self._columns = columns
        self._nearest: tuple[int, list[str]] | None = None

    def is_header(self, line: int, labels: Sequence[str]) -> bool:
        missing = self._columns.missing(self._columns.names(tuple(labels)))
        if len(missing) < len(self._nearest[1] if self._nearest else self._columns.required):
            self._nearest = line, missing
        return any(map(str.strip, labels)) and not missing

    def failure(self) -> InputError:
        wanted = f"The header needs the columns {', '.join(self._columns.required)}"
        wanted += self._columns.advice
        if self._nearest:
            line, missing = self._nearest
            return InputError(
                f"{self._name}, line {line}: missing column: {', '.join(missing)}. {wanted}"
            )
        return InputError(f"{self._name}: no header in the first {_HEADER_LINES} lines. {wanted}")


def csv_rows(lines: Lines, columns: Columns, on_ragged: OnRagged) -> Rows:
    separator, padded = _find_header(lines, columns)
    hint = f"A cell that holds {separator!r} must be in double quotes"
    return _under_header(_cells(lines, separator, padded), lines.name, columns, on_ragged, hint)


def sheet_rows(
    sheets: Mapping[str, list[list[str]]], name: str, columns: Columns, on_ragged: OnRagged
) -> Rows:
    """From the one sheet that has the header."""
    search = _Search(name, columns)
    starts = {}
    for title, rows in sheets.items():
        found = (n for n, row in enumerate(rows[:_HEADER_LINES]) if search.is_header(n + 1, row))
        if (start := next(found, None)) is not None:
            starts[title] = start
    if not starts:
        raise search.failure()
    if len(starts) > 1:
        raise InputError(
            f"{name}: the sheets {' and '.join(map(repr, list(starts)[:2]))} both have the "
            "header. Hide all but one, or save each as a file of its own"
        )
    ((title, start),) = starts.items()
    numbered = islice(enumerate(sheets[title], 1), start, None)
    filled = ((line, cells) for line, cells in numbered if any(map(str.strip, cells)))
    return _under_header(filled, name, columns, on_ragged, "Give every filled column a heading")


def _find_header(lines: Lines, columns: Columns) -> tuple[str, bool]:
    """Stop before the header. Return its separator, and whether spaces pad the separators."""
    separators = _SEPARATORS
    search = _Search(lines.name, columns)
    first = lines.number + 1
    for line in islice(lines, _HEADER_LINES):
        lines.next_record()
        if line.lstrip().startswith('{"'):
            raise InputError(
                f"{lines.name}, line {first}: neither a CSV header nor JSON, "
                f"though line {lines.number} is JSON"
            )
        if len(line) > _MAX_HEADER:
            continue
        if declared := _SEPARATOR_LINE.fullmatch(line):
            separators = declared[1] + _SEPARATORS
        for separator in sorted(separators, key=line.count, reverse=True):
            labels = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if search.is_header(lines.number, labels):
                lines.put_back(line)
                lines.number -= 1
                lines.next_record()
                return separator, line.count(separator + " ") * 2 > line.count(separator)
    raise search.failure()


def _cells(lines: Lines, separator: str, padded: bool) -> Iterator[tuple[int, list[str]]]:
    """The header, and then the rows that hold anything else."""
    # Without `strict`, a quote that is never closed would swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True)
    header: list[str] = []
    try:
        for cells in reader:
            # Files joined end to end repeat their header.
            if (
                not "".join(cells).strip()
                or [cells[0].removeprefix("\ufeff"), *cells[1:]] == header
            ):
                lines.skip_record()
                continue
            header = header or cells.copy()
            yield lines.start, cells
            lines.next_record()
    except csv.Error:
        raise lines.fault(
            "a quoted cell is not closed, or text follows its closing quote. "
            'Put the whole cell in quotes, and double each " inside it'
        ) from None


def _under_header(
    rows: Iterator[tuple[int, list[str]]],
    name: str,
    columns: Columns,
    on_ragged: OnRagged,
    hint: str,
) -> Rows:
    line, header = next(rows)
    names = columns.names(tuple(header))
    if twice := repeated(names):
        raise InputError(f"{name}, line {line}: more than one column is named {twice!r}")
    places = {header[place]: place for place, named in enumerate(names) if named}
    width = max(places.values(), default=-1) + 1
    for line, cells in rows:
        if cells == header:
            continue
        if cause := _misfit(cells, names[:width], columns, hint):
            if on_ragged is None:
                raise InputError(f"{name}, line {line}: {cause}")
            on_ragged(line, cause)
            continue
        # Some spreadsheets leave out a row's trailing empty cells.
        cells += [""] * (width - len(cells))
        yield line, {label: cells[place] for label, place in places.items()}


def _misfit(cells: list[str], names: list[str], columns: Columns, hint: str) -> str | None:
    if len(cells) == len(names):
        return None
    sizes = f"the header has {len(names)} columns but this row has {len(cells)}"
    if any(cell.strip() for cell in cells[len(names) :]):
        return f"{sizes}. {hint}"
    if missing := columns.missing(names[: len(cells)]):
        return f"{sizes}, so it lacks {', '.join(missing)}"
    return None
