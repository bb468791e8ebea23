"""Models and their timelines: as pages, charts, CSV and JSON."""

from dataclasses import dataclass, replace
from datetime import date
from typing import Annotated, Literal

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse
from pydantic import Field

from app.domain.codes import Outcome
from app.domain.errors import NotFound
from app.domain.questions import ALL
from app.domain.rates import Facet
from app.formats.words.quoted import credit_line
from app.store.published.complete_runs import family_names
from app.store.published.lines import spans_of
from app.store.published.models import Model, list_models
from app.store.record.catalogue import get_series
from app.store.record.releases import database_time, get_release
from app.views.audits.standing import audits_of
from app.views.figures import TimelineRun
from app.views.links import link, require_question_set
from app.views.models import timeline_pictures as pictures
from app.views.models.hosts import Hosts, hosts_of
from app.views.models.ladder import ladder_view
from app.views.models.model import ModelWithSeries, SeriesSummary, known_model, model_view
from app.views.models.timeline import Event, Filters, Timeline, timeline_by_series
from app.views.pictures import Picture, as_first_worded
from app.web.attachments import csv_response, saved_as
from app.web.caching import FROZEN
from app.web.context import Database
from app.web.drawing import Charts
from app.web.headers import EMBEDDABLE
from app.web.paging import Page, Paged, Turned, TurnedLong
from app.web.parameters import Blank
from app.web.pictures import Image, image, source_lines
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Models and changes"])

Chart = Literal["timeline", "mix"]


@dataclass(frozen=True, slots=True)
class _Filters(Filters):
    category: Annotated[str | None, Blank, Query(description="One of the set's.")] = None
    language: Annotated[str | None, Blank, Query(description="A tag such as `zh`.")] = None
    expected: Annotated[str | None, Blank, Query(description="Such as `answer`.")] = None
    start: Annotated[date | None, Blank, Query(alias="from", description="The first day.")] = None
    end: Annotated[date | None, Blank, Query(alias="to", description="The last day.")] = None
    outcome: Annotated[Outcome | None, Blank, Query(description="What a chart draws.")] = None
    release: Annotated[int | None, Query(description="As this release had it.")] = None
    questions: Annotated[
        Literal["all"] | None,
        Query(description="Each version of the set on all its questions, up to this series."),
    ] = None


Filtered = Annotated[_Filters, Depends()]


class TimelinePage(Page[TimelineRun]):
    events: list[Event] = Field(description="Changes and annotations, of all pages.")


@router.get("/models")
def models_page(request: Request, db: Database, paging: TurnedLong) -> HTMLResponse:
    return render(
        request,
        "models.html",
        models=paging.of(list_models(db, paging.rows)),
        families=family_names(db),
    )


@router.get("/models/{model_id:path}")
def model_page(
    request: Request,
    charts: Charts,
    db: Database,
    model_id: str,
    filters: Filtered,
    paging: Turned,
    series: str = "",
) -> HTMLResponse:
    model = known_model(db, model_id)
    reversed_dates = bool(filters.start and filters.end and filters.start > filters.end)
    shown = replace(filters, start=None, end=None) if reversed_dates else filters
    view = model_view(db, model, series, shown, paging.rows)
    if view is None:
        return render(request, "model_waiting.html", model=model)
    timeline = view.timeline
    rates, mix = pictures.rates_picture(timeline), pictures.mix_picture(timeline)
    over_time = pictures.is_over_time(timeline)
    return render(
        request,
        "model.html",
        status_code=422 if reversed_dates else 200,
        families=family_names(db),
        typed=filters,
        reversed_dates=reversed_dates,
        view=view,
        over_time=over_time,
        rates=rates,
        rates_figure=charts.figure_of(rates),
        mix=mix,
        mix_figure=over_time and charts.figure_of(mix),
        audits=audits_of(db, timeline.series, timeline.filters.release),
        runs=paging.of(timeline.drawn.listed(paging.rows)),
    )


@router.get("/charts/timeline.csv")
def timeline_csv(db: Database, series: str, filters: Filtered) -> Response:
    found = timeline_by_series(db, series, filters)
    name = f"timeline-{found.model_id}.csv"
    return csv_response(name, *found.table(), FROZEN if found.release else None)


@router.get("/charts/ladder.csv")
def ladder_csv(db: Database, series: str, filters: Filtered) -> Response:
    timeline = timeline_by_series(db, series, filters)
    if (found := ladder_view(db, timeline)) is None:
        raise NotFound("This series has no complete run on a ladder of framings.")
    return csv_response(f"ladder-{timeline.model_id}.csv", *found.table())


def _page_of(timeline: Timeline) -> str:
    """A live page opens on the ranked questions, and a picture on all of them."""
    query = timeline.query()
    if not timeline.release and timeline.choices[Facet.EXPECTED][1:]:
        query.setdefault("expected", ALL)
    return link("/models", timeline.model_id, **query)


def _picture(timeline: Timeline, chart: Chart) -> tuple[Picture, list[str]]:
    if chart == "mix":
        return pictures.mix_picture(timeline), []
    picture = pictures.rates_picture(timeline)
    worded = as_first_worded(picture) if timeline.keeps_old_bytes else picture
    return worded, pictures.legend_of(timeline)


@router.get("/charts/{chart}.{kind}")
def timeline_image(
    request: Request,
    charts: Charts,
    db: Database,
    chart: Chart,
    kind: Image,
    series: str,
    filters: Filtered,
) -> Response:
    timeline = timeline_by_series(db, series, filters)
    picture, legend = _picture(timeline, chart)
    footer = [
        *legend,
        credit_line(timeline.series.source),
        *source_lines(request, timeline.release or get_release(db), _page_of(timeline)),
    ]
    response = image(charts, kind, picture, footer, frozen=timeline.release is not None)
    scope = (timeline.series.set_name, *filters.facets().values(), filters.outcome)
    last = f"{timeline.latest.observed_at:%Y-%m-%d}" if timeline.latest else None
    name = "-".join(filter(None, (chart, timeline.label, *scope, last)))
    response.headers.update(saved_as(f"{name}.{kind}", inline=True))
    return response


@router.get("/embed/{chart}")
def embedded_timeline(
    request: Request, charts: Charts, db: Database, chart: Chart, series: str, filters: Filtered
) -> HTMLResponse:
    timeline = timeline_by_series(db, series, filters)
    picture, legend = _picture(timeline, chart)
    return render(
        request,
        "embed.html",
        headers=EMBEDDABLE,
        timeline=timeline,
        picture=picture,
        figure=charts.figure_of(picture),
        legend=legend,
        release=timeline.release or get_release(db),
        full_page=_page_of(timeline),
    )


@api.get("/models")
def models(db: Database, paging: Paged) -> Page[Model]:
    """Every model in the record, by id."""
    return paging.of(list_models(db, paging.rows))


@api.get("/models/{model_id:path}")
def model(db: Database, model_id: str) -> ModelWithSeries:
    """A model and its published series, the most recently run first."""
    found = known_model(db, model_id)
    return ModelWithSeries(model=found, series=[*map(SeriesSummary.of, spans_of(db, model_id))])


@api.get("/timeline")
def timeline(
    db: Database,
    paging: Paged,
    series: Annotated[str, Query(description="A series id.")],
    filters: Filtered,
) -> TimelinePage:
    """The runs of a series' whole line, oldest first, on the questions that stayed unchanged.

    Runs on either side of a `settings` event are not comparable. Every outcome is given.
    """
    found = timeline_by_series(db, series, filters)
    page = paging.of(found.points[paging.rows])
    runs = [TimelineRun.of(point) for point in page.items]
    return TimelinePage(items=runs, next=page.next, events=found.events)


@api.get("/hosts")
def hosts(db: Database, series: Annotated[str, Query(description="A series id.")]) -> Hosts:
    """The hosts that served the last 30 complete runs of a series' line, and the gaps between them.

    `hosts` is empty unless replies named more than one.
    """
    return hosts_of(db, require_question_set(get_series(db, series)), database_time(db))
