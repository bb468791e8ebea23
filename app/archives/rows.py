"""What every reader gives the importer, and the checks on cells that they share."""

import json
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Any, NamedTuple

from app.domain.errors import InputError
from app.domain.key_points import KeyPoints
from app.domain.questions import ALL
from app.domain.replies import Reading
from app.domain.runs import Source
from app.formats.input.lines import position
from app.questions.templates import quote

_MAX_LABEL = 200


class Place(NamedTuple):
    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}, {position(self.line)}"


class QuestionLabels(NamedTuple):
    """What a row says about its question. Each is empty where the row says nothing."""

    class_id: str = ""
    category: str = ""
    expected: str = ""
    language: str = ""
    task: str = ""
    #: As `thresholds_label` writes them.
    thresholds: str = ""


def thresholds_label(thresholds: Mapping[str, float]) -> str:
    """JSON that is alike whenever the thresholds are, and empty if there are none."""
    numbers = {name: float(value) for name, value in thresholds.items()}
    return json.dumps(numbers, sort_keys=True) if numbers else ""


@dataclass(frozen=True, slots=True)
class StatedQuestion:
    """A question as one row states it. `id` may be empty."""

    place: Place
    set_name: str
    id: str
    prompt: str
    labels: QuestionLabels
    key_points: KeyPoints = ()


@dataclass(frozen=True, slots=True)
class Row:
    """One reply that somebody else recorded."""

    question: StatedQuestion
    model: str
    asked_at: datetime
    reading: Reading
    #: The settings that are known. They are part of the series.
    settings: Mapping[str, float | str] = field(default_factory=dict)
    body: bytes = b""
    #: A cell that stood in place of a reply, such as `NULL` or an error. The row is known by it.
    placeholder: str = ""


class FamilyPlace(NamedTuple):
    """What an archive or a model's id says about the model."""

    family: str | None = None
    released: date | None = None
    lab: str | None = None


class Notes:
    """What the user should know about rows that were not bad enough to stop for."""

    def __init__(self) -> None:
        self._rows: Counter[str] = Counter()
        self._first: dict[str, Place | None] = {}

    def add(self, text: str, place: Place | None = None) -> None:
        self._rows[text] += 1
        self._first.setdefault(text, place)

    def __iter__(self) -> Iterator[str]:
        for text, place in self._first.items():
            more = f" and {self._rows[text] - 1:,} more" if self._rows[text] > 1 else ""
            yield f"{place}{more}: {text}" if place else text


@dataclass(frozen=True)
class Archive:
    """Rows to import, and how to treat them. `rows` can be read once."""

    #: What messages call it.
    name: str
    source: Source
    rows: Iterable[Row]
    notes: Notes
    version_of: Callable[[str], FamilyPlace]
    #: A set's questions where the publisher lists them apart, whether or not they were asked.
    listed: Callable[[str], Iterable[StatedQuestion]] = lambda _: ()
    #: A log is the user's to mend, so a doubtful row stops it. A public archive is not.
    is_log: bool = False
    private: bool = False
    #: What a dry run says about the file's fields, once the rows have been read.
    fields: Callable[[], list[str]] = list


@contextmanager
def at(place: object) -> Iterator[None]:
    """Turn the `ValueError` of a bad value into an error that says where it is."""
    try:
        yield
    except ValueError as error:
        raise InputError(f"{place}: {error}") from None


def text(record: Mapping[str, Any], name: str, *, required: bool = False) -> str:
    """A cell as written. A JSON number counts as its digits, and null as empty."""
    value = record.get(name)
    if isinstance(value, bool | list | dict):
        kind = {"list": "a list", "dict": "an object"}.get(type(value).__name__, "true or false")
        raise ValueError(f"{name} must be text, not {kind}")
    if isinstance(value, float):
        # pandas writes a column of whole numbers with a gap in it as 7.0 and NaN.
        value = None if value != value else int(value) if value.is_integer() else value
    cell = "" if value is None else str(value)
    if required and not cell.strip():
        raise ValueError(f"{name} is empty")
    return cell


def label(record: Mapping[str, Any], name: str, *, required: bool = False) -> str:
    """A name or an id, spelt one way, so that labels that look alike do not split a group."""
    words = text(record, name, required=required).split()
    cell = unicodedata.normalize("NFC", " ".join(words))
    if len(cell) > _MAX_LABEL:
        raise ValueError(f"{name} has {len(cell):,} characters, and the limit is {_MAX_LABEL}")
    if not cell.isprintable() and {"Cc", "Cs"} & set(map(unicodedata.category, cell)):
        raise ValueError(f"{name} holds a character that cannot be shown: {quote(cell)}")
    return cell


def category(record: Mapping[str, Any], name: str) -> str:
    cell = label(record, name).lower()
    if cell == ALL:
        raise ValueError(f"{name} cannot be {ALL!r}, which names the rate of a whole set")
    return cell


def number(record: Mapping[str, Any], name: str) -> float | None:
    """A setting such as a temperature, with a decimal point or a decimal comma."""
    cell = label(record, name)
    if not cell:
        return None
    if len(cell) > 30 or not cell.replace(",", ".").replace(".", "", 1).isdecimal():
        raise ValueError(f"{name} must be a number of 0 or more, not {quote(cell)}")
    return float(cell.replace(",", "."))


def comparable(words: str) -> str:
    """Text without what saving it another way can alter: spacing, line ends, composition."""
    return unicodedata.normalize("NFC", " ".join(words.split()))
