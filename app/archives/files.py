"""From what the user typed to files on disk: a folder, a file, a URL or standard input."""

import re
import shutil
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

import httpx

from app.domain.errors import InputError

_TIMEOUT_SECONDS = 60


@dataclass(frozen=True, slots=True)
class Location:
    """A file or a folder, and what messages call it."""

    path: Path
    name: str

    def files(self, pattern: str, *folders: str) -> list["Location"]:
        """This file, or a folder's files whose names match, with or without `.gz`.

        They are taken from the first of `folders` that it holds, or else from the folder itself.
        """
        if not self.path.is_dir():
            return [self]
        inner = (self.path / name for name in folders)
        folder = next(filter(Path.is_dir, inner), self.path)
        # A leading dot or ~$ marks the side files of macOS and of spreadsheets.
        wanted = re.compile(rf"(?!\.|~\$)({pattern})(\.gz)?", re.IGNORECASE)
        try:
            paths = sorted(path for path in folder.iterdir() if wanted.fullmatch(path.name))
        except OSError as error:
            raise InputError(f"{folder}: cannot be read: {error.strerror}") from None
        return [Location(path, str(path)) for path in paths if not path.is_dir()]


@contextmanager
def locate(given: str) -> Iterator[Location]:
    """A download or a pipe is saved first, so that a slow one keeps nobody else waiting."""
    if not given:
        raise InputError("PATH is empty")  # It would otherwise mean the current folder.
    path = Path(given)
    is_url = bool(re.match(r"https?://", given, re.IGNORECASE))
    with TemporaryDirectory(prefix="observatory-import-") as scratch:
        copy = Path(scratch, "rows")
        try:
            if is_url:
                # The user, password and query of an address can all be secrets.
                name = re.sub(r"(?<=//)[^/]*@|[?#].*", "", given)
                with copy.open("wb") as file:
                    _download(given, name, file)
            elif given == "-":
                name = "standard input"
                with copy.open("wb") as file:
                    shutil.copyfileobj(sys.stdin.buffer, file)
            elif path.is_file() or path.is_dir():
                name, copy = given, path
            else:
                name = given
                with path.open("rb") as pipe, copy.open("wb") as file:
                    shutil.copyfileobj(pipe, file)
        except OSError as error:
            where = "the download" if is_url else given
            raise InputError(f"{where}: cannot be read: {error.strerror}") from None
        yield Location(copy, name)


def _download(url: str, name: str, file: IO[bytes]) -> None:
    try:
        with httpx.stream("GET", url, follow_redirects=True, timeout=_TIMEOUT_SECONDS) as response:
            if not response.is_success:
                raise InputError(f"{name}: the server answered HTTP {response.status_code}")
            for block in response.iter_bytes():
                if not file.tell() and re.match(rb"\s*<(!doctype|html)", block, re.IGNORECASE):
                    raise InputError(
                        f"{name}: this is a web page. Give the address of one raw data file, "
                        "or download the folder and import that"
                    )
                file.write(block)
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:
        raise InputError(f"{name}: the download failed ({type(error).__name__})") from None
