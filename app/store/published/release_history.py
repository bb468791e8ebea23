"""Find releases by date, and list them."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, func, select

from app.domain.rates import Release
from app.store.record.releases import RELEASE_COLUMNS
from app.store.schema.record import changes, editions, model_labels, released_notes, releases


@dataclass(frozen=True, slots=True)
class Additions:
    """A release, and what it added to the one before."""

    release: Release
    new_runs: int
    revised_runs: int
    changes: int
    notes: int


def release_as_of(connection: Connection, moment: datetime) -> Release | None:
    """The last release published at or before a time."""
    published = releases.c.published_at
    query = select(*RELEASE_COLUMNS).where(published <= moment)
    query = query.order_by(published.desc(), releases.c.number.desc()).limit(1)
    row = connection.execute(query).one_or_none()
    return None if row is None else Release(*row)


def list_releases(connection: Connection, last: int, limit: int) -> list[Additions]:
    """From release `last` backwards."""
    number = releases.c.number
    counted = select(func.count(editions.c.run_id.distinct())).where(editions.c.release == number)
    first = func.cardinality(editions.c.reasons) == 0
    query = select(
        *RELEASE_COLUMNS,
        counted.where(first).scalar_subquery(),
        counted.where(~first).scalar_subquery(),
        select(func.count()).where(changes.c.release == number).scalar_subquery(),
        select(func.count()).where(released_notes.c.release == number).scalar_subquery(),
    )
    rows = connection.execute(query.where(number <= last).order_by(number.desc()).limit(limit))
    return [Additions(Release(*row[:-4]), *row[-4:]) for row in rows]


def names_at(connection: Connection, wanted: Sequence[tuple[str, int]]) -> list[str]:
    """For each (model id, release), the name that it had when that was published, or its id."""
    m = model_labels.c
    query = select(m.model_id, m.after_release, m.name).order_by(m.id.desc())
    edits = defaultdict(list)
    for row in connection.execute(query.where(m.model_id.in_({key for key, _ in wanted}))):
        edits[row.model_id].append(row)
    return [
        next((edit.name for edit in edits[key] if edit.after_release < number), None) or key
        for key, number in wanted
    ]


def releases_by_number(connection: Connection, numbers: Collection[int]) -> dict[int, Release]:
    query = select(*RELEASE_COLUMNS).where(releases.c.number.in_(set(numbers)))
    return {row.number: Release(*row) for row in connection.execute(query)}
