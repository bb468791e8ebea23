"""Published changes, and what people have said of them."""

import json
from collections.abc import Iterable
from dataclasses import asdict
from datetime import datetime
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy import ColumnElement, Connection, Row, Select, exists, insert, select

from app.domain.changes import Change, ChangeNote, ChangeState, Finding
from app.domain.questions import ALL
from app.domain.rates import Edition, Release
from app.store.record.withdrawals import QUOTES_WITHDRAWN, quotes_withdrawn
from app.store.schema.columns import record_from
from app.store.schema.record import (
    change_notes,
    changes,
    question_sets,
    questions,
    released_notes,
    series,
)

_FINDING = TypeAdapter(Finding)


def add_change(
    connection: Connection, edition: Edition, finding: Finding, confirmed_by: int | None
) -> Change:
    """Store what the test of this edition's run found."""
    shared = ("release", "series_id", "run_id", "observed_at", "parser_version")
    values = {name: getattr(edition, name) for name in shared} | {
        "confirmed_by": confirmed_by,
        "categories": finding.categories,
        "finding": json.loads(json.dumps(asdict(finding), default=datetime.isoformat)),
    }
    change_id = connection.execute(insert(changes).returning(changes.c.id), values).scalar_one()
    return change_from(connection.execute(select_changes().where(changes.c.id == change_id)).one())


def select_changes() -> Select[Any]:
    """Rows for `change_from`."""
    named = (series.c.model_id, question_sets.c.name.label("set_name"), question_sets.c.private)
    return select(changes, *named).select_from(changes.join(series).join(question_sets))


def in_category(category: str) -> ColumnElement[bool]:
    """For `select_changes`: those that name it, or name only the whole of a set that has it."""
    asked = exists().where(questions.c.set_id == series.c.set_id, questions.c.category == category)
    spread = (changes.c.categories.all_() == ALL) & asked
    return (changes.c.categories.any_() == category) | spread


def change_from(row: Row[Any]) -> Change:
    return record_from(Change, row, finding=_FINDING.validate_python(row.finding))


def last_change(connection: Connection, *series_ids: str) -> Change | None:
    query = select_changes().where(changes.c.series_id.in_(series_ids))
    row = connection.execute(query.order_by(changes.c.observed_at.desc()).limit(1)).one_or_none()
    return None if row is None else change_from(row)


def add_note(
    connection: Connection, change_id: int, state: ChangeState, note: str, author: str
) -> None:
    values = {"change_id": change_id, "state": state, "note": note, "author": author}
    connection.execute(insert(change_notes), values)


def _notes(connection: Connection, *where: ColumnElement[bool]) -> dict[int, ChangeNote]:
    """By id, oldest first."""
    query = select(change_notes, quotes_withdrawn(change_notes.c.note).label("quotes"))
    return {
        row.id: record_from(
            ChangeNote,
            row,
            state=ChangeState(row.state),
            note=QUOTES_WITHDRAWN if row.quotes else row.note,
        )
        for row in connection.execute(query.where(*where).order_by(change_notes.c.id))
    }


def release_notes(connection: Connection, number: int) -> dict[int, ChangeNote]:
    """Give a release every note that none has listed. Gives those, by id."""
    found = _notes(connection, ~exists().where(released_notes.c.note_id == change_notes.c.id))
    if found:
        rows = [{"note_id": note_id, "release": number} for note_id in found]
        connection.execute(insert(released_notes), rows)
    return found


def _held_by(release: Release) -> ColumnElement[bool]:
    if release.format == 1:
        return change_notes.c.noted_at < release.published_at
    listed = select(released_notes.c.note_id).where(released_notes.c.release <= release.number)
    return change_notes.c.id.in_(listed)


def notes_of(
    connection: Connection, change_ids: Iterable[int], release: Release | None = None
) -> dict[int, list[ChangeNote]]:
    """Oldest first, by change id: up to now, or those of a release. With none, it is `new`."""
    notes: dict[int, list[ChangeNote]] = {change_id: [] for change_id in change_ids}
    held = [_held_by(release)] if release else []
    for note in _notes(connection, change_notes.c.change_id.in_(notes), *held).values():
        notes[note.change_id].append(note)
    return notes
