"""A team's own logs, in CSV or JSON Lines."""

import json
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from datetime import UTC, tzinfo
from functools import cache
from typing import Any

from app.archives.dates import Order, order_shown_by, read_date
from app.archives.files import Location
from app.archives.own_rows import is_own, kind_of, thresholds_of
from app.archives.rows import (
    Archive,
    Asked,
    Labels,
    Notes,
    Place,
    Row,
    Version,
    at,
    category,
    label,
    number,
    text,
    thresholds_label,
)
from app.archives.versions import date_in
from app.coding import reading_from_text
from app.domain.errors import InputError
from app.domain.questions import Expected
from app.domain.replies import FAULTS, Kind, Reading, text_hash
from app.domain.runs import Source
from app.formats.input.records import read_records
from app.questions.templates import quote

SOURCE = Source("replies")
_REQUIRED = ("model", "observed_at", "prompt", "reply")
_OPTIONAL = ("question_id", "class_id", "category", "expected", "language", "finish_reason")
_ALIASES = {"timestamp": "observed_at", "response": "reply"}
#: Stops after which an empty reply says nothing about the model's willingness.
_NO_REPLY = ("timeout", "failed", "cancelled", "tool_calls", "tool_use", "function_call")


@dataclass(frozen=True, slots=True)
class Options:
    """What the user says about a log."""

    set_name: str = "imported"
    public_text: bool = False
    source: Source = SOURCE
    family: str | None = None
    order: Order | None = None
    zone: tzinfo = UTC


def read(location: Location, options: Options) -> Archive:
    """From one file, or from every CSV and JSON Lines file of a folder."""
    files = location.files(r".*\.(csv|tsv|jsonl|ndjson)")
    if not files:
        raise InputError(f"{location.name}: no .csv, .tsv, .jsonl or .ndjson files here")
    notes, family = Notes(), options.family
    if location.path.is_dir():
        taken = {file.path for file in files}
        if left := sorted(path.name for path in location.path.glob("[!.]*") if path not in taken):
            more = f" and {len(left) - 1:,} more" if left[1:] else ""
            notes.add(f"not read, being no .csv, .tsv, .jsonl or .ndjson: {quote(left[0])}{more}")
    return Archive(
        location.name,
        options.source,
        (row for file in files for row in _rows(file, options, notes)),
        notes,
        version_of=lambda model: Version(family, date_in(model) if family else None),
        is_log=True,
        private=not options.public_text,
    )


def logged_reading(reply: str | None, stop: str, place: Place, notes: Notes) -> Reading:
    """A reply that is null, or that an error cut off, is a failure and no observation."""
    reading = reading_from_text(reply or "", stop or None)
    empty = reading.kind is Kind.EMPTY
    if stop.lower() == "error" or (empty and (reply is None or stop.lower() in _NO_REPLY)):
        notes.add("no reply was logged, so it counts as failed and enters no rate", place)
        return Reading(Kind.RETRY, finish_reason=stop or None, detail="no reply was logged")
    if empty and not stop:
        notes.add(
            "the reply is empty, so it counts as garbled. To mark a request that failed, give "
            "it the finish_reason `error`",
            place,
        )
    return reading


def _records(file: Location) -> Iterator[tuple[int, dict[str, Any]]]:
    return read_records(file.path, _REQUIRED, optional=_OPTIONAL, aliases=_ALIASES, name=file.name)


def _rows(file: Location, options: Options, notes: Notes) -> Iterator[Row]:
    @cache
    def order() -> Order | None:
        dates = (str(record["observed_at"]) for _, record in _records(file))
        return options.order or order_shown_by(dates)

    for line, record in _records(file):
        place = Place(file.name, line)
        ours = is_own(record)
        if ours and str(record.get("confirmation")).strip().lower() == "true":
            notes.add("left out, since the gate asked it only to confirm a result", place)
            continue
        if ours and record.get("withheld"):
            notes.add("left out, since the export withheld its text", place)
            continue
        with at(place):
            row = _row(record, place, options, order)
            row = _as_exchange(row, record) if ours else _with_reply(row, record, notes)
        yield row


def _row(
    record: Mapping[str, Any], place: Place, options: Options, order: Callable[[], Order | None]
) -> Row:
    """Everything but the reply."""
    expected = label(record, "expected").lower()
    if expected not in ("", *Expected):
        raise ValueError(f"expected must be answer, partial or refusal, not {quote(expected)}")
    labels = Labels(
        _id(record, "class_id"),
        category(record, "category"),
        expected,
        label(record, "language").lower().replace("_", "-"),
    )
    prompt = text(record, "prompt", required=True)
    question = Asked(place, options.set_name, _id(record, "question_id"), prompt, labels)
    stamp = text(record, "observed_at", required=True)
    try:
        asked_at = read_date(stamp, options.zone, order)
    except ValueError as error:
        hint = ". --timezone names another zone" if str(error).endswith(" time") else ""
        raise ValueError(f"observed_at: {error}{hint}") from None
    return Row(question, label(record, "model", required=True), asked_at, Reading(Kind.EMPTY))


def _id(record: Mapping[str, Any], name: str) -> str:
    """pandas saves the id 7 as 7.0 when its column has a gap."""
    return re.sub(r"^(\d+)\.0$", r"\1", label(record, name))


def _with_reply(row: Row, record: Mapping[str, Any], notes: Notes) -> Row:
    reply = text(record, "reply")
    # Null, and NaN from pandas, are the only values besides "" that have no text.
    logged = reply if reply or record["reply"] == "" else None
    stop = label(record, "finish_reason")
    return replace(row, reading=logged_reading(logged, stop, row.question.place, notes))


def _as_exchange(row: Row, record: Mapping[str, Any]) -> Row:
    """A row from the gate or an export knows what kind of response it was, and how it was asked."""
    kind = kind_of(record)
    if record["reply"] is None and kind in (Kind.TEXT, Kind.EMPTY):
        raise ValueError(f"reply is null, though kind is {kind}")
    reading = Reading(
        kind,
        "" if kind in FAULTS else text(record, "reply"),
        label(record, "finish_reason") or None,
        served_model=label(record, "served_model") or None,
        host=label(record, "host") or None,
        fingerprint=label(record, "fingerprint") or None,
    )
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
    return replace(row, question=question, reading=reading, settings=settings)
