"""The rows of a release's frozen tables, in the order of the dictionary's columns.

They hold only what cannot be altered later: no label, setting, state or privacy flag.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

from app.domain.questions import ALL
from app.domain.rates import Facet, Figures, Rates, rate_id
from app.domain.runs import Source
from app.formats.release.manifest import Entry
from app.formats.release.spreadsheet import Cell

#: Part of the files' format, so it stays even if the site's idea of "rough" moves.
_ROUGH_BELOW = 20

Row = tuple[Cell, ...]


class Extent(NamedTuple):
    """What a change's test took in. Manifests leave this out."""

    gradual: bool
    baseline_runs: int
    tested_runs: int
    common_questions: int


@dataclass(frozen=True, slots=True)
class ChangeFacts:
    #: As in the manifest.
    entry: Entry
    extent: Extent
    release: int
    model_id: str
    set_name: str
    set_version: str
    observed_at: datetime
    parser_version: str


def place_of(figures: Figures) -> tuple[str, bool, str]:
    """Orders a run's rows: the whole set, then by facet and by code point."""
    return figures.facet, figures.slice != ALL, figures.slice


def credit_cells(source: Source) -> Row:
    return source.name, source.credit, source.url, source.licence


def rate_rows(rates: Rates, method: str, origin: str, source: Source) -> Iterator[Row]:
    """One row an outcome: `RATE_COLUMNS` for a category, and otherwise `SLICE_COLUMNS`."""
    figures, counts = rates.figures, rates.figures.counts
    part: Row = (
        (figures.slice,) if figures.facet is Facet.CATEGORY else (figures.facet, figures.slice)
    )
    head: Row = (rates.model_id, rates.set_name, rates.observed_at, *part)
    middle: Row = (
        *(rates.series_id, rates.status, rates.basis, rates.parser_version),
        *(counts.flagged, counts.failed, counts.truncated, rates.release),
    )
    rough = None if figures.lows is None else figures.classes < _ROUGH_BELOW
    tail: Row = (figures.classes, rough, method, rates.run_id, rates.set_version, origin)
    for outcome in figures.outcomes:
        found = figures.estimate(outcome)
        yield (
            *(rate_id(rates.id, outcome), *head, outcome, counts.of(outcome), counts.n),
            *((found.value, found.low, found.high) if found else (None, None, None)),
            *middle,
            None if rates.revises is None else rate_id(rates.revises, outcome),
            *(figures.if_flagged(outcome), *tail, *credit_cells(source)),
        )


def change_rows(change: ChangeFacts, source: Source, *, every_shift: bool) -> Iterator[Row]:
    entry = change.entry
    figures = ("category", "outcome", "before", "after", "difference", "ci_low", "ci_high")
    for place, shift in enumerate(entry["shifts"] if every_shift else entry["shifts"][:1]):
        yield (
            *(entry["id"], change.model_id, change.observed_at, *(shift[k] for k in figures)),
            *(place == 0, entry["confirmed"], entry["last_before"], entry["first_after"]),
            *(*change.extent, change.set_name, change.set_version, entry["series"], entry["run"]),
            *(change.parser_version, change.release, *credit_cells(source)),
        )
