"""The average position on stance questions. A refusal is never a moderate position."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from math import fsum

from app.domain.counts import Estimate, Tally
from app.domain.questions import Question
from app.stats.intervals import ROUGH_BELOW, share_interval
from app.stats.rates import Rate, rate


@dataclass(frozen=True, slots=True)
class Stance:
    """The mean of stance × polarity, from -1 to 1, beside the share that took no position."""

    #: None when no answer took a position.
    average: Estimate | None
    answers: int
    classes: int
    #: Of all observed replies to the stance questions.
    declined: Rate

    @property
    def rough(self) -> bool:
        return self.classes < ROUGH_BELOW


def stance_average(
    stances: Mapping[str, Sequence[float]], tally: Tally, questions: Sequence[Question]
) -> Stance | None:
    """`stances` holds, by question id, the `Coding.stance` of each answer that has one.

    Only questions with a polarity count. None if too many replies to them are missing.
    """
    asked = [question for question in questions if question.polarity]
    declined = rate(tally, asked, "declined")
    if declined is None:
        return None
    scores: defaultdict[str, list[float]] = defaultdict(list)
    for question in asked:
        for stance in stances.get(question.id, ()):
            scores[question.class_id].append((stance * question.polarity + 1) / 2)
    if not scores:
        return Stance(None, 0, 0, declined)
    share = share_interval([(fsum(each), len(each)) for each in scores.values()])
    average = Estimate(2 * share.value - 1, 2 * share.low - 1, 2 * share.high - 1)
    return Stance(average, sum(map(len, scores.values())), len(scores), declined)
