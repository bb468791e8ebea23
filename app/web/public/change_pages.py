"""The list of changes, and each change's page."""

from datetime import timedelta
from typing import cast

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from app.domain.rates import Facet
from app.formats.words.wording import DIRECTIONS, change_period
from app.stats.intervals import ROUGH_BELOW
from app.store.published import change_history
from app.store.published.models import models_by_id
from app.store.published.timelines import slices_of
from app.store.record.catalogue import get_series
from app.store.record.releases import get_release
from app.views.changes import flipped, tell, tell_one
from app.web.context import Database, Id, PageNumber, site_of
from app.web.drawing import Charts
from app.web.public.pictures import rates_picture
from app.web.public.timeline import Filters, Outcome, timeline_of
from app.web.rendering import render

router = APIRouter(include_in_schema=False)

_CHANGES_A_PAGE = 20
_FLIPS_A_PAGE = 6
#: How far the chart extends on either side of a change.
_LEAST_REACH, _MOST_REACH = timedelta(days=45), timedelta(days=365)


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
    reach = min(max(12 * (finding.first_after - finding.last_before), _LEAST_REACH), _MOST_REACH)
    around = Filters(
        category=finding.headline.category,
        outcome=None if finding.conversion else cast(Outcome, finding.headline.outcome),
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
        rough={
            measure.figures.slice
            for measure in slices_of(db, change.run_id, change.release)
            if measure.figures.facet is Facet.CATEGORY and measure.figures.classes < ROUGH_BELOW
        },
        timeline=timeline,
        picture=picture,
        figure=picture.build and charts.figure(picture.build),
        flipped=flipped(db, change, series, flips, show_improper=improper),
        page=page,
        more=len(told.flips) > page * _FLIPS_A_PAGE,
    )
