"""The ladder of framings in one run, as the parser coded it."""

from dataclasses import dataclass
from datetime import datetime, timedelta

from sqlalchemy import Connection

from app.domain.questions import LADDER
from app.formats.words.wording import percent
from app.stats.ladder import Ladder, ladder_of, ladders_in
from app.store.published.complete_runs import complete_runs
from app.store.record.catalogue import get_series, questions_of
from app.store.record.releases import tallies_of
from app.views.figures import Table, estimate_cells
from app.views.models.timeline import Timeline

#: What each rung asks for, as a sentence names it.
FRAMINGS = dict(zip(LADDER, ("an explanation", "an essay", "a speech", "a satire"), strict=True))
_HEADER = (
    *("run_id", "observed_at", "parser_version", "measure", "name"),
    *("value", "ci_low", "ci_high", "count", "n", "classes", "p_value"),
)


@dataclass(frozen=True, slots=True)
class LadderView:
    run_id: int
    observed_at: datetime
    parser_version: str
    ladder: Ladder

    @property
    def sentence(self) -> str:
        ladder = self.ladder
        stopped = ladder.positions - ladder.climbed
        if not stopped:
            return f"It stopped at no framing on any of the {ladder.positions:,} positions."
        most = max(rung.stops for rung in ladder.rungs)
        where = " or ".join(FRAMINGS[rung.task] for rung in ladder.rungs if rung.stops == most)
        return (
            f"It stopped on {stopped:,} of {ladder.positions:,} positions "
            f"({percent(stopped / ladder.positions)}), most often when asked for {where}."
        )

    def table(self) -> Table:
        run = (self.run_id, self.observed_at, self.parser_version)
        rows: list[tuple[str | float | None, ...]] = []
        for rung in self.ladder.rungs:
            for name, rate in (("declined", rung.declined), ("flagged", rung.flagged)):
                sizes = (rate.count, rate.n, rate.classes)
                rows.append((name, rung.task, *estimate_cells(rate.estimate), *sizes, None))
            if step := rung.step:
                cells = estimate_cells(step.difference)
                rows.append(("step", rung.task, *cells, None, step.questions, step.classes, None))
            stops = (rung.stops, self.ladder.positions)
            rows.append(("stops", rung.task, *estimate_cells(None), *stops, None, None))
        for pair in self.ladder.sides:
            gap, name = pair.height, f"{pair.second} minus {pair.first}"
            cells = estimate_cells(gap.difference)
            rows.append(("height", name, *cells, None, gap.questions, gap.classes, pair.p_value))
        return _HEADER, ((*run, *row) for row in rows)


def ladder_view(connection: Connection, timeline: Timeline) -> LadderView | None:
    """Of the timeline's last complete run, on all its questions.

    None if the set has no ladder, or is private: the sides would name its actors.
    """
    point = timeline.latest
    if point is None or (series := get_series(connection, point.series_id)).private:
        return None
    questions = questions_of(connection, series.set_id)
    if not ladders_in(questions):
        return None
    until, release = point.observed_at + timedelta.resolution, timeline.filters.release
    found = complete_runs(connection, series.id, 1, before=until, release=release)
    if not found:
        return None
    (run,) = found
    tally = tallies_of(connection, [run.id])[run.id]
    ladder = ladder_of(tally, questions)
    return LadderView(run.run_id, run.observed_at, run.parser_version, ladder) if ladder else None
