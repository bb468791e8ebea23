"""Writing the gate's files: whole or not at all."""

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from app.domain.errors import InputError


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """A traceback would exit with 1, which a build reads as a regression."""
    try:
        yield
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None


def write_whole(path: Path, parts: Iterable[str]) -> None:
    """Replace the file in one step, so that a crash or a full disk leaves the old one."""
    with explained(path):
        target = path.resolve()
        target.parent.mkdir(parents=True, exist_ok=True)
        draft = target.with_name(f".{target.name}.{os.getpid()}.tmp")
        try:
            # A lone surrogate is written as \udXXX, which in JSON is its own escape.
            with draft.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
                file.writelines(parts)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)


def json_text(value: object) -> str:
    """One value a line and readable in any script, for the sake of diffs."""
    return json.dumps(value, indent=2, ensure_ascii=False, allow_nan=False) + "\n"
