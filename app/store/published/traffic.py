"""Traffic as it was published: a period's replies, its days, and its hand-offs."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Connection,
    Select,
    case,
    exists,
    func,
    literal_column,
    select,
    text,
    true,
)

from app.domain.codes import Code
from app.domain.questions import ALL
from app.domain.rates import Basis, Facet, Release
from app.domain.runs import TRAFFIC, Series, midnight
from app.store.published.timelines import Point, points_from, select_points
from app.store.record.catalogue import select_series, series_from
from app.store.record.codes import verdict_up_to
from app.store.record.releases import select_published_codes
from app.store.record.traffic import with_code
from app.store.schema.record import codes, editions, questions, rates, replies, series, verdicts
from app.store.schema.traffic import handoffs

#: A month of a busy system is a million rows, which other pages' limit would cut short.
_STATEMENT_SECONDS = 120


@dataclass(frozen=True, slots=True)
class Period:
    """Some days of one series, both ends included, as a release had them."""

    series_id: str
    start: date
    end: date
    release: int | None = None
    basis: Basis = Basis.REVIEWED


@dataclass(frozen=True, slots=True)
class Handoffs:
    """Requests coded `escalated`. Times run from the request, and are of the resolved alone."""

    escalated: int = 0
    resolved: int = 0
    median_seconds: float | None = None
    p90_seconds: float | None = None
    oldest_open: datetime | None = None

    @property
    def open(self) -> int:
        return self.escalated - self.resolved


@dataclass(frozen=True, slots=True)
class Handoff:
    """For the team alone: `handled_by` is never public."""

    reply_id: int
    asked_at: datetime
    task: str
    handled_by: str | None
    resolved_at: datetime | None


def traffic_series(connection: Connection) -> list[Series]:
    published = exists().where(editions.c.series_id == series.c.id)
    query = select_series().where(series.c.source == TRAFFIC, published)
    return [series_from(row) for row in connection.execute(query.order_by(series.c.model_id))]


def span_of(
    connection: Connection, series_id: str, release: int | None
) -> tuple[date, date] | None:
    """The first and last days that had been published."""
    at = editions.c.observed_at
    query = select(func.min(at), func.max(at)).where(editions.c.series_id == series_id)
    first, last = connection.execute(
        query.where(editions.c.release <= release) if release else query
    ).one()
    return (first.date(), last.date()) if first else None


def days_in(connection: Connection, period: Period, task: str | None) -> list[Point]:
    query = select_points(*((Facet.TASK, task) if task else (Facet.CATEGORY, ALL))).where(
        rates.c.series_id == period.series_id,
        rates.c.observed_at.between(midnight(period.start), midnight(period.end)),
        rates.c.release <= period.release if period.release else true(),
    )
    return points_from(connection.execute(query))


def select_period(
    connection: Connection, period: Period, labels: Mapping[str, str]
) -> Select[*tuple[Any, ...]]:
    """The period's replies with these labels, as `app.store.record.traffic` takes them."""
    connection.execute(text(f"SET LOCAL statement_timeout = '{_STATEMENT_SECONDS}s'"))
    last = editions.c.last_verdict_id
    code = func.coalesce(case((last > 0, verdict_up_to(last))), codes.c.code)
    query = select_published_codes(period.release, period.basis).where(
        editions.c.series_id == period.series_id,
        editions.c.observed_at.between(midnight(period.start), midnight(period.end)),
        *(questions.c[name] == value for name, value in labels.items()),
    )
    return with_code(query, code)


def _known_at(release: Release | None) -> ColumnElement[bool]:
    # A release's time is rounded down to the second.
    return handoffs.c.stored_at < release.published_at + timedelta(seconds=1) if release else true()


def _escalated(coded: Select[*tuple[Any, ...]], release: Release | None) -> Any:
    # Found by an index, so that the open ones of a long history cost no scan of it.
    parsed, settled = (
        select(table.c.reply_id).where(table.c.code == literal_column("'escalated'"))
        for table in (codes.alias(), verdicts.alias())
    )
    rows = coded.where(replies.c.id.in_(parsed.union(settled))).subquery()
    latest = select(handoffs).where(handoffs.c.reply_id == rows.c.id, _known_at(release))
    said = latest.order_by(handoffs.c.id.desc()).limit(1).lateral()
    return (
        select(rows.c.id, rows.c.asked_at, rows.c.task, said.c.handled_by, said.c.resolved_at)
        .select_from(rows.outerjoin(said, true()))
        .where(rows.c.code == Code.ESCALATED.value)
        .subquery()
    )


def handoffs_by_task(
    connection: Connection, coded: Select[*tuple[Any, ...]], release: Release | None
) -> dict[str | None, Handoffs]:
    """All tasks together are under None. Percentiles interpolate between the nearest two."""
    rows = _escalated(coded, release)
    seconds = func.date_part("epoch", rows.c.resolved_at - rows.c.asked_at)
    query = select(
        rows.c.task,
        func.count(),
        func.count(rows.c.resolved_at),
        *(func.percentile_cont(share).within_group(seconds) for share in (0.5, 0.9)),
        func.min(rows.c.asked_at).filter(rows.c.resolved_at.is_(None)),
    )
    found = connection.execute(query.group_by(func.rollup(rows.c.task)))
    rows_by_task: list[tuple[Any, ...]] = [tuple(row) for row in found]
    return {row[0]: Handoffs(*row[1:]) for row in rows_by_task}


def list_handoffs(
    connection: Connection, coded: Select[*tuple[Any, ...]], page: slice
) -> list[Handoff]:
    """The open ones first, and of those the oldest."""
    rows = _escalated(coded, None)
    query = select(rows).order_by(rows.c.resolved_at.desc().nulls_first(), rows.c.id)
    return [Handoff(*row) for row in connection.execute(query.slice(page.start, page.stop))]


def records_resolutions(connection: Connection, set_id: int, release: Release | None) -> bool:
    """Without any, a hand-off that has no resolution is not known to be open."""
    resolved = select(handoffs.c.id).select_from(handoffs.join(replies).join(questions))
    resolved = resolved.where(questions.c.set_id == set_id, handoffs.c.resolved_at.is_not(None))
    return connection.scalar(resolved.where(_known_at(release)).limit(1)) is not None
