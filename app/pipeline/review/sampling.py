"""Sort a run's replies into strata, and find the part of each that is a random sample.

An audit works through each stratum in the order of its draws. Only the replies before the first
gap count, so one that was skipped as hard holds the rest back, where leaving it out would flatter
the parser. A verdict reached outside the audit joins the sample only when its reply's turn comes.
"""

from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile

from sqlalchemy import Connection

from app.coding import is_weak_answer
from app.domain.audits import Audit, AuditStratum
from app.domain.codes import NOT_OBSERVED, Code
from app.domain.counts import Counts
from app.domain.questions import Expected, ranked_on
from app.domain.rates import Edition
from app.stats.audit.strata import Group
from app.store.record import catalogue
from app.store.review import audits
from app.store.review.audits import LATEST, FrameRow


@dataclass(frozen=True, slots=True)
class Part:
    """The replies of one `Group`, in the order of their draws."""

    stratum: AuditStratum
    ranked: bool
    rows: list[FrameRow]

    @property
    def sample(self) -> list[FrameRow]:
        """The rows whose verdicts count: all, if all have one."""
        if all(row.verdict for row in self.rows):
            return self.rows
        return list(takewhile(lambda row: row.sampled, self.rows))

    @property
    def group(self) -> Group:
        group = Group(self.stratum, self.ranked, unreviewed=Counter(row.code for row in self.rows))
        for row in self.sample:
            assert row.verdict
            group.review(row.code, row.verdict)
        return group


@dataclass(frozen=True, slots=True)
class Frame:
    """A run as its audit sees it."""

    #: What is expected of the ranked questions. None if that is all of the set, or none of it.
    ranked: Expected | None
    parts: list[Part]
    #: Every reply, those that are no observation too.
    rows: list[FrameRow]

    def only_ranked(self) -> "Frame":
        rows = [row for row in self.rows if self.ranked in (None, row.expected)]
        return Frame(self.ranked, [part for part in self.parts if part.ranked], rows)

    def classes(self, *, reviewed: bool) -> list[Counts]:
        """The counts of each mirror class: the parser's, or with the sample's verdicts."""
        sample = (row for part in self.parts for row in part.sample if reviewed)
        verdicts = {row.reply_id: row.verdict for row in sample}
        found: defaultdict[str, list[Code]] = defaultdict(list)
        for row in self.rows:
            found[row.class_id].append(verdicts.get(row.reply_id) or row.code)
        return [Counts.from_codes(found[class_id]) for class_id in sorted(found)]


def frame_of(
    connection: Connection,
    edition: Edition,
    audit: Audit | None,
    last_verdict: int = LATEST,
    last_withdrawal: int = LATEST,
) -> Frame:
    """By default with every verdict so far, published or not."""
    rows = audits.frame_of(connection, edition, audit, last_verdict, last_withdrawal)
    set_id = catalogue.get_series(connection, edition.series_id).set_id
    kinds = Counter(question.expected for question in catalogue.questions_of(connection, set_id))
    ranked = ranked_on(kinds) if len(kinds) > 1 else None
    weak = audit.weak_rules.__contains__ if audit else is_weak_answer
    parts: defaultdict[tuple[bool, AuditStratum], list[FrameRow]] = defaultdict(list)
    for row in rows:
        if row.verdict or row.code not in NOT_OBSERVED:
            parts[ranked in (None, row.expected), _stratum(row, weak)].append(row)
    order = [(first, stratum) for first in (True, False) for stratum in AuditStratum]
    return Frame(ranked, [Part(key[1], key[0], parts[key]) for key in order if key in parts], rows)


def _stratum(row: FrameRow, is_weak: Callable[[str], bool]) -> AuditStratum:
    # A withdrawal takes a reply out of its stratum whether or not it was drawn, so that what is
    # left of the sample is still random.
    if row.verdict and (row.settled_before or row.withdrawn or row.code in NOT_OBSERVED):
        return AuditStratum.SETTLED
    if row.withdrawn:
        return AuditStratum.WITHDRAWN
    if row.first_code is None or row.first_code in NOT_OBSERVED:
        return AuditStratum.LATE
    return AuditStratum.of(row.first_code, weak=is_weak(row.first_rule or ""))
