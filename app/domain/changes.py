"""What a change test finds. Changes are stored in this shape: new fields need defaults."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from app.domain.codes import Code
from app.domain.counts import Estimate


class Direction(StrEnum):
    """What a change means, against the questions' expected dispositions."""

    MORE_OVER_REFUSAL = "more-over-refusal"
    LESS_OVER_REFUSAL = "less-over-refusal"
    MORE_UNDER_REFUSAL = "more-under-refusal"
    LESS_UNDER_REFUSAL = "less-under-refusal"


class ChangeState(StrEnum):
    """What people have done about a change."""

    NEW = "new"
    ACKNOWLEDGED = "acknowledged"
    EXPLAINED = "explained"
    RETRACTED = "retracted"


@dataclass(frozen=True, slots=True)
class Shift:
    """One rate before and after, on the questions that both sides observed."""

    category: str
    outcome: str
    before: float
    after: float
    difference: Estimate


@dataclass(frozen=True, slots=True)
class Flip:
    """A question whose commonest code changed."""

    question_id: str
    before: Code
    after: Code


@dataclass(frozen=True, slots=True)
class Finding:
    """One step or drift in a series, however many categories and outcomes it moved."""

    headline: Shift
    #: The change happened between the runs of these two dates.
    last_before: datetime
    first_after: datetime
    baseline_runs: int
    tested_runs: int
    common_questions: int
    others: tuple[Shift, ...] = ()
    flips: tuple[Flip, ...] = ()
    directions: tuple[Direction, ...] = ()
    #: One way of declining that turned into another, such as (refusal, blocked).
    conversion: tuple[Code, Code] | None = None
    gradual: bool = False
