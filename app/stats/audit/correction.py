"""A corrected rate: the stratified estimate, with an interval for the questions and the sample."""

from collections.abc import Sequence
from math import hypot

from app.domain.audits import ParserError
from app.domain.codes import OUTCOMES, Code
from app.domain.counts import Counts, Estimate
from app.stats.audit.strata import Group, share_of
from app.stats.intervals import effective_n, exact_interval, least_n, rate_interval
from app.stats.missing import bounded_interval, missing_of, reach

#: Stored with each corrected rate. Anything that alters the results needs a new name.
METHOD = "strata-1"


def run_share(groups: Sequence[Group], outcome: str) -> Estimate:
    """What a review of every reply would count, with the doubt that is due to sampling them."""
    return share_of(groups, lambda _, verdict: verdict in OUTCOMES[outcome])


def corrected_rate(
    classes: Sequence[Counts], share: Estimate, outcome: str, absent: int = 0
) -> Estimate | None:
    """Widen a `run_share` for the choice of questions, and for missing replies.

    `classes` has each mirror class's counts, with the sample's verdicts laid over the parser's
    codes. If `share` is a point, this is the interval of any other rate. None if too many replies
    are missing; `absent` is as for `bounded_interval`.
    """
    rows = [(counts.of(outcome), counts.n, missing_of(counts)) for counts in classes]
    if (bounded := bounded_interval(rows, absent)) is None:
        return None
    clusters = [(count, n) for count, n, _ in rows if n]
    counted, value = rate_interval(clusters), share.value
    questions = exact_interval(value, class_worth(clusters, counted.value, value))
    sizes = sum(n for _, n in clusters), absent + sum(lost for *_, lost in rows)
    (down, up), (counted_down, counted_up) = reach(value, *sizes), reach(counted.value, *sizes)
    low = value - hypot(value - questions.low, value - share.low)
    low -= counted.low - bounded.low + max(0.0, down - counted_down)
    high = value + hypot(questions.high - value, share.high - value)
    high += bounded.high - counted.high + max(0.0, up - counted_up)
    return Estimate(value, max(0.0, low), min(1.0, high))


def class_worth(clusters: Sequence[tuple[int, int]], plain: float, corrected: float) -> float:
    """The effective n of a corrected rate, from the (count, n) of each class before correction.

    What is not yet counted is taken to gather in the classes where the outcome is, so the classes
    differ more than their counts show. If none has it, whole classes may be hidden.
    """
    if corrected == plain:
        return effective_n(clusters)
    if corrected < plain:
        clusters = [(n - count, n) for count, n in clusters]
        plain, corrected = 1 - plain, 1 - corrected
    if not plain:
        return least_n(clusters)
    return effective_n([(count * corrected / plain, n) for count, n in clusters])


def parser_error(groups: Sequence[Group], outcome: str) -> ParserError | None:
    """None if the parser flagged every reply."""

    def confident(code: Code) -> bool:
        return code is not Code.FLAGGED

    audited = sum(n for g in groups for (code, _), n in g.reviewed.items() if confident(code))
    if not (audited or any(confident(code) for g in groups for code in +g.unreviewed)):
        return None
    seen = OUTCOMES[outcome]
    return ParserError(
        audited=audited,
        wrong=share_of(groups, lambda ours, theirs: ours is not theirs, confident),
        missed=share_of(
            groups, lambda ours, theirs: theirs in seen and ours not in seen, confident
        ),
        spurious=share_of(
            groups, lambda ours, theirs: ours in seen and theirs not in seen, confident
        ),
    )
