"""Models and their labels, as the site shows them."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection, select

from app.store.schema.record import models


@dataclass(frozen=True, slots=True)
class Model:
    id: str
    name: str | None
    family: str | None
    released: date | None

    @property
    def label(self) -> str:
        return self.name or self.id


def models_by_id(connection: Connection, ids: Iterable[str]) -> dict[str, Model]:
    query = select(models).where(models.c.id.in_(set(ids)))
    return {row.id: Model(*row) for row in connection.execute(query)}


def get_model(connection: Connection, model_id: str) -> Model | None:
    return models_by_id(connection, [model_id]).get(model_id)


def list_models(connection: Connection, rows: slice) -> list[Model]:
    """In the order of their ids."""
    query = select(models).order_by(models.c.id).slice(rows.start, rows.stop)
    return [Model(*row) for row in connection.execute(query)]
