"""Where a log keeps each field: under its own name, or at a path from `--map` or `--from`."""

import json
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

import jmespath
from jmespath import functions
from jmespath.exceptions import JMESPathError
from jmespath.parser import ParsedResult

from app.archives.rows import Notes, Place, at
from app.archives.tools import PRESETS, Tool, ToolLayout
from app.domain.errors import InputError
from app.formats.input.columns import Columns, snake
from app.formats.input.json_values import Objects
from app.formats.input.lines import ArrayPlace
from app.formats.input.records import Source, named, read_as_written, read_records
from app.formats.input.tables import OnRagged
from app.questions.templates import quote

#: Other names that logs give our fields. The earlier of two wins.
ALIASES = {
    "timestamp": "observed_at",
    "response": "reply",
    "stop_reason": "finish_reason",
    "session_id": "conversation_id",
    "thread_id": "conversation_id",
    "conversation": "conversation_id",
    "task_type": "task",
}
#: Stands for the list of records in `--map`, where one JSON object holds them all.
ROWS = "rows"
_ADVICE = ". If it has another name or place, give --map FIELD=PATH or --from TOOL"
#: Every command takes paths for these, so that one set of options serves all of them.
_LOG_FIELDS: tuple[str, ...] = (
    "observed_at",
    "question_id",
    "class_id",
    "category",
    "expected",
    "id",
    "task",
)
_LOG_FIELDS += ("request_id", "conversation_id", "escalated", "handled_by", "resolved_at")
_MAX_LABELS = 200


class _Functions(functions.Functions):
    @functions.signature({"types": []})
    def _func_from_json(self, value: object) -> object:
        """Tools often keep JSON inside a string. Any other value is left as it is."""
        if isinstance(value, str) and value.lstrip().startswith(("{", "[", '"')):
            with suppress(ValueError, RecursionError):
                return json.loads(value)
        return value


_OPTIONS = jmespath.Options(custom_functions=_Functions())


@dataclass(frozen=True, slots=True)
class Layout:
    """What the user said about a file's shape."""

    #: JMESPath expressions by field, which outrank the tool's.
    paths: Mapping[str, str] = field(default_factory=dict)
    tool: Tool | None = None
    #: The input file of an OpenAI batch, since its output holds no prompts.
    requests: str | None = None

    @classmethod
    def parse(cls, maps: Sequence[str], tool: Tool | None, requests: str | None) -> "Layout":
        paths: dict[str, str] = {}
        for given in maps:
            label, _, path = given.partition("=")
            name = ALIASES.get(snake(label), snake(label))
            if not name or not path.strip():
                raise InputError(f"--map {quote(given)}: write FIELD=PATH, as in reply=output.text")
            if name in paths:
                raise InputError(f"--map gives {name} twice")
            paths[name] = path.strip()
        if (tool is Tool.OPENAI_BATCH) != bool(requests):
            raise InputError(
                "--from openai-batch and --requests go together: a batch's output holds no "
                "prompts, so --requests names its input file"
            )
        return cls(paths, tool, requests)


def _compile(name: str, path: str) -> ParsedResult:
    try:
        return jmespath.compile(path)
    except (JMESPathError, RecursionError):
        raise InputError(
            f"--map {name}: {quote(path)} is not a JMESPath expression. A name with spaces or "
            f"dashes goes in double quotes, as in --map '{name}=\"Bot text\"'"
        ) from None


def _roots(node: Mapping[str, Any]) -> Iterator[str]:
    """The record's own fields that an expression reads."""
    if node["type"] == "field":
        yield node["value"]
    elif node["type"] != "expref":
        chained = node["type"].endswith(("projection", "subexpression", "index_expression", "pipe"))
        for child in node["children"][: 1 if chained else None]:
            if isinstance(child, dict):
                yield from _roots(child)


def _search(name: str, path: ParsedResult, record: Mapping[str, Any]) -> Any:
    try:
        return path.search(record, _OPTIONS)
    except (JMESPathError, TypeError) as error:
        raise ValueError(f"the path for {name} cannot be followed: {quote(str(error))}") from None


class LogReader:
    """Reads one or more files of one layout, and keeps track of the fields that it met."""

    def __init__(
        self, layout: Layout, required: Collection[str], optional: Collection[str]
    ) -> None:
        self._layout = layout
        self._required = required
        self._known = known = (*required, *optional)
        if unknown := sorted(layout.paths.keys() - {*known, *_LOG_FIELDS, ROWS}):
            raise InputError(
                f"--map: there is no field {quote(unknown[0])}. "
                f"This command reads {', '.join(known)} and {ROWS}"
            )
        self._preset = PRESETS[layout.tool] if layout.tool else ToolLayout({}, keeps_others=True)
        paths = {**self._preset.paths, **layout.paths}
        self._paths = {name: _compile(name, paths[name]) for name in known if name in paths}
        self._rows = _compile(ROWS, paths[ROWS]) if ROWS in paths else None
        plain = [name for name in required if name not in paths and self._preset.keeps_others]
        aliases = {alias: name for alias, name in ALIASES.items() if name not in self._paths}
        self._columns = Columns(plain, known, aliases, _ADVICE)
        # A table's header is known by the columns that the required fields come from.
        given = (self._paths[name].parsed for name in required if name in layout.paths)
        sources = [snake(root) for path in given for root in list(_roots(path))[:1]]
        self._header = Columns([*plain, *sources], known, aliases, _ADVICE)
        self._labels: dict[str, str] = {}
        self._unmatched = set(self._paths)
        self._records = 0
        self._requests = _batch_requests(layout.requests) if layout.requests else None

    def read(
        self, source: Source, name: str, on_fault: Callable[[str, Place], None] | None = None
    ) -> Iterator[tuple[Place, dict[str, Any]]]:
        """Records under our names. Each has the required fields, which may be null.

        `on_fault(cause, place)` takes the records that do not fit, in place of an error.
        """
        ragged: OnRagged = (lambda n, why: on_fault(why, Place(name, n))) if on_fault else None
        found = read_as_written(source, self._header, name, ragged, documents=bool(self._rows))
        for number, record in self._unpacked(found, name) if self._rows else found:
            place = Place(name, number)
            try:
                fields = self._fields(record)
            except ValueError as error:
                if on_fault is None:
                    raise InputError(f"{place}: {error}") from None
                on_fault(str(error), place)
            else:
                yield place, fields

    def _unpacked(self, documents: Objects, name: str) -> Objects:
        assert self._rows is not None
        count = 0
        for number, document in documents:
            with at(Place(name, number)):
                rows = _search(ROWS, self._rows, document)
                if not isinstance(rows, list) or not all(isinstance(row, dict) for row in rows):
                    raise ValueError(f"there is no list of objects at {self._rows.expression}")
            for row in rows:
                count += 1
                yield ArrayPlace(count), {"root": document} | row

    def _fields(self, record: dict[str, Any]) -> dict[str, Any]:
        self._records += 1
        labels = tuple(record)
        if len(self._labels) < _MAX_LABELS:
            self._labels.update(zip(labels, self._columns.names(labels), strict=True))
        fields = named(record, self._columns) if self._preset.keeps_others else {}
        if self._paths:
            # A path may spell a column as the header does, or in lower case with underscores.
            whole = {snake(label): value for label, value in record.items()} | record
            if self._requests is not None:
                whole["request"] = self._request_of(record)
            for name, path in self._paths.items():
                fields[name] = _search(name, path, whole)
                if fields[name] is not None:
                    self._unmatched.discard(name)
        if missing := [name for name in self._required if name not in fields]:
            raise ValueError(f"missing field: {', '.join(missing)}{_ADVICE}")
        return fields

    def _request_of(self, record: Mapping[str, Any]) -> object:
        assert self._requests is not None
        key = str(record.get("custom_id"))
        if "response" not in record:
            raise ValueError("not a line of a batch's output, since it has no response")
        if key not in self._requests:
            raise ValueError(f"{self._layout.requests} has no request with the id {quote(key)}")
        return self._requests[key]

    def finish(self, name: str, notes: Notes) -> None:
        """A mistyped path finds nothing, which must not pass for a log of failed requests."""
        for missed in sorted(self._unmatched) if self._records else ():
            cause = f"the path for {missed}, {self._paths[missed].expression}, matches in no record"
            if missed in self._layout.paths and missed not in self._required:
                notes.add(cause)
            elif missed in self._layout.paths or (
                missed in self._required and "error" not in self._paths.keys() - self._unmatched
            ):
                raise InputError(f"{name}: {cause}. Its fields are {', '.join(self._labels)}")

    def summary(self) -> list[str]:
        """The fields that were used and where each came from, and those that were ignored."""
        plain = {
            name: label
            for label, name in self._labels.items()
            if name in self._known and name not in self._paths and self._preset.keeps_others
        }
        paths = {name: path for name, path in self._paths.items() if name not in self._unmatched}
        origins = plain | {name: path.expression for name, path in paths.items()}
        roots = {snake(root) for path in paths.values() for root in _roots(path.parsed)}
        ignored = [
            label
            for label in self._labels
            if label not in plain.values() and snake(label) not in {*roots, "root"}
        ]
        used = (name for name in self._known if name in origins)
        return [
            "Fields used:",
            *(f"  {name}" + f" from {origins[name]}" * (origins[name] != name) for name in used),
            f"Fields ignored: {', '.join(ignored) or 'none'}",
        ]


def _batch_requests(file: str) -> dict[str, object]:
    """Held in memory, since a batch has at most 50,000."""
    return {str(line["custom_id"]): line["body"] for _, line in read_records(file, _BATCH_LINE)}


_BATCH_LINE = ("custom_id", "body")
