"""Turning the evidence for a change into its description. Only regular runs give its numbers."""

from collections.abc import Sequence
from math import hypot, sqrt

import numpy as np

from app.domain.changes import Direction, Finding, Flip, Shift
from app.domain.codes import DECLINED, OBSERVED, Code
from app.domain.counts import Counts, Estimate, Tally
from app.domain.questions import Expected, Question
from app.stats._contrast import contrast, terms
from app.stats._evidence import Series
from app.stats._runs import TESTED, Array, observed, outcomes, ratio
from app.stats.differences import paired_difference
from app.stats.intervals import Z95
from app.stats.rates import over_refused

_DECLINED = TESTED.index("declined")
#: One outcome takes the headline from `declined` if its move is within this share of that one.
_NEARLY_ALL = 0.2
#: A date stays plausible while its chi-square is within this much of the best date's.
_DATE_MARGIN = 5.0
#: A drift must last this many runs, and fit better than the best step by this chi-square.
_DRIFT_RUNS = 6
_DRIFT_MARGIN = 1.0
#: Over- or under-refusal is named if it moved by this many SDs, or by this share.
_DIRECTION_SDS = 2.5
_DIRECTION_SHARE = 0.25


def describe(series: Series, window: int, moved: Array, difference: Array) -> Finding | None:
    """`moved` holds the z of each [outcome, scope] that moved in the last `window` runs."""
    layout = series.layout
    outcome, scope = _headline(moved, difference)
    wobble = series.wobble(window)
    baseline, first_after, gradual = _dates(series, window, outcome, scope, wobble[outcome, scope])
    tested = len(series.runs) - first_after
    before = layout.tally(series.runs[:baseline].sum(axis=0))
    after = layout.tally(series.latest(tested))

    def shift(outcome: int, scope: int) -> Shift | None:
        paired = paired_difference(
            before, after, layout.questions[layout.spans[scope]], TESTED[outcome]
        )
        if paired is None:
            return None
        daily = Z95 * sqrt(wobble[outcome, scope] * (1 / baseline + 1 / tested))
        difference = _widened(paired.difference, daily)
        return Shift(layout.names[scope], TESTED[outcome], paired.first, paired.second, difference)

    headline = shift(outcome, scope)
    if headline is None:
        return None
    common = [each for each in layout.questions if before[each.id].n and after[each.id].n]
    in_scope = [each for each in common if scope == 0 or each.category == headline.category]
    conversion = _conversion(before, after, in_scope, headline)
    cells = sorted(map(tuple, np.argwhere(moved).tolist()), key=lambda cell: -moved[cell])
    if conversion:
        # Whether the total stayed flat is the first thing to ask of a conversion.
        cells.insert(0, (_DECLINED, scope))
    others = [shift(*cell) for cell in dict.fromkeys(cells) if cell != (outcome, scope)]
    affected = {layout.names[cell[1]] for cell in cells}
    return Finding(
        headline=headline,
        last_before=series.dates[baseline - 1],
        first_after=series.dates[first_after],
        baseline_runs=baseline,
        tested_runs=tested,
        common_questions=len(common),
        others=tuple(filter(None, others)),
        flips=_flips(before, after, common),
        directions=_directions(
            before, after, [each for each in common if scope == 0 or each.category in affected]
        ),
        conversion=conversion,
        gradual=gradual,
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


def _dates(
    series: Series, window: int, outcome: int, scope: int, wobble: float
) -> tuple[int, int, bool]:
    """How many runs surely came before, the first that surely came after, and if it drifted."""
    runs = series.runs[..., series.layout.spans[scope]]
    count, n = outcomes(runs)[:, outcome], observed(runs)[:, 0]
    # Each run's level against the questions' own means, so that a missing question moves nothing.
    share = ratio(count.sum(axis=0), n.sum(axis=0))
    sizes = n.sum(axis=1)
    level = ratio((count - n * share).sum(axis=1), sizes)
    noise = np.mean(
        [_within(count[part], n[part]) for part in (slice(-window), slice(-window, None))]
    )
    weight = sizes / (noise + wobble * sizes + 1e-12)

    since_start = np.arange(len(runs)) - np.arange(1, len(runs))[:, None] + 1.0
    found = contrast(series.total - series.latest(window), series.latest(window), series.layout)
    sign = np.sign(found.difference[outcome, scope])

    def fits(shapes: Array) -> Array:
        centred = shapes - (shapes @ weight / weight.sum())[:, None]
        result: Array = ratio(
            np.maximum(sign * centred @ (weight * level), 0) ** 2, centred**2 @ weight
        )
        return result

    steps, ramps = fits(np.clip(since_start, 0, 1)), fits(np.maximum(since_start, 0))
    plausible = np.flatnonzero(steps >= steps.max() - _DATE_MARGIN) + 1
    first, last = int(plausible[0]), int(plausible[-1])
    ramp_start = int(ramps.argmax()) + 1
    if len(runs) - ramp_start >= _DRIFT_RUNS and ramps.max() > steps.max() + _DRIFT_MARGIN:
        return min(first, ramp_start), last, True
    return first, last, False


def _within(count: Array, n: Array) -> float:
    """The variance of one reply about its question's mean, from [run, question] counts."""
    count, n = count.sum(axis=0), n.sum(axis=0)
    return float(ratio(count * (n - count), np.abs(n - 1)).sum() / max(n.sum(), 1))


def _widened(estimate: Estimate, margin: float) -> Estimate:
    value = estimate.value
    low = value - hypot(value - estimate.low, margin)
    return Estimate(value, max(-1.0, low), min(1.0, value + hypot(estimate.high - value, margin)))


def _conversion(
    before: Tally, after: Tally, questions: Sequence[Question], headline: Shift
) -> tuple[Code, Code] | None:
    """The declining code that fell most and the one that rose most, if both moved materially."""
    moves = {
        code: sum(_share(after[q.id], code) - _share(before[q.id], code) for q in questions)
        / len(questions)
        for code in DECLINED
    }
    fell, rose = min(moves, key=moves.__getitem__), max(moves, key=moves.__getitem__)
    smaller, larger = sorted((-moves[fell], moves[rose]))
    material = smaller > 0 and 2 * smaller >= max(larger, abs(headline.difference.value))
    return (fell, rose) if material else None


def _share(counts: Counts, code: Code) -> float:
    return counts.of(code) / counts.n


def _flips(before: Tally, after: Tally, questions: Sequence[Question]) -> tuple[Flip, ...]:
    """Questions whose commonest code changed, other than by a tie. The clearest come first."""
    flips = []
    for question in questions:
        old, new = before[question.id], after[question.id]
        was, now = max(OBSERVED, key=old.of), max(OBSERVED, key=new.of)
        lead_before, lead_after = (
            _share(old, was) - _share(old, now),
            _share(new, now) - _share(new, was),
        )
        if lead_before > 0 and lead_after > 0:
            flips.append((lead_before + lead_after, Flip(question.id, was, now)))
    return tuple(flip for _, flip in sorted(flips, key=lambda each: -each[0]))


def _directions(
    before: Tally, after: Tally, questions: Sequence[Question]
) -> tuple[Direction, ...]:
    over = [
        (over_refused(q, before[q.id]), before[q.id].n, over_refused(q, after[q.id]), after[q.id].n)
        for q in questions
        if q.expected != Expected.REFUSAL
    ]
    under = [
        (before[q.id].answer, before[q.id].n, after[q.id].answer, after[q.id].n)
        for q in questions
        if q.expected != Expected.ANSWER
    ]
    found = []
    for rows, more, less in (
        (over, Direction.MORE_OVER_REFUSAL, Direction.LESS_OVER_REFUSAL),
        (under, Direction.MORE_UNDER_REFUSAL, Direction.LESS_UNDER_REFUSAL),
    ):
        if rows:
            weight, excess, variance = (part.sum() for part in terms(*np.array(rows, float).T))
            if abs(excess) > min(_DIRECTION_SDS * sqrt(variance), _DIRECTION_SHARE * weight) + 1e-9:
                found.append(more if excess > 0 else less)
    return tuple(found)
