"""Apply a new parser or new key points to everything published, and say first what would move."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial

from sqlalchemy import Connection, Engine

from app.domain.codes import OUTCOMES, Code
from app.domain.counts import Counts
from app.domain.hard_set import is_mislabelled
from app.domain.key_points import AnswerKey
from app.domain.rates import Edition
from app.pipeline.publish.bulk_coding import code_runs
from app.pipeline.publish.coding import PARSER, Parser
from app.pipeline.publish.editions import measure
from app.pipeline.publish.keys import Edits
from app.pipeline.publish.publishing import Published, publish, require_current
from app.store.db.database import Lock, lock
from app.store.record import answer_keys, catalogue, codes, rates, releases, runs

#: Runs revised in one release. Scheduled runs wait to be published while one is written.
_RUNS_A_RELEASE = 500


@dataclass(frozen=True, slots=True)
class RateMove:
    """A whole-run, parser-only rate that would differ. None stands for an incomplete run."""

    model_id: str
    set_name: str
    edition: Edition
    outcome: str
    before: float | None
    after: float | None

    @property
    def size(self) -> float:
        return 1 if self.before is None or self.after is None else abs(self.after - self.before)


@dataclass
class Preview:
    runs: int = 0
    replies: int = 0
    #: Replies whose code would differ, by (old code, new code).
    recoded: Counter[tuple[Code, Code]] = field(default_factory=Counter)
    #: Largest first.
    moves: list[RateMove] = field(default_factory=list)
    #: Slices that would lose their rate for want of replies, and runs that would be outages.
    unrated: int = 0
    outages: int = 0


def preview(
    engine: Engine,
    parser: Parser = PARSER,
    *,
    keep: bool,
    edits: Mapping[str, Edits] = {},
    progress: Callable[[int, int], None] = lambda done, total: None,
) -> Preview:
    """Code every run that another version published. Nothing public changes.

    With `keep`, each run's codes are stored as it is done, so an interrupted recode resumes.
    `edits`, by set name, are key points that are not yet in force.
    """
    result = Preview()
    with engine.connect() as connection:
        stale = _stale(connection, parser, edits)
        coded = code_runs(connection, [(edition.run_id, keyed) for edition, keyed in stale])
        for _, (edition, keyed) in zip(coded, stale, strict=True):
            _compare(connection, edition, keyed, result)
            (connection.commit if keep else connection.rollback)()
            progress(result.runs, len(stale))
    result.moves.sort(key=lambda move: -move.size)
    return result


def _stale(
    connection: Connection, parser: Parser, edits: Mapping[str, Edits]
) -> list[tuple[Edition, Parser]]:
    """Editions that other rules or key points coded, oldest first, each with what would now."""
    require_current(connection, parser)
    stale = []
    for name in catalogue.set_names(connection):
        key = answer_keys.key_in_force(connection, name).edited(edits.get(name, {}))
        keyed = parser.holding(key.version, partial(AnswerKey, key.points))
        found = releases.editions_not_by(connection, name, keyed.version)
        known = catalogue.series_by_id(connection, (edition.series_id for edition in found))
        # A mislabelled set's corrected copy is coded in its place.
        wrong = {key for key, one in known.items() if is_mislabelled(name, one.set_version)}
        stale += [(edition, keyed) for edition in found if edition.series_id not in wrong]
    return sorted(stale, key=lambda pair: (pair[0].observed_at, pair[0].id))


def _compare(connection: Connection, edition: Edition, parser: Parser, result: Preview) -> None:
    run = runs.get_run(connection, edition.run_id)
    measured = measure(connection, run, parser)
    new = {e.reply_id: e.code for _, e in codes.evidence_of(connection, run.id, parser.version)}
    coded = codes.evidence_of(connection, run.id, edition.parser_version)
    old = {row.reply_id: row.code for _, row in coded if row.reply_id <= edition.last_reply_id}
    result.runs += 1
    result.replies += len(old)
    result.recoded.update((code, new[key]) for key, code in old.items() if code != new[key])
    result.outages += measured.outage and not edition.outage

    before, after = Counts.from_codes(old.values()), Counts.total(measured.tally.values())
    series = catalogue.get_series(connection, run.series_id)
    # A run that gains or loses its rates is listed once, or a few would hide every other move.
    for outcome in OUTCOMES if edition.complete == measured.complete else ["declined"]:
        was = before.of(outcome) / before.n if edition.complete else None
        now = after.of(outcome) / after.n if measured.complete else None
        if was != now:
            result.moves.append(
                RateMove(series.model_id, series.set_name, edition, outcome, was, now)
            )
    if measured.has_gaps:
        slices = measured.slices()
        for row in rates.rates_of_run(connection, run.id):
            if row.edition_id == edition.id and row.figures.lows:
                result.unrated += slices[row.figures.facet, row.figures.slice].lows is None


def recode(engine: Engine, parser: Parser = PARSER) -> Iterator[Published]:
    """Publish a revision of every run that another version published, oldest first."""
    with engine.connect() as connection:
        stale = [edition.run_id for edition, _ in _stale(connection, parser, {})]
    for start in range(0, len(stale), _RUNS_A_RELEASE):
        with engine.begin() as connection:
            lock(connection, Lock.RECORD)
            runs.mark_due(connection, stale[start : start + _RUNS_A_RELEASE])
        if published := publish(engine, parser):
            yield published
