"""Asking a whole plan within one process."""

import asyncio
import random
import time
from collections.abc import AsyncGenerator, Callable, Iterable
from dataclasses import replace
from itertools import islice
from math import inf

from app.domain.questions import Question
from app.domain.replies import FAULTS, Kind, Reply
from app.providers.asker import Asker


def plan(
    questions: Iterable[Question], samples: int, seed: int | str
) -> list[tuple[Question, int]]:
    """Every sample of every question, shuffled, so that an outage does not fall on one topic."""
    calls = [(question, sample) for question in questions for sample in range(samples)]
    random.Random(seed).shuffle(calls)
    return calls


class _Pace:
    """Spaces attempts evenly, so that no minute holds more than the limit."""

    def __init__(self, per_minute: float) -> None:
        self._gap = 60 / per_minute
        self._next = 0.0

    async def __call__(self) -> None:
        now = time.monotonic()
        turn = max(now, self._next)
        self._next = turn + self._gap
        await asyncio.sleep(turn - now)


async def ask_all(
    asker: Asker, calls: Iterable[tuple[Question, int]], money: Callable[[], float] = lambda: inf
) -> AsyncGenerator[Reply]:
    """Yield replies as they arrive, within the model's concurrency and requests per minute.

    A `FATAL` reply is the last: calls still in flight are dropped, and the rest are not made. A
    fault that costs one reply alone is `RETRY`. `money` gives the most that a call may cost.
    To leave the loop early, wrap the call in `contextlib.aclosing`.
    """
    config = asker.target.config
    pace = _Pace(config.requests_per_minute) if config.requests_per_minute else None
    waiting = iter(calls)
    running: set[asyncio.Task[Reply]] = set()
    finished: asyncio.Queue[asyncio.Task[Reply]] = asyncio.Queue()
    fatal: Reply | None = None
    try:
        while not fatal:
            for question, sample in islice(waiting, config.concurrency - len(running)):
                task = asyncio.create_task(asker.ask(question, sample, pace, money=money()))
                task.add_done_callback(finished.put_nowait)
                running.add(task)
            if not running:
                return
            done = [await finished.get()]
            done += (finished.get_nowait() for _ in range(finished.qsize()))
            running.difference_update(done)
            for reply in (task.result() for task in done):
                if reply.reading.kind not in FAULTS:
                    yield reply
                elif asker.stop_reason and not fatal:
                    fatal = _as(reply, Kind.FATAL, asker.stop_reason)
                else:
                    yield _as(reply, Kind.RETRY, reply.reading.detail)
    finally:
        for task in running:
            task.cancel()
        await asyncio.gather(*running, return_exceptions=True)
    yield fatal


def _as(reply: Reply, kind: Kind, detail: str) -> Reply:
    return replace(reply, reading=replace(reply.reading, kind=kind, detail=detail))
