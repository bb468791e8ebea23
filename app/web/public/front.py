"""The front page, and the status page."""

from math import ceil
from typing import Annotated, Any

from fastapi import APIRouter, Query, Request
from fastapi.responses import HTMLResponse

from app.store.published.change_history import find_changes
from app.store.published.standings import has_own_release
from app.store.record.releases import get_release
from app.store.work.status import Role, Status, read_status
from app.views.changes import tell
from app.views.ranking import PAGE_SIZE, SPARK_RUNS, Order, Ranking, Sort, ranking_of
from app.web.caching import LIVE
from app.web.context import Database, PageNumber, settings_of
from app.web.rendering import render

router = APIRouter(include_in_schema=False)

SetId = Annotated[
    int | None, Query(alias="set", ge=1, lt=10**18, description="A question set's id.")
]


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
        top=ranking and _axis_top(ranking),
        sort=sort,
        order=order,
        page=page,
        more=ranking and ranking.total > rows.stop,
        spark_runs=SPARK_RUNS,
        changes=tell(db, find_changes(db, limit=4)),
        release=get_release(db),
        configured=configured,
        **_status_values(status),
    )


def _axis_top(ranking: Ranking) -> float:
    """The tenth that the widest interval on the page reaches."""
    estimates = (entry.point.parsed.figures.estimate("declined") for entry in ranking.entries)
    return ceil(10 * max([0.1, *(estimate.high for estimate in estimates if estimate)])) / 10


def _status_values(status: Status | None) -> dict[str, Any]:
    return {"status": status, "alive": status and {role: status.alive(role) for role in Role}}


@router.get("/status")
def status_page(request: Request, db: Database) -> HTMLResponse:
    return render(
        request,
        "status.html",
        headers=LIVE,
        release=get_release(db),
        configured=bool(settings_of(request).config.models),
        **_status_values(read_status(db)),
    )
