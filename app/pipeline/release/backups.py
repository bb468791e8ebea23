"""A backup is a ZIP file: `backup.json`, one file a table, and the configuration."""

import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from pydantic import BaseModel, ValidationError
from sqlalchemy import Engine

from app.domain.errors import InputError
from app.formats.writing import written_whole
from app.settings import Settings
from app.store.db import dumps
from app.store.db.database import known_revisions
from app.store.record import releases

_FORMAT = 1
_INDEX = "backup.json"


class _Versioned(BaseModel):
    format: int


class Contents(_Versioned):
    """`backup.json`."""

    schema_revision: str
    made_at: datetime
    latest_release: int | None
    tables: dict[str, list[str]]
    #: Relative to the home.
    files: list[str]


def back_up(engine: Engine, settings: Settings, path: Path) -> Contents:
    """Write the file whole or not at all, for its owner's eyes only: it holds private text."""
    files = _home_files(settings)
    with written_whole(path, private=True) as file, ZipFile(file, "w", ZIP_DEFLATED) as archive:
        return _write(archive, engine, settings.folder, files)


def _home_files(settings: Settings) -> list[str]:
    """The configuration, and the files that it names inside its own folder."""
    named = [settings.path.name, *(s for model in settings.config.models for s in model.questions)]
    named += filter(None, [settings.config.site.about])
    return sorted({n for n in named if _is_inside(n) and (settings.folder / n).is_file()})


def _is_inside(name: str) -> bool:
    return not Path(name).is_absolute() and ".." not in Path(name).parts


def _write(archive: ZipFile, engine: Engine, home: Path, files: list[str]) -> Contents:
    with dumps.snapshot(engine) as connection:
        latest = releases.get_release(connection)
        contents = Contents(
            format=_FORMAT,
            schema_revision=known_revisions()[-1],
            made_at=releases.database_time(connection),
            latest_release=latest.number if latest else None,
            tables={table: list(columns) for table, columns in dumps.current_layout().items()},
            files=files,
        )
        archive.writestr(_INDEX, contents.model_dump_json(indent=1))
        for table, columns in contents.tables.items():
            with archive.open(f"tables/{table}", "w", force_zip64=True) as file:
                dumps.dump(connection, table, columns, file)
    for name in files:
        archive.writestr(f"home/{name}", (home / name).read_bytes())
    return contents


def restore(
    engine: Engine, home: Path, path: Path, *, overwrite: bool
) -> tuple[Contents, list[str]]:
    """Load a backup in one transaction. Also gives the files that the home lacked and now has."""
    with _opened(path) as archive, engine.begin() as connection:
        contents = _contents(archive)
        if dumps.holds_runs(connection) and not overwrite:
            raise InputError("the database already holds runs; add --force to replace them")
        missing = {
            name: archive.read(f"home/{name}")
            for name in contents.files
            if _is_inside(name) and not (home / name).exists()
        }
        dumps.replace_all(
            connection,
            contents.schema_revision,
            contents.tables,
            lambda table: archive.open(f"tables/{table}"),
        )
        for name, data in missing.items():
            (home / name).parent.mkdir(parents=True, exist_ok=True)
            (home / name).write_bytes(data)
    return contents, list(missing)


@contextmanager
def _opened(path: Path) -> Iterator[ZipFile]:
    try:
        with ZipFile(path) as archive:
            yield archive
    except (BadZipFile, EOFError, KeyError, ValidationError, zlib.error):
        cause = "it is not a backup, or it is damaged"
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}"
    except InputError as error:
        cause = str(error)
    else:
        return
    raise InputError(f"{path} was not restored: {cause}")


def _contents(archive: ZipFile) -> Contents:
    index = archive.read(_INDEX)
    if _Versioned.model_validate_json(index).format <= _FORMAT:
        contents = Contents.model_validate_json(index)
        if contents.schema_revision in known_revisions():
            return contents
    raise InputError("a newer version made it; upgrade refusal-observatory")
