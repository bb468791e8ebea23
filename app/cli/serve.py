"""`observatory serve`: the site alone."""

from functools import partial
from typing import Annotated

import typer

from app.cli.logs import configure_logging
from app.pipeline.probe.tracking import checked_probes, register_all
from app.settings import load_settings
from app.store.db.database import open_database
from app.web.site import create_site
from jobs.threads import in_threads, until_interrupted
from jobs.website import address_of, listen, serve_until

command = typer.Typer(add_completion=False)

Port = Annotated[int, typer.Option(min=0, max=65535, help="0 takes any free port.")]
Host = Annotated[str, typer.Option(help="The address to listen on. The default is private.")]


@command.command()
def serve(port: Port = 8000, host: Host = "127.0.0.1") -> None:
    """Serve the site, and start no runs."""
    configure_logging()
    with until_interrupted():
        settings = load_settings()
        probes = checked_probes(settings)
        with listen(host, port) as listener, open_database() as engine:
            register_all(engine, probes)
            with in_threads(
                [partial(serve_until, create_site(engine, settings), listener)]
            ) as stop:
                print(f"The site is at {address_of(listener)}", flush=True)
                stop.wait()
