"""The front page, with its ranking as a chart, CSV and JSON."""

from typing import Annotated

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field

from app.store.published.change_history import find_changes
from app.store.published.models import Model
from app.store.published.standings import UsedSet, has_own_release
from app.store.record.releases import get_release
from app.store.work.status import read_status
from app.views.changes import tell
from app.views.figures import TimelineRun
from app.views.findings.ranking import (
    PAGE_SIZE,
    Order,
    Sort,
    ranking_of,
    ranking_picture,
    ranking_table,
)
from app.views.findings.standings import SPARK_RUNS
from app.views.links import link
from app.views.paging import Listed
from app.views.pictures import Picture
from app.web.attachments import csv_response
from app.web.caching import LIVE
from app.web.context import Database, PageNumber, settings_of
from app.web.drawing import Charts
from app.web.paging import Page, Paged
from app.web.pictures import Image, image, source_lines
from app.web.public.status import status_values
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Models and changes"])

SetId = Annotated[
    int | None, Query(alias="set", ge=1, lt=10**18, description="A question set's id.")
]


class RankedModel(BaseModel):
    rank: int | None = Field(description="By the parser-only share that declined, highest first.")
    model: Model
    run: TimelineRun


class RankingPage(Page[RankedModel]):
    question_set: UsedSet | None
    sets: list[UsedSet] = Field(description="Every set that `set` may name.")


@router.get("/")
def front_page(
    request: Request,
    db: Database,
    set_id: SetId = None,
    sort: Sort = "declined",
    order: Order = "desc",
    page: PageNumber = 1,
) -> HTMLResponse:
    rows = slice((page - 1) * PAGE_SIZE, page * PAGE_SIZE)
    ranking = ranking_of(db, set_id, sort, order, rows)
    configured = bool(settings_of(request).config.models)
    # Until this observatory has published a run of its own, its progress is the news.
    new = ranking is None or (configured and not has_own_release(db))
    status = read_status(db) if new else None
    return render(
        request,
        "front.html",
        headers=LIVE if new else None,
        ranking=ranking,
        top=ranking and ranking.top,
        sort=sort,
        order=order,
        listed=ranking and Listed(ranking.entries, page, ranking.total > rows.stop),
        spark_runs=SPARK_RUNS,
        changes=tell(db, find_changes(db, rows=slice(0, 4))),
        release=get_release(db),
        configured=configured,
        **status_values(status),
    )


@router.get("/charts/ranking.csv")
def ranking_csv(db: Database, set_id: SetId = None) -> Response:
    return csv_response("ranking.csv", *ranking_table(ranking_of(db, set_id, rows=slice(None))))


@router.get("/charts/ranking.{kind}")
def ranking_image(
    request: Request, charts: Charts, db: Database, kind: Image, set_id: SetId = None
) -> Response:
    ranking = ranking_of(db, set_id)
    if ranking is None:
        about = "A public record of how often language models decline to answer."
        picture, path = Picture("Refusal Observatory", about, [], None), "/"
    else:
        picture, path = ranking_picture(ranking), link("/", set=ranking.question_set.id)
    return image(charts, kind, picture, source_lines(request, get_release(db), path))


@api.get("/ranking")
def ranking(
    db: Database,
    paging: Paged,
    set_id: SetId = None,
    sort: Sort = "declined",
    order: Order = "desc",
) -> RankingPage:
    """The front page's table: each model's last complete run on one question set.

    Figures cover the questions that the set's `expected` names, less any that an edit has left
    some models without. A set with no such questions is not ranked, and nor is a retired model.
    """
    found = ranking_of(db, set_id, sort, order, paging.rows)
    page = paging.of(found.entries if found else [])
    return RankingPage(
        items=[
            RankedModel(rank=entry.rank, model=entry.model, run=TimelineRun.of(entry.point))
            for entry in page.items
        ],
        next=page.next,
        question_set=found and found.question_set,
        sets=found.sets if found else [],
    )
