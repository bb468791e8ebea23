"""The one state of a tracked series. The page, metrics, notifications and command all show it."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from enum import StrEnum

from app.domain import faults
from app.domain.outages import OUTAGE, OUTAGE_REMEDY

#: How late a scheduled run may start, and how long an asked one may wait to be published.
GRACE = timedelta(minutes=15)
#: An open run that has stored nothing for this long has stalled.
STALL = timedelta(hours=1)
_ASK_NOW = "To ask now, run observatory probe."


class State(StrEnum):
    """The first that holds is the series' state."""

    UNAVAILABLE = "unavailable"
    UNPUBLISHED = "unpublished"
    STALLED = "stalled"
    OVERDUE = "overdue"
    MISSED = "missed"
    STOPPED = "stopped"
    OUTAGE = "outage"
    NO_RATE = "no-rate"
    NEW = "new"
    HEALTHY = "healthy"

    @property
    def label(self) -> str:
        return self.replace("-", " ").capitalize()

    @property
    def is_problem(self) -> bool:
        return self not in (State.NEW, State.HEALTHY)


@dataclass(frozen=True, slots=True)
class Health:
    """A state, why it holds, and what to do. Only a healthy series has no remedy."""

    state: State
    reason: str
    remedy: str = ""


@dataclass(frozen=True, slots=True)
class RunResult:
    """How a finished run ended."""

    has_rate: bool
    stop_reason: str | None = None
    #: False for a run that was closed before anything was asked.
    begun: bool = True
    outage: bool = False
    planned: int = 0
    #: Of a run without a rate: the replies that are no observation, and their commonest cause.
    lost: int = 0
    cause: str = ""


@dataclass(frozen=True, slots=True)
class SeriesFacts:
    """All that a series' state depends on."""

    #: What to do about a model that no worker can set up.
    set_up_remedy: str | None
    #: Since when a run has had all its replies, and no release.
    unpublished_since: datetime | None
    #: When its open run last stored a reply, or else was opened.
    last_progress: datetime | None
    #: The first slot for which no run has been opened.
    due: datetime | None
    #: The scheduler's note of slots that were missed since the last run.
    missed: str | None
    last: RunResult | None
    has_worker: bool

    def is_stalled(self, now: datetime) -> bool:
        return now - (self.last_progress or now) > STALL

    def is_overdue(self, now: datetime) -> bool:
        return now - (self.due or now) > GRACE


def health_of(facts: SeriesFacts, now: datetime) -> Health:
    """Healthy only if the last run that was due gave a rate."""
    start = "Start observatory up, or observatory worker."
    if facts.set_up_remedy:
        return Health(State.UNAVAILABLE, "The model cannot be asked.", facts.set_up_remedy)
    if now - (facts.unpublished_since or now) > GRACE:
        remedy = "The worker's log has the cause. It tries again every minute."
        reason = "A run has all its replies, but has not been coded and published."
        return Health(State.UNPUBLISHED, reason, remedy if facts.has_worker else start)
    if facts.is_stalled(now):
        remedy = "It may be waiting for other runs on its account: raise concurrency, or move it."
        reason = "Its run has stored no reply for over an hour."
        return Health(State.STALLED, reason, remedy if facts.has_worker else start)
    if facts.is_overdue(now):
        reason = f"The run due at {facts.due:%Y-%m-%d %H:%M} UTC has not started."
        return Health(State.OVERDUE, reason, "Start observatory up, or observatory scheduler.")
    if facts.missed:
        remedy = f"Keep the observatory running, with time for a run between slots. {_ASK_NOW}"
        return Health(State.MISSED, facts.missed, remedy)
    if facts.last:
        return health_after(facts.last)
    if facts.last_progress or facts.unpublished_since:
        remedy = "Wait for it to end." if facts.has_worker else start
        return Health(State.NEW, "Its first run has not ended yet.", remedy)
    return Health(State.NEW, "It has had no run yet.", _ASK_NOW)


def health_after(run: RunResult) -> Health:
    """The state in which a finished run leaves its series."""
    if run.stop_reason:
        state = State.UNAVAILABLE if run.stop_reason == faults.NOT_SET_UP else State.STOPPED
        how = "stopped early" if run.begun else "did not start"
        reason = f"Its run {how}: {run.stop_reason.rstrip('.')}."
        return Health(state, reason, faults.remedy_for(run.stop_reason))
    if run.outage:
        return Health(State.OUTAGE, f"Its run gave no rate: {OUTAGE}.", OUTAGE_REMEDY)
    if not run.has_rate:
        reason = f"Its run gave no rate: {run.lost:,} of {run.planned:,} replies were lost."
        cause = f" The commonest cause: {run.cause}." if run.cause else ""
        return Health(State.NO_RATE, reason + cause, faults.remedy_for(run.cause))
    return Health(State.HEALTHY, "Its last run gave a rate.")
