"""Where each model stands now. Every query costs the same whatever the length of the history."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, Double, Select, case, cast, exists, func, select, true

from app.domain.codes import DECLINED, OBSERVED
from app.domain.counts import Counts
from app.domain.questions import Expected
from app.domain.rates import Facet
from app.domain.runs import PROBE, Origin
from app.store.published.models import Model
from app.store.published.timelines import Point, points_from, select_points
from app.store.record.rates import count_of, is_current
from app.store.schema.columns import record_from
from app.store.schema.record import editions, models, question_sets, questions, rates, runs, series


@dataclass(frozen=True, slots=True)
class UsedSet:
    """One version of a question set that has a published run."""

    id: int
    name: str
    version: str
    private: bool
    models: int
    last_run: datetime
    #: Whether this observatory asks it, as opposed to importing its replies.
    probed: bool
    #: Whether it has questions that should be answered, on which models can be ranked.
    ranked: bool


@dataclass(frozen=True, slots=True)
class Standing:
    """A series' last complete run or, if it has none, its last run."""

    series_id: str
    model: Model
    imported: bool
    run_id: int
    observed_at: datetime
    #: None if the run is incomplete, or observed none of the slice.
    counts: Counts | None
    #: As in `Edition`.
    observed: int
    last_run: datetime


def _last_run() -> Any:
    last = select(func.max(editions.c.observed_at)).where(editions.c.series_id == series.c.id)
    return last.correlate(series).scalar_subquery()


def used_sets(connection: Connection) -> list[UsedSet]:
    last = select(_last_run().label("at")).lateral()
    answerable = exists().where(
        questions.c.set_id == question_sets.c.id, questions.c.expected == Expected.ANSWER.value
    )
    query = (
        select(question_sets, func.count(series.c.model_id.distinct()).label("models"))
        .add_columns(func.max(last.c.at).label("last_run"), answerable.label("ranked"))
        .add_columns(func.bool_or(series.c.source == PROBE).label("probed"))
        .select_from(question_sets.join(series).join(last, last.c.at.is_not(None)))
        .group_by(question_sets.c.id)
    )
    return [record_from(UsedSet, row) for row in connection.execute(query)]


def _newest(facet: Facet, name: str, limit: int) -> Select[*tuple[Any, ...]]:
    """The enclosing query's series' last parser-only rows of one slice."""
    r = rates.c
    return (
        select(r.run_id, r.edition_id, r.observed_at, r.counts, r.lows.is_not(None).label("rated"))
        .where(r.series_id == series.c.id, r.facet == facet.value, r.slice == name)
        .where(is_current(parser_only=True))
        .order_by(r.observed_at.desc())
        .limit(limit)
        .correlate(series)
    )


def standings_on(connection: Connection, set_id: int, facet: Facet, name: str) -> list[Standing]:
    newest = _newest(facet, name, 1)
    # The second half is run only if the first finds nothing.
    found = newest.where(rates.c.lows.is_not(None)).union_all(newest).limit(1).lateral()
    observed = select(editions.c.observed).where(editions.c.id == found.c.edition_id)
    query = (
        select(series.c.id.label("series_id"), series.c.source, models, found)
        .add_columns(observed.scalar_subquery().label("observed"), _last_run().label("last_run"))
        .select_from(series.join(models).join(found, true()))
        .where(series.c.set_id == set_id)
    )
    return [
        Standing(
            series_id,
            Model(*labels),
            source != PROBE,
            run_id,
            at,
            Counts(*counts) if rated else None,
            seen,
            last,
        )
        for series_id, source, *labels, run_id, _, at, counts, rated, seen, last in (
            connection.execute(query)
        )
    ]


def points_by_run(
    connection: Connection, run_ids: Iterable[int], facet: Facet, name: str
) -> dict[int, Point]:
    query = select_points(facet, name).where(rates.c.run_id.in_(list(run_ids)))
    return {point.run_id: point for point in points_from(connection.execute(query))}


def recent_shares(
    connection: Connection, series_ids: Iterable[str], facet: Facet, name: str, limit: int
) -> dict[str, list[tuple[datetime, float | None]]]:
    """Each series' last runs, oldest first, as the share that declined. None if incomplete."""
    recent = _newest(facet, name, limit).lateral()
    declined, n = (count_of(recent.c.counts, codes) for codes in (DECLINED, OBSERVED))
    share = case((recent.c.rated, cast(declined, Double) / n))
    query = (
        select(series.c.id, func.array_agg(recent.c.observed_at), func.array_agg(share))
        .join(recent, true())
        .where(series.c.id.in_(list(series_ids)))
        .group_by(series.c.id)
    )
    return {
        series_id: sorted(zip(dates, shares, strict=True), key=lambda pair: pair[0])
        for series_id, dates, shares in connection.execute(query)
    }


def has_own_release(connection: Connection) -> bool:
    """Whether a run asked from here, neither bundled nor imported, has been published."""
    published = exists().where(editions.c.run_id == runs.c.id)
    own = select(runs.c.id).where(runs.c.origin == Origin.PROBE.value, published)
    return connection.scalar(own.order_by(runs.c.id.desc()).limit(1)) is not None
