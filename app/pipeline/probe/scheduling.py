"""Open runs: on a schedule, for the first time, or on request."""

from collections.abc import Mapping
from datetime import datetime

from sqlalchemy import Connection, Engine

from app.domain.annotations import Annotation, Topic
from app.domain.cron import next_slot
from app.domain.health import GRACE
from app.domain.runs import Run
from app.pipeline.probe import lifetimes
from app.pipeline.probe.advancing import abandon, queue_missing
from app.pipeline.probe.runs import Probe, open_run
from app.store.record import annotations, releases, runs
from app.store.work import probing, schedules
from app.store.work.status import MISSED

#: The configured probes, by the id of their series.
Probes = Mapping[str, Probe]


def apply_config(engine: Engine, probes: Probes, *, scheduler: bool) -> None:
    """Make this configuration the one in force. Only a scheduler's sets the schedules."""
    with engine.connect() as connection:
        today = releases.database_time(connection).date()
    asked = {key: one for key, one in probes.items() if not one.target.config.is_retired(today)}
    for series_id, probe in asked.items():
        with engine.begin() as connection:
            schedules.track(connection, series_id)
            schedule = probe.target.config.schedule
            if scheduler and schedules.schedule_of(connection, series_id)[0] != schedule:
                slot = next_slot(schedule, releases.database_time(connection))
                schedules.set_schedule(connection, series_id, schedule, slot)
            # Within a series only what cannot alter a reply differs: key variable, limits, caps.
            for run in probing.unfinished(connection, series_id):
                probing.set_target(connection, run.id, probe.target.model_dump(mode="json"))
    with engine.begin() as connection:
        for series_id in schedules.untrack_others(connection, list(asked), scheduled=scheduler):
            for run in probing.unfinished(connection, series_id):
                abandon(connection, run.id)
    with engine.begin() as connection:
        lifetimes.follow(connection, (probe.target.config for probe in probes.values()))


def start_run(
    connection: Connection, series_id: str, probe: Probe, slot: datetime | None = None
) -> Run | None:
    """Open and queue a run. None if one is open, the slot has had one or the model is retired.

    One that its cap is unlikely to pay for is closed at once, and has a `stop_reason`.
    """
    if probe.target.config.is_retired(releases.database_time(connection).date()):
        return None
    probing.lock_series(connection, series_id)
    if probing.unfinished(connection, series_id):
        return None
    if run := open_run(connection, probe, slot=slot):
        queue_missing(connection, run.id)
        return runs.get_run(connection, run.id)
    return None


def start_first_runs(engine: Engine, probes: Probes) -> None:
    """For each series that has never answered this observatory. Bundled runs do not count."""
    for series_id, probe in probes.items():
        with engine.begin() as connection:
            if not probing.has_answered(connection, series_id):
                start_run(connection, series_id, probe)


def start_new_models(engine: Engine, probes: Probes) -> None:
    """After an edit. Any other model waits for its slot, or every save would buy a run."""
    with engine.connect() as connection:
        ids = {probe.target.config.id for probe in probes.values()}
        new = {key for key in ids if not probing.has_model_answered(connection, key)}
    start_first_runs(engine, {key: p for key, p in probes.items() if p.target.config.id in new})


def start_due_run(
    connection: Connection, series_id: str, probe: Probe, now: datetime
) -> Run | None:
    """Open a run for the latest slot that is due and within `GRACE`, and note any others as missed.

    The schedule's row is locked and moved on, so of several schedulers only one acts on a slot.
    """
    schedule, first = schedules.schedule_of(connection, series_id)
    if schedule is None or first is None or first > now:
        return None
    if probe.target.config.is_retired(now.date()):
        schedules.untrack(connection, series_id)
        lifetimes.retire(connection, probe.target.config)
        return None
    slot = None
    upcoming = first if now - first <= GRACE else next_slot(schedule, now - GRACE)
    while upcoming and upcoming <= now:
        slot, upcoming = upcoming, next_slot(schedule, upcoming)
    schedules.set_schedule(connection, series_id, schedule, upcoming)
    if slot != first:
        _note_gap(connection, series_id, probe, first, "the observatory was not running")
    if slot is None:
        return None
    run = start_run(connection, series_id, probe, slot)
    if run is None:
        _note_gap(connection, series_id, probe, slot, "an earlier run had not finished")
    elif run.stop_reason:
        _note_gap(connection, series_id, probe, slot, "a spending cap left too little for a run")
    return run


def _note_gap(
    connection: Connection, series_id: str, probe: Probe, slot: datetime, reason: str
) -> None:
    text = (
        f"Scheduled runs were missed from {slot:%Y-%m-%d %H:%M} UTC until the next run: {reason}."
    )
    note = Annotation(probe.target.config.id, series_id, slot, Topic.GAP, text)
    # Keyed by the run before the gap, so that a stretch of missed slots has one note.
    key = f"{MISSED}{series_id}:{probing.last_begun(connection, series_id)}"
    annotations.add_annotation(connection, note, key)
