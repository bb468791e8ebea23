"""The queue worker: keep each account's seats busy, and sync with the database."""

import asyncio
import logging
import threading
import time
from bisect import insort
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection, Engine

from app.domain.errors import InputError
from app.pipeline.probe.asking import RunAsker, set_up_notice
from app.pipeline.probe.runs import target_of
from app.pipeline.probe.syncing import (
    Assignment,
    Results,
    SeatRequest,
    WorkerConnection,
    WorkRequest,
)
from app.pipeline.probe.tracking import key_problems
from app.providers import account_key
from app.settings import ModelConfig
from app.store.work.queue import JOB_TIMEOUT
from app.store.work.status import Role
from jobs.accounts import Account
from jobs.outages import RETRY_SECONDS, Outages

T = TypeVar("T")
#: Replies are stored this often, so a killed worker loses no more than this much of its work.
_STORE_SECONDS = 0.25
_IDLE_SECONDS = 1.0
_LEAST_SECONDS = 0.02
#: A sync that takes longer counts as an outage, before others can take the worker's jobs.
_SLOW_SECONDS = JOB_TIMEOUT.total_seconds() - 2 * _IDLE_SECONDS
_SET_UP_AGAIN_SECONDS = 300.0
_LEAVE_SECONDS = 5.0
_log = logging.getLogger(__name__)


class Worker:
    """Asks the runs that it has the key or weights for. With `only`, just those series' runs.

    It reports at once which of the configured `models` it has no key for.
    """

    def __init__(
        self,
        engine: Engine,
        models: Collection[ModelConfig] = (),
        *,
        only: Collection[str] | None = None,
    ) -> None:
        self.check_keys(models)
        self._engine = engine
        self._only = only
        self._connection = WorkerConnection(engine, Role.WORKER if only is None else Role.PROBE)
        self.process = self._connection.process
        self.results = Results()
        self.online = asyncio.Event()
        self.wake = asyncio.Event()
        #: Why a model could not be set up, by series. Other threads may read it.
        self.failures: dict[str, InputError] = {}
        self._unsent = Results()
        self._askers: dict[int, RunAsker] = {}
        self._accounts: dict[str, Account] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._crash: BaseException | None = None
        self._outages = Outages("worker")
        self._thread = ThreadPoolExecutor(1)

    def check_keys(self, models: Collection[ModelConfig]) -> None:
        """For the models that are configured now. Any thread may call it."""
        problems = key_problems(models)
        for error in problems.values():
            _log.error("%s", error)
        self._keyless = [set_up_notice(model) for model in models if model.id in problems]

    def run(self, stop: threading.Event) -> None:
        """Work until `stop`. Then requests in flight are dropped, and all replies are stored."""
        with closing(self._connection):
            try:
                with self._thread:
                    asyncio.run(self._work(stop))
            finally:
                self._leave()

    async def transact(self, work: Callable[[Connection], T]) -> T:
        def attempt() -> T:
            with self._engine.begin() as connection:
                return work(connection)

        while True:
            with self._outages.tolerated():
                return await asyncio.to_thread(attempt)
            await asyncio.sleep(RETRY_SECONDS)

    async def _work(self, stop: threading.Event) -> None:
        synced = -_IDLE_SECONDS
        try:
            while not stop.is_set():
                if self._crash:
                    raise self._crash
                urgent = self.wake.is_set() or self.results or not self.online.is_set()
                if urgent or time.monotonic() - synced >= _IDLE_SECONDS:
                    self.wake.clear()
                    await self._sync()
                    synced = time.monotonic()
                await asyncio.sleep(_LEAST_SECONDS if self.online.is_set() else RETRY_SECONDS)
                if self.online.is_set():
                    with suppress(TimeoutError):
                        await asyncio.wait_for(self.wake.wait(), _STORE_SECONDS)
        finally:
            self.online.clear()
            for task in self._tasks:
                task.cancel()
            await asyncio.gather(*self._tasks, return_exceptions=True)

    def _leave(self) -> None:
        self.results.move_to(self._unsent)
        deadline = time.monotonic() + _LEAVE_SECONDS
        while time.monotonic() < deadline:
            with self._outages.tolerated():
                self._connection.leave(self._unsent)
                return
            time.sleep(RETRY_SECONDS)
        if lost := sum(call.reply is not None for call in self._unsent.calls):
            _log.warning("%d replies could not be stored, and will be asked for again", lost)

    async def _sync(self) -> None:
        self.results.move_to(self._unsent)
        request, loop = self._request(), asyncio.get_running_loop()
        slow = loop.call_later(_SLOW_SECONDS, self.online.clear)
        assignment = None
        with self._outages.tolerated():
            assignment = await loop.run_in_executor(
                self._thread, self._connection.sync, self._unsent, request
            )
        slow.cancel()
        if assignment is None:
            self.online.clear()
            return
        self._unsent = Results()
        self.online.set()
        self._follow_runs(assignment)
        self._follow_jobs(assignment)
        for key, account in self._accounts.items():
            had, account.seats = account.seats, assignment.seats.get(key, 0)
            if account.seats > had:
                self.wake.set()
            self.fill_seats(key)

    def _request(self) -> WorkRequest:
        seats: dict[str, SeatRequest] = {}
        jobs: dict[int, int] = {}
        for key, account in self._accounts.items():
            if (wanted := account.seat_request()).wanted or account.seats:
                seats[key] = wanted
            jobs |= account.job_requests()
        askers = self._askers.values()
        notices = self._keyless + [asker.notice for asker in askers if asker.notice]
        return WorkRequest(seats, jobs, notices, {job for asker in askers for job in asker.jobs})

    def _follow_runs(self, assignment: Assignment) -> None:
        """Start an asker for each run whose turn it is, and end those whose run is over."""
        askable = {run.id: run for run in assignment.runs}
        for asker in list(self._askers.values()):
            run = askable.get(asker.run.id)
            self._review(asker, current=run is not None and run.target == asker.run.target)
        sharing: dict[str, dict[int, ModelConfig]] = {key: {} for key in self._accounts}
        for run in assignment.runs:
            found = self._askers.get(run.id)
            config = (found.target if found else target_of(run)).config
            sharing.setdefault(account_key(config), {})[run.id] = config
        ours = {r.id for r in assignment.runs if self._only is None or r.series_id in self._only}
        for key, configs in sharing.items():
            account = self._accounts.setdefault(key, Account())
            account.queued = sorted(configs.keys() & ours & assignment.waiting)
            for run_id in set(account.runs_to_ask()) - self._askers.keys():
                asker = self._askers[run_id] = RunAsker(self, askable[run_id])
                insort(account.askers, asker, key=lambda one: one.run.id)
                self._watch(asker.task)
            if configs:
                account.limit = min(config.concurrency for config in configs.values())
                paces = filter(None, (config.requests_per_minute for config in configs.values()))
                per_minute = min(paces, default=None)
                for asker in account.askers:
                    asker.per_minute = per_minute

    def _review(self, asker: RunAsker, *, current: bool) -> None:
        run = asker.run
        if asker.failure:
            error, failed_at = asker.failure
            if self.failures.get(run.series_id) is not error and self._only is None:
                _log.error("%s", error)
            self.failures[run.series_id] = error
            current &= time.monotonic() - failed_at < _SET_UP_AGAIN_SECONDS
        if not current:
            # Its jobs end unasked. If the run goes on, the sweep queues what they left.
            asker.stop()
        if asker.stopped.is_set() and not asker.open_calls and run.id not in self.results.stops:
            asker.task.cancel()
            del self._askers[run.id]
            self._accounts[asker.account].askers.remove(asker)

    def _follow_jobs(self, assignment: Assignment) -> None:
        for asker in self._askers.values():
            for job_id in asker.jobs.keys() - assignment.held:
                asker.drop(job_id)
        for job in assignment.new_jobs:
            owner = self._askers.get(job.run_id)
            if owner and owner.ready:
                owner.add(job)
            else:
                self.results.finished_jobs.append(job.id)

    def fill_seats(self, key: str) -> None:
        account = self._accounts[key]
        while self.online.is_set() and (asker := account.next_to_seat()):
            if call := asker.take_seat():
                self._watch(call)
                call.add_done_callback(partial(self._called, key))

    def _called(self, key: str, _: object) -> None:
        self.fill_seats(key)
        account = self._accounts[key]
        if not account.seats_taken or (account.queued and account.seats_taken < account.seats):
            self.wake.set()

    def _watch(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            self._crash = self._crash or task.exception()
