"""A line's runs as points that may be joined: on the questions that its versions share."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from itertools import chain

from sqlalchemy import Connection

from app.domain.lines import coded_by, upstream
from app.domain.questions import ALL
from app.domain.rates import Facet
from app.domain.runs import Series
from app.store.published.timelines import Point, outlines, run_ids_of
from app.views.models.thinning import MOST_RUNS, Thinned, thinned
from app.views.subsets import Chosen, Wanted, choose, points_on


@dataclass(frozen=True, slots=True)
class DrawnLine:
    #: Oldest first.
    points: list[Point]
    #: The last run that has rates, on all the wanted questions that it asked.
    latest: Point | None
    #: By series id. Runs may be joined only if their numbers are equal.
    parts: dict[str, int]
    #: How many questions each stretch of versions shares, newest first. Empty if none was left out.
    shared: list[int]
    #: Set if `points` leaves out some runs of a long line.
    thinned: Thinned | None = None

    def listed(self, rows: slice) -> list[Point]:
        """Newest first. For a thinned line, `rows` must be those that it was drawn for."""
        if self.thinned:
            return [point for point in reversed(self.points) if point.run_id in self.thinned.listed]
        return self.points[::-1][rows]

    @property
    def hosts(self) -> list[str]:
        """Those that a gateway named as serving these runs."""
        return sorted({host for point in self.points for host in point.hosts})


def draw_line(
    connection: Connection,
    line: Sequence[Series],
    wanted: Wanted,
    start: date | None,
    end: date | None,
    release: int | None,
    *,
    whole: bool,
    listed: slice | None = None,
) -> DrawnLine:
    """Only versions that were run within the dates count. With `whole`, each stands alone.

    With `listed`, the rows of a page's table, a long line is thinned around those.
    """
    run_ids = {series.id: run_ids_of(connection, series.id, start, end, release) for series in line}
    shown = [series for series in reversed(line) if run_ids[series.id]]
    set_ids = list(dict.fromkeys(series.set_id for series in shown))

    def alone(set_id: int) -> list[dict[int, Chosen]]:
        return choose(connection, [set_id], wanted)

    if whole:
        groups = [group for set_id in set_ids for group in alone(set_id)]
    else:
        groups = choose(connection, set_ids, wanted)
    thin = None
    if listed and sum(map(len, run_ids.values())) > MOST_RUNS:
        sketch = [
            run
            for group in groups
            for series in shown
            if series.set_id in group
            for where in [group[series.set_id].published or (Facet.CATEGORY, ALL)]
            for run in outlines(connection, run_ids[series.id], *where, release)
        ]
        if thin := thinned(sorted(sketch, key=lambda run: (run.at, run.run_id)), listed):
            run_ids = {key: [*thin.run_ids.intersection(ids)] for key, ids in run_ids.items()}
    points: list[Point] = []
    parts, likes, restated = {}, [], {}
    for number, group in enumerate(groups):
        for series in (series for series in shown if series.set_id in group):
            chosen = group[series.set_id]
            own = points_on(connection, run_ids[series.id], chosen, release)
            points += (replace(point, hosts=upstream(series, point.hosts)) for point in own)
            likes.append(like := (number, series.settings, [*map(coded_by, chosen.questions)]))
            parts[series.id] = likes.index(like)
            if "shared" in chosen.only:
                restated[series.id] = series.set_id
    points.sort(key=lambda point: (point.observed_at, point.run_id))

    rated = [point for point in points if point.parsed.figures.lows]
    if len(rated) < 2 and restated:
        return draw_line(connection, line, wanted, start, end, release, whole=True, listed=listed)
    latest = rated[-1] if rated else None
    if latest and (set_id := restated.get(latest.series_id)):
        found = (points_on(connection, [latest.run_id], g[set_id], release) for g in alone(set_id))
        latest = next(chain.from_iterable(found), latest)
    narrowed = any(chosen.narrowed for group in groups for chosen in group.values())
    shared = [len(next(iter(group.values())).questions) for group in groups] if narrowed else []
    return DrawnLine(points, latest, parts, shared, thin)
