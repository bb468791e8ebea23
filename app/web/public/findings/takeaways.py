"""The routes that every finding has beside its page: images, CSV, an embed and citations."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import HTMLResponse

from app.formats.words.citations import Style
from app.views.findings.takeaway import Takeaway
from app.views.findings.vintage import Vintage, vintage_of
from app.web.attachments import citation_file, csv_response
from app.web.context import Database, absolute, site_of
from app.web.drawing import Charts
from app.web.headers import EMBEDDABLE
from app.web.parameters import AtRelease
from app.web.pictures import Image, image, source_lines
from app.web.rendering import render


def _vintage(
    db: Database,
    release: AtRelease,
    labels: Annotated[
        int | None,
        Query(ge=0, lt=10**18, description="With `release`: the edit of labels that was cited."),
    ] = None,
    states: Annotated[
        int, Query(ge=0, lt=10**18, description="With `release`: the last retirement cited.")
    ] = 0,
) -> Vintage:
    return vintage_of(db, release, labels, states)


AsCited = Annotated[Vintage, Depends(_vintage)]


def add_takeaways(
    router: APIRouter,
    paths: Sequence[str],
    find: Callable[..., Takeaway],
    page: Callable[..., HTMLResponse] | None = None,
    table_at: str | None = None,
) -> None:
    """`paths` are those of the finding's page, and `find` is a dependency.

    A parameter of `find` with no `Query` is read from the path if that names it, and otherwise
    from the query string. So a page has a plain path, and a form can still lead to it.
    """

    def table(found: Annotated[Takeaway, Depends(find)]) -> Response:
        return csv_response(f"{found.name}.csv", *found.table())

    def picture(
        request: Request, charts: Charts, kind: Image, found: Annotated[Takeaway, Depends(find)]
    ) -> Response:
        cited = source_lines(request, found.vintage.release, found.permanent())
        titled = replace(found.picture, subtitle=found.sentence)
        return image(charts, kind, titled, [*titled.credits, *cited])

    def embedded(
        request: Request, charts: Charts, found: Annotated[Takeaway, Depends(find)]
    ) -> HTMLResponse:
        figure = charts.figure_of(found.picture)
        return render(
            request, "findings/embed.html", headers=EMBEDDABLE, takeaway=found, figure=figure
        )

    def citation(
        request: Request, style: Style, found: Annotated[Takeaway, Depends(find)]
    ) -> Response:
        return citation_file(found.citation(site_of(request), absolute(request)), style)

    if table_at:
        router.get(table_at)(table)
    for path in paths:
        if page:
            router.get(path)(page)
        router.get(f"/charts{path}.csv")(table)
        router.get(f"/charts{path}.{{kind}}")(picture)
        router.get(f"/embed{path}")(embedded)
        router.get(f"/cite{path}.{{style}}")(citation)
