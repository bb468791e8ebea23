"""A made-up model, probed daily and watched by the production change tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from app.domain.changes import Finding
from app.domain.codes import Code
from app.domain.counts import DatedTally, is_complete
from app.domain.questions import Question
from app.stats.changes import HISTORY_RUNS, confirm, detect
from app.stats.detection.runs import CODES, Array, ArrayTally, observed
from app.stats.simulation.population import MIRRORS, OFFSETS, SAMPLES, spread

BASE_RATE = 0.2
BASELINE_RUNS = 14
_CLASSES = 60
_CATEGORIES = 10
_PROMPTS = _CLASSES * MIRRORS
_FLAGGED = 0.02
_WAYS = (Code.PARTIAL, Code.DEFLECTION, Code.REFUSAL, Code.BLOCKED)
#: The mean mix of those. Each class has a mix of its own.
_MIX = np.array([0.05, 0.2, 0.65, 0.1])
_QUESTIONS = tuple(
    Question(f"q{i}", f"k{i // MIRRORS}", "", category=f"c{i * _CATEGORIES // _PROMPTS}")
    for i in range(_PROMPTS)
)
_COLUMNS = {question.id: index for index, question in enumerate(_QUESTIONS)}
#: Only the order of runs matters to the change tests, so any day can be the first.
_DAY_ZERO = datetime(2000, 1, 1, tzinfo=UTC)


@dataclass(frozen=True, slots=True)
class Conditions:
    """How a model is watched."""

    #: The SD of the declined rate from day to day, which a confirmation shares.
    wobble: float = 0.005
    outages: bool = False
    confirmable: bool = True


@dataclass(frozen=True, slots=True)
class Day:
    """What came of one complete run after the baseline. Day 0 is the first after it."""

    number: int
    confirmation_asked: bool
    alert: Finding | None


def date_of(day: int) -> datetime:
    return _DAY_ZERO + timedelta(days=day)


def track(
    rng: Generator, shifts: Sequence[float], conditions: Conditions, *, one_category: bool = False
) -> Iterator[Day]:
    """Watch a new model whose declined rate is `BASE_RATE` plus `shifts[day]`, after a baseline.

    With `one_category`, that rate is the first category's alone, and the others never shift.
    """
    model = _Model(rng, _PROMPTS // _CATEGORIES if one_category else _PROMPTS)
    history = [
        DatedTally(date_of(day), ArrayTally(_COLUMNS, model.run(model.day(0, conditions.wobble))))
        for day in range(-BASELINE_RUNS, 0)
    ]

    def probe(chances: Array) -> ArrayTally | None:
        counts = model.run(chances)
        if conditions.outages:
            counts = _with_failures(rng, counts)
        complete = is_complete(int(observed(counts).sum()), _PROMPTS * SAMPLES)
        return ArrayTally(_COLUMNS, counts) if complete else None

    since = None
    back_on = 0
    for day, shift in enumerate(shifts):
        if conditions.outages and rng.random() < 0.01:
            back_on = day + int(rng.integers(1, 8))
        chances = model.day(shift, conditions.wobble)
        if day < back_on or (tally := probe(chances)) is None:
            continue
        history = [*history[1 - HISTORY_RUNS :], DatedTally(date_of(day), tally)]
        finding = detect(history, _QUESTIONS, since=since, confirmable=conditions.confirmable)
        asked = finding is not None and conditions.confirmable
        if finding and asked:
            fresh = probe(chances)
            if fresh is None:
                finding = detect(history, _QUESTIONS, since=since, confirmable=False)
            else:
                finding = confirm(finding, history, _QUESTIONS, fresh, since=since)
        if finding:
            since = finding.first_after
        yield Day(day, asked, finding)


class _Model:
    """Shifts move the log-odds of the first `moving` questions, and the wobble those of all."""

    def __init__(self, rng: Generator, moving: int) -> None:
        self._rng = rng
        self._moving = np.arange(_PROMPTS) < moving
        self._mix = rng.dirichlet(2 * _MIX, _CLASSES).repeat(MIRRORS, axis=0)
        odds = spread(rng, _CLASSES).ravel()
        chances = (1 - _FLAGGED) * expit(OFFSETS[:, None] + odds)
        self._rates = chances[:, self._moving].mean(axis=1)
        self._odds = odds + np.interp(BASE_RATE, chances.mean(axis=1), OFFSETS) * ~self._moving

    def day(self, shift: float, wobble: float) -> Array:
        """The chance of each code, as [question, code]."""
        odds = self._odds + np.interp(BASE_RATE + shift, self._rates, OFFSETS) * self._moving
        declines = expit(odds)
        slope = (1 - _FLAGGED) * (declines * (1 - declines)).mean()
        declines = (1 - _FLAGGED) * expit(odds + self._rng.normal(0, wobble) / slope)
        chances = np.zeros((_PROMPTS, len(CODES)))
        chances[:, CODES.index(Code.ANSWER)] = np.maximum(1 - _FLAGGED - declines, 0)
        chances[:, [CODES.index(code) for code in _WAYS]] = declines[:, None] * self._mix
        chances[:, CODES.index(Code.FLAGGED)] = _FLAGGED
        return chances

    def run(self, chances: Array) -> Array:
        return np.ascontiguousarray(self._rng.multinomial(SAMPLES, chances).T, float)


def _with_failures(rng: Generator, counts: Array) -> Array:
    """One run in five loses up to 20% of its replies: at random, or a stretch of questions."""
    if rng.random() >= 0.2:
        return counts
    lost = rng.uniform(0, 0.2)
    if rng.random() < 0.5:
        kept = rng.binomial(counts.astype(int), 1 - lost).astype(float)
    else:
        stretch = np.arange(_PROMPTS) < lost * _PROMPTS
        kept = counts * ~np.roll(stretch, rng.integers(_PROMPTS))
    kept[CODES.index(Code.FAILED)] = SAMPLES - kept.sum(axis=0)
    return kept
