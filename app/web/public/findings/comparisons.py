"""Two runs side by side: as a page, files and JSON."""

from collections import Counter
from dataclasses import dataclass, replace
from datetime import date
from functools import partial
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse
from sqlalchemy import Connection

from app.domain.errors import BadQuery, NotFound
from app.domain.rates import Facet
from app.domain.runs import Series
from app.store.published.complete_runs import comparable_series, complete_runs, family_names
from app.store.published.timelines import kinds_of
from app.views.findings.archive import archive_of
from app.views.findings.comparison import Choice, Comparison, Scope, comparison_of
from app.views.findings.comparison_words import (
    comparison_takeaway,
    language_name,
    replies_behind,
    side_names,
)
from app.views.findings.takeaway import Takeaway
from app.views.series_words import series_names
from app.web.attachments import csv_response
from app.web.context import Database
from app.web.drawing import Charts
from app.web.paging import TurnedLong
from app.web.parameters import Blank
from app.web.public.findings.takeaways import AsCited, add_takeaways
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Comparisons and measures"])

SeriesId = Annotated[str, Query(description="A series id.")]
Until = Annotated[
    date | None, Blank, Query(description="Take the last complete run up to this day (UTC).")
]
Language = Annotated[str | None, Blank, Query(description="Count one language, such as `zh`.")]


@dataclass(frozen=True, slots=True)
class _Choice(Choice):
    a: SeriesId = ""
    b: SeriesId = ""
    a_date: Until = None
    b_date: Until = None
    a_language: Language = None
    b_language: Language = None
    expected: Annotated[
        Scope | None, Blank, Query(description="By default, the kind that the set is ranked on.")
    ] = None
    topic: Annotated[str | None, Blank, Query(description="Count one category.")] = None


Chosen = Annotated[_Choice, Depends()]


@api.get("/compare")
def comparison(db: Database, vintage: AsCited, choice: Chosen) -> Comparison:
    """Two models, versions, languages or dates, from parser-only codes.

    Differences are `b` minus `a`, and paired unless `pairing` is `different-questions`.
    """
    if not (choice.a and choice.b):
        raise BadQuery("Give the ids of two series, as a and b.")
    return comparison_of(db, vintage, choice)


def _takeaway(db: Database, vintage: AsCited, choice: Chosen) -> Takeaway:
    return comparison_takeaway(comparison(db, vintage, choice), choice, vintage)


add_takeaways(router, ["/compare"], _takeaway, table_at="/compare.csv")


@router.get("/archive/{series_id}")
def archive_page(
    request: Request, db: Database, series_id: str, paging: TurnedLong
) -> HTMLResponse:
    found = archive_of(db, series_id)
    return render(
        request,
        "findings/archive.html",
        found=found,
        rows=paging.cut(found.rows),
        behind=replies_behind,
    )


@router.get("/archive/{series_id}/archive.csv")
def archive_csv(db: Database, series_id: str) -> Response:
    return csv_response("archive.csv", *archive_of(db, series_id).table())


def _suggest(
    connection: Connection, choice: _Choice, offered: list[Series], set_id: int | None
) -> _Choice:
    """Fill in what the reader has not chosen, so that the page opens on a comparison."""
    if not offered or (choice.a and choice.b):
        return choice
    sizes = Counter(each.set_id for each in offered)
    set_id = set_id if set_id in sizes else sizes.most_common(1)[0][0]
    chosen = choice.a or choice.b
    first = next(
        (s for s in offered if s.id == chosen or (not chosen and s.set_id == set_id)), None
    )
    if first is None:
        raise NotFound("That series has no complete run to compare yet.")
    others = [each.id for each in offered if each.set_id == first.set_id and each is not first]
    languages = sorted(
        {kind[Facet.LANGUAGE] for kind in kinds_of(connection, [first.set_id])} - {""}
    )
    if choice.a_language != choice.b_language:
        return replace(choice, a=first.id, b=first.id)
    if others or len(complete_runs(connection, first.id, 2)) > 1:
        return replace(choice, a=first.id, b=others[0] if others else first.id)
    if languages[1:]:
        one, other = languages[:2]
        return replace(choice, a=first.id, b=first.id, a_language=one, b_language=other)
    return replace(choice, a=first.id, b="")


@router.get("/compare")
def comparison_page(
    request: Request,
    charts: Charts,
    db: Database,
    vintage: AsCited,
    choice: Chosen,
    set_id: Annotated[int | None, Query(alias="set", ge=1, lt=10**18)] = None,
) -> HTMLResponse:
    offered = comparable_series(db)
    found, problem = None, None
    try:
        choice = _suggest(db, choice, offered, set_id)
        found = comparison_of(db, vintage, choice) if choice.a and choice.b else None
    except NotFound as error:
        problem = str(error)
    names = series_names(db, offered)
    sides = [[s.set_id for s in offered if s.id == chosen] for chosen in (choice.a, choice.b)]
    kinds = [kinds_of(db, set_ids) for set_ids in sides]
    languages = [sorted({kind[Facet.LANGUAGE] for kind in own} - {""}) for own in kinds]
    counted = (k for k in kinds[0] if not found or found.expected in ("all", k[Facet.EXPECTED]))
    takeaway = found and comparison_takeaway(found, choice, vintage)
    return render(
        request,
        "findings/compare.html",
        choice=choice,
        names=names,
        options=[(name.id, f"{name.model.short} on {name.detail}") for name in names.values()],
        languages=[[(tag, language_name(tag)) for tag in own] for own in languages],
        topics=sorted({kind[Facet.CATEGORY] for kind in counted}),
        expectations={kind[Facet.EXPECTED] for kind in kinds[0]},
        problem=problem,
        found=found,
        sides=found and side_names(found),
        behind=found and partial(replies_behind, found, vintage.number),
        vintage=vintage,
        takeaway=takeaway,
        figure=takeaway and charts.figure_of(takeaway.picture),
        families=family_names(db),
    )
