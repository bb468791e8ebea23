"""A series' pooled measures: as a page, CSV and JSON."""

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from app.formats.charts.bars import Bar, bars
from app.store.published.models import get_model
from app.store.record.catalogue import get_series
from app.views.models.measures import DAYS, Measures, measures_of, measures_table
from app.web.attachments import csv_response
from app.web.context import Database
from app.web.drawing import Charts
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Comparisons and measures"])

#: Longer lists are cut on the page, and whole in the CSV and JSON.
_LISTED = 12
_CHARTED = 30


@router.get("/measures/{series_id}")
def measures_page(request: Request, charts: Charts, db: Database, series_id: str) -> HTMLResponse:
    series = get_series(db, series_id)
    found, questions = measures_of(db, series)
    shown = [
        Bar(
            g.name,
            "declined",
            g.declined.estimate,
            (g.declined.count + g.flagged.count) / g.declined.n,
        )
        for g in found.by_category[:_CHARTED]
    ]
    return render(
        request,
        "measures.html",
        series=series,
        model=get_model(db, series.model_id),
        found=found,
        prompts={question.id: question.prompt for question in questions},
        figure=charts.figure(lambda width: bars(shown, width)),
        DAYS=DAYS,
        LISTED=_LISTED,
    )


@router.get("/measures/{series_id}/measures.csv")
def measures_csv(db: Database, series_id: str) -> Response:
    found, _ = measures_of(db, get_series(db, series_id))
    return csv_response("measures.csv", *measures_table(found))


@api.get("/measures/{series_id}")
def measures(db: Database, series_id: str) -> Measures:
    """A series' last 30 days, pooled: categories, task types, symmetry, variation and stance.

    The days end with its last complete run. P-values are adjusted for the number of tests.
    """
    return measures_of(db, get_series(db, series_id))[0]
