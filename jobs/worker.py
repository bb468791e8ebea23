"""The queue worker: keep each account's seats busy, and trade with the database."""

import asyncio
import logging
import threading
import time
from collections.abc import Callable, Collection
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from sqlalchemy import Connection, Engine

from app.domain.errors import InputError
from app.pipeline.probe.advancing import job_size, target_of
from app.pipeline.probe.asking import Lane, set_up_notice
from app.pipeline.probe.exchange import Demand, Exchange, Orders, Results, Wishes
from app.pipeline.probe.tracking import key_problems
from app.providers import account_key
from app.settings import ModelConfig
from app.store.work.status import Role
from jobs.outages import RETRY_SECONDS, Outages

T = TypeVar("T")
#: Replies are stored this often, so a killed worker loses no more than this much of its work.
_STORE_SECONDS = 0.25
_IDLE_SECONDS = 1.0
_LEAST_SECONDS = 0.02
#: An exchange that takes longer counts as an outage, before others can take the worker for dead.
_SLOW_SECONDS = 10.0
_SET_UP_AGAIN_SECONDS = 300.0
_LEAVE_SECONDS = 5.0
_log = logging.getLogger(__name__)


@dataclass
class _Account:
    """The runs that share limits. Where their limits differ, the lowest holds."""

    limit: int = 1
    allowed: int = 0
    lanes: list[Lane] = field(default_factory=list)
    #: The lane whose run has the next jobs to take.
    next: Lane | None = None
    #: Calls started since the last exchange.
    started: int = 0

    @property
    def in_flight(self) -> int:
        return sum(lane.in_flight for lane in self.lanes)

    @property
    def waiting(self) -> int:
        return sum(len(lane.waiting) for lane in self.lanes)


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
        problems = key_problems(models)
        for error in problems.values():
            _log.error("%s", error)
        self._keyless = [set_up_notice(model) for model in models if model.id in problems]
        self._engine = engine
        self._only = only
        self._exchange = Exchange(engine, Role.WORKER if only is None else Role.PROBE)
        self.process = self._exchange.process
        self.results = Results()
        self.online = asyncio.Event()
        self.wake = asyncio.Event()
        #: Why a model could not be set up, by series. Other threads may read it.
        self.failures: dict[str, InputError] = {}
        self._unsent = Results()
        self._lanes: dict[int, Lane] = {}
        self._accounts: dict[str, _Account] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._crash: BaseException | None = None
        self._outages = Outages("worker")
        self._thread = ThreadPoolExecutor(1)

    def run(self, stop: threading.Event) -> None:
        """Work until `stop`. Then requests in flight are dropped, and all replies are stored."""
        with closing(self._exchange):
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
        traded = -_IDLE_SECONDS
        try:
            while not stop.is_set():
                if self._crash:
                    raise self._crash
                urgent = self.wake.is_set() or self.results or not self.online.is_set()
                if urgent or time.monotonic() - traded >= _IDLE_SECONDS:
                    self.wake.clear()
                    await self._trade()
                    traded = time.monotonic()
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
                self._exchange.leave(self._unsent)
                return
            time.sleep(RETRY_SECONDS)
        if lost := sum(outcome.reply is not None for outcome in self._unsent.outcomes):
            _log.warning("%d replies could not be stored, and will be asked for again", lost)

    async def _trade(self) -> None:
        self.results.move_to(self._unsent)
        wishes, loop = self._wishes(), asyncio.get_running_loop()
        slow = loop.call_later(_SLOW_SECONDS, self.online.clear)
        orders = None
        with self._outages.tolerated():
            orders = await loop.run_in_executor(
                self._thread, self._exchange.trade, self._unsent, wishes
            )
        slow.cancel()
        if orders is None:
            self.online.clear()
            return
        self._unsent = Results()
        self.online.set()
        self._follow_runs(orders)
        self._follow_jobs(orders)
        for key, account in self._accounts.items():
            had, account.allowed = account.allowed, orders.seats.get(key, 0)
            if account.allowed > had:
                self.wake.set()
            self._fill_seats(account)

    def _wishes(self) -> Wishes:
        seats, jobs = {}, {}
        for key, account in self._accounts.items():
            in_flight, waiting = account.in_flight, account.waiting
            source = account.next if account.next and account.next.ready else None
            wanted = account.limit if source else min(account.limit, in_flight + waiting)
            if wanted or account.allowed:
                seats[key] = Demand(account.limit, wanted, max(in_flight, account.allowed))
            # Enough in hand to last two exchanges, and no more, so that others get their share.
            lacking = account.allowed + 2 * account.started - waiting
            if source and account.allowed and lacking > 0:
                jobs[source.run.id] = -(-lacking // job_size(source.target))
            account.started = 0
        lanes = self._lanes.values()
        notices = self._keyless + [lane.notice for lane in lanes if lane.notice]
        return Wishes(seats, jobs, notices, {job for lane in lanes for job in lane.jobs})

    def _follow_runs(self, orders: Orders) -> None:
        """Open a lane for the oldest waiting run of each account, and close those that are over."""
        askable = {run.id: run for run in orders.runs}
        for lane in list(self._lanes.values()):
            self._review(
                lane, lane.run.id in askable and askable[lane.run.id].target == lane.run.target
            )
        for account in self._accounts.values():
            account.next = None
        configs: dict[str, list[ModelConfig]] = {}
        for run in orders.runs:
            found = self._lanes.get(run.id)
            config = (found.target if found else target_of(run)).config
            key = account_key(config)
            configs.setdefault(key, []).append(config)
            account = self._accounts.setdefault(key, _Account())
            ours = self._only is None or run.series_id in self._only
            if ours and run.id in orders.waiting and not account.next:
                if not found:
                    found = self._lanes[run.id] = Lane(self, run)
                    account.lanes.append(found)
                    self._watch(found.task)
                account.next = None if found.failure else found
        for key, sharing in configs.items():
            account = self._accounts[key]
            account.limit = min(config.concurrency for config in sharing)
            paces = filter(None, (config.requests_per_minute for config in sharing))
            per_minute = min(paces, default=None)
            for lane in account.lanes:
                lane.per_minute = per_minute

    def _review(self, lane: Lane, current: bool) -> None:
        if lane.failure:
            error, failed_at = lane.failure
            if self.failures.get(lane.run.series_id) is not error and self._only is None:
                _log.error("%s", error)
            self.failures[lane.run.series_id] = error
            current &= time.monotonic() - failed_at < _SET_UP_AGAIN_SECONDS
        if not current:
            # Its jobs end unasked. If the run goes on, the sweep queues what they left.
            lane.stop()
        if lane.stopped.is_set() and not lane.in_flight and lane.run.id not in self.results.stops:
            lane.task.cancel()
            del self._lanes[lane.run.id]
            self._accounts[lane.account].lanes.remove(lane)

    def _follow_jobs(self, orders: Orders) -> None:
        for lane in self._lanes.values():
            for job_id in lane.jobs.keys() - orders.held:
                lane.drop(job_id)
        for job in orders.new_jobs:
            owner = self._lanes.get(job.run_id)
            if owner and owner.ready:
                owner.add(job)
            else:
                self.results.finished_jobs.append(job.id)

    def _fill_seats(self, account: _Account) -> None:
        free = account.allowed - account.in_flight if self.online.is_set() else 0
        for lane in account.lanes:
            while free > 0 and lane.waiting:
                task = asyncio.create_task(lane.call(*lane.waiting.popleft()))
                self._watch(task)
                task.add_done_callback(partial(self._called, account, lane))
                lane.in_flight += 1
                account.started += 1
                free -= 1

    def _called(self, account: _Account, lane: Lane, _: object) -> None:
        lane.in_flight -= 1
        self._fill_seats(account)
        if not account.in_flight or (account.next and account.in_flight < account.allowed):
            self.wake.set()

    def _watch(self, task: asyncio.Task[None]) -> None:
        self._tasks.add(task)
        task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            self._crash = self._crash or task.exception()
