"""Numbered lines of text from a file or a stream, gzipped or not, in flat memory."""

import gzip
import io
import sys
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import chain
from pathlib import Path
from typing import IO, Any

import webencodings

from app.domain.errors import InputError

#: A path, `-` for standard input, or an open binary stream, which is left open.
Source = Path | str | IO[bytes]

#: The most characters in one record: a JSON line, or a CSV row with all its lines.
MAX_RECORD = 8_000_000
#: The most lines in a row that hold no record. A spreadsheet can save 1,048,576 empty rows.
MAX_BLANK_LINES = 1_100_000
_MAX_BLANK_TEXT = 8 * MAX_RECORD

_GZIP = b"\x1f\x8b"
_BLOCK = 65_536


class ArrayPlace(int):
    """The number of a record in a JSON array, where lines tell nothing. It counts from 1."""


def position(number: int) -> str:
    """What messages call the place of a record."""
    return f"{'item' if isinstance(number, ArrayPlace) else 'line'} {number}"


def source_name(source: Source) -> str:
    """What messages call a source."""
    if isinstance(source, Path | str):
        return "standard input" if str(source) == "-" else str(source)
    return str(getattr(source, "name", "input"))


class Lines:
    """An iterator of lines with their endings. `number` is that of the last one given out."""

    def __init__(self, blocks: Iterator[bytes], name: str) -> None:
        self.name = name
        self.number = 0
        #: The line on which the current record starts.
        self.start = 1
        self._texts = self._decode(blocks)
        self._text = io.StringIO()
        self._room = MAX_RECORD
        self._blank_lines = self._blank_text = 0

    def __iter__(self) -> "Lines":
        return self

    def __next__(self) -> str:
        line = self._text.readline()
        if not line.endswith(("\n", "\r")) and not (line := self._finish(line)):
            raise StopIteration
        self.number += 1
        self._room -= len(line)
        if self._room < 0:
            raise self.too_long(MAX_RECORD)
        return line

    def _finish(self, start: str) -> str:
        """Read on to the end of a line, or to the limit."""
        parts, size = [start], len(start)
        while size <= self._room and (text := next(self._texts, "")):
            self._text = io.StringIO(text, newline="")
            parts.append(self._text.readline())
            size += len(parts[-1])
            if parts[-1].endswith(("\n", "\r")):
                break
        return "".join(parts)

    def block(self) -> str:
        """Some more text, without regard to lines and without counting them. Empty at the end."""
        return self._text.read() or next(self._texts, "")

    def put_back(self, text: str) -> None:
        """Give out this text next. The caller sets `number` back if it was counted."""
        self._text = io.StringIO(text + self._text.read(), newline="")

    def next_record(self) -> None:
        """Count the size limit, and place faults, from the next line."""
        self.start = self.number + 1
        self._room = MAX_RECORD
        self._blank_lines = self._blank_text = 0

    def skip_record(self, uncounted: int = 0) -> None:
        """Like `next_record`, after lines that held nothing. Gzip packs billions of those."""
        self._blank_lines += self.number + 1 - self.start
        self._blank_text += MAX_RECORD - self._room + uncounted
        if self._blank_lines > MAX_BLANK_LINES or self._blank_text > _MAX_BLANK_TEXT:
            raise self.too_blank()
        self.start = self.number + 1
        self._room = MAX_RECORD

    def fault(self, cause: str) -> InputError:
        """An error placed at the start of the current record."""
        return InputError(f"{self.name}, line {self.start}: {cause}")

    def too_long(self, limit: int) -> InputError:
        return self.fault(f"the record is longer than the limit of {limit:,} characters")

    def too_blank(self) -> InputError:
        return self.fault(f"too much blank space: the limit is {MAX_BLANK_LINES:,} lines in a row")

    def _decode(self, blocks: Iterator[bytes]) -> Iterator[str]:
        """Pieces of text, none empty, that never part a carriage return from its line feed."""
        held = ""
        try:
            for piece in webencodings.iter_decode(blocks, "utf-8", errors="strict")[0]:
                text = held + piece
                held = "\r" * text.endswith("\r")
                if text := text.removesuffix("\r"):
                    yield text
        except UnicodeDecodeError as error:
            # Text is decoded a block at a time, so the bad byte can be some lines ahead.
            line = self.number + 1 + error.object.count(b"\n", 0, error.start)
            raise InputError(
                f"{self.name}, line {line}: not UTF-8 text. Save the file as UTF-8 "
                '(in a spreadsheet, as "CSV UTF-8")'
            ) from None
        if held:
            yield held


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
def open_blocks(source: Source, name: str) -> Iterator[tuple[bytes, Iterator[bytes]]]:
    """A source's first four bytes, and all its bytes. Gzip is known by content, and unpacked."""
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
            head = plain.read(4)
            yield head, chain([head], iter(partial(plain.read1, _BLOCK), b""))
    except (EOFError, zlib.error, gzip.BadGzipFile):
        raise InputError(f"{name}: the gzip data is damaged or cut short") from None
    except OSError as error:
        raise InputError(f"{name}: cannot be read: {error.strerror or error}") from None
