"""One worker's part in one run: its asker, its calls, and what each request must wait for."""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from importlib.util import find_spec
from typing import Protocol, TypeVar
from uuid import UUID, uuid4

from sqlalchemy import Connection

from app.domain.errors import InputError
from app.domain.questions import Question
from app.domain.replies import Kind, Reply
from app.domain.runs import Run
from app.pipeline.probe import budget
from app.pipeline.probe.advancing import target_of
from app.pipeline.probe.exchange import Outcome, Results
from app.pipeline.probe.tracking import key_problems
from app.providers import Asker, account_key, open_asker, worst_case_cost
from app.settings import ModelConfig
from app.store.record import catalogue
from app.store.work import limits
from app.store.work.queue import Job
from app.store.work.status import Notice

T = TypeVar("T")
_SETTLE_SECONDS = 0.1
_BOOKING_SECONDS = 0.5
_log = logging.getLogger(__name__)


class Host(Protocol):
    """What a lane needs of its worker."""

    process: UUID
    results: Results
    #: Set while the database is in reach. Without it nothing is sent, since no limit would hold.
    online: asyncio.Event
    #: Set to ask for an exchange soon.
    wake: asyncio.Event

    def transact(self, work: Callable[[Connection], T]) -> Awaitable[T]:
        """Do `work` in a transaction, waiting out any outage."""


class _StoppedError(Exception):
    """The run has stopped, so this call makes no further attempt."""


class Lane:
    """Sets the model up as soon as it is made, in `task`."""

    def __init__(self, host: Host, run: Run) -> None:
        self.run = run
        self.target = target_of(run)
        self.account = account_key(self.target.config)
        #: The account's limit, which another run on it can lower.
        self.per_minute = self.target.config.requests_per_minute
        self.waiting: deque[tuple[int, str, int]] = deque()
        #: Calls not yet ended, by job.
        self.jobs: Counter[int] = Counter()
        self.in_flight = 0
        self.notice: Notice | None = None
        #: Why the model could not be set up, in words for the operator alone, and when.
        self.failure: tuple[InputError, float] | None = None
        self.stopped = asyncio.Event()
        self._host = host
        self._asker: Asker | None = None
        self._questions: dict[str, Question] = {}
        self._reserving = asyncio.Lock()
        self._pacing = asyncio.Lock()
        self.task = asyncio.create_task(self._hold_asker())

    @property
    def ready(self) -> bool:
        return self._asker is not None and not self.stopped.is_set()

    async def _hold_asker(self) -> None:
        config = self.target.config

        def questions(connection: Connection) -> dict[str, Question]:
            set_id = catalogue.get_series(connection, self.run.series_id).set_id
            return {found.id: found for found in catalogue.questions_of(connection, set_id)}

        def progress(_: str, done: int, total: int) -> None:
            # Not the runtime's own message, which can name a folder on this machine.
            step = "Downloading" if total else "Loading"
            self.notice = Notice(config.id, f"{step} {config.id}", False, done, total)

        self._questions = await self._host.transact(questions)
        try:
            async with open_asker(self.target, progress) as asker:
                self._asker, self.notice = asker, None
                self._host.wake.set()
                await asyncio.Future()
        except InputError as error:
            self.failure = error, time.monotonic()
            self.notice = set_up_notice(config)
            self._host.wake.set()

    def add(self, job: Job) -> None:
        self.jobs[job.id] += len(job.calls) + 1
        self.waiting += ((job.id, key, sample) for key, sample in job.calls)
        self._end_call(job.id)  # The extra one, which finishes a job that has nothing left to ask.

    def drop(self, job_id: int) -> None:
        """The job is another worker's now. Replies to its calls in flight are still stored."""
        self.waiting = deque(call for call in self.waiting if call[0] != job_id)
        del self.jobs[job_id]

    def stop(self, reason: str | None = None) -> None:
        """Send nothing more. With a reason, stop the run for all workers."""
        if reason and not self.stopped.is_set():
            self._host.results.stops[self.run.id] = reason
            _log.warning("Run %d of %s stopped: %s", self.run.id, self.target.config.id, reason)
        self.stopped.set()
        while self.waiting:
            self._end_call(self.waiting.pop()[0])

    def _end_call(self, job_id: int) -> None:
        if job_id in self.jobs:
            self.jobs[job_id] -= 1
            if not self.jobs[job_id]:
                del self.jobs[job_id]
                self._host.results.finished_jobs.append(job_id)

    async def call(self, job_id: int, key: str, sample: int) -> None:
        """Ask for one reply, and leave the outcome with the worker, even if cancelled."""
        assert self._asker
        question = self._questions[key]
        reservation = uuid4() if budget.is_capped(self.target.config) else None
        worst = worst_case_cost(self.target, question) if reservation else 0.0
        reply: Reply | None = None
        sent = False

        async def before_attempt() -> None:
            nonlocal sent
            await self._await_turn()
            sent = True

        try:
            with suppress(_StoppedError):
                if reservation:
                    await self._reserve(reservation, worst)
                reply = await self._asker.ask(question, sample, before_attempt)
        finally:
            # A request that was sent and then given up may have been billed.
            cost = (reply.cost or 0.0) if reply else worst * sent
            self._host.results.outcomes.append(Outcome(self.run.id, reply, reservation, cost))
        if reply and reply.reading.kind is Kind.FATAL:
            self.stop(reply.reading.detail)
        self._end_call(job_id)

    async def _reserve(self, reservation: UUID, amount: float) -> None:
        arguments = (reservation, self._host.process, self.run.id, self.target.config, amount)
        async with self._reserving:
            while not self.stopped.is_set():
                answer = await self._host.transact(lambda c: budget.reserve(c, *arguments))
                if isinstance(answer, budget.Cap):
                    self.stop(answer)
                elif answer:
                    return
                else:
                    self._host.wake.set()
                    await asyncio.sleep(_SETTLE_SECONDS)
        raise _StoppedError

    async def _await_turn(self) -> None:
        await self._host.online.wait()
        if pace := self.per_minute:
            # Turns are booked only just ahead: those of a stopped worker delay whoever comes next.
            async with self._pacing:
                await self._pause(0)
                wait = await self._host.transact(lambda c: limits.take_turn(c, self.account, pace))
                await self._pause(wait - _BOOKING_SECONDS)
            await self._pause(min(wait, _BOOKING_SECONDS))
        await self._pause(0)

    async def _pause(self, seconds: float) -> None:
        """Raises `_StoppedError` if the run has stopped, or as soon as it does."""
        if seconds > 0:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.stopped.wait(), seconds)
        if self.stopped.is_set():
            raise _StoppedError


def set_up_notice(config: ModelConfig) -> Notice:
    """For the public site, where the error's own words, with their paths, may not go."""
    if config.protocol != "local":
        remedy = "Correct the settings that the worker's log names, and restart."
        if key_problems([config]):
            remedy = f"Put its key in the variable {config.api_key_env}, and restart."
    elif not (find_spec("mistralrs") and find_spec("huggingface_hub")):
        remedy = (
            "It runs on this machine, which needs the extra 'local'. In the project's folder, "
            "run pip install '.[local]', and restart."
        )
    else:
        remedy = (
            "It could not be downloaded or loaded; the worker's log has the cause. Check the "
            "connection to huggingface.co, or set the model in observatory.toml to a folder that "
            "holds its weights. The observatory tries again every five minutes."
        )
    return Notice(config.id, remedy, problem=True)
