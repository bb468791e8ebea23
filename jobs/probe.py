"""One run now of each chosen series, followed to its end."""

import threading
from collections.abc import Callable
from dataclasses import dataclass

from sqlalchemy import Engine

from app.domain.errors import InputError
from app.pipeline.advancing import abandon, advance, is_too_old, publish_finished
from app.pipeline.scheduling import Probes, start_run
from app.store import probing, releases
from app.store.status import Status, read_status
from jobs.crew import crew
from jobs.outages import Outages
from jobs.worker import Worker

_POLL_SECONDS = 0.2


@dataclass
class Followed:
    """How one series fared."""

    run_id: int | None = None
    resumed: bool = False
    #: Why its model could not be set up here.
    failure: InputError | None = None
    over: bool = False


def probe_now(
    engine: Engine, probes: Probes, show: Callable[[Status], None]
) -> dict[str, Followed]:
    """Ask, confirm and publish, with the help of any workers that are running. By series."""
    followed = {series_id: Followed() for series_id in probes}
    worker, outages = Worker(engine, only=set(probes)), Outages("probe")

    def step(series_id: str, state: Followed) -> None:
        with engine.connect() as connection:
            unfinished = probing.unfinished(connection, series_id)
            now = releases.database_time(connection)
            first = unfinished[0] if unfinished else None
            resumable = first and not (first.stop_reason or is_too_old(connection, first, now))
        if state.run_id is None and first and resumable:
            state.run_id, state.resumed = first.id, True
        elif state.run_id is None and not first:
            # An earlier run that a crash left unpublished is this one's baseline.
            publish_finished(engine)
            with engine.begin() as connection:
                run = start_run(connection, series_id, probes[series_id])
            state.run_id = run.id if run else None
        elif state.run_id and not (first and first.id == state.run_id):
            state.over = True
        elif failure := worker.failures.get(series_id):
            if state.run_id and not state.resumed:
                with engine.begin() as connection:
                    abandon(connection, state.run_id)
            state.failure, state.over = failure, True
        for run in unfinished:
            advance(engine, run.id)

    def follow(stop: threading.Event) -> None:
        while not stop.is_set():
            with outages.tolerated():
                for series_id, state in followed.items():
                    if not state.over:
                        step(series_id, state)
                with engine.connect() as connection:
                    show(read_status(connection))
                if all(state.over for state in followed.values()):
                    publish_finished(engine)
                    return
            stop.wait(_POLL_SECONDS)

    with crew([worker.run]) as stop:
        follow(stop)
    return followed
