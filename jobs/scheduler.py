"""When things run. APScheduler keeps the time, and the database decides who acts on a slot."""

import logging
import threading
from datetime import UTC, datetime
from uuid import uuid4

from apscheduler.schedulers.background import BackgroundScheduler
from sqlalchemy import Engine

from app.pipeline.probe.notifying import deliver_due
from app.pipeline.probe.scheduling import start_due_run
from app.store.record import releases
from app.store.work import heartbeats, schedules
from app.store.work.status import Role
from jobs.outages import Outages
from jobs.reloading import Configuration

_BEAT_SECONDS = 2
_ALERT_SECONDS = 15
_log = logging.getLogger(__name__)


def schedule_until(engine: Engine, configuration: Configuration, stop: threading.Event) -> None:
    """Start runs on their schedules, and send alerts. The configuration must be in force."""
    process, outages = uuid4(), Outages("scheduler")

    def start_due() -> None:
        with outages.tolerated(), engine.connect() as connection:
            now = releases.database_time(connection)
            for series_id in schedules.due_series(connection, now):
                if (probe := configuration.current.probes.get(series_id)) and (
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
            deliver_due(engine, configuration.current.settings)

    # It would warn of every beat that it skips during an outage.
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    clock = BackgroundScheduler(timezone=UTC, job_defaults={"misfire_grace_time": None})
    # The database holds each next slot, so one that came during an outage is found too.
    for job, seconds in (
        (beat, _BEAT_SECONDS),
        (start_due, _BEAT_SECONDS),
        (deliver, _ALERT_SECONDS),
    ):
        clock.add_job(job, "interval", seconds=seconds, next_run_time=datetime.now(UTC))
    clock.start()
    stop.wait()
    clock.shutdown()
    with outages.tolerated(), engine.begin() as connection:
        heartbeats.leave(connection, process)
