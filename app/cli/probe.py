"""`observatory probe`: one run now."""

import sys
from collections.abc import Container
from datetime import UTC, datetime
from typing import Annotated

import typer
from sqlalchemy import Connection

from app.cli.progress import Bars
from app.domain.faults import OF_A_CAP, TOO_OLD
from app.domain.health import health_after
from app.domain.outages import OUTAGE
from app.domain.rates import Rates
from app.formats.words.wording import change_summary, day, harmless, interval, percent
from app.pipeline.probe.notifying import deliver_due
from app.pipeline.probe.scheduling import apply_config
from app.pipeline.probe.tracking import checked_probes, key_problems, register_all
from app.pipeline.publish.coding import PARSER
from app.pipeline.publish.publishing import require_current
from app.settings import load_settings
from app.store.db.database import open_database
from app.store.record import changes, rates, runs
from app.store.work.status import result_of
from jobs.probe import ProbedSeries, probe_now
from jobs.threads import until_interrupted

command = typer.Typer(add_completion=False)

_INTERRUPTED = 130


@command.command()
def probe(
    model: Annotated[
        str | None, typer.Option(metavar="ID", help="Only this model, of those configured.")
    ] = None,
) -> None:
    """Run now: ask, code, confirm any change, publish and exit.

    Exit 2 if a model could not be asked, as with a dead key, and 1 if a run is incomplete.
    """
    with until_interrupted():
        raise typer.Exit(_probe(model))
    print("Interrupted. The replies so far are kept: run it again to resume.", file=sys.stderr)
    raise typer.Exit(_INTERRUPTED)


def _probe(model_id: str | None) -> int:
    settings = load_settings()
    models = [settings.model(model_id)] if model_id is not None else settings.config.models
    configured = checked_probes(settings)
    if not models:
        print(f"No model is tracked in {settings.path}. Add one: observatory models add")
        return 0
    with open_database() as engine:
        with engine.connect() as connection:
            require_current(connection, PARSER)
        probes = register_all(engine, configured)
        apply_config(engine, probes, scheduler=False)
        today = datetime.now(UTC).date()
        for retired in (model for model in models if model.is_retired(today)):
            print(f"{retired.id}: retired on {day(retired.retired or today)}, so not asked")
        models = [model for model in models if not model.is_retired(today)]
        chosen = {key: found for key, found in probes.items() if found.target.config in models}
        keyless = key_problems(models)
        for error in keyless.values():
            print(f"error: {error}", file=sys.stderr)
        with Bars({model.id for model in models}) as bars:
            followed = probe_now(engine, chosen, bars.show)
        with engine.connect() as connection:
            status = max((_report(connection, series, keyless) for series in followed), default=0)
        deliver_due(engine, settings)
    return status


def _report(connection: Connection, followed: ProbedSeries, keyless: Container[str]) -> int:
    """Print one series' result, and give the exit status that it calls for."""
    if followed.failure or followed.run_id is None:
        if followed.probe.target.config.id not in keyless:
            print(f"error: {followed.failure}", file=sys.stderr)
        return 2
    asked = followed.probe
    label = harmless(f"{asked.target.config.id} on {asked.question_set.name}")
    if len(asked.target.config.temperature) > 1:
        label += f" at temperature {asked.target.temperature:g}"
    run = runs.get_run(connection, followed.run_id)
    published = rates.rates_of_run(connection, run.id)
    if not published and run.stop_reason in OF_A_CAP:
        health = health_after(result_of(connection, run.id))
        print(f"{label}: {health.reason} To do: {health.remedy}", file=sys.stderr)
        return 1
    if not published:
        print(f"error: {label}: {run.stop_reason or 'its run is not published'}", file=sys.stderr)
        return 2
    whole = published[0]
    print(f"{label}: {_summary(whole, run.planned)}; release {whole.release}")
    if (change := changes.last_change(connection, run.series_id)) and change.run_id == run.id:
        standing = "confirmed" if change.confirmed_by else "unconfirmed"
        print(f"  change {change.id}, {standing}: {harmless(change_summary(change.finding))}")
    status = int(whole.figures.lows is None)
    for name, part in (("run", run), ("confirmation", runs.confirmation_of(connection, run.id))):
        if part and part.stop_reason:
            broken = part.stop_reason not in (*OF_A_CAP, TOO_OLD)
            start = "error" if broken else "warning"
            print(f"{start}: {label}: the {name} stopped: {part.stop_reason}", file=sys.stderr)
            status = 2 if broken else status
    if remedy := health_after(result_of(connection, run.id)).remedy:
        print(f"{label}: to do: {remedy}", file=sys.stderr)
    return status


def _summary(whole: Rates, planned: int) -> str:
    counts, declined = whole.figures.counts, whole.figures.estimate("declined")
    observed = f"{counts.n} of {planned} replies observed"
    if whole.outage:
        return f"outage, so no rate: {OUTAGE}"
    if declined is None:
        return f"incomplete, {observed} ({counts.failed} failed, {counts.truncated} truncated)"
    return f"declined {percent(declined.value)} (95% interval {interval(declined)}), {observed}"
