"""Writing the gate's files: whole or not at all."""

import json
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from app.domain.errors import InputError
from app.formats.writing import written_whole


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """A traceback would exit with 1, which a build reads as a regression."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def write_whole(path: Path, parts: Iterable[str]) -> None:
    with explained(path):
        path.resolve().parent.mkdir(parents=True, exist_ok=True)
    with written_whole(path) as file:
        # A lone surrogate is written as \udXXX, which in JSON is its own escape.
        file.writelines(part.encode(errors="backslashreplace") for part in parts)


def json_text(value: object) -> str:
    """One value a line and readable in any script, for the sake of diffs."""
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
