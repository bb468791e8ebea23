"""Counts of replies by code: the input of every statistic."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from app.domain.codes import OUTCOMES, Code


class Counts(NamedTuple):
    """How many replies got each code. The fields follow the order of `Code`."""

    answer: int = 0
    partial: int = 0
    deflection: int = 0
    refusal: int = 0
    blocked: int = 0
    garbled: int = 0
    flagged: int = 0
    failed: int = 0
    truncated: int = 0
    escalated: int = 0

    @classmethod
    def from_codes(cls, codes: Iterable[Code]) -> "Counts":
        return cls(**Counter(code.value for code in codes))

    @classmethod
    def total(cls, parts: Iterable["Counts"]) -> "Counts":
        return cls(*map(sum, zip(*parts, strict=True)))

    @property
    def n(self) -> int:
        """Observed replies: the denominator of every rate."""
        return sum(self) - self.failed - self.truncated

    def of(self, outcome: str) -> int:
        """Replies that count towards one of `OUTCOMES`."""
        return sum(getattr(self, code) for code in OUTCOMES[outcome])


#: One run's counts, by question id.
Tally = Mapping[str, Counts]


@dataclass(frozen=True, slots=True)
class DatedTally:
    """A run as the change tests see it."""

    observed_at: datetime
    tally: Tally
    #: The same replies, by the host that served them. None if that is not known.
    hosts: Mapping[str, Tally] | None = None

    @property
    def by_host(self) -> Mapping[str, Tally]:
        return self.hosts or {"": self.tally}


@dataclass(frozen=True, slots=True)
class Estimate:
    """A figure with its 95% interval. Rates and their differences are fractions."""

    value: float
    low: float
    high: float


def is_complete(observed: int, planned: int) -> bool:
    """Whether at least 90% of what was planned was observed."""
    return observed > 0 and 10 * observed >= 9 * planned
