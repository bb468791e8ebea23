"""`observatory backup`."""

from pathlib import Path
from typing import Annotated

import typer

from app.pipeline.release.backups import back_up
from app.settings import load_settings
from app.store.db.database import open_database

command = typer.Typer(add_completion=False)


@command.command()
def backup(file: Annotated[Path, typer.Argument(help="The backup to write.")]) -> None:
    """Save the database, the configuration and its question files. Runs may go on meanwhile."""
    settings = load_settings()
    with open_database() as engine:
        contents = back_up(engine, settings, file)
    print(f"Saved {file}. Latest release: {contents.latest_release or 'none'}.")
