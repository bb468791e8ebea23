"""How promptly people deal with flagged replies and with changes, and what to call out."""

from collections import defaultdict
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from pydantic import BaseModel, Field
from sqlalchemy import (
    ARRAY,
    BigInteger,
    ColumnElement,
    Connection,
    Interval,
    any_,
    exists,
    func,
    literal,
    select,
    true,
)

from app.domain.changes import Change
from app.domain.codes import OUTCOMES, Code
from app.domain.counts import Counts, Estimate
from app.domain.rates import Facet
from app.store.record.changes import change_from, select_changes
from app.store.record.rates import is_current
from app.store.review.queue import is_waiting
from app.store.review.reviews import ReviewRole, open_calls
from app.store.schema.columns import record_from
from app.store.schema.record import change_notes, changes, editions, rates, releases, series
from app.store.schema.review import flags, reviews


class ReviewQueue(BaseModel):
    """Flagged replies. Each waits from the release that first published it as flagged."""

    waiting: int
    distinct: int = Field(description="Of those waiting: identical replies to a prompt are one.")
    oldest_queued_at: datetime | None
    resolved: int
    median_seconds: float | None = Field(description="Time to resolution, of those resolved.")
    p90_seconds: float | None
    disputes: int = Field(description="Items that await adjudication.")


class ChangeResponses(BaseModel):
    """A change waits from its release, and is acknowledged by its first note."""

    total: int
    unacknowledged: int
    oldest_published_at: datetime | None = Field(description="Of those unacknowledged.")
    median_seconds: float | None = Field(description="Time to acknowledge, of the others.")


@dataclass(frozen=True, slots=True)
class RunSlice:
    """One slice of a complete run."""

    run_id: int
    observed_at: datetime
    parser_version: str
    counts: Counts
    flagged: Estimate


def seconds_of(span: timedelta | None) -> float | None:
    return None if span is None else span.total_seconds()


def _percentile(fraction: float, span: ColumnElement[Any]) -> ColumnElement[timedelta]:
    return func.percentile_cont(fraction).within_group(span).cast(Interval)


def queue_figures(connection: Connection) -> ReviewQueue:
    waiting = select(func.count(), func.count(flags.c.item.distinct()), func.min(flags.c.queued_at))
    took = flags.c.resolved_at - flags.c.queued_at
    resolved = select(func.count(), _percentile(0.5, took), _percentile(0.9, took))
    disputed = select(func.count()).select_from(open_calls(ReviewRole.ADJUDICATION).subquery())
    count, distinct, oldest = connection.execute(waiting.where(is_waiting())).one()
    done, median, p90 = connection.execute(resolved.where(flags.c.resolved_at.is_not(None))).one()
    return ReviewQueue(
        waiting=count,
        distinct=distinct,
        oldest_queued_at=oldest,
        resolved=done,
        median_seconds=seconds_of(median),
        p90_seconds=seconds_of(p90),
        disputes=connection.execute(disputed).scalar_one(),
    )


def opinion_pairs(connection: Connection) -> dict[tuple[Code, Code], int]:
    """How many items got each pair of a first and a blind second review."""
    first, second = reviews.alias(), reviews.alias()
    query = (
        select(first.c.code, second.c.code, func.count())
        .join_from(first, second, first.c.item == second.c.item)
        .where(
            first.c.calls_for == ReviewRole.SECOND.value, second.c.role == ReviewRole.SECOND.value
        )
        .group_by(first.c.code, second.c.code)
    )
    return {(Code(one), Code(other)): count for one, other, count in connection.execute(query)}


def change_figures(connection: Connection) -> ChangeResponses:
    noted = select(func.min(change_notes.c.noted_at))
    noted = noted.where(change_notes.c.change_id == changes.c.id)
    times = select(releases.c.published_at, noted.scalar_subquery().label("noted_at"))
    each = times.join_from(changes, releases).subquery().c
    new = each.noted_at.is_(None)
    query = select(
        func.count(),
        func.count().filter(new),
        func.min(each.published_at).filter(new),
        _percentile(0.5, each.noted_at - each.published_at),
    )
    total, waiting, oldest, median = connection.execute(query).one()
    return ChangeResponses(
        total=total,
        unacknowledged=waiting,
        oldest_published_at=oldest,
        median_seconds=seconds_of(median),
    )


def publication_times(connection: Connection, change_ids: list[int]) -> dict[int, datetime]:
    query = select(changes.c.id, releases.c.published_at).join_from(changes, releases)
    rows = connection.execute(
        query.where(changes.c.id == any_(literal(change_ids, ARRAY(BigInteger))))
    )
    return {row.id: row.published_at for row in rows}


def lock_notes(connection: Connection) -> None:
    """One writer at a time, so that nobody adds a note without having seen the one before."""
    connection.exec_driver_sql("LOCK TABLE change_notes IN SHARE ROW EXCLUSIVE MODE")


def unacknowledged(connection: Connection, rows: slice) -> list[Change]:
    """Changes that have no note, oldest first."""
    noted = exists().where(change_notes.c.change_id == changes.c.id)
    query = select_changes().where(~noted).order_by(changes.c.id).slice(rows.start, rows.stop)
    return [change_from(row) for row in connection.execute(query)]


def latest_series(connection: Connection, limit: int) -> list[str]:
    """The ids of the series that last had a complete run."""
    last = select(func.max(editions.c.observed_at)).where(editions.c.series_id == series.c.id)
    at = last.where(editions.c.complete).scalar_subquery()
    query = select(series.c.id).where(at.is_not(None)).order_by(at.desc(), series.c.id)
    return list(connection.scalars(query.limit(limit)))


def last_slices(
    connection: Connection, facet: Facet, name: str, limit: int, *, parser_only: bool
) -> dict[str, list[RunSlice]]:
    """One slice of each series' last complete runs, oldest first, by series id."""
    r = rates.c
    place = list(OUTCOMES).index(Code.FLAGGED) + 1
    version = select(editions.c.parser_version).where(editions.c.id == r.edition_id)
    recent = (
        select(r.run_id, r.observed_at, r.counts, version.scalar_subquery().label("parser_version"))
        .add_columns(r.lows[place].label("low"), r.highs[place].label("high"))
        .where(r.series_id == series.c.id, r.facet == facet.value, r.slice == name)
        .where(r.lows.is_not(None), is_current(parser_only=parser_only))
        .order_by(r.observed_at.desc())
        .limit(limit)
        .correlate(series)
        .lateral()
    )
    query = select(series.c.id, recent).join(recent, true()).order_by(recent.c.observed_at)
    found: defaultdict[str, list[RunSlice]] = defaultdict(list)
    for row in connection.execute(query):
        counts = Counts(*row.counts)
        flagged = Estimate(counts.flagged / counts.n, row.low, row.high)
        found[row.id].append(record_from(RunSlice, row, counts=counts, flagged=flagged))
    return dict(found)
