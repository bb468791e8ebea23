"""What gives a release's figures their meaning, beyond the codes that they count.

From format 2, a manifest has an entry for each run that it adds or revises, and for each note.
The first manifest in that format has one for every earlier run and note too. Published hashes
depend on every detail here.
"""

import csv
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from hashlib import sha256
from typing import Any

from app.domain.changes import ChangeNote
from app.domain.replies import text_hash
from app.domain.runs import Source
from app.formats.release.manifest import ManifestEntry, canonical
from app.formats.release.rows import ChangeExtent
from app.formats.release.spreadsheet import csv_text

#: Fields of `replies.jsonl` that are public whatever is withheld.
DETAILS = (
    *("reply_id", "sample", "asked_at", "basis", "rule", "kind", "finish_reason", "detail"),
    *("served_model", "host", "fingerprint", "temperature", "polarity", "thresholds"),
)
#: Those that a private set withholds. They are hashed apart, since a set can become private.
QUESTIONS = ("reply_id", "question_id", "actor", "template")


class RunMeaning:
    """Give it a run's replies in the order of their ids, under the names of `replies.jsonl`."""

    def __init__(self) -> None:
        self._details, self._questions = sha256(), sha256()

    def add(self, reply: Mapping[str, Any]) -> None:
        for digest, names in ((self._details, DETAILS), (self._questions, QUESTIONS)):
            digest.update(canonical([reply[name] for name in names]).encode() + b"\n")

    def entry(
        self, run_id: int, origin: str, source: Source, change: ChangeExtent | None
    ) -> ManifestEntry:
        facts = canonical([origin, asdict(source), change])
        return {
            "run": run_id,
            "facts": text_hash(facts),
            "details": self._details.hexdigest(),
            "questions": self._questions.hexdigest(),
        }


def note_cells(note: ChangeNote) -> tuple[Any, ...]:
    """A row of `change-notes.csv`."""
    return note.change_id, note.noted_at, note.state, note.note, note.author


def note_entry(note_id: int, note: ChangeNote) -> ManifestEntry:
    (cells,) = csv.reader([csv_text(None, [note_cells(note)])])
    return {"id": note_id} | written_note(cells)


def written_note(cells: Sequence[str]) -> ManifestEntry:
    """From a row as the file has it. Words are hashed, so that a withdrawal can withhold them."""
    change, noted_at, state, note, author = cells
    return {
        "change": int(change),
        "noted_at": noted_at,
        "state": state,
        "note": text_hash(note),
        "author": text_hash(author),
    }
