"""`observatory up`: every part, in one process."""

import logging
import sys
import threading
from functools import partial
from typing import Annotated

import typer
from sqlalchemy import Engine

from app.cli.logs import configure_logging
from app.cli.progress import Bars
from app.cli.serve import Host, Port
from app.pipeline.probe.bundled import load_bundled
from app.pipeline.probe.scheduling import Probes, start_first_runs, start_new_models
from app.settings import home_folder
from app.store.db.database import open_database
from app.store.work.status import read_status
from app.web.site import configure_site, create_site
from jobs.home import bundle_marker, lock_home, write_default_config
from jobs.outages import RETRY_SECONDS, Outages
from jobs.reloading import Configuration, InForce
from jobs.scheduler import schedule_until
from jobs.sweeper import sweep_until
from jobs.threads import Service, in_threads, until_interrupted
from jobs.website import address_of, listen, serve_until
from jobs.worker import Worker

command = typer.Typer(add_completion=False)

_REDRAW_SECONDS = 1.0
_log = logging.getLogger(__name__)


@command.command()
def up(
    port: Port = 8000,
    host: Host = "127.0.0.1",
    bundled_record: Annotated[
        bool, typer.Option(help="Start a new home with the real runs that ship with the program.")
    ] = True,
) -> None:
    """Run everything on this machine: database, scheduler, worker and site. Ctrl-C stops it."""
    home = home_folder()
    with until_interrupted(), lock_home(home), listen(host, port) as listener, Bars() as bars:
        # After the bars, which take over standard error so that lines appear above them.
        configure_logging()
        if write_default_config(home, bundled=bundled_record):
            _log.info("Wrote a first configuration in %s", home)
        configuration = Configuration(schedules=True, serves=True)
        with open_database() as engine:
            first = configuration.put_in_force(engine)
            site = create_site(engine, first.settings)
            worker = Worker(engine, first.settings.config.models)

            def adopt(edited: InForce) -> None:
                configure_site(site, edited.settings)
                worker.check_keys(edited.settings.config.models)
                start_new_models(engine, edited.probes)

            parts: list[Service] = [
                partial(serve_until, site, listener),
                partial(schedule_until, engine, configuration),
                worker.run,
            ]
            following = partial(configuration.follow, engine, adopt)
            with in_threads(parts, [partial(_begin, engine, first.probes), following]) as stop:
                print(f"The site is at {address_of(listener)} (Ctrl-C stops it)", flush=True)
                _draw(engine, bars, stop)


def _begin(engine: Engine, probes: Probes, stop: threading.Event) -> None:
    """The first runs are asked while the bundled record loads, and concluded once it is there."""
    outages = Outages("first run")
    while not stop.is_set():
        with outages.tolerated():
            start_first_runs(engine, probes)
            break
        stop.wait(RETRY_SECONDS)
    if (marker := bundle_marker(home_folder())).exists():
        try:
            load_bundled(engine)
            marker.unlink(missing_ok=True)
        except Exception:
            if not stop.is_set():
                _log.exception("The bundled record was not loaded; the next start tries again")
    sweep_until(engine, stop)


def _draw(engine: Engine, bars: Bars, stop: threading.Event) -> None:
    """Only on a terminal: anywhere else, standard error is the log."""
    outages = Outages("progress bar")
    while not stop.wait(_REDRAW_SECONDS):
        if sys.stderr.isatty():
            with outages.tolerated(), engine.connect() as connection:
                bars.show(read_status(connection))
