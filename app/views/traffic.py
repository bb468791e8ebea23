"""A team's own traffic: its rates, what became of declined requests, and its changes."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import date, timedelta
from functools import partial
from threading import Lock
from typing import Any

from cachetools import LRUCache, cached
from sqlalchemy import Connection

from app.domain.changes import ChangeState
from app.domain.errors import BadQuery, NotFound
from app.domain.questions import ALL, UNCATEGORISED
from app.domain.rates import Basis, Facet, Figures, Release
from app.domain.runs import Series
from app.domain.traffic import WINDOW_DAYS
from app.formats.charts import time as charts_time
from app.formats.charts.time import Mark, PlottedRun
from app.formats.words import wording
from app.pipeline.publish.rating import figures_of_conversations
from app.store.published import traffic
from app.store.published.models import Model, models_by_id
from app.store.published.timelines import Measure, Point
from app.store.published.traffic import Handoffs, Period
from app.store.record.catalogue import series_by_id
from app.store.record.releases import get_release
from app.store.record.traffic import changes_of, conversations_in
from app.views.changes import NotedChange, noted_changes
from app.views.links import link
from app.views.pictures import Picture

#: A chart starts this long before its period, so that a change just before it is seen.
_LEAD = timedelta(days=60)


@dataclass(frozen=True, slots=True)
class Wanted:
    """By default: all requests, in the 30 days that end with the log, as they stand now."""

    task: str | None = None
    start: date | None = None
    end: date | None = None
    basis: Basis = Basis.REVIEWED
    release: int | None = None


@dataclass(frozen=True, slots=True)
class System:
    series: Series
    model: Model
    first: date
    last: date


@dataclass(frozen=True, slots=True)
class TrafficView:
    system: System
    wanted: Wanted
    period: Period
    release: Release
    slices: dict[tuple[Facet, str], Figures]
    #: By task, and for the whole under None.
    handoffs: dict[str | None, Handoffs]
    #: False if no log has given a `resolved_at`, when nothing is known to be open.
    has_resolutions: bool
    #: Hand-offs from before the period that are still open.
    open_before: int
    #: Oldest first, from well before the period.
    points: list[Point]
    #: Newest first.
    changes: list[NotedChange]

    @property
    def whole(self) -> Figures:
        return self.slices[Facet.CATEGORY, ALL]

    @property
    def length(self) -> int:
        return (self.period.end - self.period.start).days + 1

    @property
    def days(self) -> list[tuple[Point, Measure]]:
        """Those of the period that have requests, newest first."""
        reviewed = self.period.basis is Basis.REVIEWED
        return [
            (point, (reviewed and point.reviewed) or point.parsed)
            for point in reversed(self.points)
            if point.observed_at.date() >= self.period.start
        ]

    @property
    def scope(self) -> str:
        return wording.requests_of(self.wanted.task or ALL)

    def by(self, facet: str) -> list[Figures]:
        """The busiest first. Nothing if no request has such a label."""
        found = [f for f in self.slices.values() if f.facet == facet and f.slice != ALL]
        labelled = any(each.slice not in ("", UNCATEGORISED) for each in found)
        return sorted(found, key=lambda each: -sum(each.counts)) if labelled else []

    def query(self, **changed: object) -> dict[str, Any]:
        wanted = self.wanted
        basis = wanted.basis if wanted.basis is Basis.PARSER else None
        given = {"task": wanted.task, "from_": wanted.start, "to": wanted.end}
        return given | {"basis": basis, "release": wanted.release} | changed

    def link(self, *steps: str, **changed: object) -> str:
        return link("/traffic", self.system.series.id, *steps, **self.query(**changed))

    def pinned(self, **changed: object) -> str:
        """An address whose figures never change."""
        period = {"from_": self.period.start, "to": self.period.end}
        return self.link(**period, release=self.release.number, **changed)


def systems(connection: Connection) -> list[System]:
    return [system_of(connection, each.id) for each in traffic.traffic_series(connection)]


def system_of(connection: Connection, series_id: str, release: int | None = None) -> System:
    series = series_by_id(connection, [series_id]).get(series_id)
    span = series and series.is_traffic and traffic.span_of(connection, series_id, release)
    if not (series and span):
        raise NotFound(f"No traffic {'had' if release else 'has'} the id '{series_id}'.")
    return System(series, models_by_id(connection, [series.model_id])[series.model_id], *span)


def period_of(system: System, wanted: Wanted) -> Period:
    """No period reaches past the log, since those days are unknown and not empty."""
    end = min(wanted.end or system.last, system.last)
    if end < system.first or (wanted.start and wanted.start > end):
        raise BadQuery(
            f"That period has no day of the log, which runs from {system.first} to {system.last}."
        )
    start = max(wanted.start or end - timedelta(days=WINDOW_DAYS - 1), system.first)
    return Period(system.series.id, start, end, wanted.release, wanted.basis)


def traffic_view(connection: Connection, series_id: str, wanted: Wanted) -> TrafficView:
    release = get_release(connection, wanted.release)
    system = system_of(connection, series_id, wanted.release)
    if release is None:
        raise NotFound(f"There is no release {wanted.release}.")
    period = period_of(system, wanted)
    labels = {Facet.TASK.value: wanted.task} if wanted.task else {}
    coded = traffic.select_period(connection, period, labels)
    as_of = release if wanted.release else None
    resolves = traffic.records_resolutions(connection, system.series.set_id, as_of)
    open_before = 0
    if resolves and period.start > system.first:
        before = replace(period, start=system.first, end=period.start - timedelta(days=1))
        earlier = traffic.select_period(connection, before, labels)
        open_before = traffic.handoffs_by_task(connection, earlier, as_of)[None].open
    changes = [
        change
        for change in reversed(changes_of(connection, series_id))
        if change.release <= release.number
        and (not wanted.task or change.finding.moved(wanted.task))
    ]
    return TrafficView(
        system=system,
        wanted=wanted,
        period=period,
        release=release,
        slices=_slices(connection, replace(period, release=release.number), *labels.items()),
        handoffs=traffic.handoffs_by_task(connection, coded, as_of),
        has_resolutions=resolves,
        open_before=open_before,
        points=traffic.days_in(
            connection, replace(period, start=period.start - _LEAD), wanted.task
        ),
        changes=noted_changes(connection, changes),
    )


# Counting a busy month takes seconds, and what a release published never changes.
@cached(LRUCache(64), key=lambda db, *asked: (db.engine.url, *asked), lock=Lock())
def _slices(
    connection: Connection, period: Period, *labels: tuple[str, str]
) -> dict[tuple[Facet, str], Figures]:
    coded = traffic.select_period(connection, period, dict(labels))
    return figures_of_conversations(conversations_in(connection, coded))


def days_around(connection: Connection, noted: NotedChange) -> list[Point]:
    finding = noted.change.finding
    day, task = finding.first_after.date(), finding.headline.category
    period = Period(noted.change.series_id, day - _LEAD / 2, day + _LEAD / 2)
    return traffic.days_in(connection, period, None if task == ALL else task)


def daily_picture(
    model: Model, task: str | None, points: list[Point], changes: list[NotedChange], outcome: str
) -> Picture:
    """Marks are numbered from the oldest of `changes`, which come newest first."""
    title = f"How often replies from {model.label} {wording.OUTCOME_PHRASES[outcome]}, by day"
    scope = f"Share of {wording.requests_of(task or ALL)}"
    if sum(point.parsed.figures.lows is not None for point in points) < 2:
        return Picture(title, scope, [], None)
    first, last = points[0].observed_at, points[-1].observed_at
    drawn = [
        PlottedRun(
            p.observed_at,
            p.parser_version,
            p.parsed.figures,
            p.reviewed.figures if p.reviewed else None,
        )
        for p in points
    ]
    marks = [mark for mark in _marks(changes) if first <= mark.at <= last]
    applies = {
        "The line is the parser-only rate, and the band its 95% interval.": True,
        "The dotted line is how high it would be if every flagged reply counted.": (
            outcome != "flagged" and any(day.parsed.counts.flagged for day in drawn)
        ),
        "Diamonds are the rate after review.": any(day.reviewed for day in drawn),
        "Grey bars are days that lost too many replies to have a rate.": any(
            day.parsed.lows is None for day in drawn
        ),
        "Numbered marks are changes.": bool(marks),
    }
    return Picture(
        title,
        f"{scope}, {wording.day(first)} to {wording.day(last)}.",
        [note for note, holds in applies.items() if holds],
        partial(charts_time.timeline, drawn, marks, [outcome]),
    )


def _marks(changes: list[NotedChange]) -> Iterator[Mark]:
    for number, noted in enumerate(reversed(changes), 1):
        if noted.state is not ChangeState.RETRACTED:
            yield Mark(number, noted.change.finding.first_after, noted.title, change=True)
