"""Question sets, a class's grid of models by actors, and a question's history."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse

from app.domain.questions import Question
from app.store.published.questions import SetSummary, public_questions, summary_of
from app.store.published.standings import UsedSet
from app.views.evidence.questions import (
    GridRow,
    class_view,
    question_view,
    questions_table,
    set_view,
    sets_of,
)
from app.views.evidence.records import PublishedReply
from app.views.paging import Paging
from app.web.attachments import csv_response
from app.web.context import Database, Id, Improper, absolute, here
from app.web.paging import Page, Paged, Turned, TurnedLong
from app.web.parameters import ForExcel
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Questions and replies"])

SeriesId = Annotated[str, Query(min_length=1, description="A series that asks this set.")]


@router.get("/sets")
def sets_page(request: Request, db: Database) -> HTMLResponse:
    return render(request, "sets.html", sets=sets_of(db))


@router.get("/sets/{set_id}")
def set_page(request: Request, db: Database, set_id: Id, paging: TurnedLong) -> HTMLResponse:
    return render(request, "set.html", view=set_view(db, set_id, paging))


@router.get("/sets/{set_id}/questions.csv")
def questions_csv(db: Database, set_id: Id, excel: ForExcel = False) -> Response:
    return csv_response("questions.csv", *questions_table(db, set_id), excel=excel)


@router.get("/sets/{set_id}/classes/{class_id:path}")
def class_page(
    request: Request, db: Database, set_id: Id, class_id: str, paging: Turned
) -> HTMLResponse:
    return render(request, "class.html", view=class_view(db, set_id, class_id, paging))


@router.get("/sets/{set_id}/grid.csv")
def grid_csv(db: Database, set_id: Id, class_id: str) -> Response:
    return csv_response("grid.csv", *class_view(db, set_id, class_id, Paging(size=10**9)).table())


@router.get("/sets/{set_id}/questions/{key:path}")
def question_page(
    request: Request,
    db: Database,
    set_id: Id,
    key: str,
    paging: Turned,
    improper: Improper,
    series: str = "",
    model: str = "",
) -> HTMLResponse:
    view = question_view(db, set_id, key, series, paging, model_id=model, show_improper=improper)
    return render(request, "question.html", view=view)


@router.get("/sets/{set_id}/history.csv")
def history_csv(
    db: Database,
    set_id: Id,
    key: str,
    series: SeriesId,
    paging: Turned,
    improper: Improper,
    excel: ForExcel = False,
) -> Response:
    view = question_view(db, set_id, key, series, paging, show_improper=improper)
    return csv_response("replies.csv", *view.files.table(), excel=excel)


@api.get("/sets")
def sets(db: Database, paging: Paged) -> Page[UsedSet]:
    """Every version of a question set that has a published run."""
    return paging.of(sets_of(db)[paging.rows])


@api.get("/sets/{set_id}")
def question_set(db: Database, set_id: Id) -> SetSummary:
    """One version of a question set."""
    return summary_of(db, set_id)


@api.get("/sets/{set_id}/questions")
def questions(db: Database, set_id: Id, paging: Paged) -> Page[Question]:
    """A set's questions. A private set has none to show."""
    summary_of(db, set_id)
    return paging.of(public_questions(db, set_id, paging.rows))


@api.get("/sets/{set_id}/classes/{class_id:path}")
def class_grid(db: Database, set_id: Id, class_id: str, paged: Paged) -> Page[GridRow]:
    """How each series' last complete run treated each mirror of a class."""
    grid = class_view(db, set_id, class_id, paged.paging).grid
    return paged.turn(grid.items, more=grid.more)


@api.get("/sets/{set_id}/questions/{key:path}")
def question_history(
    request: Request,
    db: Database,
    set_id: Id,
    key: str,
    series: SeriesId,
    paging: Turned,
    improper: Improper,
) -> Page[PublishedReply]:
    """A series' replies to one question, newest first, 20 runs to a page."""
    view = question_view(db, set_id, key, series, paging, show_improper=improper)
    following = absolute(request, here(request, page=paging.number + 1))
    return Page(items=view.files.published(), next=following if view.runs.more else None)
