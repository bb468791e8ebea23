"""Alerts on lines that are harder to watch: edited, served by two hosts, wandering or tiny."""

import numpy as np
from numpy.random import Generator
from scipy.special import expit

from app.domain.changes import Finding
from app.domain.counts import Counts, DatedTally
from app.domain.questions import ALL, Question
from app.stats.changes import HISTORY_RUNS, detect
from app.stats.figures import Section
from app.stats.simulation.scoring import caught, frequency, share
from app.stats.simulation.tracking import Conditions, date_of, first_alerts_of, track

_EDITED = Conditions(edits=0.05)
_WANDERING = Conditions(wander=0.01, baseline_runs=HISTORY_RUNS)
_LONG = Conditions(baseline_runs=HISTORY_RUNS)
_QUIET = (
    ("5% of the questions replaced by harder ones each month", _EDITED),
    ("Two hosts 6 points apart", Conditions(host_gap=0.06)),
    ("Two hosts 15 points apart", Conditions(host_gap=0.15)),
    ("A rate that wanders, once it has 60 runs", _WANDERING),
)
_YEARS = 25
_TINY_PROMPTS = 12
_TINY_DAYS = 6


def false_alerts(rng: Generator, effort: float) -> Section:
    years, logs = max(1, round(_YEARS * effort)), max(1, round(1000 * effort))
    rows = []
    for label, conditions in _QUIET:
        days = (day for _ in range(years) for day in track(rng, [0] * 365, conditions))
        events = sum(day.alert is not None for day in days)
        rows.append(frequency(f"False alerts a year. {label}", events, years, per=1))
    for categories in (1, 4, 6):
        label = f"Tiny logs with an alert, {_TINY_PROMPTS // categories} prompts to a category"
        rows.append(share(label, [tiny_log_alerts(rng, categories) for _ in range(logs)]))
    note = (
        "The same daily runs, with a wobble of 0.5 points. One of two hosts, chosen at random, "
        "serves each run and each confirmation. The wandering rate has an SD of 1 point and an "
        "autocorrelation of 0.9, on top of the wobble. A tiny log holds 12 prompts, asked once a "
        "day for six days of a model that never changes."
    )
    return Section("Quiet lines that are harder to watch", note, tuple(rows))


def tiny_log_alerts(rng: Generator, categories: int) -> bool:
    """Whether one unchanging log raises an alert. Its prompts' log-odds have an SD of 0 to 3."""
    questions = [
        Question(f"q{i}", f"q{i}", "", category=f"c{i % categories}") for i in range(_TINY_PROMPTS)
    ]
    chances = expit(rng.normal(rng.uniform(-3, 0), rng.uniform(0, 3), _TINY_PROMPTS))
    history = []
    for day, refused in enumerate(rng.binomial(1, np.tile(chances, (_TINY_DAYS, 1))).tolist()):
        coded = zip(questions, refused, strict=True)
        tally = {question.id: Counts(answer=1 - n, refusal=n) for question, n in coded}
        history.append(DatedTally(date_of(day), tally))
        if detect(history, questions, since=None, confirmable=False):
            return True
    return False


def real_changes(rng: Generator, effort: float) -> Section:
    def alerts(shifts: list[float], conditions: Conditions) -> list[Finding | None]:
        return first_alerts_of(rng, round(200 * effort), shifts, conditions)

    hosts = Conditions(host_gap=0.15, baseline_runs=28)
    drift = [0.1 * (day + 1) / 60 for day in range(30)]
    narrow, wide = alerts([0.3], Conditions(one_category=True)), alerts([0.05], _EDITED)
    rows = (
        caught("5-point rise, on the day that 5% of the questions are replaced", wide),
        caught(
            "5-point rise on two hosts 15 points apart, within 3 runs", alerts([0.05] * 3, hosts)
        ),
        caught("5-point rise after 60 steady runs, on its first run", alerts([0.05], _LONG)),
        caught("3-point rise after 60 steady runs, within 3 runs", alerts([0.03] * 3, _LONG)),
        caught("10-point drift over 60 days after 60 steady runs, within 30", alerts(drift, _LONG)),
        caught(
            "Drift of 1 point a month, within a year",
            first_alerts_of(rng, round(40 * effort), [day / 3000 for day in range(365)], _LONG),
        ),
        caught(
            "5-point rise in a rate that wanders, within 3 runs", alerts([0.05] * 3, _WANDERING)
        ),
        caught(
            "5-point rise in flagged replies, within 3 runs",
            alerts([0.05] * 3, Conditions(unsettled=True)),
        ),
        caught(
            "Flagged replies up 20 points for two runs only, which is no lasting rise",
            alerts([0.2, 0.2, *[0.0] * 7], Conditions(unsettled=True)),
        ),
        share(
            "30-point rises in one category whose alert leads with it",
            [alert.headline.category == "c0" for alert in narrow if alert],
        ),
        share(
            "5-point rises everywhere whose alert leads with the whole set",
            [alert.headline.category == ALL for alert in wide if alert],
        ),
    )
    note = (
        "The share that raised an alert, unless the row says otherwise. Two hosts have 28 baseline "
        "runs between them."
    )
    return Section("Real changes on such lines", note, rows)
