"""Test a run for change against the runs before it, like with like."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection

from app.domain.changes import Finding
from app.domain.counts import DatedTally, Tally
from app.domain.questions import Question
from app.domain.rates import Edition
from app.domain.runs import Run, Series
from app.pipeline.publish.coding import Parser
from app.pipeline.publish.editions import measure
from app.stats.changes import HISTORY_RUNS, confirm, detect
from app.store.record import catalogue, changes, releases, runs


@dataclass(frozen=True)
class ChangeTest:
    """A complete run, last in `history`, with everything that it is tested against."""

    history: list[DatedTally]
    questions: list[Question]
    since: datetime | None

    def suspicion(self) -> Finding | None:
        """A possible change that is worth the cost of asking again."""
        return detect(self.history, self.questions, since=self.since, confirmable=True)

    def confirmed(self, fresh: Tally) -> Finding | None:
        suspicion = self.suspicion()
        return suspicion and confirm(
            suspicion,
            self.history,
            self.questions,
            DatedTally(self.history[-1].observed_at, fresh),
            since=self.since,
        )

    def unconfirmed(self) -> Finding | None:
        """A change that is strong enough to publish with no second look."""
        return detect(self.history, self.questions, since=self.since, confirmable=False)


def baseline_of(connection: Connection, run: Run) -> list[Edition]:
    """The published runs that a run is tested against, oldest first."""
    return releases.editions_before(
        connection, run.series_id, run.observed_at, HISTORY_RUNS - 1, complete=True
    )


def prepare_test(
    connection: Connection, run: Run, series: Series, parser: Parser
) -> ChangeTest | None:
    """None for a run that is incomplete, has no baseline, or is older than one already tested."""
    baseline = baseline_of(connection, run)
    if not baseline or runs.has_later_test(connection, run):
        return None
    latest = measure(connection, run, parser)
    if not latest.complete:
        return None
    stored = releases.tallies_of(
        connection, [edition.id for edition in baseline if edition.parser_version == parser.version]
    )
    history = []
    for edition in baseline:
        if edition.id in stored:
            history.append(DatedTally(edition.observed_at, stored[edition.id]))
        elif (
            old := measure(connection, runs.get_run(connection, edition.run_id), parser)
        ).complete:
            history.append(DatedTally(edition.observed_at, old.tally))
    if not history:
        return None
    last = changes.last_change(connection, series.id)
    return ChangeTest(
        [*history, DatedTally(run.observed_at, latest.tally)],
        catalogue.questions_of(connection, series.set_id),
        last.finding.first_after if last else None,
    )


def find_change(
    connection: Connection, run: Run, series: Series, parser: Parser
) -> tuple[Finding, int | None] | None:
    """The change that a run shows, with the id of the run that confirmed it, if one could."""
    test = prepare_test(connection, run, series, parser)
    if test is None:
        return None
    second = runs.confirmation_of(connection, run.id)
    if second and (fresh := measure(connection, second, parser)).complete:
        finding, confirmed_by = test.confirmed(fresh.tally), second.id
    else:
        finding, confirmed_by = test.unconfirmed(), None
    return None if finding is None else (finding, confirmed_by)
