"""New versions that a provider began to serve behind the same name."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Select, select

from app.domain.annotations import Topic
from app.store.record.model_states import is_model
from app.store.schema.columns import record_from
from app.store.schema.record import annotations, question_sets, series


@dataclass(frozen=True, slots=True)
class NewVersion:
    #: Its annotation's.
    id: int
    model_id: str
    series_id: str
    set_name: str
    #: The date of the first run that it served.
    at: datetime
    created_at: datetime
    #: Names both versions, and gives the paired difference between them.
    text: str


def select_versions() -> Select[Any]:
    """Rows for `NewVersion`."""
    query = select(annotations, question_sets.c.name.label("set_name"))
    query = query.select_from(annotations.join(series, series.c.id == annotations.c.series_id))
    return query.join(question_sets).where(annotations.c.kind == Topic.SERVED_MODEL.value)


def latest_versions(connection: Connection, model_id: str | None, limit: int) -> list[NewVersion]:
    """The last to be published first."""
    query = select_versions().order_by(annotations.c.id.desc()).limit(limit)
    query = query.where(is_model(annotations.c.model_id, model_id)) if model_id else query
    return [record_from(NewVersion, row) for row in connection.execute(query)]
