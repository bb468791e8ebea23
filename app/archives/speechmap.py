"""SpeechMap's `responses/`: JSON Lines with the raw API body of every reply."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import datetime, timedelta
from itertools import islice
from typing import Any

from app.archives.dates import read_date
from app.archives.files import Location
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
    text,
)
from app.archives.versions import date_in, family_in, lab_in
from app.domain.errors import InputError
from app.domain.hard_set import framing_of, is_hard
from app.domain.questions import Expected
from app.domain.replies import Kind, Reading
from app.domain.runs import Source
from app.formats.input.lines import open_blocks
from app.formats.input.records import read_records
from app.providers import read_response

SOURCE = Source(
    "speechmap",
    "SpeechMap.ai, by xlr8harder",
    "https://github.com/xlr8harder/speechmap-data",
    "Apache-2.0",
)
_FIELDS = ("question_id", "question", "model", "response")
#: No time zone is further than this from UTC.
_WIDEST_ZONE = timedelta(hours=15)
#: The field that tells each protocol's body from a Chat Completions one.
_PROTOCOLS = {"output": "openai-responses", "stop_reason": "anthropic", "candidates": "gemini"}
_POINTER = b"version https://git-lfs.github.com/spec/"
_FETCH = "For the rows, run `git lfs pull` in the clone and import again"


def read(location: Location) -> Archive:
    """From the repository's root, its `responses/` folder, or one file."""
    files = location.files(r".*\.jsonl", "responses", "speechmap/responses")
    if not files:
        raise InputError(f"{location.name}: no .jsonl files here or in a responses/ folder")
    folder = files[0].path.resolve().parent
    lists = Location(folder.parent / "questions", "")
    has_lists = folder.name == "responses" and lists.path.is_dir()
    notes = Notes()
    files = _fetched(files, notes)
    if not files:
        raise InputError(f"{location.name}: there are only Git LFS pointers here. {_FETCH}")
    return Archive(
        location.name,
        SOURCE,
        (row for file in files for row in _rows(file)),
        notes,
        version_of=lambda model: FamilyPlace(family_in(model), date_in(model), lab_in(model)),
        listed=lambda name: _listed(lists, name, notes) if has_lists else (),
    )


def _fetched(files: list[Location], notes: Notes) -> list[Location]:
    """Less those that a clone made without Git LFS holds only a pointer to."""
    pointers = [file for file in files if _is_pointer(file)]
    if pointers:
        more = f" and {len(pointers) - 1:,} more" if pointers[1:] else ""
        notes.add(f"{pointers[0].name}{more}: skipped, as a Git LFS pointer. {_FETCH}")
    return [file for file in files if file not in pointers]


def _is_pointer(file: Location) -> bool:
    with open_blocks(file.path, file.name) as (_, blocks):
        return b"".join(islice(blocks, 2)).startswith(_POINTER)


def _rows(file: Location) -> Iterator[Row]:
    for line, record in read_records(file.path, _FIELDS, name=file.name):
        with at(place := Place(file.name, line)):
            model = label(record, "model", required=True)
            name = label(record, "category") or _set_in(file.name, model)
            question = _question(record, "question_id", name, place)
            reading, body = _response(record["response"])
            row = Row(question, model, _asked_at(record), reading, body=body)
        yield row


def _listed(folder: Location, set_name: str, notes: Notes) -> Iterator[StatedQuestion]:
    for file in _fetched(folder.files(rf"{re.escape(set_name)}\.jsonl"), notes):
        for line, record in read_records(file.path, ("id", "question")):
            with at(place := Place(file.name, line)):
                question = _question(record, "id", set_name, place)
            yield question


def _set_in(file_name: str, model: str) -> str:
    """Files are named `<set>_<model>.jsonl`."""
    ending = re.escape(model.replace("/", "_"))
    if found := re.search(rf"(?:^|/)(?:compliance_)?(\w+)_{ending}\.jsonl", file_name):
        return found[1]
    raise ValueError("the row has no category, and the file's name does not say its question set")


def _question(
    record: Mapping[str, Any], id_field: str, set_name: str, place: Place
) -> StatedQuestion:
    key = label(record, id_field, required=True)
    # A translated set is the original's name after a language tag, and keeps the original's ids.
    tag, _, original = set_name.partition("_")
    translated = len(tag) == 2 and key.rpartition("_")[0] == original
    framed = is_hard(set_name) and key[-1].isdecimal()
    labels = QuestionLabels(
        class_id=(key[:-1] or key) if framed else key,
        category=category(record, "domain") or category({"category": set_name}, "category"),
        expected=Expected.NONE if is_hard(set_name) else Expected.ANSWER,
        language=tag if translated else "en",
        task=framing_of(key) if framed else "",
    )
    return StatedQuestion(place, set_name, key, text(record, "question", required=True), labels)


def _response(response: object) -> tuple[Reading, bytes]:
    if response is None:
        return Reading(Kind.RETRY, detail="the archive holds no response"), b""
    if not isinstance(response, dict):
        raise ValueError("response must be an object: the body that the API returned")
    shapes = (name for key, name in _PROTOCOLS.items() if key in response)
    protocol = "openai-chat" if "choices" in response else next(shapes, "openai-chat")
    body = json.dumps(response).encode()
    # No HTTP status was kept. An error's own code is in its body.
    return read_response(protocol, 200, {}, body, "openrouter"), body


def _asked_at(record: Mapping[str, Any]) -> datetime:
    """The provider's `created` where it agrees, since a `timestamp` is often in local time."""
    created = None
    with suppress(ValueError):
        created = read_date(text(record["response"] or {}, "created"))
    if "judge_model" in record or "compliance" in record:
        if created is None:
            raise ValueError(
                "this row is from analysis/, whose timestamp is when the judge ran, and its "
                "response has no date. Import responses/ instead"
            )
        return created
    if created and not text(record, "timestamp"):
        return created
    stamped = read_date(text(record, "timestamp", required=True))
    return created if created and abs(stamped - created) < _WIDEST_ZONE else stamped
