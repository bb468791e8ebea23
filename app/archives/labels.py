"""Models' labels, from a table or from SpeechMap's `model_metadata.json`."""

from collections.abc import Callable, Mapping
from datetime import date
from functools import cache
from typing import Any, cast

from app.archives.dates import DateOrder, order_shown_by, read_date
from app.archives.files import Location
from app.archives.rows import Notes, Place, at, label
from app.archives.versions import family_in
from app.domain.errors import InputError
from app.domain.labels import Labels
from app.formats.input.records import position, read_records

_KEYS = ("name", "lab", "family", "released")
_ALIASES = {
    **dict.fromkeys(("model_identifier", "model_id", "id"), "model"),
    **dict.fromkeys(("model_name", "display_name"), "name"),
    **dict.fromkeys(("creator", "developer", "organisation", "organization"), "lab"),
    **dict.fromkeys(("release_date", "release"), "released"),
}
_UNKNOWN = {"unknown", "n/a", "na", "none", "null", "?", "-", "–"}
_MOST_ROWS = 100_000


def read_labels(location: Location, order: DateOrder | None, notes: Notes) -> dict[str, Labels]:
    """By model id. An empty cell gives no label, and `unknown` takes one away."""
    if location.path.is_dir():
        found = location.files(r"(.*[-_])?model_metadata\.json")
        if len(found) != 1:
            raise InputError(f"{location.name} is a folder. Give the file that holds the labels")
        location = found[0]
    rows: list[tuple[Place, dict[str, Any]]] = []
    optional = (*_KEYS, "model_family", "skip")
    for line, record in read_records(
        location.path, ("model",), optional=optional, aliases=_ALIASES, name=location.name
    ):
        if len(rows) == _MOST_ROWS:
            raise InputError(f"{location.name}: there are more than {_MOST_ROWS:,} rows")
        rows.append((Place(location.name, line), {k: record.get(k) for k in ("model", *optional)}))

    shown = cache(lambda: order or order_shown_by(str(row["released"]) for _, row in rows))
    labelled: dict[str, Labels] = {}
    places: dict[str, Place] = {}
    for place, record in rows:
        if str(record["skip"]).strip().lower() == "true":
            notes.add("marked `skip`, so its labels were left out", place)
            continue
        with at(place):
            model, given = label(record, "model", required=True), _labels(record, shown)
            before: Mapping[str, object] = labelled.get(model, {})
            if differing := [k for k, value in given.items() if before.get(k, value) != value]:
                clash = f"{position(places[model].line)} gives {model} another {differing[0]}"
                # A publisher's file is not the user's to mend.
                if record["model_family"] is None:
                    raise ValueError(f"{clash}. Keep one of the two")
                notes.add(f"{clash}; the later one is used", place)
        labelled[model] = labelled.get(model, Labels()) | given
        places[model] = place
    labelled = {model: labels for model, labels in labelled.items() if labels}
    if not labelled:
        raise InputError(
            f"{location.name}: no labels found. Beside `model`, give any of the columns "
            f"{', '.join(_KEYS)}"
        )
    return labelled


def _labels(record: Mapping[str, Any], order: Callable[[], DateOrder | None]) -> Labels:
    cells = {key: label(record, key) for key in _KEYS}
    if not cells["family"] and (generation := label(record, "model_family")):
        # SpeechMap's family is one generation, such as claude-3.5-sonnet. Ours spans them.
        unknown = generation.lower() in _UNKNOWN
        cells["family"] = generation if unknown else family_in(generation) or generation
    given: dict[str, str | date | None] = {
        key: None if cell.lower() in _UNKNOWN else cell for key, cell in cells.items() if cell
    }
    if given.get("released"):
        given["released"] = read_date(cells["released"], order=order).date()
    return cast(Labels, given)
