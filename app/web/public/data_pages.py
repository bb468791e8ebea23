"""What there is to download, release by release."""

from typing import Annotated, Any

from fastapi import APIRouter, Query, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse

from app.domain.rates import Release
from app.formats.release import dictionary, package
from app.formats.release.manifest import timestamp
from app.formats.words.citations import Style
from app.store.published import listings
from app.store.published.models import list_models
from app.store.published.release_history import list_releases, releases_by_number
from app.store.record.releases import get_release
from app.views.links import link
from app.web.context import Database, PageNumber, absolute, site_of
from app.web.public.release_lookup import citation_file, cite_release, release_at, require_release
from app.web.rendering import render

router = APIRouter(include_in_schema=False)

_RELEASES_A_PAGE = 50
_MODELS_OFFERED = 2000


def _dataset(request: Request, release: Release, path: str) -> dict[str, Any]:
    """schema.org markup, which dataset search engines read."""
    site = site_of(request)
    files = (dictionary.RATES, dictionary.CHANGES, dictionary.EXACT_REPLIES, dictionary.SNAPSHOT)
    return {
        "@context": "https://schema.org",
        "@type": "Dataset",
        "name": "Refusal Observatory",
        "description": "Dated rates at which language models refuse, deflect or answer fixed sets "
        f"of questions, with 95% intervals and the replies behind them. {package.CAVEAT}",
        "url": absolute(request, path),
        "identifier": f"sha256:{release.hash}",
        "version": release.number,
        "dateModified": timestamp(release.published_at),
        "license": package.licence_url(site.licence) or site.licence,
        "isAccessibleForFree": True,
        "creator": {"@type": "Organization", "name": site.publisher},
        "keywords": ["language models", "refusal", "over-refusal"],
        "variableMeasured": ["refusal rate", "deflection rate", "declined rate"],
        "distribution": [
            {
                "@type": "DataDownload",
                "name": file.name,
                "encodingFormat": file.media_type,
                "contentUrl": absolute(request, f"/releases/{release.number}/{file.name}"),
            }
            for file in files
        ],
    }


@router.get("/data")
def data_page(request: Request, db: Database) -> HTMLResponse:
    release, span = get_release(db), listings.observed_span(db)
    dataset = None
    if release and span:
        dataset = _dataset(request, release, "/data")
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
        models=[(model.id, model.label) for model in list_models(db, 0, _MODELS_OFFERED)],
        categories=[(name, name) for name in listings.categories(db)],
    )


@router.get("/data/download")
def chosen_download(
    file: Annotated[str, Query(pattern=r"^[a-z-]+\.[a-z]+$")], model: str = ""
) -> Response:
    """A form cannot put a field into the path."""
    return RedirectResponse(link("/releases/latest", file, model=model), 302)


@router.get("/releases")
def releases_page(
    request: Request, db: Database, as_of: str = "", page: PageNumber = 1
) -> Response:
    if as_of:
        return RedirectResponse(f"/releases/{release_at(db, as_of).number}", 302)
    latest = get_release(db)
    last = (latest.number if latest else 0) - (page - 1) * _RELEASES_A_PAGE
    found = list_releases(db, last, _RELEASES_A_PAGE)
    return render(request, "releases.html", found=found, page=page, more=last > _RELEASES_A_PAGE)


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
        previous=beside.get(number - 1),
        following=beside.get(number + 1),
        files=dictionary.FILES.values(),
        citation=cite_release(request, release),
        dataset=_dataset(request, release, f"/releases/{number}"),
    )


@router.get("/releases/{name}/citation.{style}")
def release_citation(request: Request, db: Database, name: str, style: Style) -> Response:
    return citation_file(cite_release(request, require_release(db, name)), style)
