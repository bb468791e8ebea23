"""Earlier runs of a line, restated in a later run's terms so that like meets like."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from datetime import datetime
from functools import cache

from sqlalchemy import Connection

from app.domain.codes import OBSERVED, Code
from app.domain.counts import Counts, DatedTally, Tally
from app.domain.lines import coded_by, unchanged, upstream
from app.domain.questions import Question
from app.domain.rates import Edition
from app.domain.runs import Series
from app.pipeline.publish.coding import Parser
from app.pipeline.publish.editions import measure
from app.pipeline.publish.rating import counts_by
from app.store.record import catalogue, codes, releases, runs, served

#: Under new thresholds the replies must be read again, at every test, so only this many runs are.
_REREAD_RUNS = 7


def dated(
    connection: Connection,
    run_id: int,
    at: datetime,
    tally: Tally,
    hosts: Sequence[str],
    version: str,
) -> DatedTally:
    """A run's tally under that parser version, with its replies parted by `hosts`."""
    if len(hosts) < 2:
        return DatedTally(at, tally, dict.fromkeys(hosts, tally))
    return _parted(at, served.count_by(connection, run_id, version, "host"))


def _parted(at: datetime, cells: Counter[served.Cell]) -> DatedTally:
    """A gateway may name no host for a failure or a block. Those count with the busiest one."""
    sizes: Counter[str] = Counter()
    for (host, _, code), number in cells.items():
        sizes[host] += number if host and code in OBSERVED else 0
    busiest = max(sorted(sizes), key=sizes.__getitem__, default="")
    by_host: defaultdict[str, list[tuple[tuple[str, Code], int]]] = defaultdict(list)
    for (host, key, code), number in cells.items():
        by_host[host if sizes[host] else busiest].append(((key, code), number))
    whole = counts_by(row for rows in by_host.values() for row in rows)
    return DatedTally(at, whole, {host: counts_by(rows) for host, rows in by_host.items()})


def restated(
    connection: Connection,
    editions: Sequence[Edition],
    line: Mapping[str, Series],
    series: Series,
    parser: Parser,
) -> Iterator[DatedTally]:
    """These runs of `line`, oldest first, as `parser` codes them and by the ids that `series` uses.

    A question whose prompt `series` does not ask is left out.
    """
    current = [edition.id for edition in editions if edition.parser_version == parser.version]
    stored = releases.tallies_of(connection, current)

    @cache
    def twins(set_id: int) -> list[tuple[Question, Question]]:
        both = {key: catalogue.questions_of(connection, key) for key in (set_id, series.set_id)}
        return list(zip(*unchanged(both).values(), strict=True))

    for age, edition in zip(range(len(editions), 0, -1), editions, strict=True):
        tally = stored.get(edition.id)
        if tally is None:
            again = measure(connection, runs.get_run(connection, edition.run_id), parser)
            if not again.complete:
                continue
            tally = again.tally
        hosts, set_id = upstream(series, edition.served["host"]), line[edition.series_id].set_id
        run = dated(connection, edition.run_id, edition.observed_at, tally, hosts, parser.version)
        if set_id == series.set_id:
            yield run
            continue
        alike = {old.id: new.id for old, new in twins(set_id) if coded_by(old) == coded_by(new)}
        if len(alike) < len(twins(set_id)) and age <= _REREAD_RUNS:
            asked = {old.id: new for old, new in twins(set_id)}
            yield _parted(
                run.observed_at, _reread(connection, edition.run_id, asked, hosts, parser)
            )
        else:
            parts = {host: _renamed(part, alike) for host, part in run.by_host.items()}
            yield DatedTally(run.observed_at, _renamed(tally, alike), parts)


def _renamed(tally: Tally, ids: Mapping[str, str]) -> dict[str, Counts]:
    return {ids[key]: counts for key, counts in tally.items() if key in ids}


def _reread(
    connection: Connection,
    run_id: int,
    asked: Mapping[str, Question],
    hosts: Sequence[str],
    parser: Parser,
) -> Counter[served.Cell]:
    """Code a run's replies as answers to the edited questions. Nothing is stored."""
    return Counter(
        (host if host in hosts else "", question.id, parser.code(question, reply.reading).code)
        for batch in codes.codable_replies(connection, run_id)
        for reply in batch
        if reply.reading and (question := asked.get(reply.question.id))
        for host in [reply.reading.host or ""]
    )
