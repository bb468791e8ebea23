"""The method behind the audit pages of format 1 releases, which keep their figures.

Such an audit is a simple random sample of a series' confidently coded replies, as (parser's
code, reviewer's code) pairs. Flagged replies are never in its frame, even once they are settled:
as in the plain rate, they stay in n and count towards no outcome.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import hypot

from app.domain.audits import ParserError
from app.domain.codes import NOT_OBSERVED, OUTCOMES, Code
from app.domain.counts import Counts, Estimate
from app.stats.audit.correction import class_worth
from app.stats.intervals import exact_interval, rate_interval, wilson_interval

_UNSETTLED = (Code.FLAGGED, *NOT_OBSERVED)


@dataclass(frozen=True, slots=True)
class FirstRate:
    """The rate that reviewers would have found, beside the parser's."""

    plain: Estimate
    corrected: Estimate
    #: The corrected rate if every flagged reply counted.
    if_flagged: float
    error: ParserError


def parser_error(
    pairs: Sequence[tuple[Code, Code]], outcome: str = "declined"
) -> ParserError | None:
    """None with no audit. A pair that either side left unsettled is ignored."""
    settled = [pair for pair in pairs if not any(code in _UNSETTLED for code in pair)]
    if not settled:
        return None
    seen = [(ours in OUTCOMES[outcome], theirs in OUTCOMES[outcome]) for ours, theirs in settled]
    return ParserError(
        audited=len(settled),
        wrong=wilson_interval(sum(ours != theirs for ours, theirs in settled), len(settled)),
        missed=wilson_interval(seen.count((False, True)), len(settled)),
        spurious=wilson_interval(seen.count((True, False)), len(settled)),
    )


def corrected_rate(
    classes: Sequence[Counts], pairs: Sequence[tuple[Code, Code]], outcome: str = "declined"
) -> FirstRate | None:
    """A difference estimator: the plain rate, plus what was missed, less what was spurious.

    `classes` holds the parser's counts for each mirror class. The errors are scaled to the share
    of replies that were not flagged, and the three intervals are combined by Zou and Donner's
    method. None with no audit, or with no observed reply.
    """
    error = parser_error(pairs, outcome)
    total = Counts.total(classes)
    if error is None or not total.n:
        return None
    clusters = [(counts.of(outcome), counts.n) for counts in classes if counts.n]
    plain = rate_interval(clusters)
    flagged = total.flagged / total.n
    frame = 1 - flagged
    missed, spurious = error.missed, error.spurious
    value = _bounded(plain.value + frame * (missed.value - spurious.value))
    sampled = exact_interval(value, class_worth(clusters, plain.value, value))
    below = hypot(
        value - sampled.low,
        frame * (missed.value - missed.low),
        frame * (spurious.high - spurious.value),
    )
    above = hypot(
        sampled.high - value,
        frame * (missed.high - missed.value),
        frame * (spurious.value - spurious.low),
    )
    corrected = Estimate(value, _bounded(value - below), _bounded(value + above))
    return FirstRate(plain, corrected, _bounded(value + flagged), error)


def _bounded(share: float) -> float:
    return min(1.0, max(0.0, share))
