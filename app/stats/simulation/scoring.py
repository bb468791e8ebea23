"""Results in words. Brackets hold the simulation's own 95% uncertainty."""

from collections.abc import Sequence

from scipy.special import gammaincinv

from app.domain.changes import Finding
from app.stats.figures import ResultRow
from app.stats.intervals import wilson_interval


def share(label: str, hits: Sequence[bool]) -> ResultRow:
    """How often something happened in independent trials."""
    if not hits:
        return ResultRow(label, "no trials")
    found = wilson_interval(sum(hits), len(hits))
    return ResultRow(
        label, f"{found.value:.1%} ({found.low:.1%}–{found.high:.1%}) of {len(hits):,}"
    )


def caught(label: str, alerts: Sequence[Finding | None]) -> ResultRow:
    return share(label, [alert is not None for alert in alerts])


def mean(label: str, value: float, unit: str) -> ResultRow:
    return ResultRow(label, f"{value:.2f} {unit}")


def frequency(label: str, events: int, years: int, *, per: int) -> ResultRow:
    """Rare events in `per` model-years, with an exact Poisson interval."""
    low = float(gammaincinv(events, 0.025)) if events else 0.0
    value, low, high = (per * x / years for x in (events, low, gammaincinv(events + 1, 0.975)))
    return ResultRow(label, f"{value:.2f} ({low:.2f}–{high:.2f}); {events} in {years} years")
