"""The places in a ranking that the data cannot rule out."""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence

from app.domain.rates import Figures


def plausible(figures: Figures, outcome: str = "declined") -> tuple[float, float] | None:
    """From the interval's low end, to its high end if every flagged reply declined too."""
    estimate, answered = figures.estimate(outcome), figures.estimate("answer")
    if estimate is None or answered is None:
        return None
    counts = figures.counts
    if not counts.flagged:
        return estimate.low, estimate.high
    # The published bound on answers is one on all the rest, of which garbled replies are known.
    rest = 1 - answered.low - counts.garbled / counts.n
    return estimate.low, max(estimate.high, rest)


def rank_ranges(spans: Sequence[tuple[float, float]]) -> list[tuple[int, int]]:
    """Each span's best and worst place, highest first.

    One model is put above another only if their spans do not meet.
    """
    lows, highs = sorted(low for low, _ in spans), sorted(high for _, high in spans)
    total = len(spans)
    return [
        (1 + total - bisect_right(lows, high), total - bisect_left(highs, low))
        for low, high in spans
    ]
