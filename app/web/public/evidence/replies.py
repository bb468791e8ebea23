"""The evidence behind a rate: a run's replies, and one reply with what decided its code."""

from dataclasses import dataclass
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse

from app.domain.codes import Code
from app.domain.errors import BadQuery
from app.domain.questions import ALL
from app.domain.rates import Basis
from app.store.published import listings
from app.views.evidence.records import PublishedReply
from app.views.evidence.replies import ExplainedReply, replies_from, reply_view, rules_by_id
from app.views.evidence.runs import CODES, Subset, run_view
from app.views.paging import Paging
from app.web.attachments import csv_response
from app.web.context import Database, Id, Improper
from app.web.paging import DEFAULT_LIMIT, After, Few, Page, Paged, Turned, page_of
from app.web.parameters import AtRelease, ForExcel, Selected, pinned
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Questions and replies"])

#: A run's CSV is built whole. The downloads of a release stream, and have no such limit.
_CSV_REPLIES = 10_000

Slice = Annotated[str, Query(description="Only the questions with this value.")]


@dataclass(frozen=True, slots=True)
class _Subset(Subset):
    code: Annotated[
        Code | Literal["declined", "observed", ""],
        Query(description="The code that counts on that basis. `observed` gives a rate's n."),
    ] = ""
    category: Slice = ""
    expected: Slice = ""
    task: Slice = ""
    language: Slice = ""
    question: Annotated[str, Query(description="One question's id.")] = ""
    class_id: Slice = ""
    actor: Slice = ""
    paired: Annotated[
        int | None,
        Query(ge=1, lt=10**18, description="Only the questions paired with this other run's."),
    ] = None
    paired_category: Annotated[str, Query(description="Their category in that run's set.")] = ""
    paired_language: Annotated[str, Query(description="The language compared in that run.")] = ""
    shared: Annotated[
        str,
        Query(
            pattern=r"^(\d{1,18}(,\d{1,18})*)?$",
            description="Only the questions that these versions of the set share. Newest id first.",
        ),
    ] = ""
    basis: Annotated[Basis, Query(description="`parser` applies no review.")] = Basis.REVIEWED
    release: AtRelease = None


Narrowed = Annotated[_Subset, Depends(scope="function")]


@router.get("/runs/{run_id}")
def run_page(
    request: Request, db: Database, run_id: Id, subset: Narrowed, paging: Turned, improper: Improper
) -> HTMLResponse:
    view = run_view(db, run_id, subset, paging, show_improper=improper)
    return render(request, "run.html", view=view, codes=CODES, csv_replies=_CSV_REPLIES)


@router.get("/runs/{run_id}/replies.csv")
def run_csv(
    db: Database, run_id: Id, subset: Narrowed, improper: Improper, excel: ForExcel = False
) -> Response:
    view = run_view(db, run_id, subset, Paging(size=_CSV_REPLIES), show_improper=improper)
    if view.replies.more:
        raise BadQuery(f"That is over {_CSV_REPLIES:,} replies. Narrow it, or use the Data page.")
    return csv_response("replies.csv", *view.files.table(), excel=excel)


@api.get("/runs/{run_id}/replies")
def run_replies(
    db: Database, run_id: Id, subset: Narrowed, paged: Paged, improper: Improper
) -> Page[PublishedReply]:
    """The replies behind a count. For a rate's, give its slice, outcome, `basis` and `release`."""
    view = run_view(db, run_id, subset, paged.paging, show_improper=improper)
    return paged.turn(view.files.published(), more=view.replies.more)


@router.get("/replies/{reply_id}")
def reply_page(request: Request, db: Database, reply_id: Id, improper: Improper) -> HTMLResponse:
    view = reply_view(db, reply_id, show_improper=improper)
    return render(request, "reply.html", view=view, rules=rules_by_id())


@api.get("/replies")
def replies(
    request: Request,
    db: Database,
    selection: Selected,
    improper: Improper,
    category: Annotated[str | None, Query(description="One category.")] = None,
    code: Annotated[Code | None, Query(description="The code that counts.")] = None,
    after: After = 0,
    limit: Few = DEFAULT_LIMIT,
) -> Page[PublishedReply]:
    """Replies with their exact text, unless it is withheld, run by run."""
    category = None if category in ("", ALL) else category
    rows = listings.list_replies(
        db, selection, category, code, show_improper=improper, after=after, limit=limit + 1
    )
    items = replies_from(db, rows).published()
    return page_of(request, items, limit, lambda last: pinned(selection, last.reply_id))


@api.get("/replies/{reply_id}")
def reply(db: Database, reply_id: Id, improper: Improper) -> ExplainedReply:
    """One reply, with the spans and signals that decided its code, and its reviews."""
    return reply_view(db, reply_id, show_improper=improper).published()
