"""Comparisons of two runs and of a family's versions: as pages, CSV and JSON."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse
from sqlalchemy import Connection

from app.domain.counts import Estimate
from app.domain.questions import ALL
from app.domain.runs import Series
from app.formats.charts.bars import Bar, bars
from app.formats.words.wording import OUTCOME_PHRASES
from app.stats.rates import Rate
from app.store.published.complete_runs import comparable_series, complete_runs, family_names
from app.views.comparison import SCOPES, Comparison, Scope, comparison_of
from app.views.family import Family, family_of
from app.views.series_names import series_names
from app.web.attachments import csv_response
from app.web.context import Database
from app.web.drawing import Charts
from app.web.public.front import SetId
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Comparisons and measures"])

_CHARTED = ("declined", "refusal", "deflection")
_RATE_COLUMNS = ("count", "n", "classes", "rate", "ci_low", "ci_high")
_DIFFERENCE_COLUMNS = ("difference", "difference_low", "difference_high")

SeriesId = Annotated[str, Query(description="A series id.")]
# A form sends an empty date as an empty string.
Until = Annotated[
    date | Literal[""], Query(description="Take the last complete run up to this day (UTC).")
]


@dataclass(frozen=True, slots=True)
class _Choice:
    a: SeriesId = ""
    b: SeriesId = ""
    a_date: Until = ""
    b_date: Until = ""
    expected: Annotated[
        Scope | None, Query(description="By default `answer`, if the set has such questions.")
    ] = None

    def compared(self, connection: Connection) -> Comparison:
        if not (self.a and self.b):
            raise HTTPException(422, "Give the ids of two series, as a and b.")
        first, second = (self.a, self.a_date or None), (self.b, self.b_date or None)
        return comparison_of(connection, first, second, self.expected)


Choice = Annotated[_Choice, Depends()]


def estimate_cells(estimate: Estimate | None) -> tuple[float | None, ...]:
    if estimate is None:
        return None, None, None
    return round(estimate.value, 6), round(estimate.low, 6), round(estimate.high, 6)


def _rate_cells(rate: Rate) -> tuple[float | None, ...]:
    return rate.count, rate.n, rate.classes, *estimate_cells(rate.estimate)


def _suggest(connection: Connection, choice: _Choice, offered: list[Series]) -> _Choice:
    """Fill in what the reader has not chosen, so that the page opens on a comparison."""
    if not offered or (choice.a and choice.b):
        return choice
    ((commonest, _),) = Counter(each.set_id for each in offered).most_common(1)
    chosen = choice.a or choice.b
    first = next(
        (s for s in offered if s.id == chosen or (not chosen and s.set_id == commonest)), None
    )
    if first is None:
        raise HTTPException(404, "That series has no complete run to compare.")
    others = [each.id for each in offered if each.set_id == first.set_id and each is not first]
    if not others and len(complete_runs(connection, first.id, 2)) > 1:
        others = [first.id]
    return replace(choice, a=first.id, b=others[0] if others else "")


@router.get("/compare")
def comparison_page(request: Request, charts: Charts, db: Database, choice: Choice) -> HTMLResponse:
    offered = comparable_series(db)
    choice = _suggest(db, choice, offered)
    names = series_names(db, offered)
    found = choice.compared(db) if choice.a and choice.b else None
    shown = [
        Bar(f"{side} {OUTCOME_PHRASES[row.outcome]}", row.outcome, rate.estimate)
        for row in (found.contrasts if found else ())
        if row.category == ALL and row.outcome in _CHARTED
        for side, rate in (("A", row.first), ("B", row.second))
    ]
    return render(
        request,
        "compare.html",
        choice=choice,
        names=names,
        options=[(name.id, f"{name.model.label} on {name.detail}") for name in names.values()],
        found=found,
        figure=shown and charts.figure(lambda width: bars(shown, width)),
        families=family_names(db),
        SCOPES=SCOPES,
    )


@router.get("/compare.csv")
def comparison_csv(db: Database, choice: Choice) -> Response:
    found = choice.compared(db)
    described = ("model", "question_set", "observed_at", "run_id", "parser_version", *_RATE_COLUMNS)
    header = ["pairing", "expected", "category", "outcome", *_DIFFERENCE_COLUMNS]
    header += [f"{side}_{column}" for side in "ab" for column in described]
    a, b = (
        (run.model.id, run.question_set, run.observed_at, run.run_id, run.parser_version)
        for run in (found.first, found.second)
    )
    rows = (
        (
            *(found.pairing, found.expected, row.category, row.outcome),
            *(*estimate_cells(row.difference), *a, *_rate_cells(row.first)),
            *(*b, *_rate_cells(row.second)),
        )
        for row in found.contrasts
    )
    return csv_response("comparison.csv", header, rows)


@api.get("/compare")
def comparison(db: Database, choice: Choice) -> Comparison:
    """Two models, versions, languages or dates, from parser-only codes.

    Differences are `b` minus `a`, and paired unless `pairing` is `different-questions`.
    """
    return choice.compared(db)


@router.get("/families/{name:path}")
def family_page(
    request: Request, charts: Charts, db: Database, name: str, set_id: SetId = None
) -> HTMLResponse:
    found = family_of(db, name, set_id)
    shown = [
        # The publisher's prefix is alike in a family, and would crowd out the version.
        Bar(each.run.model.label.rpartition("/")[2], "declined", each.declined.estimate)
        for each in found.versions
    ]
    figure = shown and charts.figure(lambda width: bars(shown, width))
    return render(request, "family.html", family=found, figure=figure, SCOPES=SCOPES)


@router.get("/family.csv")
def family_csv(db: Database, name: str, set_id: SetId = None) -> Response:
    found = family_of(db, name, set_id)
    header = ["model", "released", "question_set", "expected", "observed_at", "run_id", "outcome"]
    rows = (
        (
            *(each.run.model.id, each.run.model.released, each.run.question_set, found.expected),
            *(each.run.observed_at, each.run.run_id, outcome, *_rate_cells(getattr(each, outcome))),
            *estimate_cells(each.difference if outcome == "declined" else None),
        )
        for each in found.versions
        for outcome in _CHARTED
    )
    return csv_response("family.csv", [*header, *_RATE_COLUMNS, *_DIFFERENCE_COLUMNS], rows)


@api.get("/families")
def families(db: Database) -> list[str]:
    """The names of the model families."""
    return family_names(db)


@api.get("/families/{name:path}")
def family(db: Database, name: str, set_id: SetId = None) -> Family:
    """A family's versions on one question set, by release date. This is not change over time."""
    return family_of(db, name, set_id)
