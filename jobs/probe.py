"""One run now of each chosen series, followed to its end."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Engine
from sqlalchemy.exc import DBAPIError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

from app.domain.errors import InputError
from app.domain.runs import Run
from app.pipeline.probe.advancing import (
    abandon,
    advance,
    is_over,
    publish_finished,
    runs_to_advance,
)
from app.pipeline.probe.runs import Probe
from app.pipeline.probe.scheduling import Probes, start_run
from app.store.record import releases
from app.store.work import probing
from app.store.work.status import Status, read_status
from jobs.outages import Outages
from jobs.threads import in_threads
from jobs.worker import Worker

_POLL_SECONDS = 0.2
_SHOW_SECONDS = 0.5


@dataclass
class ProbedSeries:
    """How one series fared."""

    series_id: str
    probe: Probe
    run_id: int | None = None
    resumed: bool = False
    #: Why its model could not be set up here.
    failure: InputError | None = None
    ended: bool = False

    def step(self, engine: Engine, current: Run | None, failure: InputError | None) -> None:
        """`current` is the series' open run, if it has one."""
        if self.run_id and not (current and current.id == self.run_id):
            self.ended = True
        elif failure:
            if self.run_id and not self.resumed:
                with engine.begin() as connection:
                    abandon(connection, self.run_id)
            self.failure, self.ended = failure, True
        elif self.run_id is None:
            self._begin(engine, current)

    def _begin(self, engine: Engine, current: Run | None) -> None:
        """A run too old to resume must close first, so this may take several calls."""
        if current:
            with engine.connect() as connection:
                if not is_over(connection, current, releases.database_time(connection)):
                    self.run_id, self.resumed = current.id, True
            return
        # An earlier run that a crash left unpublished is this one's baseline.
        publish_finished(engine)
        with engine.begin() as connection:
            run = start_run(connection, self.series_id, self.probe)
        self.run_id = run.id if run else None


def probe_now(engine: Engine, probes: Probes, show: Callable[[Status], None]) -> list[ProbedSeries]:
    """Ask, confirm and publish, with the help of any workers that are running."""
    followed = [ProbedSeries(*pair) for pair in probes.items()]
    worker, outages, shown = Worker(engine, only=set(probes)), Outages("probe"), 0.0
    # Before the worker starts, which could otherwise finish an interrupted run unobserved.
    _step_all(engine, followed, worker)
    with in_threads([worker.run]) as stop:
        while not stop.wait(_POLL_SECONDS):
            with outages.tolerated():
                if time.monotonic() - shown >= _SHOW_SECONDS:
                    with engine.connect() as connection:
                        show(read_status(connection))
                    shown = time.monotonic()
                with engine.connect() as connection:
                    ready = runs_to_advance(connection)
                for run in ready:
                    if run.series_id in probes:
                        _advance(engine, run, worker.failures)
                _step_all(engine, followed, worker)
                if all(series.ended for series in followed):
                    publish_finished(engine)
                    break
    return followed


def _advance(engine: Engine, run: Run, failures: dict[str, InputError]) -> None:
    """A run that cannot be coded ends its own series' probe, and no other."""
    if run.series_id in failures:
        return
    try:
        advance(engine, run.id)
    except (DBAPIError, PoolTimeoutError):
        raise
    except Exception as error:
        failures[run.series_id] = InputError(
            f"run {run.id} could not be coded ({type(error).__name__}). Its replies are kept, "
            "and a worker's log will have the details"
        )


def _step_all(engine: Engine, followed: list[ProbedSeries], worker: Worker) -> None:
    with engine.connect() as connection:
        # Reversed, so that a run is kept and not the confirmation that follows it.
        current = {run.series_id: run for run in reversed(probing.unfinished(connection))}
    for series in followed:
        if not series.ended:
            series.step(
                engine, current.get(series.series_id), worker.failures.get(series.series_id)
            )
