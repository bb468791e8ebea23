"""From a configuration to its series, as every long-running command does at its start."""

from collections.abc import Iterable
from datetime import UTC, datetime

from sqlalchemy import Engine

from app.domain.errors import InputError
from app.pipeline.probe.runs import Probe, probes_of, register
from app.pipeline.publish.keys import edits_in, save_edits
from app.providers import check_model
from app.providers.checks import check_run_size
from app.providers.keys import Key
from app.questions import set_name
from app.settings import ModelConfig, Settings
from app.store.record import catalogue


def checked_probes(settings: Settings) -> list[Probe]:
    """Raises `InputError` for a fault in any model or question file. Needs no database or key."""
    for model in settings.config.models:
        try:
            check_model(model, settings.config.site.month_cap)
        except InputError as error:
            raise InputError(f"{settings.path}: {error}") from None
    probes = [probe for model in settings.config.models for probe in probes_of(settings, model)]
    for probe in probes:
        check_run_size(probe.target.config, len(probe.question_set.questions))
    return probes


def key_problems(models: Iterable[ModelConfig]) -> dict[str, InputError]:
    """By id, the models whose key is missing or unusable in this process's environment."""
    problems, today = {}, datetime.now(UTC).date()
    for model in (model for model in models if not model.is_retired(today)):
        try:
            Key(model)
        except InputError as error:
            problems[model.id] = error
    return problems


def register_all(engine: Engine, probes: list[Probe]) -> dict[str, Probe]:
    """Store each series, so that labels, privacy and key points take effect. Gives them by id."""
    # Only here: a scheduler that read its files long ago must not put old points back.
    save_edits(engine, edits_in(probe.question_set for probe in probes))
    registered = {}
    for probe in probes:
        with engine.begin() as connection:
            registered[register(connection, probe).id] = probe
    return registered


def hide_private_sets(engine: Engine, settings: Settings) -> None:
    """For a command that gives out text, and may be the first to run since `private` was set."""
    specs = [spec for model in settings.config.models if model.private for spec in model.questions]
    with engine.begin() as connection:
        for spec in specs:
            catalogue.hide_set(connection, set_name(spec))
