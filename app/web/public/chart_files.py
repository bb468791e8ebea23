"""Charts to take away: as SVG or PNG with their source, or framed in another site."""

from typing import Literal

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from app.domain.rates import Release
from app.formats.charts.theme import WIDE, placeholder, standalone
from app.formats.charts.time import Mark
from app.formats.words import wording
from app.store.record.releases import get_release
from app.views.links import link
from app.views.ranking import ranking_of
from app.views.series_words import credit_line
from app.web.caching import FROZEN
from app.web.context import Database, absolute, site_of
from app.web.drawing import Charts, Painter
from app.web.headers import EMBEDDABLE
from app.web.public import pictures
from app.web.public.front import SetId
from app.web.public.pictures import Picture
from app.web.public.timeline import Filtered, Timeline, timeline_by_series
from app.web.rendering import render

router = APIRouter(include_in_schema=False)

Image = Literal["svg", "png"]
Chart = Literal["timeline", "mix"]
_MEDIA = {"svg": "image/svg+xml", "png": "image/png"}
#: How many of the last marks a picture explains. The page explains them all.
_EXPLAINED = 6


def _source(request: Request, release: Release | None, path: str) -> list[str]:
    site = site_of(request)
    dated = f", release {release.number} ({wording.day(release.published_at)})" if release else ""
    return [
        f"Source: {site.publisher}{dated}. {site.licence}. "
        "Rates describe these questions, not everyday use.",
        absolute(request, path),
    ]


def _image(
    charts: Painter, kind: Image, picture: Picture, footer: list[str], *, frozen: bool = False
) -> Response:
    chart = picture.build(WIDE) if picture.build else placeholder("There is no rate to show.")
    whole = standalone(chart, picture.title, picture.subtitle, [" ".join(picture.notes), *footer])
    content = charts.svg(whole) if kind == "svg" else charts.png(whole)
    return Response(content, media_type=_MEDIA[kind], headers=FROZEN if frozen else None)


@router.get("/charts/ranking.{kind}")
def ranking_image(
    request: Request, charts: Charts, db: Database, kind: Image, set_id: SetId = None
) -> Response:
    ranking = ranking_of(db, set_id)
    if ranking is None:
        about = "A public record of how often language models decline to answer."
        picture, path = Picture("Refusal Observatory", about, [], None), "/"
    else:
        picture, path = pictures.ranking_picture(ranking), link("/", set=ranking.question_set.id)
    return _image(charts, kind, picture, _source(request, get_release(db), path))


def _page_of(timeline: Timeline) -> str:
    return link("/models", timeline.model.id, **timeline.query())


def _picture(timeline: Timeline, chart: Chart) -> tuple[Picture, list[Mark]]:
    if chart == "mix":
        return pictures.mix_picture(timeline), []
    return pictures.rates_picture(timeline), pictures.marks_of(timeline)[-_EXPLAINED:]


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
    picture, marks = _picture(timeline, chart)
    footer = [
        *(f"({m.number}) {wording.day(m.at)}: {m.text[:300]}" for m in marks),
        credit_line(timeline.series),
        *_source(request, timeline.release or get_release(db), _page_of(timeline)),
    ]
    return _image(charts, kind, picture, footer, frozen=timeline.release is not None)


@router.get("/embed/{chart}")
def embedded_timeline(
    request: Request, charts: Charts, db: Database, chart: Chart, series: str, filters: Filtered
) -> HTMLResponse:
    timeline = timeline_by_series(db, series, filters)
    picture, marks = _picture(timeline, chart)
    return render(
        request,
        "embed.html",
        headers=EMBEDDABLE,
        timeline=timeline,
        picture=picture,
        figure=picture.build and charts.figure(picture.build),
        marks=marks,
        release=timeline.release or get_release(db),
        full_page=_page_of(timeline),
    )
