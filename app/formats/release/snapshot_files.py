"""The files of a snapshot, from its ZIP or from a folder."""

import lzma
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import IO
from zipfile import BadZipFile, ZipFile

from app.domain.errors import InputError
from app.formats.release import dictionary

_CHUNK = 2**16
#: A line of evidence holds a whole run. This is room for some two million replies.
_LONGEST_LINE = 2**29
_MARKS = (dictionary.CHECKSUMS.name, dictionary.MANIFESTS.name)


class Damaged(Exception):
    """A file is there, but its bytes cannot all be had. The message names it."""


class SnapshotFiles:
    def __init__(self, names: list[str], opener: Callable[[str], IO[bytes]]) -> None:
        #: A ZIP can hold one name twice.
        self.names = names
        self._opener = opener

    @contextmanager
    def _open(self, name: str) -> Iterator[IO[bytes]]:
        try:
            with self._opener(name) as stream:
                yield stream
        except (BadZipFile, zlib.error, lzma.LZMAError, EOFError, ValueError):
            raise Damaged(name) from None
        except RuntimeError:
            raise InputError(f"{name} is encrypted or oddly compressed; unpack the ZIP") from None
        except OSError as error:
            raise InputError(f"{name}: cannot be read: {error.strerror or error}") from None

    def chunks(self, name: str) -> Iterator[bytes]:
        with self._open(name) as stream:
            while chunk := stream.read(_CHUNK):
                yield chunk

    def lines(self, name: str) -> Iterator[str]:
        """With their ends. The files that are read by the line are all ASCII."""
        with self._open(name) as stream:
            while line := stream.readline(_LONGEST_LINE):
                if len(line) == _LONGEST_LINE:
                    raise InputError(f"{name}: a line is over the limit of {len(line) >> 20} MB")
                yield line.decode(errors="replace")


def _root(path: Path, names: list[str]) -> str:
    """Unpacking and packing again often puts the files one folder down."""
    roots = {
        name.removesuffix(m) for name in names for m in _MARKS if PurePosixPath(name).name == m
    }
    if "" in roots or len(roots) == 1:
        return min(roots)
    if roots:
        raise InputError(f"{path}: holds more than one snapshot; name the folder of one")
    raise InputError(f"{path}: not a snapshot, since it has no {' or '.join(_MARKS)}")


def _under(root: str, names: list[str]) -> list[str]:
    """Without the hidden files that desktops add."""
    inside = (name.removeprefix(root) for name in names if name.startswith(root))
    return [n for n in inside if n and not n.startswith((".", "__MACOSX/")) and n[-1] != "/"]


@contextmanager
def open_snapshot(path: Path) -> Iterator[SnapshotFiles]:
    try:
        if path.is_dir():
            found = [*path.iterdir(), *(f for mark in _MARKS for f in path.glob(f"*/{mark}"))]
            folder = path / _root(path, [str(file.relative_to(path)) for file in found])
            names = _under("", [file.name for file in folder.iterdir() if file.is_file()])
            archive = None
        else:
            archive = ZipFile(path)
    except OSError as error:
        raise InputError(f"{path}: cannot be read: {error.strerror or error}") from None
    except (BadZipFile, ValueError, NotImplementedError):
        raise InputError(
            f"{path}: not a ZIP file, or one that was cut short. Give a release's snapshot.zip, "
            "or the folder that it was unpacked into"
        ) from None
    if archive is None:
        yield SnapshotFiles(names, lambda name: (folder / name).open("rb"))
        return
    with archive:
        root = _root(path, archive.namelist())
        yield SnapshotFiles(
            _under(root, archive.namelist()), lambda name: archive.open(root + name)
        )
