"""Models' labels. Every edit is kept, so that a cited chart keeps the labels that it had."""

from collections.abc import Iterable, Mapping
from typing import Any

from sqlalchemy import Connection, Select, func, insert, or_, select, update
from sqlalchemy.dialects.postgresql import distinct_on

from app.domain.labels import Labels
from app.store.db.database import Lock, lock
from app.store.record.releases import LATEST_NUMBER
from app.store.schema.record import model_labels, models

_KEYS = tuple(Labels.__annotations__)


def _history(connection: Connection, model_id: str) -> list[Mapping[Any, Any]]:
    """Newest first."""
    query = select(*(model_labels.c[key] for key in _KEYS))
    query = query.where(model_labels.c.model_id == model_id).order_by(model_labels.c.id.desc())
    return list(connection.execute(query).mappings())


def _edited(
    connection: Connection, model_id: str, given: Labels, guessed: Labels
) -> tuple[dict[str, Any], bool]:
    history = _history(connection, model_id)
    before = dict(history[0]) if history else dict.fromkeys(_KEYS)
    fresh = {k: v for k, v in guessed.items() if all(row[k] is None for row in history)}
    after = before | fresh | given
    return after, after != before


def save_labels(
    connection: Connection, model_id: str, given: Labels, guessed: Labels | None = None
) -> bool:
    """Whether anything changed. A guess stands only where there never was a label.

    The labels of a model that the record lacks wait for it.
    """
    labels, changed = _edited(connection, model_id, given, guessed or {})
    if changed:
        # So that edits become visible in the order of their ids, and between two releases.
        lock(connection, Lock.RECORD)
        labels, changed = _edited(connection, model_id, given, guessed or {})
    if changed:
        edit = insert(model_labels).values(model_id=model_id, after_release=LATEST_NUMBER, **labels)
        connection.execute(edit)
    stale = or_(*(models.c[key].is_distinct_from(value) for key, value in labels.items()))
    connection.execute(update(models).where(models.c.id == model_id, stale).values(labels))
    return changed


def last_edit(connection: Connection, release: int | None = None) -> int:
    """The id of the last edit made before the release after that one. 0 if there is none."""
    query = select(func.coalesce(func.max(model_labels.c.id), 0))
    if release is not None:
        query = query.where(model_labels.c.after_release <= release)
    edit: int = connection.execute(query).scalar_one()
    return edit


def select_labels(edit: int) -> Select[Any]:
    """Each model's labels as they stood after that edit."""
    own = model_labels.c
    query = select(model_labels).where(own.id <= edit).ext(distinct_on(own.model_id))
    return query.order_by(own.model_id, own.id.desc())


def labels_at(connection: Connection, model_ids: Iterable[str], edit: int) -> dict[str, Labels]:
    """A model that had none is left out."""
    query = select_labels(edit).where(model_labels.c.model_id.in_(set(model_ids)))
    rows = connection.execute(query)
    return {
        row.model_id: Labels(name=row.name, lab=row.lab, family=row.family, released=row.released)
        for row in rows
    }
