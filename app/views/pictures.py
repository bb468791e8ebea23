"""A chart, with the words that must travel with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import altair as alt

from app.domain.runs import Origin
from app.stats.intervals import ROUGH_BELOW
from app.store.published.timelines import Point

_ROUGH = f"Intervals from fewer than {ROUGH_BELOW} mirror classes are rough."
_BUNDLED = "Includes a bundled record: real replies that were shipped with the program."


@dataclass(frozen=True, slots=True)
class Picture:
    title: str
    subtitle: str
    #: How to read it.
    notes: list[str]
    #: Takes the width in pixels. None if there is no rate to draw.
    build: Callable[[int], alt.LayerChart] | None
    #: Who collected the replies, where that was not this observatory.
    credits: Sequence[str] = ()


def caveats(points: list[Point]) -> list[str]:
    rated = [point.parsed.figures for point in points if point.parsed.figures.lows]
    applies = {
        _ROUGH: any(figures.classes < ROUGH_BELOW for figures in rated),
        _BUNDLED: any(point.origin is Origin.BUNDLED for point in points),
    }
    return [note for note, holds in applies.items() if holds]
