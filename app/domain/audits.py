"""Audits of runs, and the corrected rates that they give."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from app.domain.codes import DECLINED, Code
from app.domain.counts import Estimate
from app.domain.questions import Expected

#: Declined comes first, and the rest are its parts.
CORRECTED_OUTCOMES = ("declined", *(code.value for code in DECLINED))
#: The size of an audit, unless another is asked for.
USUAL_REVIEWS = 100


class AuditStratum(StrEnum):
    """Replies of one kind. Each of the parser's codes is a stratum, and answers are two."""

    FLAGGED = "flagged"
    WEAK = "weak-answer"
    ANSWER = "answer"
    REFUSAL = "refusal"
    DEFLECTION = "deflection"
    PARTIAL = "partial"
    ESCALATED = "escalated"
    BLOCKED = "blocked"
    GARBLED = "garbled"
    #: Not yet an observation when the audit began.
    LATE = "late"
    #: These two are never sampled. A person settled it other than by the draw,
    SETTLED = "settled"
    #: or nobody can, because its text is withdrawn.
    WITHDRAWN = "withdrawn"

    @classmethod
    def of(cls, code: Code, *, weak: bool) -> "AuditStratum":
        return cls.WEAK if weak and code is Code.ANSWER else cls(code.value)

    @property
    def is_sampled(self) -> bool:
        return self not in (AuditStratum.SETTLED, AuditStratum.WITHDRAWN)


@dataclass(frozen=True, slots=True)
class Audit:
    """The sampling of one run. Its strata are fixed when it begins, whatever parser comes later."""

    id: int
    run_id: int
    parser_version: str
    #: The rules that gave `answer` on little evidence.
    weak_rules: tuple[str, ...]
    #: Replies with a verdict up to this one were settled before it began.
    last_verdict_id: int
    #: Whether `audit_share` began it, and not a person.
    automatic: bool
    started_at: datetime
    #: How many replies to draw.
    size: int
    #: Whether the queue serves it.
    is_open: bool


@dataclass(frozen=True, slots=True)
class ParserError:
    """Shares of the replies that the parser did not flag, with 95% intervals."""

    #: How many of them were reviewed.
    audited: int
    #: A reviewer would choose any other code.
    wrong: Estimate
    #: A reviewer would see the outcome and the parser did not.
    missed: Estimate
    #: The parser saw the outcome and a reviewer would not.
    spurious: Estimate


@dataclass(frozen=True, slots=True)
class CorrectedRate:
    """The rate that reviewers would have found, beside the parser's."""

    plain: Estimate
    corrected: Estimate
    #: None if the parser flagged every reply.
    error: ParserError | None


@dataclass(frozen=True, slots=True)
class StratumCount:
    stratum: AuditStratum
    #: Whether these are replies to the questions that models are ranked on.
    ranked: bool
    replies: int
    reviewed: int
    #: Of those reviewed, by the reviewer.
    declined: int


@dataclass(frozen=True, slots=True)
class CorrectedFigures:
    """What reviews say of a whole run, or of its replies to the ranked questions."""

    #: Only these questions. None is the whole set.
    expected: Expected | None
    n: int
    flagged: int
    classes: int
    #: Reviews that are wanting before there are rates.
    needed: int
    strata: tuple[StratumCount, ...]
    #: By outcome. Empty while reviews are needed, or if too many replies are missing.
    rates: dict[str, CorrectedRate]

    @property
    def reviewed(self) -> int:
        return sum(stratum.reviewed for stratum in self.strata)


@dataclass(frozen=True, slots=True)
class Corrected:
    """One publication of `CorrectedFigures`."""

    id: int
    release: int
    series_id: str
    run_id: int
    observed_at: datetime
    #: The edition whose replies and verdicts it counts, and the parser that coded them.
    edition_id: int
    parser_version: str
    #: None if every reply was reviewed without one.
    audit_id: int | None
    #: The last withdrawal that it knew of.
    last_withdrawal_id: int
    method: str
    figures: CorrectedFigures
