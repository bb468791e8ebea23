"""Open a run of a tracked model, and conclude it once its replies are stored."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, Engine

from app.domain.questions import QuestionSet
from app.domain.runs import Origin, Run, RunState, Series, Source
from app.pipeline.publish.changes import prepare_test
from app.pipeline.publish.coding import PARSER, Parser, code_run, with_key
from app.questions import load_set
from app.settings import ModelConfig, Settings, Target
from app.store.record import catalogue, releases, runs


@dataclass(frozen=True, slots=True)
class Probe:
    """One series as the configuration describes it."""

    target: Target
    question_set: QuestionSet


def target_of(run: Run) -> Target:
    return Target.model_validate(run.target)


def probes_of(settings: Settings, model: ModelConfig) -> list[Probe]:
    """One for each question set and temperature. Reads and checks the question files."""
    question_sets = [load_set(spec, settings.folder) for spec in model.questions]
    targets = model.targets(settings.config.site.month_cap)
    return [Probe(target, found) for found in question_sets for target in targets]


def register(connection: Connection, probe: Probe) -> Series:
    """Store the probe's model, set and series, and bring labels and privacy up to date."""
    model = probe.target.config
    catalogue.save_model(
        connection,
        model.id,
        name=model.name,
        lab=model.lab,
        family=model.family,
        released=model.released,
    )
    set_id = catalogue.save_set(connection, probe.question_set, private=model.private)
    return catalogue.save_series(connection, model.id, set_id, probe.target.identity(), Source())


def open_run(
    connection: Connection,
    probe: Probe,
    *,
    slot: datetime | None = None,
    origin: Origin = Origin.PROBE,
    observed_at: datetime | None = None,
) -> Run | None:
    """A run dated now, never by its slot. None if that slot has its run already.

    `observed_at` is for replies that were really asked earlier, such as the bundled record.
    """
    return runs.add_run(
        connection,
        register(connection, probe).id,
        origin=origin,
        observed_at=observed_at or releases.database_time(connection),
        planned=len(probe.question_set.questions) * probe.target.config.samples,
        target=probe.target.model_dump(mode="json"),
        slot=slot,
    )


def conclude(engine: Engine, run_id: int, parser: Parser = PARSER) -> Run | None:
    """Code a run whose planned replies are all stored, and make it due for `publish`.

    If it seems to show a change, it waits instead, and the result is a confirmation run: ask
    that, and conclude it in turn. Safe to repeat, and to call from several workers.
    """
    with engine.begin() as connection:
        run = runs.get_run(connection, run_id, lock=True)
        if run.state is RunState.CONFIRMING:
            return runs.confirmation_of(connection, run.id)
        if run.state is RunState.DONE:
            return None
        code_run(connection, run.id, parser)
        if run.confirms is not None:
            runs.finish_run(connection, run.id, RunState.DONE, due=False)
            runs.finish_run(connection, run.confirms, RunState.DONE, due=True)
            return None
        series = catalogue.get_series(connection, run.series_id)
        test = prepare_test(connection, run, series, with_key(connection, parser, series.set_name))
        if test is None or test.suspicion() is None:
            runs.finish_run(connection, run.id, RunState.DONE, due=True)
            return None
        runs.finish_run(connection, run.id, RunState.CONFIRMING, due=False)
        return runs.add_run(
            connection,
            run.series_id,
            origin=Origin.PROBE,
            observed_at=releases.database_time(connection),
            planned=run.planned,
            target=run.target,
            confirms=run.id,
        )
