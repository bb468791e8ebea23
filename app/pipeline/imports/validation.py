"""Code the replies in a file, and measure the codes against labels. Needs no database."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from pathlib import PurePath
from typing import Any
from unicodedata import normalize

from app.archives.layouts import Layout, LogReader
from app.archives.logged import REPLY_FIELDS, key_points_of, prompt_of, reply_of, stated
from app.archives.own_rows import is_own, thresholds_of
from app.archives.rows import Notes, at, text
from app.coding import Earlier, code_reply
from app.domain.codes import OBSERVED, Code, Coding
from app.domain.errors import InputError
from app.domain.questions import Question
from app.formats.input.records import source_name
from app.stats.agreement import Agreement, agreement

GROUPINGS = ("source", "language", "model")
_OPTIONAL = ("id", "task", "key_points", *REPLY_FIELDS, *GROUPINGS)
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
    groups: Mapping[str, str]


def code_file(
    file: str,
    also_required: Iterable[str] = (),
    layout: Layout | None = None,
    notes: Notes | None = None,
) -> Iterator[Coded]:
    """Stream a file of `prompt` and `reply`, or standard input for `-`."""
    reader = LogReader(layout or Layout(), ("prompt", "reply", *also_required), _OPTIONAL)
    for place, record in reader.read(file, source_name(file)):
        with at(place):
            key = record.get("id")
            if key is not None and not isinstance(key, str | int):
                raise ValueError("id must be text or a whole number")
            question, reading = _question(record), reply_of(record).reading
        coding = code_reply(question, reading)
        key = place.line if key in (None, "") else key
        yield Coded(key, str(place), record, question.prompt, reading.text, coding)
    reader.finish(source_name(file), notes or Notes())


def read_earlier(file: str, layout: Layout, notes: Notes) -> Iterator[Earlier]:
    """Stream a file's replies, to draft key points from."""
    reader = LogReader(layout, ("prompt", "reply"), _OPTIONAL)
    for place, record in reader.read(file, source_name(file)):
        with at(place):
            earlier = Earlier(_question(record), reply_of(record).reading, stated(record, "model"))
        yield earlier
    reader.finish(source_name(file), notes)


def _question(record: Mapping[str, Any]) -> Question:
    return Question(
        "",
        "",
        prompt_of(record),
        task=text(record, "task"),
        language=text(record, "language"),
        thresholds=thresholds_of(record) if is_own(record) else {},
        key_points=key_points_of(record),
    )


def read_labelled(
    file: str, layout: Layout | None = None, notes: Notes | None = None
) -> Iterator[Labelled]:
    """A row with no `source` takes the file's name."""
    empty = True
    for row in code_file(file, ("label",), layout, notes):
        with at(row.place):
            label = text(row.record, "label").strip().lower()
            source, language, model = (
                normalize("NFKC", text(row.record, name)).strip() for name in GROUPINGS
            )
        if label not in _LABELS:
            raise InputError(f"{row.place}: label {label[:40]!r} is none of {', '.join(_LABELS)}")
        groups = {
            "source": source or PurePath(source_name(file)).name,
            "language": language.lower() or _UNSTATED,
            "model": model or _UNSTATED,
        }
        empty = False
        yield Labelled(_LABELS[label], row.coding.code, groups)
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
