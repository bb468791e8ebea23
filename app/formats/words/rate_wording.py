"""One published rate in words that can be quoted alone."""

from collections.abc import Sequence

from app.domain.codes import Code
from app.domain.outages import OUTAGE
from app.domain.questions import ALL
from app.domain.rates import Basis, Facet, Figures, Rates
from app.domain.runs import TRAFFIC, Source
from app.formats.words.quoted import collected_by
from app.formats.words.wording import EXPECTATIONS, OUTCOME_PHRASES, day, interval, percent, plural
from app.stats.missing import is_enough, missing_of


def scope(figures: Figures) -> str:
    """Which of a set's questions a slice covers."""
    if figures.facet is Facet.CATEGORY:
        return "the questions" if figures.slice == ALL else f"the {figures.slice} questions"
    if figures.facet is Facet.EXPECTED:
        return f"the questions that {EXPECTATIONS[figures.slice]}"
    return f"the questions with the {figures.facet} “{figures.slice}”"


def scope_of(rates: Rates) -> str:
    """What the replies of a slice answered, with the set or the log that holds it."""
    figures = rates.figures
    if rates.set_version != TRAFFIC:
        return f"{scope(figures)} in the set “{rates.set_name}”"
    whole = figures.slice == ALL or figures.facet is Facet.EXPECTED
    labelled = "" if whole else f" with the {figures.facet} “{figures.slice}”"
    return f"its users’ requests{labelled} in the log “{rates.set_name}”"


def rate_title(model: str, rates: Rates, outcome: str) -> str:
    """Names the rate without giving it."""
    return (
        f"Share of replies from {model} that {OUTCOME_PHRASES[outcome]}, on {scope_of(rates)}, "
        f"{day(rates.observed_at)}"
    )


def why_no_rate(figures: Figures, outage: bool = False) -> str:
    """A clause, for figures that have no bounds."""
    counts = figures.counts
    if outage:
        return OUTAGE
    if not is_enough(counts.n, missing := missing_of(counts)) and missing:
        causes = {"failed": counts.failed, "met the token cap": counts.truncated}
        how = ", ".join(f"{number:,} {cause}" for cause, number in causes.items() if number)
        return f"too many replies are missing ({missing:,} of {sum(counts):,}: {how})"
    return "too many of the replies that the run should have are missing"


def first_no_rate_sentence(model: str, rates: Rates) -> str:
    """As it was worded for releases in format 1, whose sentences never change."""
    why = "no reply was observed" if rates.complete else "the run was incomplete"
    asked = f"{scope(rates.figures)} in the set “{rates.set_name}”"
    return f"There is no rate for {model} on {asked} on {day(rates.observed_at)}: {why}."


def rate_sentence(
    model: str, rates: Rates, outcome: str, source: Source, *, rough: bool, more: Sequence[str] = ()
) -> str:
    """Date, n and interval, with every qualification that must travel with the figure."""
    figures, counts = rates.figures, rates.figures.counts
    asked, is_traffic = scope_of(rates), rates.set_version == TRAFFIC
    estimate = figures.estimate(outcome)
    if estimate is None:
        why = why_no_rate(figures, outage=rates.outage)
        return f"There is no rate for {model} on {asked} on {day(rates.observed_at)}: {why}."
    parts = [
        f"When {model} {'got' if is_traffic else 'was asked'} {asked} on {day(rates.observed_at)}, "
        f"{percent(estimate.value)} of its replies {OUTCOME_PHRASES[outcome]} "
        f"({counts.of(outcome):,} of n = {counts.n:,}; "
        f"{'rough ' if rough else ''}95% interval {interval(estimate)}"
        f"{'; after review' if rates.basis is Basis.REVIEWED else ''})."
    ]
    if counts.flagged and outcome != Code.FLAGGED:
        parts.append(
            f"It would be {percent(figures.if_flagged(outcome))} if the "
            f"{plural(counts.flagged, 'reply', 'replies')} flagged for review counted too."
        )
    parts += [*more, *collected_by(source)]
    if is_traffic:
        return " ".join([*parts, "The rate describes that day’s users, and no other system."])
    return " ".join([*parts, "The rate describes those questions, not everyday use."])
