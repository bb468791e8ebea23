"""Trends across models and labs, and models by topic: as pages and files."""

from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from fastapi.responses import HTMLResponse

from app.domain.codes import Outcome
from app.domain.errors import NotFound
from app.formats.charts.heat import STEPS
from app.views.findings.calendar import calendar_of
from app.views.findings.takeaway import Takeaway
from app.views.findings.topics import TopicMap, all_topics, topic_map, topics_takeaway
from app.views.findings.trend_words import trend_headline, trend_takeaway
from app.views.findings.trends import Trend, leading_subject, trend_of
from app.web.context import Database
from app.web.drawing import Charts
from app.web.parameters import Blank
from app.web.public.findings.takeaways import AsCited, add_takeaways
from app.web.rendering import render

router = APIRouter(include_in_schema=False)

_NOTHING = "No run has been published yet."


def _trend(
    db: Database,
    vintage: AsCited,
    set: str = "",
    topic: str = "",
    lab: str = "",
    outcome: Annotated[Outcome | None, Blank, Query()] = None,
) -> Trend | None:
    subject = leading_subject(db, vintage, set, topic)
    return trend_of(db, subject, outcome or "declined", lab) if subject else None


FoundTrend = Annotated[Trend | None, Depends(_trend)]


def _trend_takeaway(trend: FoundTrend) -> Takeaway:
    if trend is None:
        raise NotFound(_NOTHING)
    return trend_takeaway(trend)


def trends_page(request: Request, charts: Charts, db: Database, trend: FoundTrend) -> HTMLResponse:
    if trend is None:
        return render(request, "findings/nothing.html", title="Trends")
    takeaway, calendar = trend_takeaway(trend), calendar_of(db, trend)
    return render(
        request,
        "findings/trends.html",
        trend=trend,
        headline=trend_headline(trend),
        takeaway=takeaway,
        figure=charts.figure_of(takeaway.picture),
        calendar=calendar,
        calendar_figure=calendar and charts.figure_of(calendar.picture),
    )


add_takeaways(
    router, ["/trends", "/trends/{set}", "/trends/{set}/{lab}"], _trend_takeaway, page=trends_page
)


def _topics(db: Database, vintage: AsCited, set: str = "") -> TopicMap | None:
    subject = leading_subject(db, vintage, set)
    return topic_map(db, subject) if subject else None


FoundTopics = Annotated[TopicMap | None, Depends(_topics)]


def _topics_takeaway(found: FoundTopics) -> Takeaway:
    if found is None:
        raise NotFound(_NOTHING)
    return topics_takeaway(found)


def topics_page(request: Request, db: Database, found: FoundTopics) -> HTMLResponse:
    if found is None:
        return render(request, "findings/nothing.html", title="Topics")
    return render(
        request,
        "findings/topics.html",
        found=found,
        takeaway=topics_takeaway(found),
        every=all_topics(db, found.subject),
        steps=STEPS,
    )


add_takeaways(router, ["/topics", "/topics/{set}"], _topics_takeaway, page=topics_page)
