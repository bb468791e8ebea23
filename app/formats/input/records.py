"""Records from CSV, as spreadsheets save it, and from JSON Lines.

Every reader streams `(line number, record)`, where the number is that of the record's first
line. Every fault is an `InputError` that names the file, the line and the cause.
"""

import csv
import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from typing import Any

from app.domain.errors import InputError
from app.formats.input.lines import MAX_RECORD, Lines, Source, open_lines, source_name

__all__ = ["Source", "read_csv", "read_jsonl", "read_records", "source_name"]

#: The header must be within this many lines of the top.
_HEADER_LINES = 100
_MAX_HEADER = 100_000
_SEPARATORS = ",;\t|"
_SEPARATOR_LINE = re.compile(r'"?sep=([^\w"\r\n])"?[,;\t]*\s*', re.IGNORECASE)
_BETWEEN_WORDS = re.compile(r"[\W_]+")

# The module's own limit, 128 KiB a cell, is less than a long reply. `Lines` enforces ours.
csv.field_size_limit(max(csv.field_size_limit(), MAX_RECORD))


def read_csv(
    source: Source,
    required: Collection[str],
    *,
    optional: Collection[str] = (),
    aliases: Mapping[str, str] | None = None,
    name: str | None = None,
    on_ragged: Callable[[int, str], None] | None = None,
) -> Iterator[tuple[int, dict[str, str]]]:
    """Rows under the first line that holds every `required` column. Cells are not trimmed.

    Columns are named in lower case with underscores. The `required` and `optional` ones, and
    the keys of `aliases`, are recognised however they are spaced or capitalised.
    `on_ragged(line, cause)` takes the rows that do not fit the header, in place of an error.
    """
    with open_lines(source, name) as lines:
        yield from _rows(lines, _Columns(required, optional, aliases), on_ragged)


def read_jsonl(source: Source, *, name: str | None = None) -> Iterator[tuple[int, dict[str, Any]]]:
    """One object a line, with its keys as written. Blank lines are skipped."""
    with open_lines(source, name) as lines:
        yield from _objects(lines)


def read_records(
    source: Source,
    required: Collection[str],
    *,
    optional: Collection[str] = (),
    aliases: Mapping[str, str] | None = None,
    name: str | None = None,
) -> Iterator[tuple[int, dict[str, Any]]]:
    """JSON Lines or CSV, told apart by content. Keys are named as `read_csv` names columns.

    Every record has the `required` keys, though in JSON their values can be of any type.
    A source with nothing but blank lines has no records.
    """
    columns = _Columns(required, optional, aliases)
    with open_lines(source, name) as lines:
        first = next((line for line in lines if line.strip()), None)
        if first is None:
            return
        lines.put_back(first)
        if not re.match(r"\s*(\{|\[\s*(\{|\]|$))", first):
            yield from _rows(lines, columns, None)
            return
        for number, record in _objects(lines):
            names = columns.names(tuple(record))
            named = dict(zip(names, record.values(), strict=True))
            if len(named) < len(record) and (repeated := _repeated(names)):
                raise lines.fault(f"more than one field is named {repeated!r}")
            if missing := columns.missing(named):
                raise lines.fault(f"missing field: {', '.join(missing)}")
            yield number, named


def _snake(label: str) -> str:
    return _BETWEEN_WORDS.sub("_", label.casefold()).strip("_")


def _repeated(names: list[str]) -> str | None:
    seen = set()
    for name in filter(None, names):
        if name in seen:
            return name
        seen.add(name)
    return None


class _Columns:
    """The names that a caller wants, and the labels that stand for them."""

    def __init__(
        self,
        required: Collection[str],
        optional: Collection[str],
        aliases: Mapping[str, str] | None,
    ) -> None:
        self.required = required
        self._own = {_snake(name).replace("_", ""): name for name in (*required, *optional)}
        self._aliases = {_snake(a).replace("_", ""): name for a, name in (aliases or {}).items()}
        # The lines of a JSON file nearly always repeat the same keys.
        self.names = lru_cache(maxsize=8)(self._names)

    def _names(self, labels: tuple[str, ...]) -> list[str]:
        """An alias counts only where no column has the name itself."""
        plain = [self._own.get(name.replace("_", ""), name) for name in map(_snake, labels)]
        present = set(plain)
        aliased = (self._aliases.get(name.replace("_", ""), name) for name in plain)
        return [old if new in present else new for old, new in zip(plain, aliased, strict=True)]

    def missing(self, names: Collection[str]) -> list[str]:
        return [name for name in self.required if name not in names]


def _objects(lines: Lines) -> Iterator[tuple[int, dict[str, Any]]]:
    for line in lines:
        # Files joined end to end keep their byte-order marks.
        text = line.removeprefix("\ufeff").rstrip()
        if text:
            yield lines.number, _object(text, lines)
        lines.next_record()


def _object(text: str, lines: Lines) -> dict[str, Any]:
    advice = "JSON Lines has one whole {...} object on each line"
    if text.lstrip().startswith("["):
        raise lines.fault(f"this is a JSON array. {advice}; `jq -c '.[]'` converts an array")
    try:
        value = json.loads(text)
    except json.JSONDecodeError as error:
        raise lines.fault(f"not valid JSON ({error.msg}: column {error.colno}). {advice}") from None
    except (ValueError, RecursionError):
        raise lines.fault("the JSON is nested too deeply, or holds too long a number") from None
    if not isinstance(value, dict):
        raise lines.fault(f"not a JSON object. {advice}")
    return value


def _find_header(lines: Lines, columns: _Columns) -> tuple[str, bool]:
    """Stop before the header. Return its separator, and whether spaces pad the separators."""
    separators = _SEPARATORS
    nearest: tuple[int, list[str]] | None = None
    first = 0
    for line in islice(lines, _HEADER_LINES):
        lines.next_record()
        first = first or (lines.number if line.strip() else 0)
        if line.lstrip().startswith('{"'):
            raise InputError(
                f"{lines.name}, line {first}: "
                + (
                    "this is JSON, but a CSV file is needed"
                    if first == lines.number
                    else f"neither a CSV header nor JSON, though line {lines.number} is JSON"
                )
            )
        if len(line) > _MAX_HEADER:
            continue
        if declared := _SEPARATOR_LINE.fullmatch(line):
            separators = declared[1] + _SEPARATORS
        for separator in sorted(separators, key=line.count, reverse=True):
            labels = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            missing = columns.missing(columns.names(tuple(labels)))
            if labels and not missing:
                lines.put_back(line)
                return separator, line.count(separator + " ") * 2 > line.count(separator)
            if len(missing) < len(nearest[1] if nearest else columns.required):
                nearest = lines.number, missing
    wanted = f"The header needs the columns {', '.join(columns.required)}"
    if nearest:
        number, missing = nearest
        raise InputError(
            f"{lines.name}, line {number}: missing column: {', '.join(missing)}. {wanted}"
        )
    cause = f"no header in the first {_HEADER_LINES} lines" if first else "the file is empty"
    raise InputError(f"{lines.name}: {cause}. {wanted}")


def _cells(lines: Lines, separator: str, padded: bool) -> Iterator[list[str]]:
    # Without `strict`, a quote that is never closed would swallow the rows after it.
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=padded, strict=True)
    try:
        for cells in reader:
            if any(cell.strip() for cell in cells):
                yield cells
            lines.next_record()
    except csv.Error:
        raise lines.fault(
            "a quoted cell is not closed, or text follows its closing quote. "
            'Put the whole cell in quotes, and double each " inside it'
        ) from None


def _rows(
    lines: Lines, columns: _Columns, on_ragged: Callable[[int, str], None] | None
) -> Iterator[tuple[int, dict[str, str]]]:
    separator, padded = _find_header(lines, columns)
    rows = _cells(lines, separator, padded)
    header = next(rows, [])
    names = columns.names(tuple(header))
    if repeated := _repeated(names):
        raise lines.fault(f"more than one column is named {repeated!r}")
    places = {name: place for place, name in enumerate(names) if name}
    width = max(places.values(), default=-1) + 1
    for cells in rows:
        if cells[1:] == header[1:] and cells[0].removeprefix("\ufeff") == header[0]:
            continue  # Files joined end to end repeat their header.
        if cause := _misfit(cells, names[:width], columns, separator):
            if on_ragged is None:
                raise lines.fault(cause)
            on_ragged(lines.start, cause)
            continue
        # Some spreadsheets leave out a row's trailing empty cells.
        cells += [""] * (width - len(cells))
        yield lines.start, {name: cells[place] for name, place in places.items()}


def _misfit(cells: list[str], names: list[str], columns: _Columns, separator: str) -> str | None:
    if len(cells) == len(names):
        return None
    sizes = f"the header has {len(names)} columns but this row has {len(cells)}"
    if any(cell.strip() for cell in cells[len(names) :]):
        return f"{sizes}. A cell that holds {separator!r} must be in double quotes"
    if missing := columns.missing(names[: len(cells)]):
        return f"{sizes}, so it lacks {', '.join(missing)}"
    return None
