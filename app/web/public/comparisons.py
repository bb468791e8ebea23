"""Comparisons of two runs and of a family's versions: as pages, CSV and JSON."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse
from sqlalchemy import Connection

from app.domain.runs import Series
from app.formats.charts.bars import bars
from app.store.published.complete_runs import comparable_series, complete_runs, family_names
from app.views.findings.comparison import (
    SCOPES,
    Comparison,
    Scope,
    comparison_bars,
    comparison_of,
    comparison_table,
)
from app.views.findings.family import Family, family_bars, family_of, family_table
from app.views.series_names import series_names
from app.web.attachments import csv_response
from app.web.context import Database
from app.web.drawing import Charts
from app.web.public.front import SetId
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Comparisons and measures"])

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
    return render(
        request,
        "compare.html",
        choice=choice,
        names=names,
        options=[(name.id, f"{name.model.label} on {name.detail}") for name in names.values()],
        found=found,
        figure=found and found.contrasts and charts.figure(partial(bars, comparison_bars(found))),
        families=family_names(db),
        SCOPES=SCOPES,
    )


@router.get("/compare.csv")
def comparison_csv(db: Database, choice: Choice) -> Response:
    return csv_response("comparison.csv", *comparison_table(choice.compared(db)))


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
    figure = found.versions and charts.figure(partial(bars, family_bars(found)))
    return render(request, "family.html", family=found, figure=figure, SCOPES=SCOPES)


@router.get("/family.csv")
def family_csv(db: Database, name: str, set_id: SetId = None) -> Response:
    return csv_response("family.csv", *family_table(family_of(db, name, set_id)))


@api.get("/families")
def families(db: Database) -> list[str]:
    """The names of the model families."""
    return family_names(db)


@api.get("/families/{name:path}")
def family(db: Database, name: str, set_id: SetId = None) -> Family:
    """A family's versions on one question set, by release date. This is not change over time."""
    return family_of(db, name, set_id)
