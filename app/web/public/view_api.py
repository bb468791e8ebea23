"""The ranking, models, timelines, changes and status as JSON."""

from typing import Annotated

from fastapi import APIRouter, Query, Response

from app.store.published.change_history import find_changes
from app.store.published.models import Model, list_models
from app.store.published.timelines import spans_of
from app.store.work.status import Status, read_status
from app.views.changes import tell, tell_one
from app.views.ranking import Order, Sort, ranking_of
from app.web.caching import LIVE
from app.web.context import Database, Id
from app.web.paging import Page, Paged
from app.web.public.front import SetId
from app.web.public.model_pages import known_model
from app.web.public.timeline import Filtered, timeline_by_series
from app.web.public.view_schemas import (
    ModelWithSeries,
    RankedModel,
    RankingPage,
    SeriesSummary,
    TimelinePage,
    TimelineRun,
    ToldChange,
)

router = APIRouter(prefix="/api/v1", tags=["Models and changes"])

Wanted = Annotated[str, Query(description="Only the changes of this model, or in this category.")]


@router.get("/ranking")
def ranking(
    db: Database,
    paging: Paged,
    set_id: SetId = None,
    sort: Sort = "declined",
    order: Order = "desc",
) -> RankingPage:
    """The front page's table: each model's last complete run on one version of one question set.

    Figures cover the questions that should be answered. A set with none of those is not ranked.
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


@router.get("/models")
def models(db: Database, paging: Paged) -> Page[Model]:
    """Every model in the record, by id."""
    return paging.of(list_models(db, paging.rows.start, paging.limit + 1))


@router.get("/models/{model_id:path}")
def model(db: Database, model_id: str) -> ModelWithSeries:
    """A model and its published series, the most recently run first."""
    found = known_model(db, model_id)
    return ModelWithSeries(model=found, series=[*map(SeriesSummary.of, spans_of(db, model_id))])


@router.get("/timeline")
def timeline(
    db: Database,
    paging: Paged,
    series: Annotated[str, Query(description="A series id.")],
    filters: Filtered,
) -> TimelinePage:
    """A series' runs, oldest first, after those of any series that it took over from.

    Runs with different `series_id`s are not comparable. Every outcome is given.
    """
    found = timeline_by_series(db, series, filters)
    page = paging.of(found.points[paging.rows])
    runs = [TimelineRun.of(point) for point in page.items]
    return TimelinePage(items=runs, next=page.next, events=found.events)


@router.get("/changes")
def changes(
    db: Database, paging: Paged, model: Wanted = "", category: Wanted = ""
) -> Page[ToldChange]:
    """Published changes, newest first. A category matches every change that moved it."""
    found = find_changes(
        db, model_id=model, category=category, offset=paging.rows.start, limit=paging.limit + 1
    )
    return paging.of([ToldChange.of(told) for told in tell(db, found)])


@router.get("/changes/{change_id}")
def change(db: Database, change_id: Id) -> ToldChange:
    """One change, with its state and notes."""
    return ToldChange.of(tell_one(db, change_id))


@router.get("/status")
def status(db: Database, response: Response) -> Status:
    """Heartbeats, last and next runs, and runs in progress."""
    response.headers.update(LIVE)
    return read_status(db)
