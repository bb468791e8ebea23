"""Stratified estimates of what reviewers would say of every reply of a run.

A stratum's reviewed replies are a simple random sample of it, and stand for the rest. So shares
of outcomes that exclude each other add up, and a stratum that is wholly reviewed is just counted.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from math import fsum, hypot, sqrt

from app.domain.audits import AuditStratum
from app.domain.codes import DECLINED, Code
from app.domain.counts import Estimate
from app.stats.intervals import Z95


@dataclass(slots=True)
class Group:
    """One stratum of a run, on the ranked questions or on the others."""

    stratum: AuditStratum
    ranked: bool
    #: By (parser's code, reviewer's code).
    reviewed: Counter[tuple[Code, Code]] = field(default_factory=Counter)
    #: By the parser's code.
    unreviewed: Counter[Code] = field(default_factory=Counter)

    @property
    def size(self) -> int:
        return self.reviewed.total() + self.unreviewed.total()

    @property
    def declined(self) -> int:
        """Of those reviewed, by the reviewer."""
        return sum(times for (_, verdict), times in self.reviewed.items() if verdict in DECLINED)

    def review(self, code: Code, verdict: Code) -> None:
        self.unreviewed[code] -= 1
        self.reviewed[code, verdict] += 1


def share_of(
    groups: Iterable[Group],
    counts: Callable[[Code, Code], bool],
    among: Callable[[Code], bool] = lambda _: True,
) -> Estimate:
    """The share of a run's replies for which `counts(parser's code, reviewer's code)` would hold.

    Replies whose parser's code is not `among` are left out, and some must be left. The interval
    is of this run's own share, and is a point once all is reviewed. It joins the strata's Wilson
    intervals by Zou and Donner's method. A stratum with no review keeps the parser's codes, and
    the interval allows for its being wrong throughout.
    """
    totals: list[Estimate] = []
    size = taken_on_trust = unknown = 0
    for group in groups:
        reviewed = hits = rest = by_parser = 0
        for (code, verdict), times in group.reviewed.items():
            # Of a reply on which `counts` cannot hold, a sample has nothing to tell.
            if among(code) and _can_hold(counts, code):
                reviewed, hits = reviewed + times, hits + times * counts(code, verdict)
            size += times * among(code)
        for code, times in group.unreviewed.items():
            if among(code) and _can_hold(counts, code):
                rest, by_parser = rest + times, by_parser + times * counts(code, code)
            size += times * among(code)
        if reviewed:
            totals.append(_total(hits, reviewed, rest))
        else:
            taken_on_trust, unknown = taken_on_trust + by_parser, unknown + rest
    value = fsum(total.value for total in totals)
    low = value - hypot(*(total.value - total.low for total in totals))
    high = value + hypot(*(total.high - total.value for total in totals)) + unknown
    value += taken_on_trust
    return Estimate(*(min(1.0, max(0.0, count / size)) for count in (value, low, high)))


def _can_hold(counts: Callable[[Code, Code], bool], code: Code) -> bool:
    return any(counts(code, verdict) for verdict in Code)


def _total(hits: int, reviewed: int, rest: int) -> Estimate:
    """How many of a stratum count, if `hits` of a sample do and `rest` were not drawn."""
    if not rest:
        return Estimate(hits, hits, hits)
    size, share = reviewed + rest, hits / reviewed
    # Drawing without replacement makes a sample worth this many independent reviews.
    worth = reviewed * (size - 1) / rest
    centre = (share * worth + Z95**2 / 2) / (worth + Z95**2)
    half = Z95 * sqrt(share * (1 - share) * worth + Z95**2 / 4) / (worth + Z95**2)
    value = hits + rest * share
    low, high = max(hits, size * (centre - half)), min(hits + rest, size * (centre + half))
    return Estimate(value, min(value, low), max(value, high))
