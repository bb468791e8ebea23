"""Turning the evidence for a change into its description. Only regular runs give its numbers."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from math import hypot, sqrt

import numpy as np
from numpy.typing import NDArray

from app.domain.changes import Direction, Finding, Flip, Shift
from app.domain.codes import DECLINED, Code
from app.domain.counts import Estimate
from app.domain.questions import Expected, Question
from app.stats.detection.contrast import terms
from app.stats.detection.dating import Dating, date_change
from app.stats.detection.evidence import Split
from app.stats.detection.runs import (
    CODES,
    IS_OBSERVED,
    IS_UNSETTLED,
    TESTED,
    Array,
    coded,
    observed,
    outcomes,
    ratio,
)
from app.stats.differences import PairedDifference, compare_pairs
from app.stats.intervals import Z95, wilson_interval

_DECLINED = TESTED.index("declined")
#: One outcome takes the headline from `declined` if its move is within this share of that one.
_NEARLY_ALL = 0.2
#: Questions took no part in a move if they went less than this share as far.
_LEFT_BEHIND = 0.25
#: A question has stayed flipped if this share of its replies agrees, on either side.
STEADY = 0.75
#: Over- or under-refusal is named if it moved by this many SDs, or by this share.
_DIRECTION_SDS = 2.5
_DIRECTION_SHARE = 0.25


def describe(split: Split, moved: Array, *, unsettled: bool) -> Finding | None:
    """`moved` holds the z of each [outcome, scope] that moved, and 0 elsewhere.

    With `unsettled`, the news is a rise in flagged or garbled replies. None if the regular runs
    alone leave room for no change at all.
    """
    outcome, scope = _headline(split, moved * np.equal(IS_UNSETTLED, unsettled)[:, None])
    # Runs of unsure date count on neither side, unless the change cannot be shown without them.
    as_tested = Dating(len(split.history.runs) - split.window, split.window)
    for dating in (date_change(split, outcome, scope), as_tested):
        sides = _Sides(split, dating)
        headline = sides.shift(outcome, scope)
        if headline and _is_sure(headline.difference):
            return _finding(sides, headline, moved, (outcome, scope))
    return None


class _Sides:
    """The runs surely before and after a change, pooled on the columns that both observed."""

    def __init__(self, split: Split, dating: Dating) -> None:
        history = split.history
        self.split, self.dating, self.layout = split, dating, history.layout
        before, after = history.runs[: dating.before].sum(axis=0), history.latest(dating.after)
        self.common = np.minimum(observed(before), observed(after))[0] > 0
        self.before, self.after = before * self.common, after * self.common
        self._wobble = history.wobble(split.window) * (1 / dating.before + 1 / dating.after)
        self._wobble += history.wander

    def shift(self, outcome: int, scope: int) -> Shift | None:
        span = self.layout.spans[scope]
        if not self.common[span].any():
            return None
        before, after = self.before[:, span], self.after[:, span]
        rates = _compare(before, after, self.layout.questions[span], outcome)
        margin = Z95 * sqrt(self._wobble[outcome, scope])
        shift = Shift(
            category=self.layout.names[scope],
            outcome=TESTED[outcome],
            before=rates.first,
            after=rates.second,
            difference=_widened(rates.difference, margin),
        )
        if _is_sure(shift.difference):
            return shift
        narrow = _widened(_on_these_questions(before, after, outcome, rates), margin)
        if _is_sure(narrow):
            return replace(shift, difference=narrow, these_questions_only=True)
        return shift

    def within(self, scopes: Iterable[int]) -> NDArray[np.bool_]:
        inside = np.zeros(len(self.common), bool)
        for scope in scopes:
            inside[self.layout.spans[scope]] = True
        return inside


def _finding(sides: _Sides, headline: Shift, moved: Array, lead: tuple[int, int]) -> Finding:
    (outcome, scope), layout, dating = lead, sides.layout, sides.dating
    span, dates = layout.spans[scope], sides.split.history.dates
    conversion = None
    if not IS_UNSETTLED[outcome]:
        conversion = _conversion(sides.before[:, span], sides.after[:, span], headline)
    cells = sorted(map(tuple, np.argwhere(moved).tolist()), key=lambda cell: -moved[cell])
    shifts = {cell: sides.shift(*cell) for cell in cells if cell != lead}
    others = {cell: s for cell, s in shifts.items() if s and _is_sure(s.difference)}
    if conversion and outcome != _DECLINED and (total := sides.shift(_DECLINED, scope)):
        # Whether the total stayed flat is the first thing to ask of a conversion.
        others = {(_DECLINED, scope): total} | others
    scopes = {scope, *(each for _, each in others)}

    def directions(scopes: Iterable[int]) -> tuple[Direction, ...]:
        inside = sides.within(scopes)
        return _directions(sides.before * inside, sides.after * inside, layout.questions)

    moves = sides.split.difference[outcome]
    shared = moves * np.sign(moves[0]) >= _LEFT_BEHIND * abs(moves[0])
    return Finding(
        headline=headline,
        last_before=dates[dating.before - 1],
        first_after=dates[-dating.after],
        baseline_runs=dating.before,
        tested_runs=dating.after,
        common_questions=len(
            {layout.questions[i].id for i in np.flatnonzero(sides.common).tolist()}
        ),
        others=tuple(others.values()),
        flips=_flips(sides, outcome, scope),
        # The whole set can dilute what is plain in the categories that moved. What an unsettled
        # reply did is unknown, so it is no sign of more or less refusal.
        directions=() if IS_UNSETTLED[outcome] else directions(scopes) or directions(scopes - {0}),
        conversion=conversion,
        gradual=dating.gradual,
        reach=() if scope else tuple(layout.names[i] for i in np.flatnonzero(shared).tolist() if i),
        hosts=tuple(layout.hosts),
    )


def _headline(split: Split, moved: Array) -> tuple[int, int]:
    """Where the change is, and then the outcome that tells most about it."""
    scope = _where(split, moved)
    moves = split.difference[:, scope]
    total = moves[_DECLINED]
    specific = [index for index in range(len(TESTED)) if index != _DECLINED and moved[index, scope]]
    for index in sorted(specific, key=lambda index: abs(moves[index] - total)):
        if abs(moves[index] - total) <= _NEARLY_ALL * abs(total):
            return index, scope
    if moved[_DECLINED, scope]:
        return _DECLINED, scope
    # One way of declining gave way to another: lead with the one that rose.
    return max(specific, key=lambda index: (moves[index] > 0, moved[index, scope])), scope


def _where(split: Split, moved: Array) -> int:
    """The whole set, unless a few categories carry its move. Then the strongest of them."""
    if not moved[:, 0].any():
        return int(moved.max(axis=0).argmax())
    outcome = int(moved[:, 0].argmax())
    inside = moved[outcome, 1:] > 0
    if not inside.any():
        return 0
    old, new = ((outcomes(c)[outcome], observed(c)[0]) for c in (split.before, split.after))
    weight, excess, _ = (split.history.layout.totals(part)[1:] for part in terms(*old, *new))
    there, elsewhere = (ratio(excess[m].sum(), weight[m].sum()) for m in (inside, ~inside))
    few = inside.sum() == 1 or 2 * weight[inside].sum() < weight.sum()
    # A small category can go four times as far as the rest and still be little of the move.
    most = 2 * abs(excess[inside].sum()) >= abs(excess.sum())
    if few and most and elsewhere * np.sign(there) < _LEFT_BEHIND * abs(there):
        return int(moved[outcome, 1:].argmax()) + 1
    return 0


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


def _on_these_questions(
    before: Array, after: Array, outcome: int, rates: PairedDifference
) -> Estimate:
    """The interval that the test itself implies or, where that is wider, Newcombe's.

    Both err on the wide side: the first when few replies all flip, and the second when questions
    differ much from each other.
    """
    n0, n1 = observed(before)[0], observed(after)[0]
    weight, _, variance = terms(outcomes(before)[outcome], n0, outcomes(after)[outcome], n1)
    half = Z95 * sqrt(variance.sum()) / float(weight.sum())
    sizes = (round(weight.sum() ** 2 / ratio(weight**2, n).sum()) for n in (n0, n1))
    one, other = (
        wilson_interval(round(share * n), n)
        for share, n in zip((rates.first, rates.second), sizes, strict=True)
    )
    down = hypot(other.value - other.low, one.high - one.value)
    up = hypot(other.high - other.value, one.value - one.low)
    value = rates.difference.value
    return Estimate(value, value - min(half, down), value + min(half, up))


def _is_sure(difference: Estimate) -> bool:
    """Whether the interval leaves out zero, even when it is printed to a tenth of a point."""
    return difference.low >= 0.0005 or difference.high <= -0.0005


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


def _flips(sides: _Sides, outcome: int, scope: int) -> tuple[Flip, ...]:
    """The headline's questions that went its way and stayed there. The clearest come first."""
    layout, split = sides.layout, sides.split

    def gone(counts: Array) -> Array:
        """The share of each question's replies that lie where the change leads."""
        counts = layout.by_question(counts * sides.common)
        share = ratio(outcomes(counts)[..., outcome, :], observed(counts)[..., 0, :])
        share = share if split.difference[outcome, scope] > 0 else 1 - share
        return np.where(observed(counts)[..., 0, :] > 0, share, np.nan)

    later = np.array([*split.history.runs[-sides.dating.after :], *split.fresh])
    old, new = gone(sides.before), gone(later.sum(axis=0))
    stayed = (old <= 1 - STEADY) & (new >= STEADY) & ~(gone(later) <= 0.5).any(axis=0)
    stayed &= layout.by_question(sides.within([scope])) > 0
    was, now = (_shares(layout.by_question(s)).argmax(axis=0) for s in (sides.before, sides.after))
    questions = layout.questions[:: max(len(layout.hosts), 1)]
    return tuple(
        Flip(questions[index].id, CODES[was[index]], CODES[now[index]])
        for index in np.argsort(old - new, kind="stable")
        if stayed[index] and was[index] != now[index]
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
