"""Write a file whole or not at all."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from shutil import copymode
from tempfile import TemporaryDirectory
from typing import IO

from app.domain.errors import InputError


@contextmanager
def written_whole(path: Path, *, private: bool = False) -> Iterator[IO[bytes]]:
    """Replaces the file in one step, so that a crash or a full disk leaves the old one.

    A link is followed, and the file keeps its permissions. A `private` one is its owner's alone.
    """
    try:
        if path.exists() and not path.is_file():
            raise InputError(f"{path}: cannot be written: not a regular file")
        target = path.resolve()
        with TemporaryDirectory(dir=target.parent, prefix=".observatory-") as folder:
            draft = Path(folder, "draft")
            with draft.open("wb") as file:
                yield file
                file.flush()
                os.fsync(file.fileno())
            if private:
                draft.chmod(0o600)
            elif target.exists():
                copymode(target, draft)
            draft.replace(target)
    except OSError as error:
        raise InputError(f"{path}: cannot be written: {error.strerror}") from None
