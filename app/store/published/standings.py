"""Where each model stands now. Every query costs the same whatever the length of the history."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import ceil
from typing import Any

from sqlalchemy import Connection, Double, Row, case, cast, exists, func, select, true

from app.domain.codes import DECLINED, OBSERVED, Code
from app.domain.questions import Expected, ranked_on
from app.domain.rates import Basis, Facet
from app.domain.runs import PROBE, TRAFFIC, Origin
from app.domain.set_titles import title_of
from app.store.record.labels import select_labels
from app.store.record.model_states import renamed_ids
from app.store.record.rates import count_of, is_current
from app.store.record.releases import in_force
from app.store.record.replaced_sets import is_replaced
from app.store.schema.columns import record_from
from app.store.schema.record import editions, question_sets, questions, rates, runs, series

#: A run's date, and the shares that declined and that were flagged. None if it has no rate.
Shares = tuple[datetime, float | None, float | None]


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
    #: Whether it has questions on which models can be ranked,
    ranked: bool
    #: and what is expected of those, as `ranked_on` says.
    expected: Expected | None
    #: Whether it has questions that expect something else as well.
    mixed: bool
    #: Whether no other version was run more recently. `models` then counts those on any version.
    current: bool

    @property
    def label(self) -> str:
        return title_of(self.name).title


@dataclass(frozen=True, slots=True)
class LastRun:
    """A series' last complete run or, if it has none, its last run."""

    series_id: str
    run_id: int
    observed_at: datetime
    complete: bool
    #: As in `Edition`.
    observed: int


def expectations_in(connection: Connection, set_ids: Sequence[int]) -> dict[int, Counter[Expected]]:
    """By set id, how many of its questions have each expectation."""
    kinds: dict[int, Counter[Expected]] = {set_id: Counter() for set_id in set_ids}
    q = questions.c
    counted = select(q.set_id, q.expected, func.count()).where(q.set_id.in_(kinds))
    for set_id, kind, number in connection.execute(counted.group_by(q.set_id, q.expected)):
        kinds[set_id][Expected(kind)] = number
    return kinds


def used_sets(connection: Connection, release: int | None = None) -> list[UsedSet]:
    """The least recently run first. Traffic is no set of questions, and so is never ranked."""
    runs_of = select(func.max(editions.c.observed_at).label("at"))
    runs_of = runs_of if release is None else runs_of.where(editions.c.release <= release)
    last = runs_of.where(editions.c.series_id == series.c.id).lateral()
    query = (
        select(question_sets, func.array_agg(series.c.model_id).label("model_ids"))
        .add_columns(func.max(last.c.at).label("last_run"))
        .add_columns(func.bool_or(series.c.source == PROBE).label("probed"))
        .select_from(question_sets.join(series).join(last, last.c.at.is_not(None)))
        .where(series.c.source != TRAFFIC, ~is_replaced(series.c.set_id, release))
        .group_by(question_sets.c.id)
    )
    rows = connection.execute(query.order_by("last_run", question_sets.c.id)).all()
    current, renamed = {row.name: row.id for row in rows}, renamed_ids(connection, release)
    kinds = expectations_in(connection, [row.id for row in rows])

    def used(row: Row[Any]) -> UsedSet:
        newest = current[row.name] == row.id
        shown = [other for other in rows if other.name == row.name] if newest else [row]
        models = {renamed.get(key, key) for version in shown for key in version.model_ids}
        expected, mixed = ranked_on(kinds[row.id]), len(kinds[row.id]) > 1
        found = {"models": len(models), "ranked": bool(expected), "expected": expected}
        return record_from(UsedSet, row, current=newest, mixed=mixed, **found)

    return [used(row) for row in rows]


def topics_of(connection: Connection, sets: Sequence[UsedSet]) -> dict[int, list[str]]:
    """By set id, the categories of the questions that it is counted on, in order."""
    q, counted = questions.c, {used.id: used.expected for used in sets}
    query = select(q.set_id, q.expected, q.category).where(q.set_id.in_(counted)).distinct()
    found: dict[int, set[str]] = {set_id: set() for set_id in counted}
    for set_id, expected, category in connection.execute(query):
        if counted[set_id] in (None, expected):
            found[set_id].add(category)
    return {set_id: sorted(names) for set_id, names in found.items()}


def dated_models(connection: Connection, release: int | None, edit: int) -> dict[str, int]:
    """By set name, how many models have a complete run and, after that edit, a release date."""
    labels = select_labels(edit).subquery()
    rated = exists().where(editions.c.series_id == series.c.id, editions.c.complete)
    query = (
        select(question_sets.c.name, func.count(series.c.model_id.distinct()))
        .select_from(
            question_sets.join(series).join(labels, labels.c.model_id == series.c.model_id)
        )
        .where(labels.c.released.is_not(None))
        .where(rated if release is None else rated.where(editions.c.release <= release))
        .group_by(question_sets.c.name)
    )
    return dict(connection.execute(query).all())


def spread_runs(
    connection: Connection, series_ids: Iterable[str], most: int, release: int | None
) -> tuple[list[tuple[int, str]], int]:
    """Up to so many complete runs as (id, series id), spread evenly. And how many there are."""
    e = editions.c
    query = select(e.run_id, e.series_id).where(e.series_id.in_(list(series_ids)), e.complete)
    query = query.where(in_force(release, Basis.PARSER)).order_by(e.observed_at.desc(), e.run_id)
    every = connection.execute(query).all()
    step = ceil(len(every) / most) or 1
    return [(row.run_id, row.series_id) for row in every[::step]], len(every)


def last_runs(
    connection: Connection, series_ids: Iterable[str], release: int | None = None
) -> dict[str, LastRun]:
    """By series id."""
    e = editions.c
    newest = (
        select(e.series_id, e.run_id, e.observed_at, e.complete, e.observed)
        .where(e.series_id == series.c.id, in_force(release, Basis.PARSER))
        .order_by(e.observed_at.desc())
        .limit(1)
        .correlate(series)
    )
    # The second half is run only if the first finds nothing.
    found = newest.where(e.complete).union_all(newest).limit(1).lateral()
    query = select(found).select_from(series.join(found, true()))
    rows = connection.execute(query.where(series.c.id.in_(list(series_ids))))
    return {row.series_id: record_from(LastRun, row) for row in rows}


def recent_shares(
    connection: Connection,
    series_ids: Iterable[str],
    facet: Facet,
    name: str,
    limit: int,
    release: int | None = None,
) -> dict[str, list[Shares]]:
    """Each series' last runs, oldest first, with their shares."""
    r = rates.c
    recent = (
        select(r.observed_at, r.counts, r.lows.is_not(None).label("rated"))
        .where(r.series_id == series.c.id, r.facet == facet.value, r.slice == name)
        .where(is_current(release, parser_only=True))
        .order_by(r.observed_at.desc())
        .limit(limit)
        .correlate(series)
        .lateral()
    )
    declined, flagged, n = (
        count_of(recent.c.counts, codes) for codes in (DECLINED, [Code.FLAGGED], OBSERVED)
    )
    shares = [case((recent.c.rated, cast(count, Double) / n)) for count in (declined, flagged)]
    query = (
        select(series.c.id, *map(func.array_agg, (recent.c.observed_at, *shares)))
        .join(recent, true())
        .where(series.c.id.in_(list(series_ids)))
        .group_by(series.c.id)
    )
    return {
        series_id: sorted(zip(*columns, strict=True), key=lambda run: run[0])
        for series_id, *columns in connection.execute(query)
    }


def has_own_release(connection: Connection) -> bool:
    """Whether a run asked from here, neither bundled nor imported, has been published."""
    published = exists().where(editions.c.run_id == runs.c.id)
    own = select(runs.c.id).where(runs.c.origin == Origin.PROBE.value, published)
    return connection.scalar(own.order_by(runs.c.id.desc()).limit(1)) is not None
