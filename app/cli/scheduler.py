"""`observatory scheduler`."""

import logging
from functools import partial

import typer

from app.cli.logs import configure_logging
from app.store.db.database import open_database
from jobs.reloading import Configuration
from jobs.scheduler import schedule_until
from jobs.threads import in_threads, until_interrupted

command = typer.Typer(add_completion=False)


@command.command()
def scheduler() -> None:
    """Open runs on their schedules, for workers to ask. A second scheduler doubles nothing."""
    configure_logging()
    with until_interrupted():
        configuration = Configuration(schedules=True)
        with open_database() as engine:
            probes = configuration.put_in_force(engine).probes
            following = partial(configuration.follow, engine, lambda _: None)
            with in_threads([partial(schedule_until, engine, configuration)], [following]) as stop:
                logging.getLogger(__name__).info("The scheduler has %d series", len(probes))
                stop.wait()
