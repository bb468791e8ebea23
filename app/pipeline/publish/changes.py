"""Test a run for change against the runs before it on its line, like with like."""

from collections.abc import Iterable
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from app.domain.changes import Finding
from app.domain.counts import DatedTally
from app.domain.lines import upstream
from app.domain.questions import Question
from app.domain.rates import Edition
from app.domain.runs import Run, Series
from app.pipeline.publish.coding import Parser, with_key
from app.pipeline.publish.editions import measure
from app.pipeline.publish.history import dated, restated
from app.stats.changes import HISTORY_RUNS, can_confirm, confirm, detect
from app.store.published.lines import comparable_with, editions_before
from app.store.record import catalogue, changes, replies, runs


@dataclass(frozen=True)
class ChangeTest:
    """A complete run, last in `history`, with everything that it is tested against."""

    history: list[DatedTally]
    questions: list[Question]
    since: datetime | None

    def suspicion(self) -> Finding | None:
        """A possible change that is worth the cost of asking again."""
        return detect(self.history, self.questions, since=self.since, confirmable=True)

    def confirmed(self, fresh: DatedTally) -> Finding | None:
        suspicion = self.suspicion()
        return suspicion and confirm(
            suspicion, self.history, self.questions, fresh, since=self.since
        )

    def unconfirmed(self) -> Finding | None:
        """A change that is strong enough to publish with no second look."""
        return detect(self.history, self.questions, since=self.since, confirmable=False)


def baseline_of(connection: Connection, run: Run, line: Iterable[str]) -> list[Edition]:
    """The published runs of these series that a run is tested against, oldest first."""
    return editions_before(connection, line, run.observed_at, HISTORY_RUNS - 1, complete=True)


def _measured(
    connection: Connection, run: Run, series: Series, parser: Parser
) -> DatedTally | None:
    """None for a run that is incomplete."""
    found = measure(connection, run, parser)
    if not found.complete:
        return None
    hosts = upstream(series, replies.served_by(connection, run.id)["host"])
    return dated(connection, run.id, run.observed_at, found.tally, hosts, parser.version)


def prepare_test(
    connection: Connection, run: Run, series: Series, parser: Parser
) -> ChangeTest | None:
    """None for a run that is incomplete, has no baseline, or is older than one already tested."""
    line = comparable_with(connection, series)
    baseline = baseline_of(connection, run, line)
    if not baseline or runs.has_later_test(connection, run, line):
        return None
    parser = with_key(connection, parser, series.set_name)
    if (latest := _measured(connection, run, series, parser)) is None:
        return None
    last = changes.last_change(connection, *line)
    return ChangeTest(
        [*restated(connection, baseline, line, series, parser), latest],
        catalogue.questions_of(connection, series.set_id),
        last.finding.first_after if last else None,
    )


def find_change(
    connection: Connection, run: Run, series: Series, parser: Parser
) -> tuple[Finding, int | None] | None:
    """The change that a run shows, with the id of the run that confirmed it, if one could."""
    parser = with_key(connection, parser, series.set_name)
    test = prepare_test(connection, run, series, parser)
    if test is None:
        return None
    second = runs.confirmation_of(connection, run.id)
    fresh = second and _measured(connection, second, series, parser)
    if second and fresh and can_confirm(test.history[-1], fresh):
        finding, confirmed_by = test.confirmed(fresh), second.id
    else:
        finding, confirmed_by = test.unconfirmed(), None
    return None if finding is None else (finding, confirmed_by)
