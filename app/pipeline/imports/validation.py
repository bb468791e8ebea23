"""Code the replies in a file, and measure the codes against labels. Needs no database."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from pathlib import PurePath
from typing import Any
from unicodedata import normalize

from app.archives.own_rows import is_own, kind_of, thresholds_of
from app.archives.rows import at
from app.coding import code_reply, reading_from_text
from app.domain.codes import OBSERVED, Code, Coding
from app.domain.errors import InputError
from app.domain.questions import Question
from app.domain.replies import Kind, Reading
from app.formats.input.records import read_records, source_name
from app.stats.agreement import Agreement, agreement

GROUPINGS = ("source", "language", "model")
_OPTIONAL = ("id", "finish_reason", "task", *GROUPINGS)
_LABELS = {code.value: code for code in OBSERVED if code is not Code.FLAGGED}
_UNSTATED = "unstated"


@dataclass(frozen=True, slots=True)
class Coded:
    """One record of a file, with its code. `id` is the line number if the record has none."""

    id: str | int
    place: str
    record: Mapping[str, Any]
    prompt: str
    reply: str
    coding: Coding


@dataclass(frozen=True, slots=True)
class Labelled:
    """A label and a code for the same reply, and the reply's group under each of `GROUPINGS`."""

    label: Code
    code: Code
    prompt: str
    groups: Mapping[str, str]


def _text(record: Mapping[str, Any], field: str, place: str) -> str:
    value = record.get(field)
    if value is not None and not isinstance(value, str):
        raise InputError(f"{place}: {field} must be text, not {type(value).__name__}")
    return value or ""


def code_file(file: str, also_required: Iterable[str] = ()) -> Iterator[Coded]:
    """Stream a file of `prompt` and `reply`, or standard input for `-`."""
    required = ("prompt", "reply", *also_required)
    records = read_records(file, required, optional=_OPTIONAL, aliases={"response": "reply"})
    for line, record in records:
        place = f"{source_name(file)}, line {line}"
        prompt, reply, stop, task, language = (
            _text(record, field, place)
            for field in ("prompt", "reply", "finish_reason", "task", "language")
        )
        key = record.get("id")
        if key is not None and not isinstance(key, str | int):
            raise InputError(f"{place}: id must be text or a whole number")
        reading = reading_from_text(reply, stop or None)
        if record["reply"] is None and reading.kind is Kind.EMPTY:
            # Nothing was logged, which is not the same as a model that said nothing.
            reading = Reading(Kind.RETRY)
        question = Question("", "", prompt, task=task, language=language)
        if is_own(record) and record["reply"] is not None:
            with at(place):
                reading = Reading(kind_of(record), reply, stop or None)
                question = replace(question, thresholds=thresholds_of(record))
        coding = code_reply(question, reading)
        yield Coded(line if key in (None, "") else key, place, record, prompt, reply, coding)


def read_labelled(file: str) -> Iterator[Labelled]:
    """A row with no `source` takes the file's name."""
    empty = True
    for row in code_file(file, ("label",)):
        label = _text(row.record, "label", row.place).strip().lower()
        if label not in _LABELS:
            raise InputError(f"{row.place}: label {label[:40]!r} is none of {', '.join(_LABELS)}")
        source, language, model = (
            normalize("NFKC", _text(row.record, name, row.place)).strip() for name in GROUPINGS
        )
        groups = {
            "source": source or PurePath(source_name(file)).name,
            "language": language.lower() or _UNSTATED,
            "model": model or _UNSTATED,
        }
        empty = False
        yield Labelled(_LABELS[label], row.coding.code, row.prompt, groups)
    if empty:
        raise InputError(f"{source_name(file)}: no labelled replies")


def measure(rows: Iterable[Labelled]) -> dict[str, dict[str, Agreement]]:
    """Agreement by grouping and then by group, in order of name. Memory is constant in rows."""
    counts: dict[str, dict[str, Counter[tuple[Code, Code]]]] = {
        grouping: defaultdict(Counter) for grouping in GROUPINGS
    }
    for row in rows:
        for grouping, group in row.groups.items():
            counts[grouping][group][row.label, row.code] += 1
    return {
        grouping: {group: agreement(groups[group]) for group in sorted(groups)}
        for grouping, groups in counts.items()
    }
