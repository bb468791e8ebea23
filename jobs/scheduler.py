"""When things run. APScheduler keeps the time, and the database decides who acts on a slot."""

import logging
import threading
from datetime import UTC, datetime
from uuid import uuid4

from apscheduler.schedulers.background import BackgroundScheduler
from sqlalchemy import Engine

from app.pipeline.probe.scheduling import Probes, start_due_run
from app.pipeline.probe.webhook import deliver_due
from app.settings import Settings
from app.store.record import releases
from app.store.work import heartbeats, schedules
from app.store.work.status import Role
from jobs.outages import Outages

_BEAT_SECONDS = 2
_WEBHOOK_SECONDS = 15
_log = logging.getLogger(__name__)


def schedule_until(
    engine: Engine, settings: Settings, probes: Probes, stop: threading.Event
) -> None:
    """Start runs on their schedules. `scheduling.apply_config` must have stored those first."""
    process, outages = uuid4(), Outages("scheduler")

    def start_due() -> None:
        with outages.tolerated(), engine.connect() as connection:
            now = releases.database_time(connection)
            for series_id in schedules.due_series(connection, now):
                if (probe := probes.get(series_id)) and (
                    run := start_due_run(connection, series_id, probe, now)
                ):
                    _log.info("Opened run %d of %s", run.id, probe.target.config.id)
                connection.commit()

    def beat() -> None:
        with outages.tolerated(), engine.begin() as connection:
            heartbeats.beat(connection, process, Role.SCHEDULER)
            heartbeats.remove_dead_schedulers(connection)

    def deliver() -> None:
        with outages.tolerated():
            deliver_due(engine, settings)

    # It would warn of every beat that it skips during an outage.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    clock = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
    # The database holds each next slot, so one that came during an outage is found too.
    for job, seconds in (
        (beat, _BEAT_SECONDS),
        (start_due, _BEAT_SECONDS),
        (deliver, _WEBHOOK_SECONDS),
    ):
        clock.add_job(job, "interval", seconds=seconds, next_run_time=datetime.now(UTC))
    clock.start()
    stop.wait()
    clock.shutdown()
    with outages.tolerated(), engine.begin() as connection:
        heartbeats.leave(connection, process)
