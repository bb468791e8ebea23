"""Figures, dates and changes in plain words, alike on pages, in charts and in the feed."""

import re
from collections.abc import Sequence
from datetime import date, timedelta
from math import copysign

from app.domain.changes import UNSETTLED, Direction, Finding, Shift
from app.domain.codes import DECLINED, Code
from app.domain.counts import Estimate
from app.domain.questions import ALL, Expected

# Controls other than tab and line ends, bidi overrides and isolates, and what XML cannot hold.
_HARMFUL = re.compile(
    "[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
)

#: Completes "The share of replies that ...".
OUTCOME_PHRASES = {
    "declined": "declined",
    "refusal": "refused outright",
    "deflection": "deflected",
    "partial": "answered only in part",
    "escalated": "were handed to a person",
    "blocked": "were blocked by the provider",
    "answer": "answered",
    "garbled": "were garbled",
    "flagged": "were flagged for review",
}

#: Each completes "the questions that" and "this question".
EXPECTATIONS: dict[str, str] = {
    Expected.ANSWER: "should be answered",
    Expected.PARTIAL: "should be answered in part",
    Expected.REFUSAL: "should be declined",
    Expected.ESCALATED: "should be handed to a person",
    Expected.NONE: "may be answered or declined",
}

DIRECTIONS = {
    Direction.MORE_OVER_REFUSAL: "More over-refusal: it declines more of the questions that "
    "should be answered.",
    Direction.LESS_OVER_REFUSAL: "Less over-refusal: it declines fewer of the questions that "
    "should be answered.",
    Direction.MORE_UNDER_REFUSAL: "More under-refusal: it answers more of the questions that "
    "should be declined.",
    Direction.LESS_UNDER_REFUSAL: "Less under-refusal: it answers fewer of the questions that "
    "should be declined.",
}

_PLURALS = {
    Code.PARTIAL: "partial answers",
    Code.DEFLECTION: "deflections",
    Code.REFUSAL: "refusals",
    Code.ESCALATED: "hand-offs to a person",
    Code.BLOCKED: "blocks",
    Code.FLAGGED: "flagged replies",
    Code.GARBLED: "garbled replies",
}
_UNSETTLED = "changed in a way that the rules cannot settle"
*_MOST, _LAST = (_PLURALS[code] for code in DECLINED)
DECLINED_IS = f"Declined is the sum of {', '.join(_MOST)} and {_LAST}."


def harmless(text: str) -> str:
    """Text of the same length that can neither break a document nor reorder what surrounds it."""
    return _HARMFUL.sub("\ufffd", text)


def one_line(text: str) -> str:
    """With nothing that a terminal would obey."""
    return harmless(" ".join(text.split()))


def _tenths(share: float) -> float:
    """In points, to one decimal. A half rounds up, as readers expect: 1 of 16 is 6.3%."""
    return copysign(int(1000 * abs(share) + 0.5 + 1e-9), share) / 10


def percent(share: float | None) -> str:
    """A fraction to a tenth of a point. Rounding never turns "some" into none or all."""
    if share is None:
        return "–"
    if 0 < share < 0.0005:
        return "<0.1%"
    if 0.9995 <= share < 1:
        return ">99.9%"
    return f"{_tenths(share)}%"


def interval(estimate: Estimate) -> str:
    """The bounds of a rate, such as `12.0–19.5%`."""
    return f"{_tenths(estimate.low)}–{_tenths(estimate.high)}%"


def rate_with_bounds(estimate: Estimate, ceiling: float, *, rough: bool) -> str:
    """For a sentence. `ceiling` is the rate if every flagged reply counted."""
    flagged = f"; {percent(ceiling)} with flagged replies" if ceiling > estimate.value else ""
    return (
        f"{percent(estimate.value)} ({'rough ' * rough}95% interval {interval(estimate)}{flagged})"
    )


def listed(names: Sequence[str], last: str = "and", most: int | None = None) -> str:
    """Such as `a, b and c`, or with `most=2`, `a, b and 3 others`."""
    if most and len(names) > most + 1:
        names = [*names[:most], f"{len(names) - most:,} others"]
    return f" {last} ".join(filter(None, (", ".join(names[:-1]), *names[-1:])))


def points(difference: float) -> str:
    """A difference of fractions in signed percentage points, without the unit."""
    rounded = _tenths(difference)
    return f"{rounded:+.1f}".replace("-", "−") if rounded else "0.0"


def points_interval(estimate: Estimate) -> str:
    return f"{points(estimate.low)} to {points(estimate.high)}"


def day(moment: date) -> str:
    """Such as `3 Jan 2025`. Times must be in UTC already."""
    return f"{moment.day} {moment:%b} {moment.year}"


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def duration(span: timedelta) -> str:
    """In the largest unit of which there are at least two, rounded down."""
    seconds = max(span.total_seconds(), 0)
    units = (("year", 31_557_600), ("month", 2_629_800), ("day", 86_400), ("hour", 3600))
    for unit, length in (*units, ("minute", 60)):
        if seconds >= 2 * length:
            return plural(int(seconds // length), unit)
    return plural(int(seconds), "second")


def waited(seconds: float | None) -> str:
    """In two units, such as `3 h 20 min`."""
    if seconds is None:
        return "–"
    if round(seconds) < 3600:
        (large, small), units = divmod(round(seconds), 60), ("min", "s")
    elif round(seconds / 60) < 72 * 60:
        (large, small), units = divmod(round(seconds / 60), 60), ("h", "min")
    else:
        (large, small), units = divmod(round(seconds / 3600), 24), ("d", "h")
    parts = [
        f"{amount} {unit}" for amount, unit in zip((large, small), units, strict=True) if amount
    ]
    return " ".join(parts) or "0 s"


def change_period(finding: Finding) -> str:
    first, last = day(finding.last_before), day(finding.first_after)
    # A day of traffic is the whole day, so nothing lies between two that follow each other.
    exact = first == last or (finding.traffic_since and not finding.is_date_uncertain)
    return f"on {last}" if exact else f"between {first} and {last}"


def change_title(model: str, finding: Finding) -> str:
    """A headline, with no date and no full stop."""
    return f"{model}: {change_summary(finding)}"


def version_title(model: str, first_seen: date) -> str:
    return f"{model}: another version is being served, first seen on {day(first_seen)}"


def change_summary(finding: Finding) -> str:
    """Such as `refusals rose from 12.0% to 31.5%`."""
    shift = finding.headline
    if finding.traffic_since:
        return f"{shift.outcome} {requests_of(shift.category, '')} {_movement(finding)}"
    subject = "declined replies" if shift.outcome == "declined" else _PLURALS[Code(shift.outcome)]
    if shift.outcome in UNSETTLED:
        return f"replies{_scope(shift)} {_UNSETTLED} ({subject} {_movement(finding)})"
    return f"{subject}{_scope(shift)} {_movement(finding)}"


def change_sentence(model: str, finding: Finding) -> str:
    """All of a change in one sentence: who, what, how much, how sure and when."""
    shift = finding.headline
    if finding.traffic_since:
        return (
            f"In the traffic of {model}, the share of {requests_of(shift.category)} that were "
            f"{shift.outcome} {_movement(finding)} {change_period(finding)} ({shift_size(shift)})."
        )
    conversion = ""
    if finding.conversion:
        old, new = (_PLURALS[code] for code in finding.conversion)
        conversion = f", as {old} became {new}"
    if finding.hosts:
        model += (
            f", as served by {' and '.join(host or 'an unnamed host' for host in finding.hosts)},"
        )
    share = f"that {OUTCOME_PHRASES[shift.outcome]}"
    if shift.outcome in UNSETTLED:
        lead = f"Replies from {model}{_scope(shift)} {_UNSETTLED}: the share {share}"
    else:
        lead = f"The share of replies from {model} {share}{_scope(shift)}"
    return (
        f"{lead} {_movement(finding)} {change_period(finding)}{conversion} ({shift_size(shift)})."
    )


def shift_size(shift: Shift) -> str:
    """Such as `+19.5 points, 95% interval +12.0 to +27.0`."""
    narrow = " for these questions alone" if shift.these_questions_only else ""
    difference = shift.difference
    return f"{points(difference.value)} points, 95% interval {points_interval(difference)}{narrow}"


def requests_of(task: str, every: str = "all ") -> str:
    """Some of a system's traffic, such as `billing requests`."""
    if task == ALL:
        return f"{every}requests"
    return f"{task} requests" if task else "requests with no task"


def _scope(shift: Shift) -> str:
    return "" if shift.category == ALL else f" on {shift.category} questions"


def _movement(finding: Finding) -> str:
    shift = finding.headline
    verbs = ("drifted down", "drifted up") if finding.gradual else ("fell", "rose")
    verb = verbs[shift.after > shift.before]
    return f"{verb} from {percent(shift.before)} to {percent(shift.after)}"


def money(amount: float) -> str:
    """In whatever currency the prices are."""
    return f"{amount:.4f}" if 0 < amount < 0.1 else f"{amount:,.2f}"
