"""Notes on timelines."""

from dataclasses import asdict

from sqlalchemy import Connection, select
from sqlalchemy.dialects.postgresql import insert

from app.domain.annotations import Annotation, Topic
from app.store.record.model_states import is_model
from app.store.schema.record import annotations


def add_annotation(connection: Connection, annotation: Annotation, key: str | None = None) -> None:
    """Of the annotations that share a `key`, only the first is kept."""
    statement = insert(annotations).values(**asdict(annotation), key=key)
    connection.execute(statement.on_conflict_do_nothing())


def annotations_of(connection: Connection, model_id: str) -> list[Annotation]:
    """Oldest first."""
    query = select(annotations).where(is_model(annotations.c.model_id, model_id))
    return [
        Annotation(row.model_id, row.series_id, row.at, Topic(row.kind), row.text, row.url)
        for row in connection.execute(query.order_by(annotations.c.at, annotations.c.id))
    ]
