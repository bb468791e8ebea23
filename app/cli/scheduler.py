"""`observatory scheduler`."""

import logging
from functools import partial

import typer

from app.cli.logs import configure_logging
from app.pipeline.probe.scheduling import apply_config
from app.pipeline.probe.tracking import checked_probes, register_all
from app.settings import load_settings
from app.store.db.database import open_database
from jobs.scheduler import schedule_until
from jobs.threads import in_threads, until_interrupted

command = typer.Typer(add_completion=False)


@command.command()
def scheduler() -> None:
    """Open runs on their schedules, for workers to ask. A second scheduler doubles nothing."""
    configure_logging()
    with until_interrupted():
        settings = load_settings()
        configured = checked_probes(settings)
        with open_database() as engine:
            probes = register_all(engine, configured)
            apply_config(engine, probes, scheduler=True)
            with in_threads([partial(schedule_until, engine, settings, probes)]) as stop:
                logging.getLogger(__name__).info("The scheduler has %d series", len(probes))
                stop.wait()
