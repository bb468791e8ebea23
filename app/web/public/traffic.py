"""A team's own traffic: as pages, CSV and JSON."""

from datetime import date
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse
from sqlalchemy import Connection

from app.domain.questions import ALL
from app.domain.rates import Basis
from app.store.record.releases import get_release
from app.views.changes import NotedChange
from app.views.traffic import Wanted, daily_picture, days_around, systems, traffic_view
from app.views.traffic_data import TrafficPeriod, TrafficSystem, traffic_table
from app.web.attachments import csv_response
from app.web.context import Database
from app.web.drawing import Charts, Painter
from app.web.paging import Page, Paged, TurnedLong
from app.web.parameters import AtRelease, Blank
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Traffic"])


def _wanted(
    release: AtRelease,
    task: Annotated[str | None, Query(description="Only the requests of this task.")] = None,
    start: Annotated[
        date | None, Blank, Query(alias="from", description="By default, 30 days are covered.")
    ] = None,
    end: Annotated[
        date | None, Blank, Query(alias="to", description="By default, the log's last day.")
    ] = None,
    basis: Annotated[Basis, Query(description="Whether reviews count.")] = Basis.REVIEWED,
) -> Wanted:
    return Wanted(None if task in ("", ALL) else task, start, end, basis, release)


Chosen = Annotated[Wanted, Depends(_wanted)]


@router.get("/traffic")
def systems_page(request: Request, db: Database) -> HTMLResponse:
    return render(request, "traffic/systems.html", systems=systems(db))


@router.get("/traffic/{series_id}")
def traffic_page(
    request: Request,
    charts: Charts,
    db: Database,
    series_id: str,
    wanted: Chosen,
    paging: TurnedLong,
) -> HTMLResponse:
    view = traffic_view(db, series_id, wanted)
    picture = daily_picture(view.system.model, wanted.task, view.points, view.changes, "declined")
    return render(
        request,
        "traffic/system.html",
        view=view,
        picture=picture,
        figure=charts.figure_of(picture),
        days=paging.cut(view.days),
    )


def change_page(
    request: Request, charts: Painter, db: Connection, noted: NotedChange
) -> HTMLResponse:
    """What `/changes/ID` shows of a change in traffic."""
    shift = noted.change.finding.headline
    points = days_around(db, noted) if shift.category else []
    picture = daily_picture(noted.model, shift.category, points, [noted], shift.outcome)
    return render(
        request,
        "traffic/change.html",
        noted=noted,
        release=get_release(db, noted.change.release),
        picture=picture,
        figure=charts.figure_of(picture),
    )


@router.get("/traffic/{series_id}/rates.csv")
def traffic_csv(db: Database, series_id: str, wanted: Chosen) -> Response:
    view = traffic_view(db, series_id, wanted)
    return csv_response(f"traffic-{view.system.model.id}.csv", *traffic_table(view))


@api.get("/traffic")
def traffic_systems(db: Database, paging: Paged) -> Page[TrafficSystem]:
    """The systems whose own traffic has been imported."""
    return paging.of([TrafficSystem.of(system) for system in systems(db)[paging.rows]])


@api.get("/traffic/{series_id}")
def traffic_period(db: Database, series_id: str, wanted: Chosen) -> TrafficPeriod:
    """A period's rates by task, category and language, with its hand-offs, days and changes."""
    return TrafficPeriod.of(traffic_view(db, series_id, wanted))
