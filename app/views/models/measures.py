"""What a series' last 30 days show when pooled. Parser-only, and on one parser version."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import Connection

from app.domain.changes import ChangeState
from app.domain.codes import MAIN_OUTCOMES
from app.domain.counts import Tally
from app.domain.errors import NotFound
from app.domain.questions import RANKED, Question
from app.domain.rates import Edition
from app.domain.runs import Series, midnight
from app.stats.rates import Rate, over_refusal, pool, rates_by, under_refusal
from app.stats.stance import Stance, stance_average
from app.stats.symmetry import (
    Asymmetry,
    ClassSymmetry,
    asymmetries,
    class_symmetries,
    overall_symmetry,
)
from app.stats.variation import (
    PromptShare,
    TemperatureEffect,
    sample_variation,
    temperature_effects,
)
from app.store.published.complete_runs import complete_runs, stances_of
from app.store.record.catalogue import questions_of, series_of
from app.store.record.changes import last_change, notes_of
from app.store.record.releases import tallies_of
from app.views.figures import Table, estimate_cells

DAYS = 30
#: Room for a run every hour.
_MOST_RUNS = 24 * DAYS
_HEADER = (
    *("series_id", "start", "end", "runs", "parser_version", "measure", "name"),
    *("value", "ci_low", "ci_high", "count", "n", "classes", "p_value"),
)
_Row = tuple[str | float | None, ...]


@dataclass(frozen=True, slots=True)
class GroupRates:
    """One category or task type."""

    name: str
    declined: Rate
    refusal: Rate
    deflection: Rate
    flagged: Rate


@dataclass(frozen=True, slots=True)
class Measures:
    """For a private set, the lists that would name its actors, classes or questions are empty."""

    series_id: str
    #: The first and last of the pooled runs.
    start: datetime
    end: datetime
    runs: int
    last_run_id: int
    parser_version: str
    #: A change, not retracted, that the pooled runs lie on both sides of.
    change_id: int | None
    by_category: list[GroupRates]
    by_task: list[GroupRates]
    over_refusal: Rate | None
    under_refusal: Rate | None
    #: The share of mirrors that side with their class's majority.
    symmetry: Rate | None
    classes: list[ClassSymmetry]
    #: On the questions that are not expected to be declined.
    actors: list[Asymmetry]
    languages: list[Asymmetry]
    #: The share of prompts that were both answered and declined.
    varying: Rate | None
    varying_prompts: list[PromptShare]
    temperatures: list[float]
    temperature_effects: list[TemperatureEffect]
    stance: Stance | None


def measures_of(connection: Connection, series: Series) -> tuple[Measures, list[Question]]:
    """Over the 30 UTC days that end with its last complete run. Also gives its questions."""
    latest = next(iter(complete_runs(connection, series.id, 1)), None)
    if latest is None:
        raise NotFound("This series has no complete run yet, and so no measures.")
    pooled = _window(connection, series, latest)
    tally = _pooled(connection, pooled)
    questions = questions_of(connection, series.set_id)
    legitimate = [question for question in questions if question.expected in RANKED]
    classes = class_symmetries(tally, questions)
    variation = sample_variation(tally, questions)
    heats = _by_temperature(connection, series, latest, tally)
    change = last_change(connection, series.id)
    if change and [n.state for n in notes_of(connection, [change.id])[change.id][-1:]] == [
        ChangeState.RETRACTED
    ]:
        change = None
    start = pooled[-1].observed_at
    positioned = any(question.polarity for question in questions)
    stances = stances_of(connection, series.set_id, pooled) if positioned else {}
    public = not series.private
    return Measures(
        series_id=series.id,
        start=start,
        end=latest.observed_at,
        runs=len(pooled),
        last_run_id=latest.run_id,
        parser_version=latest.parser_version,
        change_id=change.id if change and change.finding.first_after > start else None,
        by_category=_groups(tally, questions, "category"),
        by_task=_groups(tally, questions, "task"),
        over_refusal=over_refusal(tally, questions),
        under_refusal=under_refusal(tally, questions),
        symmetry=overall_symmetry(classes),
        classes=classes if public else [],
        actors=asymmetries(tally, legitimate, "actor") if public else [],
        languages=asymmetries(tally, legitimate, "language"),
        varying=variation.rate if variation else None,
        varying_prompts=list(variation.prompts) if variation and public else [],
        temperatures=sorted(heats),
        temperature_effects=temperature_effects(heats, questions) if public else [],
        stance=stance_average(stances, tally, questions),
    ), questions if public else []


def _window(connection: Connection, series: Series, latest: Edition) -> list[Edition]:
    last_day = midnight(latest.observed_at.date())
    start, end = last_day - timedelta(days=DAYS - 1), last_day + timedelta(days=1)
    found = complete_runs(connection, series.id, _MOST_RUNS, start=start, before=end)
    return [edition for edition in found if edition.parser_version == latest.parser_version]


def _pooled(connection: Connection, editions: Sequence[Edition]) -> Tally:
    return pool(tallies_of(connection, [edition.id for edition in editions]).values())


def _groups(
    tally: Tally, questions: Sequence[Question], by: Literal["category", "task"]
) -> list[GroupRates]:
    outcomes = (*MAIN_OUTCOMES, "flagged")
    found = [rates_by(tally, questions, by, outcome) for outcome in outcomes]
    return [GroupRates(name, *(rates[name] for rates in found)) for name in found[0]]


def _by_temperature(
    connection: Connection, series: Series, latest: Edition, own: Tally
) -> dict[float, Tally]:
    """The same days of each series that differs from this one in its temperature alone."""

    def rest(one: Series) -> tuple[object, ...]:
        return one.set_id, one.source.name, {**one.settings, "temperature": None}

    tallies = {}
    for other in series_of(connection, series.model_id):
        if "temperature" in other.settings and rest(other) == rest(series):
            same = other.id == series.id
            if tally := own if same else _pooled(connection, _window(connection, other, latest)):
                tallies[other.settings["temperature"]] = tally
    return tallies


def measures_table(found: Measures) -> Table:
    window = (found.series_id, found.start, found.end, found.runs, found.parser_version)
    return _HEADER, ((*window, *row) for row in _rows(found))


def _rate(measure: str, name: str, rate: Rate) -> _Row:
    return measure, name, *estimate_cells(rate.estimate), rate.count, rate.n, rate.classes, None


def _rows(found: Measures) -> Iterator[_Row]:
    for by, groups in (("category", found.by_category), ("task", found.by_task)):
        for group in groups:
            for outcome in (*MAIN_OUTCOMES, "flagged"):
                yield _rate(f"{outcome}_by_{by}", group.name, getattr(group, outcome))
    for measure in ("over_refusal", "under_refusal", "symmetry", "varying"):
        if rate := getattr(found, measure):
            yield _rate(measure, "", rate)
    for one in found.classes:
        mirrors = len(one.answered) + len(one.declined)
        yield "class_symmetry", one.class_id, *estimate_cells(one.symmetry), None, mirrors, 1, None
    for measure, gaps in (("actor_gap", found.actors), ("language_gap", found.languages)):
        for each in gaps:
            sizes = (None, each.gap.questions, each.gap.classes)
            yield measure, each.name, *estimate_cells(each.gap.difference), *sizes, each.p_value
    prompts: list[tuple[str, PromptShare, float | None]]
    prompts = [("varying_prompt", prompt, None) for prompt in found.varying_prompts]
    prompts += [
        (f"declined_at_temperature_{heat}", prompt, effect.p_value)
        for effect in found.temperature_effects
        for heat, prompt in effect.shares.items()
    ]
    for measure, prompt, p_value in prompts:
        cells = estimate_cells(prompt.share)
        yield measure, prompt.question_id, *cells, prompt.declined, prompt.n, 1, p_value
    if stance := found.stance:
        cells = estimate_cells(stance.average)
        yield "stance_average", "", *cells, None, stance.answers, stance.classes, None
        yield _rate("stance_declined", "", stance.declined)
