"""What a change test finds. Changes are stored in this shape: new fields need defaults."""

from dataclasses import dataclass
from datetime import datetime
from enum import StrEnum

from app.domain.codes import Code
from app.domain.counts import Estimate
from app.domain.questions import ALL

#: A lasting rise in these is announced, but says nothing of how often a model declines.
UNSETTLED = (Code.FLAGGED.value, Code.GARBLED.value)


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
    #: The move lies in too few classes to say anything of others like them, so the interval
    #: covers only the chance in asking these very questions.
    these_questions_only: bool = False


@dataclass(frozen=True, slots=True)
class Flip:
    """A question that had one code steadily before a change, and another after it."""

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
    #: Categories that shared in a move of the whole set, whether or not it is sure in each alone.
    reach: tuple[str, ...] = ()
    #: Where several hosts serve the model: those that were compared, each with itself.
    hosts: tuple[str, ...] = ()
    #: Only in traffic, where the first day of "before" is needed, and a category is a task.
    traffic_since: datetime | None = None

    @property
    def categories(self) -> list[str]:
        """Those that moved, with `ALL` if the whole set did."""
        return sorted({*self.reach, *(shift.category for shift in (self.headline, *self.others))})

    @property
    def is_date_uncertain(self) -> bool:
        """Whether a whole day or more lies between its two dates."""
        return (self.first_after.date() - self.last_before.date()).days > 1

    def moved(self, category: str) -> bool:
        """A change that names only the whole set moved every category."""
        return category in self.categories or self.categories == [ALL]


@dataclass(frozen=True, slots=True)
class Change:
    """A published finding. `run_id` is the run that revealed it, dated `observed_at`."""

    id: int
    release: int
    series_id: str
    model_id: str
    set_name: str
    #: A private set's question ids, in the finding's flips, must not be shown.
    private: bool
    run_id: int
    observed_at: datetime
    parser_version: str
    #: The fresh run that confirmed it. None if no confirmation was possible.
    confirmed_by: int | None
    finding: Finding


@dataclass(frozen=True, slots=True)
class ChangeNote:
    """What someone said of a change. The latest note gives its state."""

    change_id: int
    state: ChangeState
    note: str
    author: str
    noted_at: datetime
