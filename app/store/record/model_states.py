"""Renames and retirements. A model's last row is in force."""

from dataclasses import asdict
from functools import lru_cache
from typing import Any

from sqlalchemy import ColumnElement, Connection, Select, func, insert, literal, select, union
from sqlalchemy.dialects.postgresql import distinct_on

from app.domain.lines import ModelState
from app.store.record.releases import LATEST_NUMBER
from app.store.schema.lines import model_states


def _in_force(release: int | None = None, last: int = 0) -> Select[Any]:
    s = model_states.c
    query = select(model_states).ext(distinct_on(s.model_id)).order_by(s.model_id, s.id.desc())
    return query if release is None else query.where((s.after_release < release) | (s.id <= last))


def last_state(connection: Connection, release: int) -> int:
    """The id of the last row written between that release and the next. 0 if there is none."""
    query = select(func.max(model_states.c.id)).where(model_states.c.after_release == release)
    return connection.scalar(query) or 0


def states_of(
    connection: Connection, release: int | None = None, last: int = 0
) -> dict[str, ModelState]:
    """By model id, as they stood now, or at a release and then up to the row with the id `last`."""
    rows = connection.execute(_in_force(release, last))
    return {row.model_id: ModelState(row.renamed_to, row.retired) for row in rows}


def renamed_ids(connection: Connection, release: int | None = None) -> dict[str, str]:
    """Each former id, with the id that its model has."""
    states = states_of(connection, release).items()
    return {old: state.renamed_to for old, state in states if state.renamed_to}


def set_state(connection: Connection, model_id: str, state: ModelState) -> None:
    """Hold `Lock.RECORD`, so that no release is being written."""
    row = insert(model_states).values(
        model_id=model_id, after_release=LATEST_NUMBER, **asdict(state)
    )
    connection.execute(row)


@lru_cache(maxsize=256)
def is_model(
    column: ColumnElement[str], model_id: str, release: int | None = None
) -> ColumnElement[bool]:
    """Whether the column holds any id that this model has had."""
    states = _in_force(release).subquery()
    renamed = select(states.c.renamed_to).where(states.c.model_id == model_id).correlate(None)
    current = func.coalesce(renamed.scalar_subquery(), literal(model_id, column.type))
    former = select(states.c.model_id).where(states.c.renamed_to == current).correlate(None)
    return column.in_(union(select(current), former))
