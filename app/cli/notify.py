"""`observatory notify`: see that alerts arrive, before there is one."""

import sys
from uuid import uuid4

import typer

from app.domain.errors import InputError
from app.formats.words.wording import one_line
from app.pipeline.probe.receivers import receivers_of
from app.settings import load_settings

command = typer.Typer(add_completion=False)


@command.command()
def notify() -> None:
    """Send a test message to everything that alerts go to. Exit 1 if any does not take it."""
    settings = load_settings()
    receivers, problems = receivers_of(settings.config.alerts)
    if not (receivers or problems):
        raise InputError(f"{settings.path}: set apprise_url_env or webhook_url_env under [alerts]")
    site, faults = settings.config.site, list(problems)
    event = {
        "id": f"test-{uuid4()}",
        "type": "test",
        "text": f"Alerts from {site.name} will arrive here.",
        "url": f"{site.public_url or ''}/",
    }
    for receiver in receivers:
        if fault := receiver.send(receiver.payload(event)):
            faults.append(f"{receiver.name}: not delivered: {one_line(fault)}")
        else:
            print(f"{receiver.name}: delivered")
    for fault in faults:
        print(f"error: {fault}", file=sys.stderr)
    raise typer.Exit(int(bool(faults)))
