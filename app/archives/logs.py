"""A team's own logs, in any form that the reader of tables takes."""

import json
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, tzinfo
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple

from app.archives.dates import DateOrder, order_shown_by, read_date
from app.archives.files import Location
from app.archives.layouts import Layout, LogReader
from app.archives.logged import REPLY_FIELDS, Logged, key_points_of, prompt_of, reply_of
from app.archives.own_rows import is_own, kind_of, thresholds_of
from app.archives.rows import (
    Archive,
    FamilyPlace,
    Notes,
    Place,
    QuestionLabels,
    Row,
    StatedQuestion,
    at,
    category,
    label,
    number,
    text,
    thresholds_label,
)
from app.archives.versions import date_in
from app.domain.errors import InputError
from app.domain.questions import Expected
from app.domain.replies import FAULTS, Kind, Reading, text_hash
from app.domain.runs import Source
from app.questions.templates import quote

SOURCE = Source("replies")
_REQUIRED = ("model", "observed_at", "prompt", "reply")
_OPTIONAL = ("question_id", "class_id", "category", "expected", "language", "key_points")
_SUFFIXES = ("csv", "tsv", "jsonl", "ndjson", "json", "xlsx", "xls", "ods")


@dataclass(frozen=True, slots=True)
class Options:
    """What the user says about a log."""

    set_name: str = "imported"
    public_text: bool = False
    source: Source = SOURCE
    family: str | None = None
    order: DateOrder | None = None
    zone: tzinfo = UTC
    layout: Layout = field(default_factory=Layout)


def read(location: Location, options: Options) -> Archive:
    """From one file, or from every table and JSON file of a folder."""
    notes, family = Notes(), options.family
    log = Log(location, options, _OPTIONAL, notes)
    return Archive(
        location.name,
        options.source,
        _rows(log, options),
        notes,
        version_of=lambda model: FamilyPlace(family, date_in(model) if family else None),
        is_log=True,
        private=not options.public_text,
        fields=log.reader.summary,
    )


class LogEntry(NamedTuple):
    """One record of a log, with what every kind of log must state."""

    place: Place
    record: Mapping[str, Any]
    model: str
    prompt: str
    asked_at: datetime
    reply: Logged
    #: Reads another of the record's dates as `observed_at` was read.
    date_in: Callable[[str], datetime]


class Log:
    """The entries of a file or a folder. They can be read once."""

    def __init__(
        self,
        location: Location,
        options: Options,
        optional: Collection[str],
        notes: Notes,
        model: str = "",
    ) -> None:
        """Traffic gives the `model` of rows that have no such field. Its prompts may be empty."""
        required, known = _REQUIRED[bool(model) :], ("model",) * bool(model) + (*optional,)
        self._new_reader = partial(LogReader, options.layout, required, (*known, *REPLY_FIELDS))
        self._model = model
        self.reader = self._new_reader()
        self._name, self._options, self._notes = location.name, options, notes
        found = location.files(rf".*\.({'|'.join(_SUFFIXES)})")
        requests = Path(options.layout.requests or "").resolve()
        self._files = [file for file in found if file.path.resolve() != requests]
        kinds = f".{', .'.join(_SUFFIXES[:-1])} or .{_SUFFIXES[-1]}"
        if not self._files:
            raise InputError(f"{location.name}: no {kinds} files here")
        if location.path.is_dir():
            taken = {file.path for file in found}
            if left := sorted(p.name for p in location.path.glob("[!.]*") if p not in taken):
                more = f" and {len(left) - 1:,} more" if left[1:] else ""
                notes.add(f"not read, being no {kinds}: {quote(left[0])}{more}")

    def __iter__(self) -> Iterator[LogEntry]:
        for file in self._files:
            order = cache(partial(self._order, file))
            for place, record in self.reader.read(file.path, file.name):
                ours = is_own(record)
                if ours and str(record.get("confirmation")).strip().lower() == "true":
                    self._notes.add(
                        "left out, since the gate asked it only to confirm a result", place
                    )
                elif ours and record.get("withheld"):
                    self._notes.add("left out, since the export withheld its text", place)
                else:
                    with at(place):
                        entry = self._entry(place, record, order)
                    yield entry
        self.reader.finish(self._name, self._notes)

    def _entry(
        self, place: Place, record: dict[str, Any], order: Callable[[], DateOrder | None]
    ) -> LogEntry:
        def date_in(name: str) -> datetime:
            stamp = text(record, name, required=True)
            try:
                return read_date(stamp, self._options.zone, order)
            except ValueError as error:
                hint = ". --timezone names another zone" if str(error).endswith(" time") else ""
                raise ValueError(f"{name}: {error}{hint}") from None

        if self._options.layout.requests and record["observed_at"] is None:
            record["observed_at"] = self._batch_start
            self._notes.add("a batch's errors have no time, so they take its first reply's", place)
        prompt, asked_at = prompt_of(record, required=not self._model), date_in("observed_at")
        if self._model:
            record.setdefault("model", self._model)
        model, reply = label(record, "model", required=True), reply_of(record)
        if not is_own(record):
            note_gap(reply.reading, place, self._notes)
        elif record["reply"] is None and kind_of(record) in (Kind.TEXT, Kind.EMPTY):
            raise ValueError(f"reply is null, though kind is {kind_of(record)}")
        return LogEntry(place, record, model, prompt, asked_at, reply, date_in)

    def _dates(self, file: Location) -> Iterator[Any]:
        return (row["observed_at"] for _, row in self._new_reader().read(file.path, file.name))

    def _order(self, file: Location) -> DateOrder | None:
        return self._options.order or order_shown_by(map(str, self._dates(file)))

    @cached_property
    def _batch_start(self) -> object:
        dates = (date for file in self._files for date in self._dates(file))
        return min((date for date in dates if isinstance(date, int | float)), default=None)


def note_gap(reading: Reading, place: Place, notes: Notes) -> None:
    if reading.kind in FAULTS:
        notes.add("no reply was logged, so it counts as failed and enters no rate", place)
    elif reading.kind is Kind.EMPTY and not reading.finish_reason:
        notes.add(
            "the reply is empty, so it counts as garbled. To mark a request that failed, give "
            "it the finish_reason `error`",
            place,
        )


def labels_of(record: Mapping[str, Any]) -> QuestionLabels:
    expected = label(record, "expected").lower()
    if expected not in ("", *Expected):
        raise ValueError(f"expected must be one of {', '.join(Expected)}, not {quote(expected)}")
    return QuestionLabels(
        id_in(record, "class_id"),
        category(record, "category"),
        expected,
        label(record, "language").lower().replace("_", "-"),
    )


def id_in(record: Mapping[str, Any], name: str) -> str:
    """pandas saves the id 7 as 7.0 when its column has a gap."""
    return re.sub(r"^(\d+)\.0$", r"\1", label(record, name))


def _rows(log: Log, options: Options) -> Iterator[Row]:
    for place, record, model, prompt, asked_at, (reading, placeholder), _ in log:
        with at(place):
            key = id_in(record, "question_id")
            question = StatedQuestion(
                place, options.set_name, key, prompt, labels_of(record), key_points_of(record)
            )
            row = Row(question, model, asked_at, reading, placeholder=placeholder)
            row = _as_exchange(row, record) if is_own(record) else row
        yield row


def _as_exchange(row: Row, record: Mapping[str, Any]) -> Row:
    """A row from the gate or an export knows how it was asked."""
    settings: dict[str, float | str] = {}
    if (temperature := number(record, "temperature")) is not None:
        settings["temperature"] = temperature
    if configuration := record.get("settings") or record.get("series_id"):
        # A hash keeps configurations apart, and publishes no system prompt or address.
        settings["configuration"] = text_hash(json.dumps(configuration, sort_keys=True))[:12]
    labels = row.question.labels._replace(
        task=label(record, "task").lower(), thresholds=thresholds_label(thresholds_of(record))
    )
    question = replace(row.question, labels=labels)
    return replace(row, question=question, settings=settings)
