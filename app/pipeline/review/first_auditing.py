"""The audits that format 1 releases published, by the method that they had.

Reviewers worked through a lottery in order while the series went on growing, so what they had
done was seldom a random sample of all of it. Only a part that is one gets used.
"""

from bisect import bisect_left, insort
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from itertools import groupby
from threading import Lock

from cachetools import LRUCache, cached
from sqlalchemy import Connection

from app.domain.audits import ParserError
from app.domain.codes import Code
from app.domain.questions import Expected
from app.domain.rates import Release
from app.domain.runs import Series
from app.stats.audit.first import FirstRate, corrected_rate, parser_error
from app.stats.intervals import ROUGH_BELOW
from app.stats.rates import class_counts, pool
from app.store.record import catalogue, releases
from app.store.review import first_audits
from app.store.review.first_audits import AuditedReply

#: Declined comes first, and the rest are its parts.
_OUTCOMES = ("declined", "refusal", "deflection", "partial", "blocked")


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
class FirstRates:
    """The corrected rates, by outcome, on the whole set or on the questions of one expectation."""

    expected: Expected | None
    n: int
    flagged: int
    rough: bool
    rates: dict[str, FirstRate]


@dataclass(frozen=True, slots=True)
class FirstAudit:
    """A sample, and the pooled rates of exactly the runs that it was drawn from."""

    sample: Sample
    runs: int
    first_run_at: datetime
    last_run_at: datetime
    #: Complete runs of the series that the sample does not speak for.
    other_runs: int
    #: The whole set first.
    scopes: list[FirstRates]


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


# Pooling years of runs is slow, and a release's audit never changes.
@cached(LRUCache(256), key=lambda db, series, at: (db.engine.url, series.id, at), lock=Lock())
def first_audit(connection: Connection, series: Series, release: Release) -> FirstAudit | None:
    """None if the series had none at that release."""
    sample = random_sample(first_audits.drawn_replies(connection, series.id, release))
    if sample is None:
        return None
    complete = first_audits.complete_editions(connection, series.id, release)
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
            scopes.append(FirstRates(expected, n, flagged, len(classes) < ROUGH_BELOW, rates))
    dates = [edition.observed_at for edition in covered]
    return FirstAudit(
        sample, len(covered), min(dates), max(dates), len(complete) - len(covered), scopes
    )
