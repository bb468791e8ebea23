"""From a run's evidence to its figures. Pure, so that a download can be checked without us."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from operator import attrgetter

from app.domain.codes import OUTCOMES, Code
from app.domain.counts import Counts, Tally
from app.domain.questions import ALL
from app.domain.rates import Evidence, Facet, Figures
from app.stats.intervals import rate_interval

#: Bounds are published to this many decimals.
DECIMALS = 6


def tally_of(coded: Iterable[tuple[str, Evidence]]) -> Tally:
    """Counts by question id."""
    codes: defaultdict[str, list[Code]] = defaultdict(list)
    for question_id, evidence in coded:
        codes[question_id].append(evidence.code)
    return {question_id: Counts.from_codes(found) for question_id, found in codes.items()}


def figures_of(evidence: Sequence[Evidence], *, complete: bool) -> list[Figures]:
    """The whole run first, then each slice that has a reply. An incomplete run gets no bounds."""
    slices: defaultdict[tuple[Facet, str], list[Evidence]] = defaultdict(list)
    whole = slices[Facet.CATEGORY, ALL]
    for row in evidence:
        whole.append(row)
        for facet in Facet:
            if name := getattr(row, facet):
                slices[facet, name].append(row)
    order = sorted(slices, key=lambda key: (key != (Facet.CATEGORY, ALL), key))
    return [_figures(*key, slices[key], complete) for key in order]


def _figures(facet: Facet, name: str, rows: Sequence[Evidence], complete: bool) -> Figures:
    class_of = attrgetter("class_hash")
    by_class = groupby(sorted(rows, key=class_of), class_of)
    classes = [Counts.from_codes(row.code for row in members) for _, members in by_class]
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
