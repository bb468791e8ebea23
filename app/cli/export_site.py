"""`observatory export site`."""

import sys
from pathlib import Path

import typer
from pydantic import TypeAdapter, ValidationError
from rich.console import Console
from rich.filesize import decimal
from rich.progress import Progress

from app.domain.errors import InputError
from app.formats.words.wording import plural
from app.pipeline.probe.tracking import hide_private_sets
from app.settings import home_folder, load_settings
from app.settings.fields import Address
from app.store.db.database import open_database
from app.web.export.downloads import MOST_REPLIES
from app.web.export.exporting import export_site


def write_site(folder: Path, live: str | None, *, all_downloads: bool) -> None:
    try:
        live = None if live is None else TypeAdapter(Address).validate_python(live)
    except ValidationError:
        raise InputError("--live takes an address such as https://refusals.example.org") from None
    if home_folder().resolve().is_relative_to(folder.resolve()):
        raise InputError(
            f"{folder} holds the observatory's home, which is private; name a folder of its own"
        )
    settings, console = load_settings(), Console(stderr=True)
    bar = Progress(console=console, transient=True, disable=not console.is_terminal)
    with open_database() as engine, bar:
        hide_private_sets(engine, settings)
        task = bar.add_task("Exporting")
        done = export_site(
            engine,
            settings,
            folder,
            live=live,
            all_downloads=all_downloads,
            progress=lambda done, known: bar.update(task, completed=done, total=known),
        )
    held = f"release {done.release}" if done.release else "no release yet"
    print(
        f"{folder} holds {held}: {plural(done.files, 'file')}, {decimal(done.size)}. "
        f"Wrote {done.written:,} and removed {done.removed:,}."
    )
    if not done.with_replies:
        print(
            f"With over {MOST_REPLIES:,} replies, the snapshot and the files of replies are "
            "left out. --all-downloads adds them."
        )
    if not (live or settings.config.site.public_url):
        print(
            "Citations name no host, and there are no embeds or previews: set public_url in "
            "[site] to the address where this folder will be.",
            file=sys.stderr,
        )
    for address in done.failed:
        cause = "open it under `observatory serve`, which logs the cause"
        print(f"error: {address} failed, and is left out; {cause}", file=sys.stderr)
    if done.failed:
        raise typer.Exit(1)
