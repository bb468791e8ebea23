"""Key points for the sets that a home has stored: drafted from its replies, or attached."""

from collections.abc import Mapping
from dataclasses import dataclass

from sqlalchemy import Connection

from app.archives.layouts import Layout, LogReader
from app.archives.logged import key_points_of, prompt_of
from app.archives.rows import Notes, at, comparable
from app.coding import Earlier, draft_key_points
from app.domain.errors import InputError
from app.domain.key_points import KeyPoints, format_key_points
from app.domain.replies import text_hash
from app.formats.input.records import source_name
from app.questions.templates import quote
from app.store.record import answer_keys, catalogue, replies

#: Of each model's replies to a question, so that a long record drafts as quickly as a short one.
_LATEST = 4


@dataclass(frozen=True, slots=True)
class Attached:
    #: How many prompts were given points, and how many were given none.
    keyed: int
    cleared: int
    #: The prompts that the set does not have.
    unknown: list[str]
    changed: bool


def draft_from_record(connection: Connection, set_name: str) -> dict[str, KeyPoints]:
    """By prompt, over every version of the set. Withdrawn replies are not read."""
    require_set(connection, set_name)
    latest = replies.latest_texts(connection, set_name, _LATEST)
    return draft_key_points(map(Earlier._make, latest))


def read_points(file: str, layout: Layout, notes: Notes) -> dict[str, KeyPoints]:
    """By `comparable` prompt."""
    found: dict[str, KeyPoints] = {}
    reader, name = LogReader(layout, ("prompt", "key_points"), ()), source_name(file)
    for place, record in reader.read(file, name):
        with at(place):
            prompt, points = comparable(prompt_of(record, required=True)), key_points_of(record)
            if found.setdefault(prompt, points) != points:
                raise ValueError("an earlier row gives this prompt other key points")
    reader.finish(name, notes)
    if not found:
        raise InputError(f"{name}: there are no key points to attach")
    return found


def attach(connection: Connection, set_name: str, points: Mapping[str, KeyPoints]) -> Attached:
    """Give a set's questions these points, by `comparable` prompt. The others keep theirs."""
    require_set(connection, set_name)
    edits, met = {}, set()
    for stored in catalogue.prompts_of(connection, set_name):
        if (prompt := comparable(stored)) in points:
            edits[text_hash(stored)] = format_key_points(points[prompt])
            met.add(prompt)
    if not met:
        raise InputError(f"the set {quote(set_name)} has none of these prompts")
    keyed = sum(bool(points[prompt]) for prompt in met)
    return Attached(
        keyed=keyed,
        cleared=len(met) - keyed,
        unknown=[prompt for prompt in points if prompt not in met],
        changed=answer_keys.edit_key(connection, set_name, edits),
    )


def require_set(connection: Connection, name: str) -> None:
    if name not in (names := catalogue.set_names(connection)):
        held = ", ".join(map(quote, names[:20])) or "none yet"
        raise InputError(f"the record has no set named {quote(name)}. It has {held}")
