"""Published rates, the editions that they come in, and the evidence behind them."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from enum import StrEnum
from typing import Any, NamedTuple

from app.domain.codes import CODEBOOKS, LATEST_CODEBOOK, OUTCOMES, SHOWN_OUTCOMES, Code
from app.domain.counts import Counts, Estimate
from app.domain.replies import text_hash


class Basis(StrEnum):
    PARSER = "parser"
    REVIEWED = "reviewed"


class Facet(StrEnum):
    """A way to slice a run. Each value is also a field of `Evidence`."""

    CATEGORY = "category"
    EXPECTED = "expected"
    TASK = "task"
    LANGUAGE = "language"


def slice_key(facet: Facet, name: str) -> str:
    return f"{facet}:{name}"


class Reason(StrEnum):
    """Why a run's rates were published again."""

    PARSER = "parser"
    KEY_POINTS = "key-points"
    MISSING = "missing"
    REPLIES = "replies"
    REVIEW = "review"


REASONS: Mapping[Reason, str] = {
    Reason.PARSER: "a newer parser read the replies again",
    Reason.KEY_POINTS: "the replies were read again with other key points",
    Reason.MISSING: "a newer rule allowed for the replies that were missing",
    Reason.REPLIES: "more replies were added to the run",
    Reason.REVIEW: "people reviewed some of the replies",
}


class Evidence(NamedTuple):
    """All that a rate needs from one reply. It holds no text, so it can always be public."""

    reply_id: int
    class_hash: str
    category: str
    expected: str
    task: str
    language: str
    prompt_hash: str
    text_hash: str
    code: Code


def class_hash(class_id: str) -> str:
    """Stands for a class in evidence, since a private set's class ids can say what it asks."""
    return text_hash(class_id)[:16]


_CODEBOOK_BY_SIZE = {len(codebook.codes): number for number, codebook in CODEBOOKS.items()}


@dataclass(frozen=True, slots=True)
class Figures:
    """The counts and intervals of one slice of a run."""

    facet: Facet
    slice: str
    counts: Counts
    #: Mirror classes with an observed reply.
    classes: int
    #: 95% bounds in the order of `outcomes`. None if too many of its replies are missing.
    lows: tuple[float, ...] | None
    highs: tuple[float, ...] | None
    codebook: int = LATEST_CODEBOOK

    @classmethod
    def from_stored(cls, row: Any) -> "Figures":
        """From a row of the database or of a snapshot, with the attributes that `stored` names."""
        lows, highs = (None if ends is None else tuple(ends) for ends in (row.lows, row.highs))
        counts, codebook = Counts(*row.counts), _CODEBOOK_BY_SIZE[len(row.counts)]
        return cls(Facet(row.facet), row.slice, counts, row.classes, lows, highs, codebook)

    def stored(self) -> dict[str, Any]:
        """As it is stored and hashed: with a count for each code of its own codebook."""
        return {
            "facet": self.facet,
            "slice": self.slice,
            "counts": self.counts[: len(CODEBOOKS[self.codebook].codes)],
            "classes": self.classes,
            "lows": self.lows,
            "highs": self.highs,
        }

    def under(self, codebook: int) -> "Figures":
        """Without the rates that an earlier codebook lacked."""
        size = len(CODEBOOKS[codebook].outcomes)
        lows, highs = (ends and ends[:size] for ends in (self.lows, self.highs))
        return replace(self, lows=lows, highs=highs, codebook=codebook)

    @property
    def outcomes(self) -> tuple[str, ...]:
        """Those that its codebook has, in the order of the files."""
        return CODEBOOKS[self.codebook].outcomes

    @property
    def shown_outcomes(self) -> list[str]:
        return [outcome for outcome in SHOWN_OUTCOMES if outcome in self.outcomes]

    def estimate(self, outcome: str) -> Estimate | None:
        """None also for an outcome that its codebook lacks: nobody looked for it."""
        if self.lows is None or self.highs is None or outcome not in self.outcomes:
            return None
        index = self.outcomes.index(outcome)
        return Estimate(
            self.counts.of(outcome) / self.counts.n, self.lows[index], self.highs[index]
        )

    def if_flagged(self, outcome: str) -> float | None:
        """How high the rate would be if every flagged reply counted towards it."""
        if self.lows is None or outcome not in self.outcomes:
            return None
        extra = 0 if outcome == Code.FLAGGED else self.counts.flagged
        return (self.counts.of(outcome) + extra) / self.counts.n


@dataclass(frozen=True, slots=True)
class Edition:
    """One publication of a run's rates.

    It counts the run's replies up to `last_reply_id`, as `parser_version` coded them, with the
    verdicts up to `last_verdict_id` laid over those codes (0, and so none, on the parser basis).
    """

    id: int
    release: int
    run_id: int
    series_id: str
    observed_at: datetime
    basis: Basis
    #: Empty for a first publication.
    reasons: tuple[Reason, ...]
    parser_version: str
    interval_method: str
    #: Replies, or for an imported run questions.
    observed: int
    planned: int
    #: Whether the whole run has a rate. Each slice is judged on its own replies.
    complete: bool
    last_reply_id: int
    last_verdict_id: int
    evidence_hash: str
    #: The distinct values of `served_model`, `host` and `fingerprint`.
    served: Mapping[str, Sequence[str]] = field(hash=False)
    #: A key of `CODEBOOKS`.
    codebook: int = LATEST_CODEBOOK
    #: Whether a service was answering in place of the model. No slice then has a rate.
    outage: bool = False
    #: Replies that the run should have and has no row for, by `slice_key`.
    absent: Mapping[str, int] = field(default_factory=dict, hash=False)


@dataclass(frozen=True, slots=True)
class Rates:
    """One slice's published rates: one for each outcome of its codebook."""

    id: int
    edition_id: int
    release: int
    run_id: int
    series_id: str
    model_id: str
    set_name: str
    set_version: str
    observed_at: datetime
    basis: Basis
    parser_version: str
    complete: bool
    figures: Figures
    revises: int | None
    outage: bool = False

    @property
    def status(self) -> str:
        """Of the slice. Under the first codebook it was the run's, and those files are frozen."""
        rated = self.complete if self.figures.codebook == 1 else self.figures.lows is not None
        return "complete" if rated else "incomplete"


def rate_id(rates_id: int, outcome: str) -> str:
    """The permanent name of one rate."""
    return f"{rates_id}-{outcome}"


def parse_rate_id(name: str) -> tuple[int, str] | None:
    found = re.fullmatch(r"([1-9][0-9]{0,17})-([a-z]+)", name)
    return (int(found[1]), found[2]) if found and found[2] in OUTCOMES else None


@dataclass(frozen=True, slots=True)
class Release:
    number: int
    published_at: datetime
    parser_version: str
    #: SHA-256 of its manifest, which names the hash of the release before.
    hash: str
    #: Of its manifest. What was published in format 1 keeps the words and files that it had.
    format: int = 2
