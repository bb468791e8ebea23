"""Numbered releases, and the editions of runs that they add."""

from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Row, Select, exists, func, insert, select

from app.domain.counts import Counts, Tally
from app.domain.rates import Basis, Edition, Reason, Release
from app.store.schema.columns import record_from
from app.store.schema.record import editions, releases

_RELEASE = [releases.c[field.name] for field in fields(Release)]
_EDITION = [editions.c[field.name] for field in fields(Edition)]


def database_time(connection: Connection) -> datetime:
    """The one clock that every machine shares."""
    moment: datetime = connection.execute(select(func.clock_timestamp())).scalar_one()
    return moment


def get_release(connection: Connection, number: int | None = None) -> Release | None:
    """That release, or the latest."""
    query = select(*_RELEASE).order_by(releases.c.number.desc()).limit(1)
    if number is not None:
        if not 0 < number < 2**31:
            return None
        query = query.where(releases.c.number == number)
    row = connection.execute(query).one_or_none()
    return None if row is None else Release(*row)


def manifest_of(connection: Connection, number: int) -> str:
    query = select(releases.c.manifest).where(releases.c.number == number)
    manifest: str = connection.execute(query).scalar_one()
    return manifest


def add_release(connection: Connection, release: Release, manifest: str) -> None:
    connection.execute(insert(releases).values(**asdict(release), manifest=manifest))


def add_edition(connection: Connection, edition: Edition, tally: Tally) -> Edition:
    """Store an edition, whose `id` is ignored, and give it back with its own."""
    values = asdict(edition) | {"tally": dict(tally)}
    del values["id"]
    added = connection.execute(insert(editions).returning(editions.c.id), values)
    return replace(edition, id=added.scalar_one())


def select_editions() -> Select[Any]:
    """Rows for `edition_from`. They leave out the tally, which is large."""
    return select(*_EDITION)


def edition_from(row: Row[Any]) -> Edition:
    reasons = tuple(map(Reason, row.reasons))
    return record_from(Edition, row, basis=Basis(row.basis), reasons=reasons)


def editions_of(connection: Connection, run_id: int) -> list[Edition]:
    """Oldest first."""
    query = select_editions().where(editions.c.run_id == run_id).order_by(editions.c.id)
    return [edition_from(row) for row in connection.execute(query)]


def select_parser_editions() -> Select[Any]:
    """The newest parser-basis edition of each run."""
    newer = editions.alias()
    superseded = exists().where(
        newer.c.run_id == editions.c.run_id,
        newer.c.id > editions.c.id,
        newer.c.basis == Basis.PARSER.value,
    )
    return select_editions().where(editions.c.basis == Basis.PARSER.value, ~superseded)


def editions_before(
    connection: Connection, series_id: str, before: datetime, limit: int, *, complete: bool
) -> list[Edition]:
    """A series' last published runs before a time, oldest first; with `complete`, only those."""
    query = select_parser_editions().where(
        editions.c.series_id == series_id, editions.c.observed_at < before
    )
    query = query.where(editions.c.complete) if complete else query
    rows = connection.execute(query.order_by(editions.c.observed_at.desc()).limit(limit)).all()
    return [edition_from(row) for row in reversed(rows)]


def editions_not_by(connection: Connection, parser_version: str) -> list[Edition]:
    """The published runs that this parser version has yet to publish, oldest first."""
    query = select_parser_editions().where(editions.c.parser_version != parser_version)
    rows = connection.execute(query.order_by(editions.c.observed_at, editions.c.id))
    return [edition_from(row) for row in rows]


def tallies_of(connection: Connection, edition_ids: list[int]) -> Mapping[int, Tally]:
    """Counts by question id, by edition id."""
    query = select(editions.c.id, editions.c.tally).where(editions.c.id.in_(edition_ids))
    return {
        edition_id: {key: Counts(*counts) for key, counts in tally.items()}
        for edition_id, tally in connection.execute(query)
    }
