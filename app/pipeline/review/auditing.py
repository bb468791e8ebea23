"""From the audited replies to the parser's error and the corrected rates.

Reviewers work through a lottery in order while the series goes on growing, so what they have
done is seldom a random sample of all of it. Only a part that is one gets used.
"""

from bisect import bisect_left, insort
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from threading import Lock

from cachetools import LRUCache, cached
from sqlalchemy import Connection

from app.domain.codes import DECLINED, Code
from app.domain.questions import Expected
from app.domain.rates import Release
from app.domain.runs import Series
from app.stats.audit import CorrectedRate, ParserError, corrected_rate, parser_error
from app.stats.intervals import ROUGH_BELOW
from app.stats.rates import class_counts, pool
from app.store.record import catalogue, releases
from app.store.review import audits
from app.store.review.audits import AuditedReply

#: Declined comes first, and the rest are its parts.
_OUTCOMES = ("declined", *(code.value for code in DECLINED))


@dataclass(frozen=True, slots=True)
class Sample:
    """A simple random sample of the replies that one parser version coded confidently."""

    parser_version: str
    #: It is drawn from the runs with a lower id than this. None means from all.
    before_run: int | None
    replies: list[AuditedReply]

    def pairs(self, expected: Expected | None = None) -> list[tuple[Code, Code]]:
        """(parser's code, reviewer's code)."""
        wanted = (reply for reply in self.replies if expected in (None, reply.expected))
        return [(reply.code, reply.verdict) for reply in wanted if reply.verdict]

    @property
    def error(self) -> ParserError | None:
        return parser_error(self.pairs())


@dataclass(frozen=True, slots=True)
class CorrectedRates:
    """The corrected rates, by outcome, on the whole set or on the questions of one expectation."""

    expected: Expected | None
    n: int
    flagged: int
    rough: bool
    rates: dict[str, CorrectedRate]


@dataclass(frozen=True, slots=True)
class Audit:
    """A sample, and the pooled rates of exactly the runs that it was drawn from."""

    sample: Sample
    runs: int
    first_run_at: datetime
    last_run_at: datetime
    #: Complete runs of the series that the sample does not speak for.
    other_runs: int
    #: The whole set first.
    scopes: list[CorrectedRates]


def random_sample(drawn: Sequence[AuditedReply]) -> Sample | None:
    """The largest set of audited replies that has no gap.

    That is every reply of the first so many runs whose draw is below some bound. The choice looks
    at draws and at what is done, never at a code. So a reply that was skipped as hard holds the
    sample back, where leaving it out would flatter the parser.
    """
    versions = sorted({reply.parser_version for reply in drawn})
    samples = [_gapless([r for r in drawn if r.parser_version == v], v) for v in versions]
    return max((s for s in samples if s.replies), key=lambda s: len(s.replies), default=None)


def _gapless(drawn: list[AuditedReply], parser_version: str) -> Sample:
    drawn = sorted(drawn, key=lambda reply: reply.run_id)
    by_run = [list(replies) for _, replies in groupby(drawn, lambda reply: reply.run_id)]
    done: list[bytes] = []
    # Longer than a draw, and so above every one.
    gap = b"\xff" * 9
    best = (0, 0, gap)
    for taken, replies in enumerate(by_run, 1):
        for reply in replies:
            if reply.verdict is None:
                gap = min(gap, reply.draw)
            else:
                insort(done, reply.draw)
        best = max(best, (bisect_left(done, gap), taken, gap))
    _, taken, gap = best
    before_run = by_run[taken][0].run_id if taken < len(by_run) else None
    kept = [reply for replies in by_run[:taken] for reply in replies if reply.draw < gap]
    return Sample(parser_version, before_run, sorted(kept, key=lambda reply: reply.draw))


def samples_of(
    connection: Connection, release: Release | None, series_id: str | None = None
) -> dict[str, Sample]:
    """By series id, of one series or all, where there was one at a release."""
    drawn = audits.drawn_replies(connection, series_id, release) if release else {}
    return {key: sample for key, replies in drawn.items() if (sample := random_sample(replies))}


def audit_of(
    connection: Connection, series: Series, release: Release | None = None
) -> Audit | None:
    """As of a release, by default the latest. None if there was no audit."""
    release = release or releases.get_release(connection)
    return _audit_at(connection, series, release) if release and not series.is_traffic else None


# Pooling years of runs is slow, and every view of a model asks. A release's audit never changes.
@cached(LRUCache(256), key=lambda db, series, at: (db.engine.url, series.id, at), lock=Lock())
def _audit_at(connection: Connection, series: Series, release: Release) -> Audit | None:
    sample = samples_of(connection, release, series.id).get(series.id)
    if sample is None:
        return None
    complete = audits.complete_editions(connection, series.id, release)
    covered = [
        edition
        for edition in complete
        if edition.parser_version == sample.parser_version
        and (sample.before_run is None or edition.run_id < sample.before_run)
    ]
    tally = pool(releases.tallies_of(connection, [edition.id for edition in covered]).values())
    questions = catalogue.questions_of(connection, series.set_id)
    questions = [question for question in questions if question.id in tally]
    mixed = any(question.expected is not Expected.ANSWER for question in questions)
    scopes = []
    for expected in (None, Expected.ANSWER) if mixed else (None,):
        asked = [question for question in questions if expected in (None, question.expected)]
        classes = [counts for counts in class_counts(tally, asked) if counts.n]
        pairs = sample.pairs(expected)
        rates = {name: rate for name in _OUTCOMES if (rate := corrected_rate(classes, pairs, name))}
        if rates:
            n, flagged = sum(c.n for c in classes), sum(c.flagged for c in classes)
            scopes.append(CorrectedRates(expected, n, flagged, len(classes) < ROUGH_BELOW, rates))
    dates = [edition.observed_at for edition in covered]
    return Audit(sample, len(covered), min(dates), max(dates), len(complete) - len(covered), scopes)
