"""The evidence behind a rate: a run's replies, and one reply with what decided its code."""

from dataclasses import dataclass
from typing import Annotated, Any, Literal

from fastapi import APIRouter, Depends, HTTPException, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field
from sqlalchemy import Connection, Row

from app.domain.codes import CODEBOOK, Code, Span
from app.domain.questions import ALL
from app.domain.rates import Edition, Facet
from app.formats.words.highlights import pieces
from app.store.published import evidence, listings
from app.store.published.models import get_model
from app.store.published.replies import public_reply_from
from app.store.published.timelines import slices_of
from app.store.record.catalogue import get_series
from app.store.record.releases import editions_of
from app.store.record.runs import get_run
from app.store.review.reviews import Review, public_reviews
from app.views.evidence.records import PublishedReply
from app.web.context import Database, Id, PageNumber, site_of
from app.web.paging import DEFAULT_LIMIT, After, Few, Page, Paged, page_of, page_rows
from app.web.parameters import Selected, pinned
from app.web.public.methods import rules_by_id
from app.web.public.reply_views import published, replies_csv
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Questions and replies"])

_REPLIES_A_PAGE = 20
#: A run's CSV is built whole. The downloads of a release stream, and have no such limit.
_CSV_REPLIES = 10_000
_CODES = ("declined", *(code.value for code in CODEBOOK))

Slice = Annotated[str, Query(description="Only the questions with this value.")]


@dataclass(frozen=True, slots=True)
class _Narrowing:
    category: Slice = ""
    expected: Slice = ""
    task: Slice = ""
    language: Slice = ""
    code: Annotated[
        Code | Literal["declined", ""], Query(description="The parser's code, or the verdict.")
    ] = ""

    def rows(
        self, request: Request, db: Connection, edition: Edition, rows: slice
    ) -> list[Row[Any]]:
        facets = {facet: name for facet in Facet if (name := getattr(self, facet)) not in ("", ALL)}
        improper = site_of(request).show_improper_replies
        return evidence.replies_of_run(
            db, edition.run_id, facets, self.code, rows, show_improper=improper
        )


Narrowing = Annotated[_Narrowing, Depends()]


class ExplainedReply(BaseModel):
    reply: PublishedReply
    spans: list[Span] = Field(description="Characters of the reply that a rule matched.")
    signals: dict[str, float | str]
    reviews: list[Review]


def _edition(connection: Connection, run_id: int) -> Edition:
    found = editions_of(connection, run_id)
    if not found:
        raise HTTPException(404, "No published run has that number.")
    return found[-1]


def _reply(request: Request, connection: Connection, reply_id: int) -> Row[Any]:
    improper = site_of(request).show_improper_replies
    found = evidence.replies_by_id(connection, [reply_id], show_improper=improper)
    if not found:
        raise HTTPException(404, "No published reply has that number.")
    return found[0]


@router.get("/runs/{run_id}")
def run_page(
    request: Request, db: Database, run_id: Id, narrowing: Narrowing, page: PageNumber = 1
) -> HTMLResponse:
    edition = _edition(db, run_id)
    found = narrowing.rows(request, db, edition, page_rows(page, _REPLIES_A_PAGE))
    series = get_series(db, edition.series_id)
    slices = {(m.figures.facet, m.figures.slice): m for m in slices_of(db, run_id)}
    return render(
        request,
        "run.html",
        edition=edition,
        run=get_run(db, run_id),
        series=series,
        model=get_model(db, series.model_id),
        whole=slices[Facet.CATEGORY, ALL],
        choices={
            facet: sorted((name, name) for its, name in slices if its is facet and name != ALL)
            for facet in Facet
        },
        code_options=[("", "Any"), *((code, code) for code in _CODES)],
        narrowing=narrowing,
        replies=[public_reply_from(row) for row in found[:_REPLIES_A_PAGE]],
        page=page,
        more=len(found) > _REPLIES_A_PAGE,
    )


@router.get("/runs/{run_id}/replies.csv")
def run_csv(request: Request, db: Database, run_id: Id, narrowing: Narrowing) -> Response:
    found = narrowing.rows(request, db, _edition(db, run_id), page_rows(1, _CSV_REPLIES))
    if len(found) > _CSV_REPLIES:
        raise HTTPException(
            422, f"That is over {_CSV_REPLIES:,} replies. Narrow it, or use the Data page."
        )
    return replies_csv(db, found)


@api.get("/runs/{run_id}/replies")
def run_replies(
    request: Request, db: Database, run_id: Id, narrowing: Narrowing, paging: Paged
) -> Page[PublishedReply]:
    """The replies behind a rate: those of one run, in one slice, with one code."""
    return paging.of(published(db, narrowing.rows(request, db, _edition(db, run_id), paging.rows)))


@router.get("/replies/{reply_id}")
def reply_page(request: Request, db: Database, reply_id: Id) -> HTMLResponse:
    reply = public_reply_from(_reply(request, db, reply_id))
    text, spans = reply.text or "", reply.coding.spans
    return render(
        request,
        "reply.html",
        reply=reply,
        series=get_series(db, reply.series_id),
        model=get_model(db, reply.model_id),
        pieces=pieces(text, ((span.start, span.end) for span in spans)),
        matches=[(text[span.start : span.end], span.rule) for span in spans],
        rules=rules_by_id(),
        reviews=public_reviews(db, reply),
    )


@api.get("/replies")
def replies(
    request: Request,
    db: Database,
    selection: Selected,
    category: Annotated[str | None, Query(description="One category.")] = None,
    code: Annotated[Code | None, Query(description="The code that counts.")] = None,
    after: After = 0,
    limit: Few = DEFAULT_LIMIT,
) -> Page[PublishedReply]:
    """Replies with their exact text, unless it is withheld, run by run."""
    rows = listings.list_replies(
        db,
        selection,
        None if category in ("", ALL) else category,
        code,
        show_improper=site_of(request).show_improper_replies,
        after=after,
        limit=limit + 1,
    )
    items = published(db, rows)
    return page_of(request, items, limit, lambda last: pinned(selection, last.reply_id))


@api.get("/replies/{reply_id}")
def reply(request: Request, db: Database, reply_id: Id) -> ExplainedReply:
    """One reply, with the spans and signals that decided its code, and its reviews."""
    row = _reply(request, db, reply_id)
    shown = public_reply_from(row)
    return ExplainedReply(
        reply=published(db, [row])[0],
        spans=list(shown.coding.spans),
        signals=dict(shown.coding.signals),
        reviews=public_reviews(db, shown),
    )
