"""Search prompts and replies."""

import re
from dataclasses import dataclass
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row

from app.domain.questions import Question
from app.formats.words.highlights import pieces
from app.store.published import search
from app.store.published.evidence import replies_by_id
from app.store.published.models import list_models
from app.store.published.replies import public_reply_from
from app.views.evidence.records import PublishedReply
from app.web.context import Database, PageNumber, absolute, here, site_of
from app.web.paging import page_rows
from app.web.public.reply_views import published, replies_csv
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Questions and replies"])

LONGEST_PHRASE = 200
_RESULTS = 20
_CONTEXT = 160
_MODELS_OFFERED = 1000


@dataclass(frozen=True, slots=True)
class _Search:
    q: Annotated[
        str, Query(max_length=LONGEST_PHRASE, description="A word or phrase, in any letter case.")
    ] = ""
    model: Annotated[str, Query(description="Only this model's replies.")] = ""
    before: Annotated[
        int | None, Query(ge=1, lt=10**18, description="Only runs stored before this one.")
    ] = None
    page: PageNumber = 1


Search = Annotated[_Search, Depends()]


@dataclass(frozen=True, slots=True)
class _Found:
    questions: list[tuple[int, Question]]
    replies: list[Row[Any]]
    more: bool
    #: The `before` that searches the next window of runs.
    older: int | None


class FoundQuestion(BaseModel):
    set_id: int
    question: Question


class SearchResults(BaseModel):
    questions: list[FoundQuestion] = Field(description="The first 20, on the first page only.")
    items: list[PublishedReply]
    next: str | None = Field(description="More results, or older runs to search. Null at the end.")


def _find(request: Request, db: Connection, asked: _Search) -> _Found:
    phrase = asked.q.strip()
    if not phrase:
        return _Found([], [], False, None)
    improper = site_of(request).show_improper_replies
    window = search.window_of(db, asked.model, asked.before)
    rows = page_rows(asked.page, _RESULTS)
    ids = search.matching_replies(db, phrase, window, rows, show_improper=improper)
    first = asked.page == 1 and asked.before is None
    return _Found(
        search.matching_questions(db, phrase, _RESULTS) if first else [],
        replies_by_id(db, ids[:_RESULTS], show_improper=improper),
        len(ids) > _RESULTS,
        window.run_ids[-1] if window.more else None,
    )


def _excerpt(text: str, phrase: str) -> list[tuple[str, bool]]:
    """The first match and its surroundings."""
    pattern = re.sub(search.ANY_APOSTROPHE, search.ANY_APOSTROPHE, re.escape(phrase.strip()))
    start, end = found.span() if (found := re.search(pattern, text, re.I)) else (0, 0)
    left, right = max(0, start - _CONTEXT), end + _CONTEXT
    around = pieces(text[left:right], [(start - left, end - left)])
    return [("…" * (left > 0), False), *around, ("…" * (right < len(text)), False)]


@router.get("/search")
def search_page(request: Request, db: Database, asked: Search) -> HTMLResponse:
    found = _find(request, db, asked)
    replies = map(public_reply_from, found.replies)
    return render(
        request,
        "search.html",
        asked=asked,
        found=found,
        replies=[(reply, _excerpt(reply.text or "", asked.q)) for reply in replies],
        models=[(model.id, model.label) for model in list_models(db, 0, _MODELS_OFFERED)],
        longest=LONGEST_PHRASE,
        window=search.WINDOW_REPLIES,
    )


@router.get("/search.csv")
def search_csv(request: Request, db: Database, asked: Search) -> Response:
    return replies_csv(db, _find(request, db, asked).replies)


@api.get("/search")
def search_api(request: Request, db: Database, asked: Search) -> SearchResults:
    """Prompts and replies that hold a phrase. Withheld text is never searched.

    One request reads the runs stored last, about 25,000 replies; follow `next` for the rest.
    """
    found = _find(request, db, asked)
    step = {"page": asked.page + 1} if found.more else {"page": None, "before": found.older}
    return SearchResults(
        questions=[FoundQuestion(set_id=n, question=question) for n, question in found.questions],
        items=published(db, found.replies),
        next=absolute(request, here(request, **step)) if found.more or found.older else None,
    )
