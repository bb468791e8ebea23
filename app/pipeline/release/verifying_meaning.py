"""Compare runs' meanings and changes' notes with the entries that the manifests have for them."""

import csv
from collections import defaultdict
from collections.abc import Iterable

from app.domain.replies import text_hash
from app.formats.release import dictionary
from app.formats.release.chain import Chain
from app.formats.release.manifest import ManifestEntry
from app.formats.release.meaning import written_note
from app.pipeline.release.verifying import VerifyReport
from app.store.record.withdrawals import QUOTES_WITHDRAWN

_HASHES = {
    "facts": "the hash of its origin, credit and change",
    "details": "the hash of its replies' details",
    "questions": "the hash of its questions' ids, actors and templates",
}
_FORMAT_1 = "which no hash covers in format 1"


def check_meaning(
    report: VerifyReport, chain: Chain, found: ManifestEntry, *, private: bool = False
) -> None:
    """`private` says that the questions' fields are withheld."""
    place = f"run {found['run']}"
    if not chain.covers_meanings:
        report.unchecked[f"runs' actors, credits and details, {_FORMAT_1}"] += 1
        return
    listed = chain.meanings.get(found["run"], {})
    for name, words in _HASHES.items():
        if private and name == "questions":
            report.unchecked["private runs' question ids and actors"] += 1
        else:
            report.compare(place, words, found[name], listed.get(name))
    report.checked["runs' actors, credits and details"] += 1


def check_notes(report: VerifyReport, chain: Chain, lines: Iterable[str]) -> None:
    """`lines` are those of `change-notes.csv`."""
    name = dictionary.NOTES.name
    if not chain.covers_meanings:
        report.unchecked[f"files of notes, {_FORMAT_1}"] += 1
        return
    listed: defaultdict[int, list[ManifestEntry]] = defaultdict(list)
    for entry in sorted(chain.notes, key=lambda entry: entry["id"], reverse=True):
        listed[entry["change"]].append(entry)
    rows = csv.reader(lines)
    try:
        report.compare(name, "the header", next(rows, None), list(dictionary.NOTES.header))
        for row in rows:
            found, place = written_note(row), f"{name}, line {rows.line_num}"
            if not listed[found["change"]]:
                report.differ(place, "no manifest lists this note")
                continue
            entry = listed[found["change"]].pop()
            if found["note"] == text_hash(QUOTES_WITHDRAWN):
                report.unchecked["notes whose words are withheld"] += 1
                del found["note"]
            for key, value in found.items():
                hashed = "the hash of its " if key in ("note", "author") else ""
                report.compare(place, hashed + key, value, entry[key])
            report.checked["notes"] += 1
    except csv.Error:
        report.differ(name, "malformed")
    for change_id in (change_id for change_id, left in listed.items() if left):
        report.differ(name, f"a note on change {change_id} is missing")
