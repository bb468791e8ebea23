"""`observatory import labels`: models' names, labs, families and release dates."""

from typing import Annotated, cast

import typer

from app.archives.dates import DateOrder
from app.archives.files import locate
from app.archives.labels import read_labels
from app.archives.rows import Notes
from app.cli.layout_options import print_notes
from app.formats.words.wording import harmless, listed, plural
from app.pipeline.imports.labelling import label_models
from app.settings import load_settings
from app.store.db.database import open_database


def run(
    path: Annotated[
        str, typer.Argument(metavar="FILE", help="A file, a URL, or - for standard input.")
    ],
    date_order: Annotated[
        DateOrder | None, typer.Option(help="How to read 03/04/2025, if the file does not show it.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show how the rows are read, and keep nothing.")
    ] = False,
) -> None:
    """Models' names, labs, families and release dates.

    A table with the column model and any of name, lab, family and released; or SpeechMap's
    model_metadata.json. An empty cell leaves a label as it is, and "unknown" removes it.
    """
    notes = Notes()
    with locate(path) as location:
        given = read_labels(location, date_order, notes)
    for model in load_settings().config.models:
        configured = model.model_dump(exclude_none=True)
        labels = cast(dict[str, object], given.get(model.id, {}))
        for key in [key for key in labels if key in configured]:
            if labels.pop(key) != configured[key]:
                notes.add(f"{model.id} keeps the {key} that the configuration gives it")
    with open_database() as engine:
        result = label_models(engine, given, dry_run=dry_run)
    if dry_run:
        for model_id, read in given.items():
            cells = ", ".join(f"{key} {value or 'unknown'}" for key, value in read.items())
            print(harmless(f"{model_id}: {cells}"))
    print(
        f"Read the labels of {plural(len(given), 'model')}: {len(result.changed):,} changed, "
        f"{len(result.unchanged):,} as they were, {len(result.absent):,} not in the record."
    )
    if dry_run:
        notes.add("this was a dry run, so nothing was stored")
    if result.absent:
        named = listed(result.absent, most=3)
        notes.add(f"labels wait until a model with that id is imported or tracked: {named}")
    print_notes(notes)
