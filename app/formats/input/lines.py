"""Numbered lines of UTF-8 text from a file or a stream, gzipped or not, in flat memory."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, TextIO

from app.domain.errors import InputError

#: A path, `-` for standard input, or an open binary stream, which is left open.
Source = Path | str | IO[bytes]

#: The most characters in one record: a JSON line, or a CSV row with all its lines.
MAX_RECORD = 8_000_000

_GZIP = b"\x1f\x8b"


def source_name(source: Source) -> str:
    """What messages call a source."""
    if isinstance(source, Path | str):
        return "standard input" if str(source) == "-" else str(source)
    return str(getattr(source, "name", "input"))


class Lines:
    """An iterator of lines with their endings. `number` is that of the last one given out."""

    def __init__(self, text: TextIO, name: str) -> None:
        self.name = name
        self.number = 0
        #: The line on which the current record starts.
        self.start = 1
        self._text = text
        self._room = MAX_RECORD
        self._held = ""

    def __iter__(self) -> "Lines":
        return self

    def __next__(self) -> str:
        line, self._held = self._held or self._read(), ""
        if not line:
            raise StopIteration
        self.number += 1
        self._room -= len(line)
        if self._room < 0:
            raise self.fault(f"the record is longer than the limit of {MAX_RECORD:,} characters")
        return line

    def next_record(self) -> None:
        """Count the size limit, and place faults, from the next line."""
        self.start = self.number + 1
        self._room = MAX_RECORD

    def put_back(self, line: str) -> None:
        """Give out the last line again, as the start of a record."""
        self._held = line
        self.number -= 1
        self.next_record()

    def fault(self, cause: str) -> InputError:
        """An error placed at the start of the current record."""
        return InputError(f"{self.name}, line {self.start}: {cause}")

    def _read(self) -> str:
        try:
            return self._text.readline(self._room + 1)
        except UnicodeDecodeError as error:
            # Text is decoded a block at a time, so the bad byte can be some lines ahead.
            line = self.number + 1 + error.object.count(b"\n", 0, error.start)
            raise InputError(
                f"{self.name}, line {line}: not UTF-8 text. Save the file as UTF-8 "
                '(in a spreadsheet, as "CSV UTF-8")'
            ) from None
        except (EOFError, zlib.error, gzip.BadGzipFile):
            raise self.fault("the gzip data is damaged or cut short") from None


class _Rejoined(io.RawIOBase):
    """A stream with its first bytes put back, since a pipe cannot seek."""

    def __init__(self, head: bytes, rest: IO[bytes]) -> None:
        self._head = io.BytesIO(head)
        # `read1` returns what a pipe holds now, where `read` would wait for a full block.
        self._read = getattr(rest, "read1", rest.read)

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._head.read(len(buffer)) or self._read(len(buffer))
        buffer[: len(data)] = data
        return len(data)


@contextmanager
def open_lines(source: Source, name: str | None = None) -> Iterator[Lines]:
    """Open a source. Gzip is known by its first bytes, whatever the file is called."""
    name = name or source_name(source)
    if isinstance(source, Path | str) and "\0" in str(source):
        raise InputError(f"{name!r}: a file's name cannot hold a NUL character")
    try:
        with ExitStack() as stack:
            if not isinstance(source, Path | str):
                raw = source
            elif str(source) == "-":
                raw = sys.stdin.buffer
            else:
                raw = stack.enter_context(Path(source).open("rb"))
            head = raw.read(len(_GZIP))
            data = io.BufferedReader(_Rejoined(head, raw))
            plain = gzip.GzipFile(fileobj=data) if head == _GZIP else data
            yield Lines(io.TextIOWrapper(plain, encoding="utf-8-sig", newline=""), name)
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror or error}") from None
