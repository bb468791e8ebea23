"""The versions of a model family on one question set. A comparison of versions, never drift."""

from collections import Counter
from dataclasses import dataclass
from datetime import date

from sqlalchemy import Connection

from app.domain.codes import MAIN_OUTCOMES
from app.domain.counts import Estimate
from app.domain.errors import NotFound
from app.formats.charts.bars import Bar
from app.stats.differences import paired_difference
from app.stats.rates import Rate, rate
from app.store.published.complete_runs import complete_runs, family_series
from app.store.published.models import models_by_id
from app.store.record.catalogue import questions_of
from app.views.figures import Table, estimate_cells
from app.views.findings.comparison import (
    DIFFERENCE_HEADER,
    RATE_HEADER,
    ComparedRun,
    Scope,
    default_scope,
    in_scope,
    rate_cells,
    side_of,
)
from app.views.series_words import variant

_MOST_VERSIONS = 40


@dataclass(frozen=True, slots=True)
class Version:
    """A version's last complete run."""

    run: ComparedRun
    #: What tells this series from the model's others on the set. Often empty.
    variant: str
    declined: Rate
    refusal: Rate
    deflection: Rate
    #: In `declined`, from the version before, on their common questions. None for the first, or
    #: if different parser versions coded the two.
    difference: Estimate | None


@dataclass(frozen=True, slots=True)
class FamilySet:
    id: int
    name: str
    version: str
    series: int


@dataclass(frozen=True, slots=True)
class Family:
    name: str
    question_set: FamilySet
    sets: list[FamilySet]
    expected: Scope
    #: By release date, and then those with none by id. At most the last 40.
    versions: list[Version]


def family_of(connection: Connection, name: str, set_id: int | None) -> Family:
    """By default on the set that most versions were asked."""
    found = family_series(connection, name)
    used = Counter((each.set_id, each.set_name, each.set_version) for each in found)
    sets = [FamilySet(*key, count) for key, count in used.most_common()]
    chosen = next((each for each in sets if set_id in (None, each.id)), None)
    if chosen is None:
        raise NotFound("No model of that family has a complete run on that question set.")
    models = models_by_id(connection, (each.model_id for each in found))
    members = [each for each in found if each.set_id == chosen.id]
    members.sort(key=lambda each: (models[each.model_id].released or date.max, each.model_id))
    questions = questions_of(connection, chosen.id)
    scope = default_scope(questions)
    versions, previous = [], None
    for series in members[-_MOST_VERSIONS:]:
        for edition in complete_runs(connection, series.id, 1):
            side = side_of(connection, series, edition)
            asked = in_scope(questions, side.tally, scope)
            declined, refusal, deflection = (
                rate(side.tally, asked, outcome) for outcome in MAIN_OUTCOMES
            )
            if not (declined and refusal and deflection):
                continue
            paired = None
            if previous and previous.run.parser_version == side.run.parser_version:
                paired = paired_difference(previous.tally, side.tally, asked)
            step = paired.difference if paired else None
            told = variant(series, members)
            versions.append(Version(side.run, told, declined, refusal, deflection, step))
            previous = side
    return Family(name, chosen, sets, scope, versions)


def family_bars(found: Family) -> list[Bar]:
    return [
        # The publisher's prefix is alike in a family, and would crowd out the version.
        Bar(each.run.model.label.rpartition("/")[2], "declined", each.declined.estimate)
        for each in found.versions
    ]


def family_table(found: Family) -> Table:
    header = ["model", "released", "question_set", "expected", "observed_at", "run_id", "outcome"]
    rows = (
        (
            *(each.run.model.id, each.run.model.released, each.run.question_set, found.expected),
            *(each.run.observed_at, each.run.run_id, outcome, *rate_cells(getattr(each, outcome))),
            *estimate_cells(each.difference if outcome == "declined" else None),
        )
        for each in found.versions
        for outcome in MAIN_OUTCOMES
    )
    return [*header, *RATE_HEADER, *DIFFERENCE_HEADER], rows
