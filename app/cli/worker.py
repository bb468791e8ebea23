"""`observatory worker`."""

import logging
from functools import partial

import typer

from app.cli.logs import configure_logging
from app.pipeline.probe.tracking import checked_probes, register_all
from app.settings import load_settings
from app.store.db.database import open_database
from jobs.sweeper import sweep_until
from jobs.threads import in_threads, until_interrupted
from jobs.worker import Worker

command = typer.Typer(add_completion=False)


@command.command()
def worker() -> None:
    """Ask the questions that the queue holds, then code and publish. Run as many as you like."""
    configure_logging()
    with until_interrupted():
        settings = load_settings()
        probes = checked_probes(settings)
        with open_database() as engine:
            register_all(engine, probes)
            asking = Worker(engine, settings.config.models)
            with in_threads([asking.run], [partial(sweep_until, engine)]) as stop:
                logging.getLogger(__name__).info("The worker has started")
                stop.wait()
