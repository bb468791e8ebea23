"""`observatory status`: what the status page shows."""

from typing import Annotated

import typer
from pydantic import TypeAdapter

from app.formats.words.wording import harmless
from app.pipeline.probe.tracking import key_problems
from app.settings import Settings, load_settings
from app.store.db.database import open_database
from app.store.work.status import Role, Status, Tracked, read_status

command = typer.Typer(add_completion=False)

_MOMENT = "%Y-%m-%d %H:%M UTC"


@command.command()
def status(
    as_json: Annotated[bool, typer.Option("--json", help="Print /api/v1/status.")] = False,
) -> None:
    """Show each series' state and what to do about it. Exit 1 if any has a problem."""
    settings = load_settings()
    with open_database() as engine, engine.connect() as connection:
        found = read_status(connection)
    if as_json:
        print(TypeAdapter(Status).dump_json(found, indent=2).decode())
    else:
        _show(found, settings)
    raise typer.Exit(int(any(series.health.state.is_problem for series in found.tracked)))


def _show(found: Status, settings: Settings) -> None:
    print(
        f"Schedulers running: {found.alive(Role.SCHEDULER)}. "
        f"Workers running: {found.alive(Role.WORKER)}."
    )
    for series in found.tracked:
        _show_series(series, found)
    known = {series.model_id for series in found.tracked}
    for model in settings.config.models:
        if model.id not in known and not model.is_retired(found.now.date()):
            print(f"\n{model.id}: not started. Run observatory up, or observatory probe.")
    if not (known or settings.config.models):
        print("No model is tracked. Add one: observatory models add")
    if not found.alive(Role.WORKER):
        for error in key_problems(settings.config.models).values():
            print(f"\nIn this shell, {error}")


def _show_series(series: Tracked, found: Status) -> None:
    health = series.health
    lines = [health.reason, health.remedy and f"To do: {health.remedy}"]
    lines += (
        f"Asking now: {run.stored:,} of {run.planned:,} replies."
        for run in found.asking
        if run.series_id == series.series_id
    )
    last = f"{series.last_run:{_MOMENT}}" if series.last_run else "none yet"
    coming = f"{series.next_run:{_MOMENT}}" if series.next_run else "not scheduled"
    print(f"\n{harmless(series.label)}: {health.state.label}")
    for line in filter(None, [*lines, f"Last run: {last}. Next: {coming}."]):
        print(f"  {harmless(line)}")
