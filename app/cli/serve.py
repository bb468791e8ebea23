"""`observatory serve`: the site alone."""

from functools import partial
from typing import Annotated

import typer

from app.cli.logs import configure_logging
from app.store.db.database import open_database
from app.web.site import configure_site, create_site
from jobs.reloading import Configuration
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
        configuration = Configuration(serves=True)
        with listen(host, port) as listener, open_database() as engine:
            site = create_site(engine, configuration.put_in_force(engine).settings)
            following = partial(
                configuration.follow, engine, lambda edited: configure_site(site, edited.settings)
            )
            with in_threads([partial(serve_until, site, listener)], [following]) as stop:
                print(f"The site is at {address_of(listener)}", flush=True)
                stop.wait()
