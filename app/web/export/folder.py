"""The folder of a static copy, and the ledger of the files that exports wrote in it."""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from hashlib import sha256
from os.path import lexists
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from app.domain.errors import InputError
from app.formats.writing import written_whole

LEDGER = ".observatory-export"
_BLOCK = 2**20


class LedgerEntry(BaseModel):
    """A line of the ledger, of which the last for a file counts. It holds nothing unpublished."""

    file: str
    #: None while the file is being written.
    size: int | None = None
    hash: str = ""
    address: str = ""
    #: Changes with whatever the content depends on. Empty for what is made afresh each time.
    stamp: str = ""
    #: The addresses that it links to, and a hash of where they led.
    links: list[str] = []
    led: str = ""
    #: For a download: the number and hash of its release.
    release: tuple[int, str] | None = None


class Folder:
    def __init__(self, path: Path, entries: dict[str, LedgerEntry], ledger: IO[str]) -> None:
        self._path, self._ledger = path, ledger
        self.entries = entries
        #: The files of this export.
        self.current: set[str] = set()
        self.written = self.removed = 0

    def _inside(self, name: str) -> Path | None:
        """None if a symbolic link or `..` would lead elsewhere."""
        path = self._path / name
        return path if path.resolve() == path and path.is_relative_to(self._path) else None

    def is_whole(self, entry: LedgerEntry) -> bool:
        try:
            return (self._path / entry.file).lstat().st_size == entry.size
        except OSError:
            return False

    def is_foreign(self, name: str) -> bool:
        return name not in self.entries and lexists(self._path / name)

    def require_free(self, name: str) -> Path:
        if self.is_foreign(name) or (path := self._inside(name)) is None:
            raise InputError(
                f"{self._path / name} is in the way, and no export wrote it; "
                "move it, or export to another folder"
            )
        return path

    def read(self, name: str) -> Iterator[bytes]:
        with (self._path / name).open("rb") as file:
            while block := file.read(_BLOCK):
                yield block

    def hash_of(self, name: str) -> str:
        digest = sha256()
        for block in self.read(name):
            digest.update(block)
        return digest.hexdigest()

    def write(self, entry: LedgerEntry, chunks: Iterable[bytes]) -> None:
        """A file that would be the same is left alone, so that it is not uploaded again."""
        path, digest = self.require_free(entry.file), sha256()
        draft = self._path / f"{LEDGER}.draft"
        try:
            with draft.open("wb") as file:
                for chunk in chunks:
                    file.write(chunk)
                    digest.update(chunk)
                entry.size, entry.hash = file.tell(), digest.hexdigest()
            if not (self.is_whole(entry) and self.hash_of(entry.file) == entry.hash):
                # Claimed first, so that the file is known to be ours wherever the export stops.
                self._note(LedgerEntry(file=entry.file))
                path.parent.mkdir(parents=True, exist_ok=True)
                draft.replace(path)
                self.written += 1
        finally:
            draft.unlink(missing_ok=True)
        self._note(entry)
        self.current.add(entry.file)

    def _note(self, entry: LedgerEntry) -> None:
        self.entries[entry.file] = entry
        print(entry.model_dump_json(exclude_defaults=True), file=self._ledger, flush=True)

    def sweep(self) -> None:
        """Remove what earlier exports wrote and this one did not."""
        for name in set(self.entries) - self.current:
            if (path := self._inside(name)) and path.is_file():
                path.unlink()
                self.removed += 1
                with suppress(OSError):  # Up to the first folder that holds anything.
                    for parent in path.relative_to(self._path).parents[:-1]:
                        (self._path / parent).rmdir()
            del self.entries[name]


def _read_ledger(path: Path) -> dict[str, LedgerEntry]:
    entries = {}
    for line in path.read_bytes().splitlines() if path.exists() else []:
        with suppress(ValidationError):  # A crash may have cut a line short.
            entry = LedgerEntry.model_validate_json(line)
            entries[entry.file] = entry
    return entries


@contextmanager
def open_folder(path: Path) -> Iterator[Folder]:
    try:
        path.mkdir(parents=True, exist_ok=True)
        path = path.resolve()
        with FileLock(path / f"{LEDGER}.lock", blocking=False):
            entries = _read_ledger(path / LEDGER)
            with (path / LEDGER).open("a", encoding="utf-8") as ledger:
                print(file=ledger)
                yield Folder(path, entries, ledger)
            with written_whole(path / LEDGER) as out:
                for name in sorted(entries):
                    out.write(entries[name].model_dump_json(exclude_defaults=True).encode() + b"\n")
    except Timeout:
        raise InputError(f"another export is writing to {path}") from None
    except FileExistsError as error:
        raise InputError(f"{error.filename} is a file, where a folder is needed") from None
    except OSError as error:
        raise InputError(f"{error.filename or path}: cannot be written: {error.strerror}") from None
