"""Search prompts and replies."""

from dataclasses import dataclass
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse

from app.store.published.models import list_models
from app.store.published.search import WINDOW_REPLIES
from app.views.evidence.search import Found, SearchResults, search_for
from app.views.paging import EVERY_ROW
from app.web.attachments import csv_response
from app.web.context import Database, Improper, absolute, here
from app.web.paging import Turned
from app.web.parameters import ForExcel
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Questions and replies"])

LONGEST_PHRASE = 200


@dataclass(frozen=True, slots=True)
class _Search:
    db: Database
    paging: Turned
    improper: Improper
    q: Annotated[
        str, Query(max_length=LONGEST_PHRASE, description="A word or phrase, in any letter case.")
    ] = ""
    model: Annotated[str, Query(description="Only this model's prompts and replies.")] = ""
    before: Annotated[
        int | None, Query(ge=1, lt=10**18, description="Only runs stored before this one.")
    ] = None

    def find(self) -> Found:
        return search_for(
            self.db, self.q, self.model, self.before, self.paging, show_improper=self.improper
        )


Search = Annotated[_Search, Depends(scope="function")]


@router.get("/search")
def search_page(request: Request, asked: Search) -> HTMLResponse:
    return render(
        request,
        "search.html",
        asked=asked,
        found=asked.find(),
        models=[(model.id, model.label) for model in list_models(asked.db, EVERY_ROW)],
        longest=LONGEST_PHRASE,
        window=WINDOW_REPLIES,
    )


@router.get("/search.csv")
def search_csv(asked: Search, excel: ForExcel = False) -> Response:
    return csv_response("replies.csv", *asked.find().files.table(), excel=excel)


@api.get("/search")
def search_api(request: Request, asked: Search) -> SearchResults:
    """Prompts and replies that hold a phrase. Withheld text is never searched.

    One request reads the runs stored last, about 25,000 replies; follow `next` for the rest.
    """
    found = asked.find()
    more = found.replies.more
    step = {"page": found.replies.number + 1} if more else {"page": None, "before": found.older}
    return SearchResults(
        questions=found.questions,
        items=found.files.published(),
        next=absolute(request, here(request, **step)) if more or found.older else None,
    )
