"""A chart, with the words that must travel with it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import altair as alt

from app.domain.runs import Origin
from app.formats.words.wording import DECLINED_IS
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


#: Notes that have been reworded, as pictures frozen in format 1 have them.
_FIRST_WORDS = {
    DECLINED_IS: "Declined is the sum of partial answers, deflections, refusals and blocks.",
    "Grey bars are runs with too much missing for a rate.": (
        "Grey bars are incomplete runs, which have no rate."
    ),
}


def as_first_worded(picture: Picture) -> Picture:
    return replace(picture, notes=[_FIRST_WORDS.get(note, note) for note in picture.notes])


def caveats(points: list[Point]) -> list[str]:
    rated = [point.parsed.figures for point in points if point.parsed.figures.lows]
    applies = {
        _ROUGH: any(figures.classes < ROUGH_BELOW for figures in rated),
        _BUNDLED: any(point.origin is Origin.BUNDLED for point in points),
    }
    return [note for note, holds in applies.items() if holds]
