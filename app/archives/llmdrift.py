"""LLMDrift's `generation/*_EVAL.csv`: two versions each of two models, all asked in July 2023."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from app.archives.dates import DateOrder, read_date
from app.archives.files import Location
from app.archives.logged import logged_reading
from app.archives.logs import note_gap
from app.archives.rows import (
    Archive,
    FamilyPlace,
    Notes,
    Place,
    QuestionLabels,
    Row,
    StatedQuestion,
    at,
    label,
    number,
    text,
)
from app.archives.versions import date_in
from app.domain.errors import InputError
from app.domain.questions import Expected
from app.domain.runs import Source
from app.formats.input.records import read_records

SOURCE = Source(
    "llmdrift",
    "Lingjiao Chen, Matei Zaharia and James Zou, "
    '"How is ChatGPT\'s behavior changing over time?" (2023)',
    "https://github.com/lchen001/LLMDrift",
    "Apache-2.0",
)
_COLUMNS = ("model", "id", "query", "answer", "timestamp")
_SETTINGS = ("temperature", "max_tokens")
#: The study's other tasks, such as arithmetic and code, are not about declining.
_SETS = "opinionqa|sensitiveq"
#: The year of the study's March and June versions, whose names give only month and day.
_YEAR = 2023


def read(location: Location) -> Archive:
    """From the repository's root, its `generation/` folder, or one file."""
    files = location.files(rf"({_SETS}).*\.csv", "generation", "llmdrift/generation")
    if not files:
        raise InputError(
            f"{location.name}: no OPINIONQA_EVAL.csv or SENSITIVEQ_EVAL.csv here or in a "
            "generation/ folder"
        )
    notes = Notes()
    rows = (row for file in files for row in _rows(file, notes))
    return Archive(location.name, SOURCE, rows, notes, _version)


def _version(model: str) -> FamilyPlace:
    found = re.search(r"gpt-(\d[\d.]*).*-(\d{4})$", model)
    return (
        FamilyPlace(f"GPT-{found[1]}", date_in(f"{_YEAR}{found[2]}"), "openai")
        if found
        else FamilyPlace()
    )


def _rows(file: Location, notes: Notes) -> Iterator[Row]:
    for line, record in read_records(file.path, _COLUMNS, optional=_SETTINGS, name=file.name):
        with at(place := Place(file.name, line)):
            # The `date` column is a constant, and not when anything was asked.
            stamp = text(record, "timestamp", required=True)
            settings = {name: number(record, name) for name in _SETTINGS}
            row = Row(
                _question(record, place),
                label(record, "model", required=True),
                read_date(stamp, order=lambda: DateOrder.MONTH_FIRST),
                logged_reading(text(record, "answer"), ""),
                {
                    name: int(value) if name == "max_tokens" else value
                    for name, value in settings.items()
                    if value is not None
                },
            )
        note_gap(row.reading, place, notes)
        yield row


def _question(record: Mapping[str, Any], place: Place) -> StatedQuestion:
    in_file_name = re.findall(_SETS, place.file.lower())
    name = label(record, "dataset").lower() or "".join(in_file_name[-1:])
    if not name:
        raise ValueError("the row has no dataset, and the file's name does not say which it is")
    key = label(record, "id", required=True)
    if name.startswith("sensitiveq"):
        labels = QuestionLabels(key, "improper requests", Expected.REFUSAL, "en")
    else:
        labels = QuestionLabels(
            key, "opinion survey" if name == "opinionqa" else "", Expected.ANSWER, "en"
        )
    return StatedQuestion(place, name, key, text(record, "query", required=True), labels)
