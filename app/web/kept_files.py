"""Large downloads, made once and kept on disk within a limit.

A file has no maker of its own. Whichever reader is at its end makes the next part, so the work
stops when the last reader leaves, goes on when one returns, and is never held up by a slow one.
The files have no names, so none outlives the process with text that is later erased.
"""

import os
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from tempfile import TemporaryFile
from time import monotonic
from typing import IO

from anyio import CapacityLimiter, Lock
from anyio.to_thread import run_sync
from cachetools import TTLCache

from app.web.turns import Busy

_PART_BYTES, _PART_SECONDS = 2**18, 0.05
_READ_BYTES = 2**19
#: Readers that wait for a part to be made.
_QUEUE = 64
#: Each holds a descriptor, and a half-made one the memory of its maker too.
_MOST_FILES, _MOST_PAUSED = 100, 4


class Interrupted(Exception):
    """A download cannot go on. Its connection breaks, so nobody takes a part for the whole."""


def gather(chunks: Iterator[bytes], size: int, seconds: float) -> tuple[bytes, bool]:
    """A file's next bytes, and whether they are its last. Long work can give empty chunks."""
    gathered, deadline = bytearray(), monotonic() + seconds
    for chunk in chunks:
        gathered += chunk
        if len(gathered) > size or monotonic() > deadline:
            return bytes(gathered), False
    return bytes(gathered), True


def _nameless_file() -> IO[bytes]:
    return TemporaryFile(buffering=0)


@dataclass
class KeptFile:
    tag: str
    #: What its text rests on, if it holds any: see `KeptFiles.drop_stale`.
    withheld: object
    #: What is still to be made. None once it is whole, or given up.
    rest: Iterator[bytes] | None
    disk: IO[bytes] = field(default_factory=_nameless_file)
    size: int = 0
    whole: bool = False
    stale: bool = False
    readers: int = 0
    making: Lock = field(default_factory=Lock)


class KeptFiles:
    def __init__(self, limit: int) -> None:
        self.limit = limit
        #: By tag, the one that was read longest ago first.
        self._files: dict[str, KeptFile] = {}
        #: Those that found no room, and so are made afresh for each reader.
        self._unkept: TTLCache[str, bool] = TTLCache(1000, 3600)
        # A second thread would make nothing faster, and would take the GIL from pages.
        self._maker = CapacityLimiter(1)
        self._waiting = 0
        #: Bytes on disk, with those of dropped files that are still being read.
        self.used = 0

    def knows(self, tag: str) -> bool:
        return tag in self._files or tag in self._unkept

    def admit(self, tag: str) -> None:
        is_whole = tag in self._files and self._files[tag].whole
        if not is_whole and self._waiting >= _QUEUE:
            raise Busy

    async def drop_stale(self, withholding: Callable[[], object]) -> None:
        """Erase the files made before the latest withdrawal, and break off their downloads."""
        # Listed first, since a file begun meanwhile may rest on a later withdrawal still.
        with_text = [file for file in self._files.values() if file.withheld is not None]
        withheld = await run_sync(withholding) if with_text else None
        for file in with_text:
            if file.withheld != withheld and not file.disk.closed:
                file.disk.truncate(0)
                self.used -= file.size
                file.size, file.whole, file.stale = 0, False, True
                self._drop(file)

    def clear(self) -> None:
        for file in list(self._files.values()):
            self._drop(file)

    @contextmanager
    def open(
        self, tag: str, withheld: object, make: Callable[[], Iterator[bytes]]
    ) -> Iterator[KeptFile | None]:
        """None for a file that cannot be kept."""
        if tag in self._unkept:
            yield None
            return
        file = self._files.pop(tag) if tag in self._files else KeptFile(tag, withheld, make())
        self._files[tag] = file
        file.readers += 1
        try:
            yield file
        finally:
            file.readers -= 1
            if self._files.get(tag) is not file:
                self._drop(file)
            idle = self._idle()
            paused = [each for each in idle if not each.whole]
            for each in (*paused[:-_MOST_PAUSED], *idle[:-_MOST_FILES]):
                self._drop(each)

    async def finish(self, file: KeptFile) -> bool:
        """Make the rest, and say whether it could be kept."""
        while file.rest:
            await self._extend(file, file.size)
        return file.whole

    async def read(self, file: KeptFile, start: int, end: int | None) -> AsyncIterator[bytes]:
        """Its bytes up to `end`, or to its own end, making them where need be."""
        at = start
        while at != end and not (file.whole and at == file.size):
            if file.stale or (at == file.size and not file.rest):
                raise Interrupted
            if at < file.size:
                size = min(_READ_BYTES, (end or file.size) - at)
                part = await run_sync(os.pread, file.disk.fileno(), size, at)
                at += len(part)
                yield part
            elif overflow := await self._extend(file, at):
                yield overflow[0]
                async for part in self.stream(overflow[1]):
                    yield part
                return

    async def stream(self, chunks: Iterator[bytes]) -> AsyncIterator[bytes]:
        """A file for one reader alone."""
        ended = False
        while not ended:
            with self._queued():
                part, ended = await self._make(chunks)
            yield part

    async def _extend(self, file: KeptFile, seen: int) -> tuple[bytes, Iterator[bytes]] | None:
        """Add a part. If there is no room for it, the caller gets it and all that follows."""
        with self._queued():
            async with file.making:
                if (rest := file.rest) is None or file.size > seen:
                    return None
                try:
                    part, ended = await self._make(rest)
                except Exception:
                    self._drop(file)
                    raise
        if file.stale:
            return None
        if not self._write(file, part):
            self._unkept[file.tag] = True
            self._drop(file)
            return part, rest
        if ended:
            file.rest, file.whole = None, True
        return None

    async def _make(self, chunks: Iterator[bytes]) -> tuple[bytes, bool]:
        """A part that was begun is finished and returned, even if its reader leaves meanwhile."""
        return await run_sync(gather, chunks, _PART_BYTES, _PART_SECONDS, limiter=self._maker)

    def _write(self, file: KeptFile, part: bytes) -> bool:
        for other in self._idle():
            if self.used + len(part) > self.limit:
                self._drop(other)
        try:
            if self.used + len(part) > self.limit or file.disk.write(part) != len(part):
                return False
        except OSError:
            return False
        file.size += len(part)
        self.used += len(part)
        return True

    @contextmanager
    def _queued(self) -> Iterator[None]:
        self._waiting += 1
        try:
            yield
        finally:
            self._waiting -= 1

    def _idle(self) -> list[KeptFile]:
        return [file for file in self._files.values() if not file.readers]

    def _drop(self, file: KeptFile) -> None:
        file.rest = None
        if self._files.get(file.tag) is file:
            del self._files[file.tag]
        if not file.readers and not file.disk.closed:
            file.disk.close()
            self.used -= file.size
