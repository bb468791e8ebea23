"""`observatory worker`."""

import logging
from functools import partial

import typer

from app.cli.logs import configure_logging
from app.store.db.database import open_database
from jobs.reloading import Configuration
from jobs.sweeper import sweep_until
from jobs.threads import in_threads, until_interrupted
from jobs.worker import Worker

command = typer.Typer(add_completion=False)


@command.command()
def worker() -> None:
    """Ask the questions that the queue holds, then code and publish. Run as many as you like."""
    configure_logging()
    with until_interrupted():
        configuration = Configuration()
        with open_database() as engine:
            asking = Worker(engine, configuration.put_in_force(engine).settings.config.models)
            following = partial(
                configuration.follow,
                engine,
                lambda new: asking.check_keys(new.settings.config.models),
            )
            with in_threads([asking.run], [partial(sweep_until, engine), following]) as stop:
                logging.getLogger(__name__).info("The worker has started")
                stop.wait()
