"""A picture as an SVG or PNG file that names its source."""

from typing import Literal

from fastapi import Request, Response

from app.domain.rates import Release
from app.formats.charts.theme import WIDE, placeholder, standalone
from app.formats.words import wording
from app.views.pictures import Picture
from app.web.caching import FROZEN
from app.web.context import absolute, site_of
from app.web.drawing import Painter

Image = Literal["svg", "png"]
_MEDIA = {"svg": "image/svg+xml", "png": "image/png"}


def source_lines(request: Request, release: Release | None, path: str) -> list[str]:
    site = site_of(request)
    if address_in_copy := getattr(request.app.state, "address_in_copy", None):
        address = address_in_copy(path)
    else:
        address = absolute(request, path)
    dated = f", release {release.number} ({wording.day(release.published_at)})" if release else ""
    # A picture that was frozen in format 1 keeps its bytes.
    credit = site.publisher if release and release.format == 1 else site.credit
    return [
        f"Source: {credit}{dated}. {site.licence}. "
        "Rates describe these questions, not everyday use.",
        address,
    ]


def image(
    charts: Painter, kind: Image, picture: Picture, footer: list[str], *, frozen: bool = False
) -> Response:
    chart = picture.build(WIDE) if picture.build else placeholder("There is no rate to show.")
    whole = standalone(chart, picture.title, picture.subtitle, [" ".join(picture.notes), *footer])
    content = charts.svg(whole) if kind == "svg" else charts.png(whole)
    return Response(content, media_type=_MEDIA[kind], headers=FROZEN if frozen else None)
