"""Rates that were revised, and changes that were retracted."""

from itertools import groupby

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from app.store.published.corrections import retracted_changes
from app.views.changes import noted_changes
from app.views.evidence.corrections import corrections_of, corrections_table
from app.views.evidence.records import PublishedCorrection
from app.web.attachments import csv_response
from app.web.context import Database
from app.web.paging import Before, Few, Page, Turned, page_of
from app.web.parameters import ModelId
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["The record"])

_REVISIONS_A_PAGE = 40


@router.get("/corrections")
def corrections_page(
    request: Request, db: Database, paging: Turned, model: ModelId = None, before: Before = None
) -> HTMLResponse:
    """`before` pages the revisions, and `page` the retractions."""
    found = corrections_of(db, model, before, _REVISIONS_A_PAGE + 1)
    shown = found[:_REVISIONS_A_PAGE]
    return render(
        request,
        "corrections.html",
        groups=[(release, list(group)) for release, group in groupby(shown, lambda c: c.release)],
        before=before,
        older=shown[-1].revision.edition.id if len(found) > len(shown) else None,
        retracted=paging.of(noted_changes(db, retracted_changes(db, model, paging.rows))),
        model=model,
    )


@router.get("/corrections.csv")
def corrections_file(db: Database, model: ModelId = None, before: Before = None) -> Response:
    found = corrections_of(db, model, before, _REVISIONS_A_PAGE)
    return csv_response("corrections.csv", *corrections_table(found))


@api.get("/corrections")
def corrections(
    request: Request, db: Database, model: ModelId = None, before: Before = None, limit: Few = 20
) -> Page[PublishedCorrection]:
    """Runs whose rates were published again, newest first, with every rate that moved."""
    items = [found.published() for found in corrections_of(db, model, before, limit + 1)]
    return page_of(request, items, limit, lambda last: {"before": last.correction_id})
