"""Bounded queues for costly work, which a request leaves when its reader does."""

from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

from anyio import Semaphore, WouldBlock, create_task_group
from fastapi import Request
from starlette.types import Receive


class Busy(Exception):
    """A queue is full."""


class Gone(Exception):
    """The reader has left."""


async def while_wanted(receive: Receive, work: Callable[[], Awaitable[object]]) -> bool:
    """Do the work unless the reader leaves first, and say whether it was done.

    It swallows the request's body, so it is for GET alone.
    """
    done = False
    async with create_task_group() as group:

        async def watch() -> None:
            while (await receive())["type"] != "http.disconnect":
                pass
            group.cancel_scope.cancel()

        group.start_soon(watch)
        await work()
        done = True
        group.cancel_scope.cancel()
    return done


class Turns:
    """So many requests work at once, and so many more may wait."""

    def __init__(self, at_once: int, queue: int) -> None:
        self._free = Semaphore(at_once)
        self._queue = queue
        self._waiting = 0

    @asynccontextmanager
    async def take(self, request: Request) -> AsyncIterator[None]:
        try:
            self._free.acquire_nowait()
        except WouldBlock:
            await self._wait(request)
        try:
            yield
        finally:
            self._free.release()

    async def _wait(self, request: Request) -> None:
        if self._waiting >= self._queue:
            raise Busy
        self._waiting += 1
        try:
            if request.method != "GET":
                await self._free.acquire()
            elif not await while_wanted(request.receive, self._free.acquire):
                raise Gone
        finally:
            self._waiting -= 1


class Queues:
    """One for each kind of work, so that a small request never waits behind large ones."""

    def __init__(self) -> None:
        # Without turns, threads that wait for a connection can starve those that hold one.
        self.reading = Turns(12, queue=500)
        self.chart_pages = Turns(4, queue=100)
        self.pictures = Turns(1, queue=30)
        self.tables = Turns(4, queue=100)
        self.reply_files = Turns(1, queue=30)


def queues_of(request: Request) -> Queues:
    queues: Queues = request.app.state.queues
    return queues
