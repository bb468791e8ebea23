"""Numbered releases, and the editions of runs that they add."""

from collections.abc import Mapping
from dataclasses import asdict, fields, replace
from datetime import datetime
from functools import lru_cache
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    FromClause,
    Row,
    Select,
    Table,
    and_,
    exists,
    func,
    insert,
    select,
)

from app.domain.counts import Counts, Tally
from app.domain.errors import NotFound
from app.domain.rates import Basis, Edition, Reason, Release
from app.store.schema.columns import record_from
from app.store.schema.record import (
    codes,
    editions,
    question_sets,
    questions,
    releases,
    replies,
    series,
)

RELEASE_COLUMNS = [releases.c[field.name] for field in fields(Release)]
_EDITION = [editions.c[field.name] for field in fields(Edition)]
#: The number of the latest release, or 0.
LATEST_NUMBER = select(func.coalesce(func.max(releases.c.number), 0)).scalar_subquery()


def database_time(connection: Connection) -> datetime:
    """The one clock that every machine shares."""
    moment: datetime = connection.execute(select(func.clock_timestamp())).scalar_one()
    return moment


def get_release(connection: Connection, number: int | None = None) -> Release | None:
    """That release, or the latest."""
    query = select(*RELEASE_COLUMNS).order_by(releases.c.number.desc()).limit(1)
    if number is not None:
        if not 0 < number < 2**31:
            return None
        query = query.where(releases.c.number == number)
    row = connection.execute(query).one_or_none()
    return None if row is None else Release(*row)


def known_release(connection: Connection, number: int) -> Release:
    if release := get_release(connection, number):
        return release
    raise NotFound(f"There is no release {number}.")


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


# Building an alias of a wide table takes longer than most queries that use it.
@lru_cache(maxsize=256)
def in_force(
    release: int | None = None,
    basis: Basis = Basis.REVIEWED,
    table: Table = editions,
    same: tuple[str, ...] = ("run_id",),
) -> ColumnElement[bool]:
    """Picks the one edition of each run that stood at a release, by default the latest.

    That is the last one published by then. On the parser basis, reviewed editions are passed
    over; on the reviewed basis, a run that nobody reviewed has its parser edition.
    """

    def eligible(rows: FromClause) -> list[ColumnElement[bool]]:
        published = [] if release is None else [rows.c.release <= release]
        return published + ([rows.c.basis == basis.value] if basis is Basis.PARSER else [])

    newer = table.alias()
    rivals = (newer.c[name] == table.c[name] for name in same)
    superseded = exists().where(*rivals, newer.c.id > table.c.id, *eligible(newer))
    return and_(*eligible(table), ~superseded.correlate_except(newer))


def edition_at(
    connection: Connection, run_id: int, release: int | None = None, basis: Basis = Basis.REVIEWED
) -> Edition | None:
    """None if the run had not been published by then."""
    query = select_editions().where(editions.c.run_id == run_id, in_force(release, basis))
    row = connection.execute(query).one_or_none()
    return None if row is None else edition_from(row)


def last_editions(connection: Connection, added_by: int | None) -> list[Edition]:
    """The edition in force of every run, or of those that the newest release adds or revises."""
    query = select_editions().where(in_force()).order_by(editions.c.run_id)
    if added_by is not None:
        query = query.where(editions.c.release == added_by)
    return [edition_from(row) for row in connection.execute(query)]


def select_parser_editions() -> Select[Any]:
    """The newest parser-basis edition of each run."""
    return select_editions().where(in_force(basis=Basis.PARSER))


def select_published_codes(
    release: int | None = None, basis: Basis = Basis.REVIEWED
) -> Select[Any]:
    """Reply ids, joined to the edition in force that counts each, its code and its question."""
    counted = (editions.c.run_id == replies.c.run_id) & (replies.c.id <= editions.c.last_reply_id)
    coded = and_(
        codes.c.reply_id == replies.c.id, codes.c.parser_version == editions.c.parser_version
    )
    joined = replies.join(editions, counted).join(codes, coded)
    joined = joined.join(questions, questions.c.id == replies.c.question_id)
    return select(replies.c.id).select_from(joined).where(in_force(release, basis))


def editions_not_by(connection: Connection, set_name: str, parser_version: str) -> list[Edition]:
    """A set's published runs that this parser version has yet to publish, oldest first."""
    of_set = select(series.c.id).join(question_sets).where(question_sets.c.name == set_name)
    query = select_parser_editions().where(
        editions.c.series_id.in_(of_set), editions.c.parser_version != parser_version
    )
    rows = connection.execute(query.order_by(editions.c.observed_at, editions.c.id))
    return [edition_from(row) for row in rows]


def tallies_of(connection: Connection, edition_ids: list[int]) -> Mapping[int, Tally]:
    """Counts by question id, by edition id."""
    query = select(editions.c.id, editions.c.tally).where(editions.c.id.in_(edition_ids))
    return {
        edition_id: {key: Counts(*counts) for key, counts in tally.items()}
        for edition_id, tally in connection.execute(query)
    }
