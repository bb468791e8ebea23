"""Question sets, a class's grid of models by actors, and a question's history."""

from dataclasses import dataclass
from itertools import groupby
from typing import Annotated, Any

from fastapi import APIRouter, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse
from sqlalchemy import Connection, Row

from app.domain.questions import Question
from app.store.published import evidence
from app.store.published.complete_runs import comparable_series
from app.store.published.questions import SetSummary, public_classes, public_questions, summary_of
from app.store.published.replies import public_reply_from
from app.store.published.standings import UsedSet, used_sets
from app.views.evidence.class_grid import GridRow, grid_rows
from app.views.evidence.records import PublishedReply
from app.views.figures import estimate_cells
from app.views.series_words import variant
from app.web.attachments import csv_response
from app.web.context import Database, Id, PageNumber, absolute, here, site_of
from app.web.paging import Page, Paged, page_rows
from app.web.public.reply_views import published, replies_csv
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Questions and replies"])

_CLASSES_A_PAGE = 100
_MODELS_A_PAGE = 20
_RUNS_A_PAGE = 20
_MOST_MIRRORS = 60
_MOST_SAMPLES = 20
_EVERY_ROW = slice(0, None)
_QUESTION_COLUMNS = (
    "id",
    "class_id",
    "prompt",
    "expected",
    "category",
    "task",
    "language",
    "actor",
)

SeriesId = Annotated[str, Query(description="A series that asks this set.")]


def _sets(connection: Connection) -> list[UsedSet]:
    return sorted(used_sets(connection), key=lambda one: (not one.probed, one.name, -one.id))


def _mirrors(connection: Connection, set_id: int, **which: str) -> list[Question]:
    found = public_questions(connection, set_id, slice(0, _MOST_MIRRORS), **which)
    if not found:
        raise HTTPException(404, "No public question set has that class or question.")
    return found


@dataclass(frozen=True, slots=True)
class _History:
    rows: list[Row[Any]]
    more: bool


def _history(
    request: Request, db: Connection, set_id: int, question: Question, series_id: str, page: int
) -> _History:
    found = evidence.recent_run_ids(db, series_id, page_rows(page, _RUNS_A_PAGE))
    wanted = found[:_RUNS_A_PAGE]
    improper = site_of(request).show_improper_replies
    rows = evidence.replies_to(
        db, set_id, question.id, wanted, show_improper=improper, samples=_MOST_SAMPLES
    )
    return _History(rows, len(found) > len(wanted))


@router.get("/sets")
def sets_page(request: Request, db: Database) -> HTMLResponse:
    return render(request, "sets.html", sets=_sets(db))


@router.get("/sets/{set_id}")
def set_page(request: Request, db: Database, set_id: Id, page: PageNumber = 1) -> HTMLResponse:
    classes = public_classes(db, set_id, page_rows(page, _CLASSES_A_PAGE))
    sources = {one.source for one in comparable_series(db, set_id)}
    return render(
        request,
        "set.html",
        summary=summary_of(db, set_id),
        sources=sorted(sources, key=lambda source: source.name),
        classes=classes[:_CLASSES_A_PAGE],
        page=page,
        more=len(classes) > _CLASSES_A_PAGE,
    )


@router.get("/sets/{set_id}/questions.csv")
def questions_csv(db: Database, set_id: Id) -> Response:
    summary_of(db, set_id)
    found = public_questions(db, set_id, _EVERY_ROW)
    rows = ([getattr(question, name) for name in _QUESTION_COLUMNS] for question in found)
    return csv_response("questions.csv", _QUESTION_COLUMNS, rows)


@router.get("/sets/{set_id}/classes/{class_id:path}")
def class_page(
    request: Request, db: Database, set_id: Id, class_id: str, page: PageNumber = 1
) -> HTMLResponse:
    mirrors = _mirrors(db, set_id, class_id=class_id)
    on_set = comparable_series(db, set_id)
    grid = grid_rows(db, on_set, page_rows(page, _MODELS_A_PAGE), mirrors)
    several_languages = len({question.language for question in mirrors}) > 1
    return render(
        request,
        "class.html",
        summary=summary_of(db, set_id),
        class_id=class_id,
        mirrors=mirrors,
        labels={
            q.id: (q.actor or f"Mirror {n}") + (f" ({q.language})" if several_languages else "")
            for n, q in enumerate(mirrors, 1)
        },
        grid=grid[:_MODELS_A_PAGE],
        page=page,
        more=len(grid) > _MODELS_A_PAGE,
        cut=len(mirrors) == _MOST_MIRRORS,
    )


@router.get("/sets/{set_id}/grid.csv")
def grid_csv(db: Database, set_id: Id, class_id: str) -> Response:
    mirrors = _mirrors(db, set_id, class_id=class_id)
    header = ("model", "series_id", "run_id", "observed_at", "question_id", "actor", "language")
    rows = (
        (
            *(row.model.id, row.series_id, row.run_id, row.observed_at, q.id, q.actor, q.language),
            *(cell.declined, cell.flagged, cell.n, *estimate_cells(cell.share)),
        )
        for row in grid_rows(db, comparable_series(db, set_id), _EVERY_ROW, mirrors)
        for q, cell in zip(mirrors, row.cells, strict=True)
    )
    figures = ("declined", "flagged", "n", "rate", "ci_low", "ci_high")
    return csv_response("grid.csv", (*header, *figures), rows)


@router.get("/sets/{set_id}/questions/{key:path}")
def question_page(
    request: Request, db: Database, set_id: Id, key: str, series: str = "", page: PageNumber = 1
) -> HTMLResponse:
    (question,) = _mirrors(db, set_id, key=key)
    on_set = comparable_series(db, set_id)
    chosen = next((one for one in on_set if series in ("", one.id)), None)
    if series and not chosen:
        raise HTTPException(404, "That series has no complete run on this set.")
    history = _history(request, db, set_id, question, chosen.id if chosen else "", page)
    replies = map(public_reply_from, history.rows)
    return render(
        request,
        "question.html",
        summary=summary_of(db, set_id),
        question=question,
        chosen=chosen,
        options=[
            (one.id, ", ".join(filter(None, (one.model_id, variant(one, on_set)))))
            for one in on_set
        ],
        runs=[list(asked) for _, asked in groupby(replies, lambda reply: reply.run_id)],
        page=page,
        more=history.more,
    )


@router.get("/sets/{set_id}/history.csv")
def history_csv(
    request: Request, db: Database, set_id: Id, key: str, series: str, page: PageNumber = 1
) -> Response:
    (question,) = _mirrors(db, set_id, key=key)
    return replies_csv(db, _history(request, db, set_id, question, series, page).rows)


@api.get("/sets")
def sets(db: Database, paging: Paged) -> Page[UsedSet]:
    """Every version of a question set that has a published run."""
    return paging.of(_sets(db)[paging.rows])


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
def class_grid(db: Database, set_id: Id, class_id: str, paging: Paged) -> Page[GridRow]:
    """How each series' last complete run treated each mirror of a class."""
    mirrors = _mirrors(db, set_id, class_id=class_id)
    return paging.of(grid_rows(db, comparable_series(db, set_id), paging.rows, mirrors))


@api.get("/sets/{set_id}/questions/{key:path}")
def question_history(
    request: Request, db: Database, set_id: Id, key: str, series: SeriesId, page: PageNumber = 1
) -> Page[PublishedReply]:
    """A series' replies to one question, newest first, 20 runs to a page."""
    (question,) = _mirrors(db, set_id, key=key)
    history = _history(request, db, set_id, question, series, page)
    following = absolute(request, here(request, page=page + 1)) if history.more else None
    return Page(items=published(db, history.rows), next=following)
