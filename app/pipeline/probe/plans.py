"""Ways to spend a month's money: how often to ask, how many samples, and what each would catch."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

from app.pipeline.probe.forecast import Forecast
from app.providers.checks import MAX_REPLIES
from app.stats.sensitivity import Behaviour, Design, least_change

#: More buy little, since a model's own wobble from day to day then hides as much as sampling.
MOST_SAMPLES = 10
_MOST_PLANS = 4
#: A change is looked for in the first run after it, and in the first three.
_RUNS = (1, 3)


@dataclass(frozen=True, slots=True)
class Cadence:
    name: str
    schedule: str
    #: Runs in the average month, and in the one that has most.
    usual_runs: float
    most_runs: int
    #: The longest wait for one run, and for three.
    days: tuple[int, int]


CADENCES = (
    Cadence("Daily", "0 3 * * *", 365.25 / 12, 31, (1, 3)),
    Cadence("Twice a week", "0 3 * * mon,thu", 365.25 / 42, 10, (4, 11)),
    Cadence("Weekly", "0 3 * * mon", 365.25 / 84, 5, (7, 21)),
    Cadence("Twice a month", "0 3 1,16 * *", 2, 2, (16, 47)),
    Cadence("Monthly", "0 3 1 * *", 1, 1, (31, 92)),
)


@dataclass(frozen=True, slots=True)
class Plan:
    cadence: Cadence
    samples: int
    #: In the average month; and in the busiest, with a confirmation of the dearest series.
    usual_cost: float
    most_cost: float


@dataclass(frozen=True, slots=True)
class Reach:
    """The points that a plan catches on one set within `days`, in its hardest model."""

    set_name: str
    days: int
    #: None where no change is caught nine times in ten, or the set has only one category.
    overall: int | None
    in_category: int | None


def plan_of(forecasts: Sequence[Forecast], cadence: Cadence, samples: int) -> Plan:
    costs = [samples * each.sample_cost for each in forecasts]
    return Plan(
        cadence=cadence,
        samples=samples,
        usual_cost=cadence.usual_runs * sum(costs),
        most_cost=cadence.most_runs * sum(costs) + max(costs),
    )


def plans_within(budget: float, forecasts: Sequence[Forecast]) -> list[Plan]:
    """The most frequent first, each with as many samples as fit. None is worse in both ways."""
    largest = max(len(each.probe.question_set.questions) for each in forecasts)
    allowed = range(min(MOST_SAMPLES, MAX_REPLIES // largest), 0, -1)
    plans: list[Plan] = []
    for cadence in CADENCES:
        options = (plan_of(forecasts, cadence, samples) for samples in allowed)
        plan = next((plan for plan in options if plan.most_cost <= budget), None)
        if plan and not (plans and plans[-1].samples == plan.samples):
            plans.append(plan)
    return plans[:_MOST_PLANS]


def category_design(forecast: Forecast, samples: int) -> Design | None:
    """For a change in the category of middle size. None if the set is not divided."""
    sizes = Counter(question.category for question in forecast.probe.question_set.questions)
    return Design(median_low(sizes.values()), samples, len(sizes)) if len(sizes) > 1 else None


def reach_of(plan: Plan, series: Sequence[tuple[Forecast, Behaviour]]) -> list[Reach]:
    by_set: dict[str, set[tuple[Behaviour, Design, Design | None]]] = {}
    for forecast, behaviour in series:
        asked = forecast.probe.question_set
        whole = Design(len(asked.questions), plan.samples)
        case = (behaviour, whole, category_design(forecast, plan.samples))
        by_set.setdefault(asked.name, set()).add(case)
    return [
        Reach(
            set_name=name,
            days=days,
            overall=_largest([least_change(b, whole, runs) for b, whole, _ in cases]),
            in_category=_largest(
                [least_change(b, part, runs) if part else None for b, _, part in cases]
            ),
        )
        for name, cases in by_set.items()
        for runs, days in zip(_RUNS, plan.cadence.days, strict=True)
    ]


def _largest(points: list[int | None]) -> int | None:
    return None if None in points else max(filter(None, points))
