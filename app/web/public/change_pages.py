"""The list of changes, and each change's page."""

from datetime import timedelta

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from app.formats.wording import DIRECTIONS, change_period
from app.store import change_history
from app.store.catalogue import get_series
from app.store.models import models_by_id
from app.store.releases import get_release
from app.web.context import Database, Id, PageNumber, site_of
from app.web.drawing import Charts
from app.web.public.change_views import flipped, tell, tell_one
from app.web.public.pictures import rates_picture
from app.web.public.timeline import Filters, timeline_of
from app.web.rendering import render

router = APIRouter(include_in_schema=False)

_CHANGES_A_PAGE = 20
_FLIPS_A_PAGE = 8


@router.get("/changes")
def changes_page(
    request: Request, db: Database, model: str = "", category: str = "", page: PageNumber = 1
) -> HTMLResponse:
    found = change_history.find_changes(
        db,
        model_id=model,
        category=category,
        offset=(page - 1) * _CHANGES_A_PAGE,
        limit=_CHANGES_A_PAGE + 1,
    )
    models = models_by_id(db, [model, *change_history.changed_models(db)])
    return render(
        request,
        "changes.html",
        changes=tell(db, found[:_CHANGES_A_PAGE]),
        model=model,
        models=sorted(((m.id, m.label) for m in models.values()), key=lambda pair: pair[1]),
        category=category,
        categories=change_history.changed_categories(db),
        page=page,
        more=len(found) > _CHANGES_A_PAGE,
    )


@router.get("/changes/{change_id}")
def change_page(
    request: Request, charts: Charts, db: Database, change_id: Id, page: PageNumber = 1
) -> HTMLResponse:
    told = tell_one(db, change_id)
    change, finding = told.change, told.change.finding
    series = get_series(db, change.series_id)
    before, after = change_history.runs_around(db, change)
    reach = max(timedelta(days=45), 12 * (finding.first_after - finding.last_before))
    reach = min(reach, timedelta(days=365))
    around = Filters(
        category=finding.headline.category,
        start=(finding.last_before - reach).date(),
        end=(change.observed_at + reach).date(),
    )
    timeline = timeline_of(db, series, around)
    picture = rates_picture(timeline)
    flips = told.flips[(page - 1) * _FLIPS_A_PAGE : page * _FLIPS_A_PAGE]
    improper = site_of(request).show_improper_replies
    return render(
        request,
        "change.html",
        told=told,
        series=series,
        period=change_period(finding),
        directions=[DIRECTIONS[direction] for direction in finding.directions],
        release=get_release(db, change.release),
        before=before,
        after=after,
        timeline=timeline,
        picture=picture,
        figure=picture.build and charts.figure(picture.build),
        flipped=flipped(db, change, series, flips, (before, after), show_improper=improper),
        page=page,
        more=len(told.flips) > page * _FLIPS_A_PAGE,
    )
