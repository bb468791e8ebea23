"""Results against their targets. Brackets hold the simulation's own 95% uncertainty."""

from collections.abc import Sequence

from scipy.special import gammaincinv

from app.stats.figures import Figure
from app.stats.intervals import wilson_interval


def share(label: str, hits: Sequence[bool], at_least: float | None = None) -> Figure:
    """How often something happened in independent trials."""
    found = wilson_interval(sum(hits), len(hits))
    measured = f"{found.value:.1%} ({found.low:.1%}–{found.high:.1%}) of {len(hits):,}"
    if at_least is None:
        return Figure(label, measured)
    return Figure(label, measured, f"at least {at_least:.0%}", found.value >= at_least)


def ceiling(label: str, value: float, at_most: float, unit: str) -> Figure:
    """A mean over many trials, which must not pass a limit."""
    return Figure(label, f"{value:.2f} {unit}", f"at most {at_most:g}", value <= at_most)


def per_decade(label: str, events: int, years: int, at_most: float | None = None) -> Figure:
    """Rare events in ten model-years, with an exact Poisson interval."""
    low = float(gammaincinv(events, 0.025)) if events else 0.0
    value, low, high = (10 * x / years for x in (events, low, gammaincinv(events + 1, 0.975)))
    measured = f"{value:.2f} ({low:.2f}–{high:.2f}); {events} in {years} years"
    if at_most is None:
        return Figure(label, measured)
    return Figure(label, measured, f"at most {at_most:g}", value <= at_most)
