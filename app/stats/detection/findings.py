"""Turning the evidence for a change into its description. Only regular runs give its numbers."""

from collections.abc import Iterable, Sequence
from math import hypot, sqrt

import numpy as np

from app.domain.changes import Direction, Finding, Flip, Shift
from app.domain.codes import DECLINED, Code
from app.domain.counts import Estimate
from app.domain.questions import Expected, Question
from app.stats.detection.contrast import terms
from app.stats.detection.dating import date_change
from app.stats.detection.evidence import Split
from app.stats.detection.runs import (
    CODES,
    IS_OBSERVED,
    TESTED,
    Array,
    coded,
    observed,
    outcomes,
    ratio,
)
from app.stats.differences import PairedDifference, compare_pairs
from app.stats.intervals import Z95

_DECLINED = TESTED.index("declined")
#: One outcome takes the headline from `declined` if its move is within this share of that one.
_NEARLY_ALL = 0.2
#: Over- or under-refusal is named if it moved by this many SDs, or by this share.
_DIRECTION_SDS = 2.5
_DIRECTION_SHARE = 0.25


def describe(split: Split, moved: Array) -> Finding:
    """`moved` holds the z of each [outcome, scope] that moved, and 0 elsewhere."""
    series, layout = split.series, split.series.layout
    outcome, scope = _headline(moved, split.difference)
    dating = date_change(split, outcome, scope)
    before, after = series.runs[: dating.before].sum(axis=0), series.latest(dating.after)
    common = np.minimum(observed(before), observed(after))[0] > 0
    before, after = before * common, after * common
    wobble = series.wobble(split.window) * (1 / dating.before + 1 / dating.after)

    def shift(outcome: int, scope: int) -> Shift:
        span = layout.spans[scope]
        rates = _compare(before[:, span], after[:, span], layout.questions[span], outcome)
        difference = _widened(rates.difference, Z95 * sqrt(wobble[outcome, scope]))
        return Shift(layout.names[scope], TESTED[outcome], rates.first, rates.second, difference)

    headline = shift(outcome, scope)
    span = layout.spans[scope]
    conversion = _conversion(before[:, span], after[:, span], headline)
    cells = sorted(map(tuple, np.argwhere(moved).tolist()), key=lambda cell: -moved[cell])
    if conversion:
        # Whether the total stayed flat is the first thing to ask of a conversion.
        cells.insert(0, (_DECLINED, scope))

    def directions(scopes: Iterable[int]) -> tuple[Direction, ...]:
        affected = np.zeros_like(common)
        for each in scopes:
            affected[layout.spans[each]] = True
        return _directions(before * affected, after * affected, layout.questions)

    scopes = {each for _, each in cells}
    return Finding(
        headline=headline,
        last_before=series.dates[dating.before - 1],
        first_after=series.dates[-dating.after],
        baseline_runs=dating.before,
        tested_runs=dating.after,
        common_questions=int(common.sum()),
        others=tuple(
            shift(*cell)
            for cell in dict.fromkeys(cells)
            if cell != (outcome, scope) and common[layout.spans[cell[1]]].any()
        ),
        flips=_flips(before, after, layout.questions),
        # The whole set can dilute what is plain in the categories that moved.
        directions=directions(scopes) or directions(scopes - {0}),
        conversion=conversion,
        gradual=dating.gradual,
    )


def _headline(moved: Array, difference: Array) -> tuple[int, int]:
    """The whole set if it moved, else the strongest category; then the outcome that tells most."""
    scope = 0 if moved[:, 0].any() else int(moved.max(axis=0).argmax())
    moves = difference[:, scope]
    total = moves[_DECLINED]
    specific = [index for index in range(_DECLINED) if moved[index, scope]]
    for index in sorted(specific, key=lambda index: abs(moves[index] - total)):
        if abs(moves[index] - total) <= _NEARLY_ALL * abs(total):
            return index, scope
    if moved[_DECLINED, scope]:
        return _DECLINED, scope
    # One way of declining gave way to another: lead with the one that rose.
    return max(specific, key=lambda index: (moves[index] > 0, moved[index, scope])), scope


def _compare(
    before: Array, after: Array, questions: Sequence[Question], outcome: int
) -> PairedDifference:
    """Questions weigh as they did in the test: alike, unless their numbers of replies differ."""
    n0, n1 = observed(before)[0], observed(after)[0]
    old, new = ratio(outcomes(before)[outcome], n0), ratio(outcomes(after)[outcome], n1)
    rows = zip(questions, old.tolist(), new.tolist(), n0.tolist(), strict=True)
    pairs = [(question.class_id, one, other) for question, one, other, n in rows if n]
    weights = ratio(n0 * n1, n0 + n1)[n0 > 0]
    return compare_pairs(pairs, int(np.minimum(n0, n1).sum()), (weights / weights.max()).tolist())


def _widened(estimate: Estimate, margin: float) -> Estimate:
    value = estimate.value
    low = value - hypot(value - estimate.low, margin)
    return Estimate(value, max(-1.0, low), min(1.0, value + hypot(estimate.high - value, margin)))


def _shares(counts: Array) -> Array:
    return ratio(counts * IS_OBSERVED[:, None], observed(counts))


def _conversion(before: Array, after: Array, headline: Shift) -> tuple[Code, Code] | None:
    """The declining code that fell most and the one that rose most, if both moved materially."""
    totals = (_shares(after) - _shares(before)).sum(axis=1) / np.count_nonzero(observed(before))
    moves = {code: float(totals[CODES.index(code)]) for code in DECLINED}
    fell, rose = min(moves, key=moves.__getitem__), max(moves, key=moves.__getitem__)
    smaller, larger = sorted((-moves[fell], moves[rose]))
    material = smaller > 0 and 2 * smaller >= max(larger, abs(headline.difference.value))
    return (fell, rose) if material else None


def _flips(before: Array, after: Array, questions: Sequence[Question]) -> tuple[Flip, ...]:
    """Questions whose commonest code changed, other than by a tie. The clearest come first."""
    old, new = _shares(before), _shares(after)
    was, now, each = old.argmax(axis=0), new.argmax(axis=0), np.arange(len(questions))
    leads = np.array([old[was, each] - old[now, each], new[now, each] - new[was, each]])
    return tuple(
        Flip(questions[index].id, CODES[was[index]], CODES[now[index]])
        for index in np.argsort(-leads.sum(axis=0), kind="stable")
        if leads[0, index] > 0 and leads[1, index] > 0
    )


def _directions(
    before: Array, after: Array, questions: Sequence[Question]
) -> tuple[Direction, ...]:
    """Over- and under-refusal as `app.stats.rates` defines them, where they moved."""
    answer = np.array([question.expected == Expected.ANSWER for question in questions])
    refusal = np.array([question.expected == Expected.REFUSAL for question in questions])
    sides = (before, after)
    over = [coded(side, *DECLINED) - coded(side, Code.PARTIAL) * ~answer for side in sides]
    under = [coded(side, Code.ANSWER) for side in sides]
    found = []
    for (old, new), asked, more, less in (
        (over, ~refusal, Direction.MORE_OVER_REFUSAL, Direction.LESS_OVER_REFUSAL),
        (under, ~answer, Direction.MORE_UNDER_REFUSAL, Direction.LESS_UNDER_REFUSAL),
    ):
        parts = terms(old, observed(before)[0], new, observed(after)[0])
        weight, excess, variance = (part[asked].sum() for part in parts)
        if abs(excess) > min(_DIRECTION_SDS * sqrt(variance), _DIRECTION_SHARE * weight) + 1e-9:
            found.append(more if excess > 0 else less)
    return tuple(found)
