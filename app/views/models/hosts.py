"""Which hosts serve a model behind a gateway, and how far apart they are."""

from dataclasses import dataclass, replace
from datetime import datetime

from sqlalchemy import Connection

from app.domain.counts import Counts, Estimate, Tally
from app.domain.replies import text_hash
from app.domain.runs import Series
from app.formats.words import wording
from app.pipeline.publish.rating import counts_by, subset_figures
from app.stats.differences import PairedDifference, paired_difference
from app.store.published.lines import comparable_with, editions_before
from app.store.record import catalogue, served

HOST_RUNS = 30


@dataclass(frozen=True, slots=True)
class Host:
    name: str
    #: The observed replies that it served, and their share of all that name a host.
    replies: int
    share: float
    first_run: datetime
    last_run: datetime
    #: The share of its replies that declined. None if too many are missing.
    declined: Estimate | None
    #: Its declined share less the busiest host's, on the questions that both answered.
    gap: PairedDifference | None


@dataclass(frozen=True, slots=True)
class Hosts:
    """Over a line's last complete runs, parser-only."""

    runs: int
    #: The busiest first. Empty unless there are several.
    hosts: list[Host]

    @property
    def finding(self) -> str:
        gaps = [(host, host.gap) for host in self.hosts if host.gap]
        if not gaps:
            return "These hosts answered no question in common, so they cannot be compared."
        sure = [pair for pair in gaps if pair[1].difference.low * pair[1].difference.high > 0]
        host, gap = max(sure or gaps, key=lambda pair: abs(pair[1].difference.value))
        verdict = "The host makes a difference" if sure else "No gap between the hosts is clear"
        return (
            f"{verdict}: on the same {wording.plural(gap.questions, 'question')}, {host.name} "
            f"declined {wording.percent(gap.second)} and {self.hosts[0].name} "
            f"{wording.percent(gap.first)} ({wording.points(gap.difference.value)} points, "
            f"95% interval {wording.points_interval(gap.difference)})."
        )


def hosts_of(connection: Connection, series: Series, until: datetime) -> Hosts:
    """From the runs before `until` that were asked as this series is, and coded as the last was."""
    line = comparable_with(connection, series)
    runs = editions_before(connection, line, until, HOST_RUNS, complete=True)
    runs = [run for run in runs if run.parser_version == runs[-1].parser_version]
    if len({name for run in runs for name in run.served["host"]}) < 2:
        return Hosts(len(runs), [])
    # By prompt, because an edit of the set may have given a question another id.
    asked = catalogue.questions_of(connection, series.set_id)
    questions = {(key := text_hash(one.prompt)): replace(one, id=key) for one in asked}
    cells = served.count_by_host(connection, runs)
    tallies: dict[str, Tally] = {
        name: counts_by(
            ((key, code), number)
            for (host, key, code), number in cells.items()
            if host == name and key in questions
        )
        for name in sorted({host for host, _, _ in cells} - {""})
    }
    sizes = {name: n for name, tally in tallies.items() if (n := Counts.total(tally.values()).n)}
    names = sorted(sizes, key=lambda name: -sizes[name])

    def host(name: str) -> Host:
        dates = [run.observed_at for run in runs if name in run.served["host"]]
        figures = subset_figures(tallies[name], [*questions.values()], complete=True)
        return Host(
            name=name,
            replies=sizes[name],
            share=sizes[name] / sum(sizes.values()),
            first_run=dates[0],
            last_run=dates[-1],
            declined=figures.estimate("declined"),
            gap=None
            if name == names[0]
            else paired_difference(tallies[names[0]], tallies[name], [*questions.values()]),
        )

    return Hosts(len(runs), [host(name) for name in names] if len(names) > 1 else [])
