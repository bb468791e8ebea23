"""The rows of a release's frozen tables, by the names of the dictionary's columns.

They hold only what cannot be altered later: no label, setting, state or privacy flag.
"""

from collections.abc import Iterator
from typing import NamedTuple

from app.domain.questions import ALL
from app.domain.rates import Facet, Figures, Rates, rate_id
from app.domain.runs import Source
from app.formats.release.manifest import ManifestEntry
from app.formats.release.spreadsheet import Cell

#: Part of the files' format, so it stays even if the site's idea of "rough" moves.
_ROUGH_BELOW = 20

Record = dict[str, Cell]


class ChangeExtent(NamedTuple):
    """What a change's test took in. Manifests leave this out."""

    gradual: bool
    baseline_runs: int
    tested_runs: int
    common_questions: int


def place_of(figures: Figures) -> tuple[str, bool, str]:
    """Orders a run's rows: the whole set, then by facet and by code point."""
    return figures.facet, figures.slice != ALL, figures.slice


def credit_cells(source: Source) -> Record:
    return {
        "source": source.name,
        "source_credit": source.credit,
        "source_url": source.url,
        "source_licence": source.licence,
    }


def rate_records(rates: Rates, method: str, origin: str, source: Source) -> Iterator[Record]:
    """One for each outcome, with the columns of both `RATE_COLUMNS` and `SLICE_COLUMNS`."""
    figures, counts = rates.figures, rates.figures.counts
    shared = credit_cells(source) | {
        "model": rates.model_id,
        "question_set": rates.set_name,
        "question_set_version": rates.set_version,
        "observed_at": rates.observed_at,
        "facet": figures.facet,
        "slice": figures.slice,
        "category": figures.slice if figures.facet is Facet.CATEGORY else None,
        "series_id": rates.series_id,
        "run_id": rates.run_id,
        "origin": origin,
        "release": rates.release,
        "status": rates.status,
        "basis": rates.basis,
        "parser_version": rates.parser_version,
        "interval_method": method,
        "n": counts.n,
        "flagged": counts.flagged,
        "failed": counts.failed,
        "truncated": counts.truncated,
        "classes": figures.classes,
        "rough": None if figures.lows is None else figures.classes < _ROUGH_BELOW,
    }
    for outcome in figures.outcomes:
        found = figures.estimate(outcome)
        yield shared | {
            "rate_id": rate_id(rates.id, outcome),
            "revises": None if rates.revises is None else rate_id(rates.revises, outcome),
            "outcome": outcome,
            "count": counts.of(outcome),
            "rate": found.value if found else None,
            "ci_low": found.low if found else None,
            "ci_high": found.high if found else None,
            "rate_if_flagged": figures.if_flagged(outcome),
        }


def change_records(
    entry: ManifestEntry, extent: ChangeExtent, source: Source, *, every_shift: bool, **run: Cell
) -> Iterator[Record]:
    """`entry` is the manifest's. `run` gives the columns that describe the revealing run."""
    shared = credit_cells(source) | extent._asdict() | run
    shared |= {name: entry[name] for name in ("confirmed", "last_before", "first_after")}
    shared |= {"change_id": entry["id"], "series_id": entry["series"], "run_id": entry["run"]}
    for place, shift in enumerate(entry["shifts"] if every_shift else entry["shifts"][:1]):
        yield shared | shift | {"headline": place == 0}
