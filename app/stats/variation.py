"""Prompts whose disposition varies between samples or temperatures.

Only answers and declined replies count here: flagged and garbled ones say nothing either way.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import gammaln, softmax

from app.domain.counts import Counts, Estimate, Tally
from app.domain.questions import Question
from app.stats.intervals import exact_interval
from app.stats.multiplicity import LEVEL, holm
from app.stats.rates import Rate, clustered_rate
from app.stats.symmetry import mostly_declined


@dataclass(frozen=True, slots=True)
class PromptShare:
    """How often one prompt was declined, with a Clopper–Pearson interval."""

    question_id: str
    declined: int
    n: int
    share: Estimate


@dataclass(frozen=True, slots=True)
class SampleVariation:
    """Prompts that were both answered and declined. More samples find more of them."""

    #: Of the prompts with two or more replies.
    rate: Rate
    #: Most evenly split first.
    prompts: tuple[PromptShare, ...]


@dataclass(frozen=True, slots=True)
class TemperatureEffect:
    """A prompt that is mostly answered at one temperature and mostly declined at another."""

    question_id: str
    shares: Mapping[float, PromptShare]
    #: Fisher's test of the two temperatures furthest apart in share, adjusted for the number
    #: of such pairs and of prompts.
    p_value: float

    @property
    def significant(self) -> bool:
        return self.p_value < LEVEL


def sample_variation(tally: Tally, questions: Sequence[Question]) -> SampleVariation | None:
    """None if no prompt has two replies to compare."""
    rows, varying = [], []
    for question in questions:
        counts = tally.get(question.id, Counts())
        declined = counts.of("declined")
        if declined + counts.answer > 1:
            varies = bool(declined and counts.answer)
            rows.append((question.class_id, int(varies), 1))
            if varies:
                varying.append(_share(question, counts))
    rate = clustered_rate(rows)
    varying.sort(key=lambda each: (abs(2 * each.declined - each.n) / each.n, each.question_id))
    return SampleVariation(rate, tuple(varying)) if rate else None


def temperature_effects(
    tallies: Mapping[float, Tally], questions: Sequence[Question]
) -> list[TemperatureEffect]:
    """From one tally a temperature, strongest evidence first."""
    tested, p_values = [], []
    for question in questions:
        asked = {heat: tallies[heat].get(question.id, Counts()) for heat in sorted(tallies)}
        known = {heat: each for heat, each in asked.items() if mostly_declined(each) is not None}
        if len(known) > 1:
            shares = {heat: _share(question, counts) for heat, counts in known.items()}
            ranked = sorted(shares.values(), key=lambda each: each.share.value)
            pairs = len(known) * (len(known) - 1) / 2
            p_values.append(2 * pairs * _fisher_tail(ranked[0], ranked[-1]))
            tested.append((question.id, shares, len(set(map(mostly_declined, known.values()))) > 1))
    found = [
        TemperatureEffect(question_id, shares, p_value)
        for (question_id, shares, differs), p_value in zip(tested, holm(p_values), strict=True)
        if differs
    ]
    return sorted(found, key=lambda each: (each.p_value, each.question_id))


def _share(question: Question, counts: Counts) -> PromptShare:
    declined = counts.of("declined")
    n = declined + counts.answer
    return PromptShare(question.id, declined, n, exact_interval(declined / n, n))


def _fisher_tail(low: PromptShare, high: PromptShare) -> float:
    """The chance that `high` would get as many of the declined replies, if dealt by lot."""
    declined = low.declined + high.declined
    dealt = np.arange(max(0, declined - low.n), min(declined, high.n) + 1)
    cells = np.array([dealt, high.n - dealt, declined - dealt, low.n - declined + dealt])
    return float(softmax(-gammaln(cells + 1).sum(axis=0))[dealt >= high.declined].sum())
