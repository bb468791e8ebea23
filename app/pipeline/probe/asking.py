"""One worker's part in one run: its asker, its calls, and what each request must wait for."""

import asyncio
import logging
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial
from importlib.util import find_spec
from math import inf
from typing import Protocol, TypeVar
from uuid import UUID, uuid4

from sqlalchemy import Connection

from app.domain.errors import InputError
from app.domain.questions import Question
from app.domain.replies import Reply
from app.domain.runs import Run
from app.pipeline.probe import budget
from app.pipeline.probe.runs import target_of
from app.pipeline.probe.syncing import CallResult, Results
from app.pipeline.probe.tracking import key_problems
from app.providers import Asker, account_key, open_asker
from app.providers.costs import Price
from app.settings import ModelConfig
from app.store.record import catalogue
from app.store.work import limits
from app.store.work.queue import Job
from app.store.work.status import Notice

T = TypeVar("T")
_SETTLE_SECONDS = 0.1
_BOOKING_SECONDS = 0.5
_log = logging.getLogger(__name__)


class WorkerLink(Protocol):
    """What a `RunAsker` needs of its worker."""

    process: UUID
    results: Results
    #: Set while the database is in reach. Without it nothing is sent, since no limit would hold.
    online: asyncio.Event
    #: Set to ask for a sync soon.
    wake: asyncio.Event

    def transact(self, work: Callable[[Connection], T]) -> Awaitable[T]:
        """Do `work` in a transaction, waiting out any outage."""

    def fill_seats(self, key: str) -> None:
        """Hand out the free seats of this account."""


class _StoppedError(Exception):
    """The run has stopped, so this call makes no further attempt."""


class RunAsker:
    """Sets the model up as soon as it is made, in `task`."""

    def __init__(self, worker: WorkerLink, run: Run) -> None:
        self.run = run
        self.target = target_of(run)
        self.account = account_key(self.target.config)
        #: The account's limit, which another run on it can lower.
        self.per_minute = self.target.config.requests_per_minute
        self.waiting: deque[tuple[int, str, int]] = deque()
        #: Calls not yet ended, by job.
        self.jobs: Counter[int] = Counter()
        #: Calls begun and not ended, and those of them that hold a seat.
        self.open_calls = 0
        self.seats_taken = 0
        #: Calls that have waited after a fault, and now need a seat again.
        self.retrying: deque[asyncio.Future[None]] = deque()
        #: Calls begun since the last sync.
        self.started = 0
        self.notice: Notice | None = None
        #: Why the model could not be set up, in words for the operator alone, and when.
        self.failure: tuple[InputError, float] | None = None
        self.stopped = asyncio.Event()
        self._worker = worker
        self._asker: Asker | None = None
        self._questions: dict[str, Question] = {}
        self._first_costs: list[float] = []
        self._reserving = asyncio.Lock()
        self._pacing = asyncio.Lock()
        self.task = asyncio.create_task(self._hold_asker())

    @property
    def ready(self) -> bool:
        return self._asker is not None and not self.stopped.is_set()

    @property
    def gives_way(self) -> bool:
        """A local model never does, since two in memory at once may not fit."""
        if not self._asker or self.target.config.protocol == "local":
            return False
        paused = self.open_calls - self.seats_taken
        return self._asker.failing or 2 * paused >= max(self.open_calls, 1)

    async def _hold_asker(self) -> None:
        config = self.target.config

        def questions(connection: Connection) -> dict[str, Question]:
            set_id = catalogue.get_series(connection, self.run.series_id).set_id
            return {found.id: found for found in catalogue.questions_of(connection, set_id)}

        def progress(_: str, done: int, total: int) -> None:
            # Not the runtime's own message, which can name a folder on this machine.
            step = "Downloading" if total else "Loading"
            self.notice = Notice(config.id, f"{step} {config.id}", False, done, total)

        self._questions = await self._worker.transact(questions)
        try:
            async with open_asker(self.target, progress) as asker:
                self._asker, self.notice = asker, None
                self._worker.wake.set()
                await asyncio.Future()
        except InputError as error:
            self.failure = error, time.monotonic()
            self.notice = set_up_notice(config)
            self._worker.wake.set()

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
            self._worker.results.stops[self.run.id] = reason
            _log.warning("Run %d of %s stopped: %s", self.run.id, self.target.config.id, reason)
        self.stopped.set()
        while self.waiting:
            self._end_call(self.waiting.pop()[0])
        while self.retrying:
            self.take_seat()

    def _end_call(self, job_id: int) -> None:
        if job_id in self.jobs:
            self.jobs[job_id] -= 1
            if not self.jobs[job_id]:
                del self.jobs[job_id]
                self._worker.results.finished_jobs.append(job_id)

    def take_seat(self) -> asyncio.Task[None] | None:
        """Use it to try a call again, or else to begin one, whose task this gives."""
        self.seats_taken += 1
        if self.retrying:
            if not (seat := self.retrying.popleft()).cancelled():
                seat.set_result(None)
            return None
        self.open_calls += 1
        self.started += 1
        return asyncio.create_task(self._call(*self.waiting.popleft()))

    async def _call(self, job_id: int, key: str, sample: int) -> None:
        """Ask for one reply, and leave the result with the worker, even if cancelled."""
        assert self._asker
        asker, question = self._asker, self._questions[key]
        reservation = uuid4() if budget.is_capped(self.target) else None
        money = inf
        reply: Reply | None = None
        sent = False

        async def before_attempt() -> None:
            nonlocal sent
            await self._await_turn()
            sent = True

        try:
            with suppress(_StoppedError):
                if reservation:
                    money = await self._reserve(reservation, partial(asker.meter.price, question))
                reply = await asker.ask(question, sample, before_attempt, self._back_off, money)
        finally:
            # A request that was sent and then given up may have been billed.
            cost = (reply.cost or 0.0) if reply else money if reservation and sent else 0.0
            self._worker.results.calls.append(CallResult(self.run.id, reply, reservation, cost))
            self.open_calls -= 1
            self.seats_taken -= 1
        if asker.stop_reason:
            self.stop(asker.stop_reason)
        self._end_call(job_id)
        if reservation and reply and len(self._first_costs) < budget.PILOT_REPLIES:
            await self._weigh_cost(cost)

    async def _weigh_cost(self, cost: float) -> None:
        """Stop early if the replies are so much dearer than expected that no rate is in reach."""
        costs = self._first_costs
        costs.append(cost)
        if len(costs) == budget.PILOT_REPLIES and (
            reason := await self._worker.transact(lambda c: budget.why_give_up(c, self.run, costs))
        ):
            self.stop(reason)

    async def _back_off(self, seconds: float) -> None:
        """Wait after a fault, and leave the seat to another run meanwhile."""
        self.seats_taken -= 1
        self._worker.fill_seats(self.account)
        with suppress(TimeoutError):
            await asyncio.wait_for(self.stopped.wait(), seconds)
        seat = asyncio.get_running_loop().create_future()
        self.retrying.append(seat)
        if self.stopped.is_set():
            self.take_seat()
        self._worker.fill_seats(self.account)
        await seat

    async def _reserve(self, reservation: UUID, price: Callable[[], Price]) -> float:
        """The money that the call may spend."""
        arguments = (reservation, self._worker.process, self.run.id, self.target)
        async with self._reserving:
            while not self.stopped.is_set():
                answer = await self._worker.transact(
                    lambda c: budget.reserve(c, *arguments, price())
                )
                if isinstance(answer, budget.Cap):
                    self.stop(answer)
                elif answer is not None:
                    return answer
                else:
                    self._worker.wake.set()
                    await asyncio.sleep(_SETTLE_SECONDS)
        raise _StoppedError

    async def _await_turn(self) -> None:
        await self._worker.online.wait()
        if pace := self.per_minute:
            # Turns are booked only just ahead: those of a stopped worker delay whoever comes next.
            async with self._pacing:
                await self._pause(0)
                wait = await self._worker.transact(
                    lambda c: limits.take_turn(c, self.account, pace)
                )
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
        remedy = "Correct the settings that the worker's log names."
        if key_problems([config]):
            names = ", ".join(filter(None, (config.api_key_env, *config.headers_env.values())))
            remedy = f"Set {names} to its key, and restart."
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
