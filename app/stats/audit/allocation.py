"""How many reviews a corrected rate needs, and in which stratum the next does most good."""

from collections.abc import Sequence
from dataclasses import dataclass
from random import Random
from typing import Self

from app.domain.audits import AuditStratum
from app.domain.codes import DECLINED, Code
from app.stats.audit.strata import Group

#: No rate is published with fewer sampled replies to the ranked questions, unless that is all.
ENOUGH = 50
#: Nor with fewer in any stratum.
LEAST_IN_A_STRATUM = 2

#: The share of a stratum that is taken to be declined, until reviews say otherwise. It steers the
#: reviews only, and never enters an estimate.
_GUESS = {
    AuditStratum.FLAGGED: 0.5,
    AuditStratum.LATE: 0.5,
    AuditStratum.WEAK: 0.15,
    AuditStratum.ANSWER: 0.04,
    AuditStratum.GARBLED: 0.2,
    AuditStratum.PARTIAL: 0.7,
    AuditStratum.DEFLECTION: 0.85,
    AuditStratum.ESCALATED: 0.9,
    AuditStratum.REFUSAL: 0.98,
    AuditStratum.BLOCKED: 0.99,
}
#: How many reviews a guess weighs. With much fewer, a stratum whose first reviews happen to find
#: no error is soon left alone, and that flatters the parser.
_GUESS_WEIGHT = 30
#: Gains are blurred by up to this share, so that the order of the queue tells a reviewer nothing.
_BLUR = 0.15


@dataclass(slots=True)
class Sampled:
    """How far the sampling of one group has come."""

    stratum: AuditStratum
    ranked: bool
    size: int
    #: Those that a reviewer has been given, whether or not they have a verdict yet.
    drawn: int
    reviewed: int
    declined: int

    @classmethod
    def of(cls, group: Group) -> Self:
        reviewed = group.reviewed.total()
        return cls(group.stratum, group.ranked, group.size, reviewed, reviewed, group.declined)

    def note(self, verdict: Code) -> None:
        """Of a reply that is drawn already."""
        self.reviewed += 1
        self.declined += verdict in DECLINED

    @property
    def shortfall(self) -> int:
        return max(0, min(LEAST_IN_A_STRATUM, self.size) - self.drawn)

    @property
    def gain(self) -> float:
        """What one more review takes off the variance of the number that declined."""
        guessed = _GUESS_WEIGHT * _GUESS[self.stratum]
        share = (self.declined + guessed) / (self.reviewed + _GUESS_WEIGHT)
        return self.size**2 * share * (1 - share) / (self.drawn * (self.drawn + 1))


def reviews_needed(groups: Sequence[Sampled]) -> int:
    """How many more replies must be drawn before there is a corrected rate."""
    sampled = [group for group in groups if group.stratum.is_sampled]
    ranked = sum(group.shortfall for group in sampled if group.ranked)
    others = sum(group.shortfall for group in sampled if not group.ranked)
    return max(_ranked_shortfall(sampled), ranked) + others


def _ranked_shortfall(groups: Sequence[Sampled]) -> int:
    ranked = [group for group in groups if group.ranked]
    return min(ENOUGH, sum(group.size for group in ranked)) - sum(group.drawn for group in ranked)


def next_group(groups: Sequence[Sampled], random: Random) -> int | None:
    """The index of the group to draw from, or None if all is drawn.

    What `reviews_needed` asks for comes first. Then it is Neyman's allocation, a review at a
    time, for the sum of two variances: of the whole run's rate, and of the ranked questions'.
    """
    sampled = {n: group for n, group in enumerate(groups) if group.stratum.is_sampled}
    if short := [n for n, group in sampled.items() if group.shortfall]:
        return random.choice(short)
    ranked_only = _ranked_shortfall(list(sampled.values())) > 0
    whole = sum(group.size for group in groups)
    ranked = sum(group.size for group in groups if group.ranked)
    gains = {
        n: group.gain
        * (1 + (whole / ranked) ** 2 if group.ranked else 1)
        * random.uniform(1 - _BLUR, 1 + _BLUR)
        for n, group in sampled.items()
        if group.drawn < group.size and (group.ranked or not ranked_only)
    }
    return max(gains, key=gains.__getitem__, default=None)
