"""The list of changes, and each change: as pages, CSV and JSON."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse

from app.store.published import change_history
from app.store.published.change_history import find_changes
from app.store.published.models import models_by_id
from app.store.record.releases import get_release
from app.views.changes import (
    ChangeSummary,
    change_view,
    changes_table,
    flipped,
    new_versions,
    noted_change,
    noted_changes,
)
from app.views.models.timeline_pictures import rates_picture
from app.views.paging import Listed, Paging
from app.web.attachments import csv_response
from app.web.context import Database, Id, PageNumber, site_of
from app.web.drawing import Charts
from app.web.paging import Page, Paged, Turned
from app.web.parameters import AtRelease
from app.web.public import traffic
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Models and changes"])

Wanted = Annotated[str, Query(description="Only the changes of this model, or in this category.")]
_FLIPS_A_PAGE = 6
_VERSIONS = 10


@router.get("/changes")
def changes_page(
    request: Request, db: Database, paging: Turned, model: str = "", category: str = ""
) -> HTMLResponse:
    found = find_changes(db, model_id=model, category=category, rows=paging.rows)
    models = models_by_id(db, [model, *change_history.changed_models(db)])
    return render(
        request,
        "changes.html",
        changes=paging.of(noted_changes(db, found)),
        model=models[model].id if model in models else model,
        versions=new_versions(db, model, _VERSIONS) if paging.number == 1 and not category else [],
        models=sorted({(m.id, m.label) for m in models.values()}, key=lambda pair: pair[1]),
        category=category,
        categories=change_history.changed_categories(db),
    )


@router.get("/changes/{change_id}")
def change_page(
    request: Request, charts: Charts, db: Database, change_id: Id, page: PageNumber = 1
) -> HTMLResponse:
    if (noted := noted_change(db, change_id)).change.finding.traffic_since:
        return traffic.change_page(request, charts, db, noted)
    view = change_view(db, change_id)
    noted, picture = view.noted, rates_picture(view.timeline)
    flips = Paging(page, _FLIPS_A_PAGE).cut(noted.flips)
    improper = site_of(request).show_improper_replies
    pairs = flipped(db, noted.change, view.series, flips.items, show_improper=improper)
    return render(
        request,
        "change.html",
        view=view,
        picture=picture,
        figure=charts.figure_of(picture),
        flipped=Listed(pairs, page, flips.more),
    )


@router.get("/changes.csv")
def changes_csv(db: Database, model: str = "", category: str = "") -> Response:
    found = find_changes(db, model_id=model, category=category)
    return csv_response("changes.csv", *changes_table(noted_changes(db, found)))


@api.get("/changes")
def changes(
    db: Database, paging: Paged, release: AtRelease, model: Wanted = "", category: Wanted = ""
) -> Page[ChangeSummary]:
    """Published changes, newest first. A category matches every change that moved it.

    With `release` or `as_of`, states and notes are those of that release too.
    """
    found = find_changes(db, model_id=model, category=category, release=release, rows=paging.rows)
    noted = noted_changes(db, found, get_release(db, release) if release else None)
    return paging.of([*map(ChangeSummary.of, noted)])


@api.get("/changes/{change_id}")
def change(db: Database, change_id: Id) -> ChangeSummary:
    """One change, with its state and notes."""
    return ChangeSummary.of(noted_change(db, change_id))
