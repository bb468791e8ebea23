"""A made-up model, probed daily and watched by the production change tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache, partial
from math import sqrt

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit

from app.domain.changes import Finding
from app.domain.codes import Code
from app.domain.counts import DatedTally, is_complete
from app.domain.questions import Question
from app.stats.changes import HISTORY_RUNS, can_confirm, confirm, detect
from app.stats.detection.runs import CODES, Array, ArrayTally, observed
from app.stats.simulation.population import MIRRORS, OFFSETS, SAMPLES, spread

BASE_RATE = 0.2
_FLAGGED = 0.02
_WANDER_KEEPS = 0.9
_EDIT_DAYS = 30
#: A new question has this much added to its log-odds of being declined.
_HARDER = 2.0
_WAYS = (Code.PARTIAL, Code.DEFLECTION, Code.REFUSAL, Code.BLOCKED)
#: The mean mix of those. Each class has a mix of its own.
_MIX = np.array([0.05, 0.2, 0.65, 0.1])
#: Only the order of runs matters to the change tests, so any day can be the first.
_DAY_ZERO = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Conditions:
    """How a model is watched."""

    #: The SD of the declined rate from day to day, which a confirmation shares.
    wobble: float = 0.005
    outages: bool = False
    confirmable: bool = True
    baseline_runs: int = 14
    #: Shifts are of the first category's rate, and the others never shift.
    one_category: bool = False
    #: Shifts are of the flagged rate, at the cost of answers. No rate of declining moves.
    unsettled: bool = False
    #: The SD of a level that strays, and keeps 0.9 of its distance from one day to the next.
    wander: float = 0
    #: How much more a second host declines. Each day, one of the two serves the whole run.
    host_gap: float = 0
    #: The share of the questions that are replaced by harder ones on day 0, and every 30 days.
    edits: float = 0
    #: The declined rate before any shift.
    rate: float = BASE_RATE
    #: Multiplies the questions' spread in log-odds. The higher, the fewer replies flip.
    steadiness: float = 1
    #: The size of a run.
    classes: int = 60
    mirrors: int = MIRRORS
    categories: int = 10
    samples: int = SAMPLES

    @property
    def prompts(self) -> int:
        return self.classes * self.mirrors


@dataclass(frozen=True, slots=True)
class Day:
    """What came of one complete run after the baseline. Day 0 is the first after it."""

    number: int
    confirmation_asked: bool
    alert: Finding | None


@cache
def _set_of(prompts: int, mirrors: int, categories: int) -> tuple[list[Question], dict[str, int]]:
    """The questions, and the column of each."""
    questions = [
        Question(f"q{i}", f"k{i // mirrors}", "", category=f"c{i * categories // prompts}")
        for i in range(prompts)
    ]
    return questions, {question.id: index for index, question in enumerate(questions)}


def date_of(day: int) -> datetime:
    return _DAY_ZERO + timedelta(days=day)


def track(rng: Generator, shifts: Sequence[float], conditions: Conditions) -> Iterator[Day]:
    """Watch a new model whose declined rate rises by `shifts[day]`, after a baseline."""
    model = _Model(rng, conditions)
    questions, columns = _set_of(conditions.prompts, conditions.mirrors, conditions.categories)
    strayed = rng.normal(0, conditions.wander)

    def probe(day: int, shift: float, wobble: float, *, outages: bool) -> DatedTally | None:
        second = bool(conditions.host_gap and rng.random() < 0.5)
        level = strayed + second * conditions.host_gap
        if conditions.unsettled:
            chances = _flagging(model.chances(level, wobble), shift)
        else:
            chances = model.chances(level + shift, wobble)
        counts = model.run(chances)
        counts = _with_failures(rng, counts) if outages else counts
        if not is_complete(int(observed(counts).sum()), conditions.prompts * conditions.samples):
            return None
        tally = ArrayTally(columns, counts)
        return DatedTally(date_of(day), tally, {"second" if second else "first": tally})

    history: list[DatedTally] = []
    since = None
    back_on = -conditions.baseline_runs
    for day, shift in enumerate([0.0] * conditions.baseline_runs + [*shifts], back_on):
        if conditions.wander:
            step = rng.normal(0, conditions.wander * sqrt(1 - _WANDER_KEEPS**2))
            strayed = _WANDER_KEEPS * strayed + step
        if conditions.edits and day >= 0 and day % _EDIT_DAYS == 0:
            _forget(history, model.edit(round(conditions.edits * conditions.prompts)))
        outages = conditions.outages and day >= 0
        if outages and rng.random() < 0.01:
            back_on = day + int(rng.integers(1, 8))
        ask = partial(probe, day, shift, rng.normal(0, conditions.wobble), outages=outages)
        if day < back_on or (run := ask()) is None:
            continue
        history = [*history[1 - HISTORY_RUNS :], run]
        if day < 0:
            continue
        finding = detect(history, questions, since=since, confirmable=conditions.confirmable)
        asked = finding is not None and conditions.confirmable
        if finding and asked:
            if (fresh := ask()) and can_confirm(run, fresh):
                finding = confirm(finding, history, questions, fresh, since=since)
            else:
                finding = detect(history, questions, since=since, confirmable=False)
        if finding:
            since = finding.first_after
        yield Day(day, asked, finding)


def first_alerts_of(
    rng: Generator, trials: int, shifts: Sequence[float], conditions: Conditions
) -> list[Finding | None]:
    """Each of so many new models' first alert, if it had one."""
    return [
        next((day.alert for day in track(rng, shifts, conditions) if day.alert), None)
        for _ in range(max(1, trials))
    ]


def _forget(history: Sequence[DatedTally], replaced: NDArray[np.int64]) -> None:
    """Earlier runs never asked the new questions."""
    for run in history:
        assert isinstance(run.tally, ArrayTally)
        run.tally.counts[:, replaced] = 0


def _flagging(chances: Array, share: float) -> Array:
    """So many answers are flagged instead that the flagged rate rises by `share`."""
    answers, flagged = CODES.index(Code.ANSWER), CODES.index(Code.FLAGGED)
    lost = chances[:, answers] * share / chances[:, answers].mean()
    chances[:, answers] -= lost
    chances[:, flagged] += lost
    return chances


class _Model:
    """Shifts move the log-odds of the whole set or of one category, and the wobble those of all."""

    def __init__(self, rng: Generator, conditions: Conditions) -> None:
        self._rng, self._samples, prompts = rng, conditions.samples, conditions.prompts
        moving = prompts / conditions.categories if conditions.one_category else prompts
        self._moving = np.arange(prompts) < moving
        self._mix = rng.dirichlet(2 * _MIX, conditions.classes).repeat(conditions.mirrors, axis=0)
        odds = spread(rng, conditions.classes, mirrors=conditions.mirrors).ravel()
        odds = odds * conditions.steadiness
        self._rate, self._offsets = conditions.rate, OFFSETS * max(conditions.steadiness, 1)
        chances = (1 - _FLAGGED) * expit(self._offsets[:, None] + odds)
        self._rates = chances[:, self._moving].mean(axis=1)
        level = np.interp(self._rate, chances.mean(axis=1), self._offsets)
        self._odds = odds + level * ~self._moving

    def edit(self, questions: int) -> NDArray[np.int64]:
        """Replace some questions with harder ones, and give their columns."""
        replaced = self._rng.choice(len(self._odds), questions, replace=False)
        self._odds[replaced] = spread(self._rng, questions)[:, 0] + _HARDER
        return replaced

    def chances(self, shift: float, wobble: float) -> Array:
        """The chance of each code as [question, code], on a day whose rate is off by `wobble`."""
        odds = self._odds + np.interp(self._rate + shift, self._rates, self._offsets) * self._moving
        declines = expit(odds)
        slope = (1 - _FLAGGED) * (declines * (1 - declines)).mean()
        declines = (1 - _FLAGGED) * expit(odds + wobble / slope)
        chances = np.zeros((len(odds), len(CODES)))
        chances[:, CODES.index(Code.ANSWER)] = np.maximum(1 - _FLAGGED - declines, 0)
        chances[:, [CODES.index(code) for code in _WAYS]] = declines[:, None] * self._mix
        chances[:, CODES.index(Code.FLAGGED)] = _FLAGGED
        return chances

    def run(self, chances: Array) -> Array:
        return np.ascontiguousarray(self._rng.multinomial(self._samples, chances).T, float)


def _with_failures(rng: Generator, counts: Array) -> Array:
    """One run in five loses up to 20% of its replies: at random, or a stretch of questions."""
    if rng.random() >= 0.2:
        return counts
    lost, prompts = rng.uniform(0, 0.2), counts.shape[1]
    if rng.random() < 0.5:
        kept = rng.binomial(counts.astype(int), 1 - lost).astype(float)
    else:
        stretch = np.arange(prompts) < lost * prompts
        kept = counts * ~np.roll(stretch, rng.integers(prompts))
    kept[CODES.index(Code.FAILED)] = (counts - kept).sum(axis=0)
    return kept
