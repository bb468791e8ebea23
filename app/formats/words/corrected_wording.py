"""One corrected rate in words that can be quoted alone. They stand at a permanent address."""

from app.domain.audits import Corrected
from app.domain.runs import Series
from app.formats.words.quoted import collected_by, series_tag
from app.formats.words.wording import EXPECTATIONS, OUTCOME_PHRASES, day, interval, percent
from app.stats.intervals import ROUGH_BELOW


def asked(corrected: Corrected, series: Series) -> str:
    expected = corrected.figures.expected
    which = f" that {EXPECTATIONS[expected]}" if expected else ""
    return f"the questions{which} in the set “{series.set_name}”"


def corrected_title(model: str, corrected: Corrected, series: Series, outcome: str) -> str:
    return (
        f"Corrected share of replies from {model} that {OUTCOME_PHRASES[outcome]}, on "
        f"{asked(corrected, series)}, {day(corrected.observed_at)} ({series_tag(series)})"
    )


def corrected_sentence(
    model: str, corrected: Corrected, series: Series, outcome: str, more: list[str]
) -> str:
    """`more` has any further sentences that must travel with the figure."""
    figures, rate = corrected.figures, corrected.figures.rates[outcome]
    counted = figures.reviewed == figures.n
    basis = "all" if counted else f"{figures.reviewed:,} of"
    parts = [
        f"When {model} was asked {asked(corrected, series)} on {day(corrected.observed_at)}, "
        f"{'' if counted else 'an estimated '}{percent(rate.corrected.value)} of its replies "
        f"{OUTCOME_PHRASES[outcome]} ({'rough ' * (figures.classes < ROUGH_BELOW)}95% interval "
        f"{interval(rate.corrected)}; corrected by reviews of {basis} n = {figures.n:,}).",
        f"The parser alone gave {percent(rate.plain.value)}.",
        *more,
        *collected_by(series.source),
        "The rate describes those questions, not everyday use.",
    ]
    return " ".join([*parts, f"({series_tag(series).capitalize()}, run {corrected.run_id}.)"])
