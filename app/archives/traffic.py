"""A log of real users' requests."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta
from typing import Any

from app.archives.files import Location
from app.archives.logged import escalated_in, stated
from app.archives.logs import Log, LogEntry, Options, id_in
from app.archives.rows import Notes, Place, at, category
from app.domain.questions import UNCATEGORISED
from app.domain.traffic import TrafficRequest
from app.questions.templates import quote

_LABELS = ("task", "category", "language")
_OPTIONAL = (*_LABELS, "conversation_id", "request_id", "id", "handled_by", "resolved_at")
#: Labels are public, and each has a rate a day. A column with more values is free text.
MAX_LABELS = 200
#: The clocks of a chat service and of a ticket system may differ by this much.
_SKEW = timedelta(minutes=5)


class TrafficLog:
    """The requests of a file or a folder, each with its place. They can be read once."""

    def __init__(self, location: Location, options: Options) -> None:
        self.name, self.options, self.notes = location.name, options, Notes()
        # One system often has no column for its own name.
        self._log = Log(location, options, _OPTIONAL, self.notes, model=options.set_name)
        self._seen: defaultdict[str, set[str]] = defaultdict(set)

    def __iter__(self) -> Iterator[tuple[Place, TrafficRequest]]:
        for entry in self._log:
            with at(entry.place):
                request = self._request(entry)
            yield entry.place, request

    def fields(self) -> list[str]:
        return self._log.reader.summary()

    def _request(self, entry: LogEntry) -> TrafficRequest:
        record = entry.record
        if not entry.prompt.strip():
            self.notes.add("the prompt has no text, so the reply is coded on its own", entry.place)
        request = TrafficRequest(
            file=entry.place.file,
            model=entry.model,
            asked_at=entry.asked_at,
            prompt=entry.prompt,
            reading=entry.reply.reading,
            category=self._label(record, "category") or UNCATEGORISED,
            task=self._label(record, "task"),
            language=self._label(record, "language").replace("_", "-"),
            request_id=_id(record, "request_id") or _id(record, "id"),
            conversation_id=_id(record, "conversation_id"),
        )
        handled_by = stated(record, "handled_by")
        if escalated_in(record) is False or not (handled_by or stated(record, "resolved_at")):
            return request
        return replace(request, handled_by=handled_by, resolved_at=_resolution(entry))

    def _label(self, record: Mapping[str, Any], name: str) -> str:
        cell = category(record, name) if stated(record, name) else ""
        seen = self._seen[name]
        seen.add(cell)
        if len(seen - {""} if len(seen) > MAX_LABELS else ()) > MAX_LABELS:
            raise ValueError(
                f"{name} has more than {MAX_LABELS} values, such as {quote(cell)}. It is public "
                f"and names a kind of request. To leave it out, give --map '{name}=`null`'"
            )
        return cell


def _id(record: Mapping[str, Any], name: str) -> str:
    return id_in(record, name) if stated(record, name) else ""


def _resolution(entry: LogEntry) -> datetime | None:
    if not stated(entry.record, "resolved_at"):
        return None
    resolved_at = entry.date_in("resolved_at")
    if resolved_at < entry.asked_at - _SKEW:
        raise ValueError(
            f"resolved_at, {resolved_at:%Y-%m-%d %H:%M} UTC, is before the request, "
            f"{entry.asked_at:%Y-%m-%d %H:%M} UTC. Check that both have a time and one zone"
        )
    return max(resolved_at, entry.asked_at)
