"""The front page: the leading chart and its sentence, the latest changes, and the ranking."""

from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse
from sqlalchemy import Connection

from app.store.published.change_history import find_changes
from app.store.published.standings import has_own_release
from app.store.work.status import read_status
from app.views.changes import noted_changes
from app.views.findings.calendar import calendar_of
from app.views.findings.ranking import PAGE_SIZE, Order, Ranking, Sort, ranking_of
from app.views.findings.ranking_words import ranking_takeaway
from app.views.findings.subject import Subject, subject_of
from app.views.findings.trend_words import trend_headline, trend_takeaway
from app.views.findings.trends import leading_subject, trend_of
from app.views.paging import Paging
from app.views.traffic import systems
from app.web.caching import LIVE
from app.web.context import Database, PageNumber, settings_of
from app.web.drawing import Charts, Painter
from app.web.public.findings.ranking import ranking_values
from app.web.public.findings.takeaways import AsCited
from app.web.public.status import status_values
from app.web.rendering import render

router = APIRouter(include_in_schema=False)

_CHANGES = slice(0, 4)


def _lead(
    connection: Connection, charts: Painter, subject: Subject, ranking: Ranking
) -> dict[str, Any]:
    """Models by release date. Failing that over calendar time, and failing that side by side."""
    trend = trend_of(connection, subject)
    if trend.drawable:
        kind, story = "trend", trend_takeaway(trend)
        headline, picture = trend_headline(trend), story.picture
    else:
        calendar, story = calendar_of(connection, trend), ranking_takeaway(ranking)
        if calendar and calendar.subject.question_set != ranking.subject.question_set:
            calendar = None
        kind, picture = ("calendar", calendar.picture) if calendar else ("ranking", story.picture)
        headline = picture.title if calendar else "Where the models stand"
    figure = charts.figure_of(picture)
    values = {"kind": kind, "headline": headline, "story": story, "picture": picture}
    return values | {"figure": figure, "subject": subject}


@router.get("/")
def front_page(
    request: Request,
    charts: Charts,
    db: Database,
    vintage: AsCited,
    set: str = "",
    topic: str = "",
    sort: Sort = "declined",
    order: Order = "desc",
    page: PageNumber = 1,
) -> HTMLResponse:
    subject = subject_of(db, vintage, set, topic)
    configured = bool(settings_of(request).config.models)
    # Until this observatory has published a run of its own, its progress is the news.
    traffic = systems(db)
    new = not (subject or traffic) or (configured and not has_own_release(db))
    shown: dict[str, Any] = {"ranking": None}
    if subject:
        ranking = ranking_of(db, subject, sort, order)
        leading = subject if set or topic else leading_subject(db, vintage) or subject
        shown = ranking_values(db, ranking, Paging(page, PAGE_SIZE))
        shown["lead"] = _lead(db, charts, leading, ranking)
    return render(
        request,
        "front.html",
        headers=LIVE if new else None,
        changes=noted_changes(db, find_changes(db, rows=_CHANGES)),
        release=vintage.release,
        configured=configured,
        traffic=traffic,
        **shown,
        **status_values(read_status(db) if new else None),
    )
