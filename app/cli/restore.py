"""`observatory restore`."""

from pathlib import Path
from typing import Annotated

import typer

from app.pipeline.release import backups
from app.settings import home_folder
from app.store.db.database import open_database

command = typer.Typer(add_completion=False)


@command.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file that `observatory backup` wrote.")],
    force: Annotated[
        bool, typer.Option("--force", help="Replace a database that already holds runs.")
    ] = False,
) -> None:
    """Load a backup into this home's database, or DATABASE_URL. Stop the services first."""
    home = home_folder()
    with open_database() as engine:
        contents, written = backups.restore(engine, home, file, overwrite=force)
    print(
        f"Restored the backup of {contents.made_at:%Y-%m-%d %H:%M} UTC. "
        f"Latest release: {contents.latest_release or 'none'}."
    )
    for name in contents.files:
        print(f"{'Wrote' if name in written else 'Kept the existing'} {home / name}")
