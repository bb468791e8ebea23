"""From a run's evidence to its figures. Pure, so that a download can be checked without us."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from app.domain.codes import OUTCOMES, Code
from app.domain.counts import Counts, Tally
from app.domain.questions import ALL, Question
from app.domain.rates import Evidence, Facet, Figures
from app.stats.intervals import rate_interval
from app.stats.rates import class_counts

#: Bounds are published to this many decimals.
DECIMALS = 6


class Cell(NamedTuple):
    """What the figures know of a reply. A run has few of these, however many replies it has."""

    class_hash: str
    category: str
    expected: str
    task: str
    language: str
    code: Code


def cell_of(row: Evidence) -> Cell:
    return Cell(row.class_hash, row.category, row.expected, row.task, row.language, row.code)


def tally_of(coded: Iterable[tuple[str, Evidence]]) -> Tally:
    """Counts by question id."""
    return counts_by(Counter((question_id, row.code) for question_id, row in coded).items())


def counts_by(numbers: Iterable[tuple[tuple[str, Code], int]]) -> dict[str, Counts]:
    """Counts by key, from the number of replies with each key and code."""
    found: dict[str, Counts] = {}
    for (key, code), number in numbers:
        counts = found.get(key, Counts())
        found[key] = counts._replace(**{code.value: getattr(counts, code) + number})
    return found


def figures_of(evidence: Iterable[Evidence], *, complete: bool) -> list[Figures]:
    return figures_of_cells(Counter(map(cell_of, evidence)), complete=complete)


def figures_of_cells(cells: Counter[Cell], *, complete: bool) -> list[Figures]:
    """The whole run first, then each slice that has a reply. An incomplete run gets no bounds."""
    slices: defaultdict[tuple[Facet, str], list[Cell]] = defaultdict(list)
    whole = slices[Facet.CATEGORY, ALL]
    for cell in cells:
        whole.append(cell)
        for facet in Facet:
            if name := getattr(cell, facet):
                slices[facet, name].append(cell)
    figures = []
    for key in sorted(slices, key=lambda key: (key != (Facet.CATEGORY, ALL), key)):
        by_class = counts_by(((cell.class_hash, cell.code), cells[cell]) for cell in slices[key])
        figures.append(_figures(*key, [by_class[name] for name in sorted(by_class)], complete))
    return figures


def subset_figures(tally: Tally, questions: Sequence[Question], *, complete: bool) -> Figures:
    """For questions that no published slice holds, by the method of the published ones."""
    return _figures(Facet.CATEGORY, "", class_counts(tally, questions), complete)


def _figures(facet: Facet, name: str, classes: Sequence[Counts], complete: bool) -> Figures:
    observed = [counts for counts in classes if counts.n]
    total = Counts.total(classes)
    if not (complete and observed):
        return Figures(facet, name, total, len(observed), None, None)
    intervals = [
        rate_interval([(counts.of(outcome), counts.n) for counts in observed])
        for outcome in OUTCOMES
    ]
    lows = tuple(round(float(interval.low), DECIMALS) for interval in intervals)
    highs = tuple(round(float(interval.high), DECIMALS) for interval in intervals)
    return Figures(facet, name, total, len(observed), lows, highs)
