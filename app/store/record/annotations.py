"""Notes on timelines."""

from dataclasses import asdict
from datetime import timedelta

from sqlalchemy import Connection, case, select
from sqlalchemy.dialects.postgresql import insert

from app.domain.annotations import Annotation, Topic
from app.domain.rates import Release
from app.store.record.model_states import is_model
from app.store.schema.record import annotations


def add_annotation(connection: Connection, annotation: Annotation, key: str | None = None) -> None:
    """Of the annotations that share a `key`, only the first is kept."""
    statement = insert(annotations).values(**asdict(annotation), key=key)
    connection.execute(statement.on_conflict_do_nothing())


def annotations_of(
    connection: Connection, model_id: str, release: Release | None = None
) -> list[Annotation]:
    """Oldest first. With a release, as they stood when it was published."""
    a = annotations.c
    query = select(annotations).where(is_model(a.model_id, model_id))
    if release:
        # A release's time is cut to the second, and it writes its own annotations just before.
        cutoff = case(
            (a.kind == Topic.OPERATOR.value, release.published_at),
            else_=release.published_at + timedelta(seconds=1),
        )
        query = query.where(a.created_at < cutoff)
    return [
        Annotation(row.model_id, row.series_id, row.at, Topic(row.kind), row.text, row.url)
        for row in connection.execute(query.order_by(a.at, a.id))
    ]
