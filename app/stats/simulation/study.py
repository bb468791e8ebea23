"""The whole simulation."""

from collections.abc import Iterator

import numpy as np

from app.stats.figures import Section
from app.stats.simulation import alerts, audits, coverage, lines, losses

_PARTS = (
    coverage.intervals,
    alerts.false_alerts,
    alerts.real_changes,
    audits.corrected_rates,
    lines.false_alerts,
    lines.real_changes,
    losses.missing_replies,
)


def sections(seed: int, effort: float) -> Iterator[Section]:
    """Each table as it is finished. `effort` scales the number of trials; 1 is the full study."""
    for part, rng in zip(_PARTS, np.random.default_rng(seed).spawn(len(_PARTS)), strict=True):
        yield part(rng, effort)
