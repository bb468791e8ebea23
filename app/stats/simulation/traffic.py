"""False alerts and power of the test for changes in traffic."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from app.stats.traffic_changes import OUTCOMES, TrafficHistory, find_steps

_YEAR = 365


@dataclass(frozen=True, slots=True)
class World:
    """A system that does not change, and the traffic that it gets."""

    requests: int = 250
    rates: tuple[float, ...] = (0.05, 0.05)
    #: The standard deviation, in log-odds, of a day's luck. All tasks share it.
    wobble: float = 0.0
    #: At weekends the odds of declining are multiplied by this, and the volume by that.
    weekend_odds: float = 1.0
    weekend_volume: float = 1.0
    #: Whether the first task's share jumps between 10% and 90% every few weeks.
    shifting_mix: bool = False
    #: Requests in a conversation, which all fare alike.
    turns: int = 1


WORLDS = {
    "Steady": World(),
    "The mix shifts between tasks at 2% and 30%": World(rates=(0.02, 0.3), shifting_mix=True),
    "Weekends have a third of the volume and three times the odds": World(
        weekend_odds=3, weekend_volume=1 / 3
    ),
    "No requests at weekends": World(weekend_volume=0),
    "Days vary by 0.3 in log-odds": World(wobble=0.3),
    "Conversations of five turns that fare alike": World(turns=5),
    "Ten tasks": World(rates=(0.01, 0.02, 0.05, 0.1, 0.3) * 2),
    "All of: shifting mix, weekends, varying days": World(
        rates=(0.05, 0.3), wobble=0.3, weekend_odds=3, weekend_volume=1 / 3, shifting_mix=True
    ),
    "25,000 requests a day, varying by 0.3": World(requests=25_000, wobble=0.3),
}


def draw(
    rng: np.random.Generator, world: World, days: int, step: tuple[int, float] | None = None
) -> TrafficHistory:
    """From the day that `step` names, the first task declines at its rate. Day 0 is a Monday."""
    tasks, weekend = len(world.rates), np.arange(days) % 7 >= 5
    rates = np.tile(world.rates, (days, 1))
    if step:
        rates[step[0] :, 0] = step[1]
    luck = np.log(world.weekend_odds) * weekend + rng.normal(0, world.wobble, days)
    mix = np.full((days, tasks), 1 / tasks)
    if world.shifting_mix:
        first = np.where(np.cumsum(rng.random(days) < 1 / 20) % 2, 0.9, 0.1)
        mix = np.column_stack([first, *[(1 - first) / (tasks - 1)] * (tasks - 1)])
    volume = world.requests / world.turns * np.where(weekend, world.weekend_volume, 1)
    conversations = rng.poisson(volume[:, None] * mix)
    declined = rng.binomial(conversations, expit(logit(rates) + luck[:, None]))
    return TrafficHistory(declined.astype(float), conversations.astype(float))


def _busy(history: TrafficHistory) -> list[int]:
    return np.flatnonzero(history.conversations.sum(axis=1)).tolist()


def false_alerts(rng: np.random.Generator, world: World, years: int) -> float:
    """Alerts a year, over both outcomes. Each year is a new log, so the first weeks count too."""
    histories = (draw(rng, world, _YEAR) for _ in range(years * len(OUTCOMES)))
    return sum(len(list(find_steps(each, _busy(each)))) for each in histories) / years


def power(
    rng: np.random.Generator, world: World, after: float, trials: int
) -> tuple[float, float, float]:
    """For a step on a day from the 15th to the 30th of 40, in the first task: the shares of logs
    in which it is found, is found and given its own date, and is found on that very day.
    """
    found = dated = at_once = 0
    for _ in range(trials):
        start = int(rng.choice([d for d in range(14, 30) if world.weekend_volume or d % 7 < 5]))
        history = draw(rng, world, 40, (start, after))
        steps = find_steps(history, _busy(history))
        if step := next((s for s in steps if s.found_on >= start and s.tasks[:1] != (1,)), None):
            first_after = next(day for day in _busy(history) if day >= step.first_after)
            found += 1
            dated += first_after == start
            at_once += step.found_on == start
    return found / trials, dated / trials, at_once / trials
