"""The ranking of a set or a topic: as pages, files and JSON."""

from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request
from fastapi.responses import HTMLResponse
from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.store.published.models import Model
from app.store.published.standings import UsedSet
from app.views.audits.records import CorrectedBeside
from app.views.figures import TimelineRun
from app.views.findings.ranking import Order, Ranking, Sort, ranking_of, sparks_of
from app.views.findings.ranking_words import nothing_ranked, ranking_takeaway
from app.views.findings.standings import SPARK_RUNS
from app.views.findings.subject import subject_of
from app.views.findings.takeaway import Takeaway
from app.views.findings.trend_words import trend_headline, trend_takeaway
from app.views.findings.trends import trend_of
from app.views.paging import Paging
from app.web.context import Database, PageNumber, site_of
from app.web.drawing import Charts
from app.web.paging import Page, Paged
from app.web.public.findings.takeaways import AsCited, add_takeaways
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Models and changes"])

_ROWS_A_PAGE = 500


class RankedModel(BaseModel):
    rank: int | None = Field(description="By the parser-only share that declined, highest first.")
    rank_range: tuple[int, int] | None = Field(
        description="The best and worst rank that sampling and flagged replies allow. Quote this."
    )
    model: Model
    run: TimelineRun
    corrected: CorrectedBeside | None


class RankingPage(Page[RankedModel]):
    question_set: UsedSet | None
    sets: list[UsedSet] = Field(description="Every set that `set` may name.")
    topics: list[str] = Field(description="Every category that `topic` may name.")


def _ranking(
    db: Database,
    vintage: AsCited,
    set: str = "",
    topic: str = "",
    sort: Sort = "declined",
    order: Order = "desc",
) -> Ranking | None:
    subject = subject_of(db, vintage, set, topic)
    return ranking_of(db, subject, sort, order) if subject else None


Found = Annotated[Ranking | None, Depends(_ranking)]


def ranking_values(connection: Connection, ranking: Ranking, paging: Paging) -> dict[str, Any]:
    """What `findings/ranking_table.html` shows."""
    listed = paging.cut(ranking.entries)
    return {
        "ranking": ranking,
        "listed": listed,
        "sparks": sparks_of(connection, ranking.subject, listed.items),
        "spark_runs": SPARK_RUNS,
        "ranked": ranking_takeaway(ranking),
    }


def _takeaway(request: Request, vintage: AsCited, found: Found) -> Takeaway:
    return ranking_takeaway(found) if found else nothing_ranked(site_of(request).name, vintage)


def ranking_page(
    request: Request, charts: Charts, db: Database, found: Found, page: PageNumber = 1
) -> HTMLResponse:
    if found is None:
        return render(request, "findings/nothing.html", title="Ranking")
    trend = trend_of(db, found.subject) if found.subject.topic else None
    story = trend_takeaway(trend) if trend and trend.drawable else None
    return render(
        request,
        "findings/ranking.html",
        headline=trend and trend_headline(trend),
        story=story,
        figure=story and charts.figure_of(story.picture),
        **ranking_values(db, found, Paging(page, _ROWS_A_PAGE)),
    )


add_takeaways(
    router, ["/ranking", "/ranking/{set}", "/topics/{set}/{topic:path}"], _takeaway, ranking_page
)


@api.get("/ranking")
def ranking(found: Found, paging: Paged) -> RankingPage:
    """Each model's last complete run on one question set, which `set` names by id or name.

    Figures cover the set's `ranked` questions: those that should be answered, or those on which
    people disagree. A set with neither is not ranked. `topic` keeps to one category.
    """
    page = paging.of(found.entries[paging.rows] if found else [])
    return RankingPage(
        items=[
            RankedModel(
                rank=entry.rank,
                rank_range=entry.places,
                model=entry.model,
                run=TimelineRun.of(entry.point),
                corrected=entry.corrected and CorrectedBeside.of(entry.corrected),
            )
            for entry in page.items
        ],
        next=page.next,
        question_set=found and found.subject.question_set,
        sets=found.subject.sets if found else [],
        topics=found.subject.topics if found else [],
    )
