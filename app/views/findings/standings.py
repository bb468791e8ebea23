"""Where each model stands on a set, whichever version of it the model was last asked."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime, timedelta

from sqlalchemy import Connection

from app.domain.counts import is_complete
from app.domain.lines import SIDE_BY_SIDE, Line, asked_alike
from app.domain.runs import PROBE, Series
from app.store.published import standings
from app.store.published.lines import editions_before, lines_on
from app.store.published.models import Model, models_by_id
from app.store.published.standings import LastRun, Shares, UsedSet
from app.store.published.timelines import Point
from app.store.record.model_states import states_of
from app.views.subsets import Chosen, Wanted, choose, points_on

SPARK_RUNS = 30


@dataclass(frozen=True, slots=True)
class Standing:
    """A line's last complete run or, if it has none, its last run."""

    model: Model
    line: Line
    series: Series
    point: Point
    #: The questions that `point` counts.
    chosen: Chosen
    #: Whether it has a rate on the same questions as the others that are comparable.
    comparable: bool
    #: The day from which the model was no longer asked.
    retired: date | None
    #: Stray imported rows apart.
    last_run: datetime

    @property
    def later(self) -> datetime | None:
        """The date of a later run, which was incomplete."""
        return self.last_run if self.last_run > self.point.observed_at else None


def standings_on(
    connection: Connection,
    used: UsedSet,
    wanted: Wanted,
    release: int | None = None,
    *,
    with_retired: bool = False,
    last_state: int = 0,
) -> list[Standing]:
    """Every line's standing, on the wanted questions that their versions of the set share.

    A version that has been replaced shows only the runs that were made on it. Retired models are
    listed, but are comparable and narrow the questions only `with_retired`. `last_state` is
    as for `states_of`.
    """
    lines = lines_on(connection, used.name, release)
    members = {
        s.id: s for line in lines for s in line.series if used.current or s.set_id == used.id
    }
    last_runs = standings.last_runs(connection, members, release)
    latest = list(_current(lines, last_runs))
    states = states_of(connection, release, last_state)
    models = models_by_id(connection, (line.model_id for line, _ in latest))

    def retired(line: Line) -> date | None:
        state = states.get(line.model_id)
        return state.retired if state and line.head.source.name == PROBE else None

    def counts(line: Line, run: LastRun) -> bool:
        return run.complete and (with_retired or not retired(line))

    needed = [members[run.series_id].set_id for line, run in latest if counts(line, run)]
    shared, *apart = choose(connection, needed or [used.id], wanted) or [{}]
    questions = {set_id: chosen for group in (shared, *apart) for set_id, chosen in group.items()}
    by_set: defaultdict[int, list[int]] = defaultdict(list)
    for _, run in latest:
        by_set[members[run.series_id].set_id].append(run.run_id)
    points: dict[int, Point] = {}
    for set_id, run_ids in by_set.items():
        if set_id not in questions:
            questions |= next(iter(choose(connection, [set_id], wanted)), {})
        if set_id in questions:
            points |= {
                p.run_id: p for p in points_on(connection, run_ids, questions[set_id], release)
            }

    # An imported log's set grows, so a run that was complete may cover little of it by now.
    most: defaultdict[int, int] = defaultdict(int)
    for _, run in latest:
        if (series := members[run.series_id]).source.name != PROBE:
            most[series.set_id] = max(most[series.set_id], run.observed)
    return [
        Standing(
            model=models[line.model_id],
            line=line,
            series=series,
            point=point,
            chosen=questions[series.set_id],
            comparable=counts(line, run)
            and series.set_id in shared
            and point.parsed.figures.lows is not None
            and (series.source.name == PROBE or is_complete(run.observed, most[series.set_id])),
            retired=retired(line),
            last_run=max(
                span.attempted or run.observed_at
                for span in line.spans
                if span.series.id in members
            ),
        )
        for line, run in latest
        for series in [members[run.series_id]]
        if (point := points.get(run.run_id))
    ]


def _current(
    lines: Sequence[Line], last_runs: dict[str, LastRun]
) -> Iterator[tuple[Line, LastRun]]:
    """Newest first, less any line that ended while another of its model's went on."""
    found = [
        (line, max(runs, key=lambda run: (run.complete, run.observed_at)))
        for line in lines
        if (runs := [last_runs[series.id] for series in line.series if series.id in last_runs])
    ]
    newest: dict[tuple[str, bool], datetime] = {}
    for line, run in sorted(found, key=lambda pair: pair[1].observed_at):
        if run.complete:
            newest[line.model_id, line.head.source.name == PROBE] = run.observed_at
    for line, run in found:
        ours = line.head.source.name == PROBE
        if newest.get((line.model_id, ours), line.last) - line.last <= SIDE_BY_SIDE:
            yield line, run


def recent_shares(
    connection: Connection, rows: Sequence[Standing], wanted: Wanted, release: int | None = None
) -> dict[str, list[Shares]]:
    """By series id, its line's last runs."""
    found: dict[str, list[Shares]] = {}
    for where in {row.chosen.published for row in rows}:
        ids = [row.series.id for row in rows if row.chosen.published == where]
        if where:
            found |= standings.recent_shares(connection, ids, *where, SPARK_RUNS, release)
    for row in rows:
        alike = {s.id: s.set_id for s in row.line.series if asked_alike(s, row.series)}
        own = found.get(row.series.id)
        if own is not None and (len(alike) == 1 or len(own) == SPARK_RUNS):
            continue
        runs = editions_before(
            connection, alike, row.last_run + timedelta.resolution, SPARK_RUNS, complete=False
        )
        set_ids = [row.series.set_id, *(alike[run.series_id] for run in reversed(runs))]
        points = [
            point
            for set_id, chosen in choose(connection, set_ids, wanted)[0].items()
            for run_ids in [[run.run_id for run in runs if alike[run.series_id] == set_id]]
            for point in points_on(connection, run_ids, chosen, release)
        ]
        found[row.series.id] = [
            (
                point.observed_at,
                declined.value if declined else None,
                flagged.value if flagged else None,
            )
            for point in sorted(points, key=lambda point: point.observed_at)
            for declined, flagged in [map(point.parsed.figures.estimate, ("declined", "flagged"))]
        ]
    return found
