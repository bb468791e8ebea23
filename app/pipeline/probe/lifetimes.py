"""Follow the configuration's renames and retirements."""

from collections.abc import Iterable

from sqlalchemy import Connection

from app.domain.annotations import Annotation, Topic
from app.domain.errors import InputError
from app.domain.lines import ModelState
from app.domain.runs import midnight
from app.settings import ModelConfig
from app.store.db.database import Lock, lock
from app.store.record import annotations, catalogue, labels, model_states, releases
from app.store.work import schedules

_CURRENT = ModelState()


def follow(connection: Connection, configured: Iterable[ModelConfig]) -> None:
    """Record what has become of each model. The series to be asked must be tracked already."""
    models = {model.id: model for model in configured}
    if _wanted(connection, models):
        lock(connection, Lock.RECORD)
        for model_id, state in _wanted(connection, models).items():
            _record(connection, model_id, state, listed=model_id in models)


def check(connection: Connection, configured: Iterable[ModelConfig]) -> None:
    """Raise the `InputError` that `follow` would, and store nothing."""
    _wanted(connection, {model.id: model for model in configured})


def retire(connection: Connection, model: ModelConfig) -> None:
    """For a model whose `retired` date comes while the scheduler is running."""
    lock(connection, Lock.RECORD)
    state = ModelState(retired=model.retired)
    if model_states.states_of(connection).get(model.id) != state:
        _record(connection, model.id, state, listed=True)


def _wanted(connection: Connection, models: dict[str, ModelConfig]) -> dict[str, ModelState]:
    """The states that differ from those on record."""
    stored, today = model_states.states_of(connection), releases.database_time(connection).date()
    former = ((old, model.id) for model in models.values() for old in model.formerly)
    successors = {old: new for old, new in former if catalogue.has_model(connection, old)}
    wanted = {}
    for model in models.values():
        wanted[model.id] = ModelState(retired=model.retired if model.is_retired(today) else None)
        later = stored.get(model.id, _CURRENT).renamed_to
        # To take a former id again undoes the rename, unless the later one is still in use.
        if later and (later in models or successors.setdefault(later, model.id) != model.id):
            raise InputError(
                f"'{model.id}' was renamed to '{later}', and its address still leads there; "
                "choose another id"
            )
    for old, state in stored.items():
        if state.renamed_to and old not in models:
            successors.setdefault(old, successors.get(state.renamed_to, state.renamed_to))
    wanted |= {old: ModelState(renamed_to=new) for old, new in successors.items()}
    ever, still = (
        {successors.get(key, key) for key in ids} for ids in schedules.asked_models(connection)
    )
    for model_id in ever - still - models.keys():
        wanted[model_id] = ModelState(retired=stored.get(model_id, _CURRENT).retired or today)
    return {key: state for key, state in wanted.items() if state != stored.get(key, _CURRENT)}


def _record(connection: Connection, model_id: str, state: ModelState, *, listed: bool) -> None:
    was = model_states.states_of(connection).get(model_id, _CURRENT)
    model_states.set_state(connection, model_id, state)
    at = releases.database_time(connection)
    if state.renamed_to and not was.renamed_to:
        # Imported labels are not in the configuration, and would be left behind.
        had = labels.labels_at(connection, [model_id], labels.last_edit(connection))
        labels.save_labels(connection, state.renamed_to, {}, had.get(model_id))
        topic, text = Topic.RENAMED, f"Renamed from {model_id} to {state.renamed_to}."
    elif state.retired:
        at = at if state.retired == at.date() else midnight(state.retired)
        cause = "Retired" if listed else "Removed from this observatory's models"
        topic, text = Topic.RETIRED, f"{cause}, and no longer asked."
    elif was.retired:
        topic, text = Topic.RETIRED, "Tracked again."
    else:
        return
    annotations.add_annotation(connection, Annotation(model_id, None, at, topic, text))
