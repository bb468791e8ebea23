"""What there is to download, release by release."""

from typing import Annotated

from fastapi import APIRouter, Path, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from app.formats.release import dictionary, package
from app.formats.words.citations import Style
from app.store.published import listings
from app.store.published.models import list_models
from app.store.published.release_history import list_releases, releases_by_number
from app.store.record.releases import get_release
from app.views.changes import retracted_since
from app.views.evidence.records import PublishedRelease, ReleaseWithFiles
from app.views.evidence.releases import (
    LATEST,
    cite_release,
    dataset_markup,
    published_release,
    release_at,
    require_release,
)
from app.views.links import link
from app.web.attachments import citation_file
from app.web.context import Database, absolute, site_of
from app.web.paging import DEFAULT_LIMIT, Before, Limit, Page, TurnedLong, page_of
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["The record"])

_MODELS_OFFERED = 2000


@router.get("/data")
def data_page(request: Request, db: Database) -> HTMLResponse:
    release, span = get_release(db), listings.observed_span(db)
    dataset = None
    if release and span:
        dataset = dataset_markup(site_of(request), absolute(request), release, "/data")
        dataset["temporalCoverage"] = "/".join(moment.date().isoformat() for moment in span)
    return render(
        request,
        "data.html",
        release=release,
        span=span,
        dataset=dataset,
        files=dictionary.FILES.values(),
        tables=[(file.name, file.name) for file in dictionary.TABLES],
        columns=package.column_groups(),
        models=[(model.id, model.label) for model in list_models(db, slice(0, _MODELS_OFFERED))],
        categories=[(name, name) for name in listings.categories(db)],
    )


@router.get("/data/download")
def chosen_download(
    file: Annotated[str, Query(pattern=r"^[a-z-]+\.[a-z]+$")], model: str = ""
) -> Response:
    """A form cannot put a field into the path."""
    return RedirectResponse(link("/releases/latest", file, model=model), 302)


@router.get("/releases")
def releases_page(request: Request, db: Database, paging: TurnedLong, as_of: str = "") -> Response:
    if as_of:
        return RedirectResponse(f"/releases/{release_at(db, as_of).number}", 302)
    latest = get_release(db)
    found = list_releases(db, (latest.number if latest else 0) - paging.rows.start, paging.size + 1)
    return render(request, "releases.html", found=paging.of(found))


@router.get("/releases/{name}")
def release_page(request: Request, db: Database, name: str) -> HTMLResponse:
    release = require_release(db, name)
    number = release.number
    beside = releases_by_number(db, [number - 1, number + 1])
    return render(
        request,
        "release.html",
        release=release,
        added=list_releases(db, number, 1)[0],
        retracted=retracted_since(db, release),
        previous=beside.get(number - 1),
        following=beside.get(number + 1),
        files=dictionary.FILES.values(),
        citation=cite_release(site_of(request), absolute(request), release),
        dataset=dataset_markup(site_of(request), absolute(request), release, f"/releases/{number}"),
    )


@router.get("/releases/{name}/citation.{style}")
def release_citation(request: Request, db: Database, name: str, style: Style) -> Response:
    return citation_file(
        cite_release(site_of(request), absolute(request), require_release(db, name)), style
    )


@api.get("/releases")
def releases(
    request: Request, db: Database, before: Before = None, limit: Limit = DEFAULT_LIMIT
) -> Page[PublishedRelease]:
    """Releases, newest first."""
    found = list_releases(db, (before or 2**31) - 1, limit + 1)
    items = [published_release(absolute(request), added) for added in found]
    return page_of(request, items, limit, lambda last: {"before": last.release})


@api.get("/releases/{name}")
def release(
    request: Request,
    db: Database,
    name: Annotated[
        str,
        Path(description="A number, `latest`, or a date to look back from.", examples=[LATEST]),
    ],
) -> ReleaseWithFiles:
    """One release, with the addresses of its files."""
    found = published_release(
        absolute(request), list_releases(db, require_release(db, name).number, 1)[0]
    )
    files = {file: f"{found.url}/{file}" for file in dictionary.FILES}
    return ReleaseWithFiles(**dict(found), files=files)
