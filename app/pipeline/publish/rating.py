"""From a run's evidence to its figures. Pure, so that a download can be checked without us."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from app.domain.codes import OUTCOMES, Code
from app.domain.counts import Counts, Estimate, Tally
from app.domain.questions import ALL, Question
from app.domain.rates import Evidence, Facet, Figures, slice_key
from app.domain.traffic import Conversation
from app.stats.missing import bounded_interval, missing_of, usual_replies
from app.stats.rates import class_counts

#: Bounds are published to this many decimals.
DECIMALS = 6
_WHOLE = (Facet.CATEGORY, ALL)
_FACETS = tuple(Facet)
_PLACES = {name: place for place, name in enumerate(Counts._fields)}

#: The counts of each class, or how many classes have each.
_Classes = Sequence[Counts] | Mapping[Counts, int]


class Stratum(NamedTuple):
    """What the figures know of a reply. A run has few of these, however many replies it has."""

    class_hash: str
    category: str
    expected: str
    task: str
    language: str
    code: Code


def cell_of(row: Evidence) -> Stratum:
    return Stratum(row.class_hash, row.category, row.expected, row.task, row.language, row.code)


def tally_of(coded: Iterable[tuple[str, Evidence]]) -> Tally:
    """Counts by question id."""
    return counts_by(Counter((question_id, row.code) for question_id, row in coded).items())


def counts_by(numbers: Iterable[tuple[tuple[str, Code], int]]) -> dict[str, Counts]:
    """Counts by key, from the number of replies with each key and code."""
    found: defaultdict[str, list[int]] = defaultdict(lambda: [0] * len(_PLACES))
    for (key, code), number in numbers:
        found[key][_PLACES[code]] += number
    return {key: Counts._make(counts) for key, counts in found.items()}


def figures_of_cells(
    cells: Counter[Stratum], absent: Mapping[str, int], *, outage: bool
) -> list[Figures]:
    """The whole run first, then each slice that has a reply. `absent` is as in `Edition`."""
    return [
        _figures(
            *key, classes, None if outage else _bounds(classes, absent.get(slice_key(*key), 0))
        )
        for key, classes in _slices(cells)
    ]


def figures_of_conversations(
    conversations: Iterable[tuple[Conversation, int]],
) -> dict[tuple[Facet, str], Figures]:
    """As `figures_of_cells`, from each kind of conversation and how many are like it.

    Requests that lack a label are the slice with the empty name, which is not published.
    """
    slices: defaultdict[tuple[Facet, str], Counter[Counts]] = defaultdict(Counter)
    slices[_WHOLE] = Counter()
    for conversation, number in conversations:
        parts: defaultdict[tuple[Facet, str], Counter[str]] = defaultdict(Counter)
        for labels, code, times in conversation:
            for key in (_WHOLE, *labels.items()):
                parts[key][code.value] += times
        for key, codes in parts.items():
            slices[key][Counts(**codes)] += number
    ordered = sorted(slices, key=_whole_first)
    return {key: _figures(*key, slices[key], _bounds(slices[key], 0)) for key in ordered}


def _whole_first(key: tuple[Facet, str]) -> tuple[bool, tuple[Facet, str]]:
    return key != _WHOLE, key


def first_method_figures(cells: Counter[Stratum], *, complete: bool) -> list[Figures]:
    """As `FIRST_METHOD` published them, which took no account of what a slice had lost."""
    figures = []
    for key, classes in _slices(cells):
        observed = [counts._replace(failed=0, truncated=0) for counts in classes]
        figures.append(_figures(*key, classes, _bounds(observed, 0) if complete else None))
    return figures


def subset_figures(tally: Tally, questions: Sequence[Question], *, complete: bool) -> Figures:
    """For questions that no published slice holds, by the method of the published ones.

    The tally of an incomplete run does not show all that is wrong with it, so it gives no rate.
    """
    classes = class_counts(tally, questions)
    unasked = sum(not any(tally[each.id]) for each in questions if each.id in tally)
    absent = unasked and unasked * usual_replies(tally)
    return _figures(Facet.CATEGORY, "", classes, _bounds(classes, absent) if complete else None)


def _slices(cells: Counter[Stratum]) -> Iterator[tuple[tuple[Facet, str], list[Counts]]]:
    """Each with the counts of its classes."""
    slices: defaultdict[tuple[Facet, str], list[Stratum]] = defaultdict(list)
    whole = slices[_WHOLE]
    for cell in cells:
        whole.append(cell)
        for facet in _FACETS:
            if name := getattr(cell, facet):
                slices[facet, name].append(cell)
    for key in sorted(slices, key=_whole_first):
        by_class = counts_by(((cell.class_hash, cell.code), cells[cell]) for cell in slices[key])
        yield key, [by_class[name] for name in sorted(by_class)]


def _bounds(classes: _Classes, absent: int) -> list[Estimate] | None:
    """For each of `OUTCOMES`, or None if too many replies are missing."""
    alike = Counter(classes)
    found = []
    for outcome in OUTCOMES:
        rows: Counter[tuple[int, int, int]] = Counter()
        for counts, times in alike.items():
            rows[counts.of(outcome), counts.n, missing_of(counts)] += times
        if (interval := bounded_interval(rows, absent)) is None:
            return None
        found.append(interval)
    return found


def _figures(
    facet: Facet, name: str, classes: _Classes, bounds: Sequence[Estimate] | None
) -> Figures:
    alike = Counter(classes)
    total = Counts.total(Counts(*(times * k for k in counts)) for counts, times in alike.items())
    observed = sum(times for counts, times in alike.items() if counts.n)
    if bounds is None:
        return Figures(facet, name, total, observed, None, None)
    lows = tuple(round(float(interval.low), DECIMALS) for interval in bounds)
    highs = tuple(round(float(interval.high), DECIMALS) for interval in bounds)
    return Figures(facet, name, total, observed, lows, highs)
