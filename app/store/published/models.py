"""Models and their labels, as the site shows them."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import date
from typing import Any

from sqlalchemy import Connection, Select, select

from app.domain.labels import lab_key
from app.domain.lines import ModelState
from app.store.record.model_states import renamed_ids, states_of
from app.store.schema.columns import record_from
from app.store.schema.record import models


@dataclass(frozen=True, slots=True)
class Model:
    id: str
    name: str | None
    family: str | None
    released: date | None
    lab: str | None = None
    #: The day from which it was no longer asked.
    retired: date | None = None
    #: Ids that it had before.
    formerly: tuple[str, ...] = ()

    @property
    def label(self) -> str:
        return self.name or self.id

    @property
    def short(self) -> str:
        """The label, less a vendor's prefix that only repeats the lab or the name."""
        vendor, _, rest = self.id.partition("/")
        own = lab_key(vendor)
        said = lab_key(rest).startswith(own) or (self.lab and own.startswith(lab_key(self.lab)))
        return self.name or (rest if rest and own and said else self.id)


def _described(connection: Connection, query: Select[Any]) -> list[Model]:
    states = states_of(connection)
    former: defaultdict[str | None, list[str]] = defaultdict(list)
    for model_id, state in sorted(states.items()):
        former[state.renamed_to].append(model_id)
    return [
        record_from(
            Model,
            row,
            retired=states.get(row.id, ModelState()).retired,
            formerly=(*former[row.id],),
        )
        for row in connection.execute(query)
    ]


def models_by_id(connection: Connection, ids: Iterable[str]) -> dict[str, Model]:
    """A former id gives the model as it is called now."""
    renamed = renamed_ids(connection)
    current = {key: renamed.get(key, key) for key in ids}
    query = select(models).where(models.c.id.in_(set(current.values())))
    found = {model.id: model for model in _described(connection, query)}
    return {key: found[now] for key, now in current.items() if now in found}


def get_model(connection: Connection, model_id: str) -> Model | None:
    return models_by_id(connection, [model_id]).get(model_id)


def list_models(connection: Connection, rows: slice) -> list[Model]:
    """In the order of their ids."""
    query = select(models).where(models.c.id.not_in(renamed_ids(connection))).order_by(models.c.id)
    return _described(connection, query.slice(rows.start, rows.stop))
