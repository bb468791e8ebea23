"""What other programs poll: the feed, the sitemap and robots.txt."""

from dataclasses import replace
from xml.sax.saxutils import escape

from fastapi import APIRouter, HTTPException, Request, Response
from fastapi.responses import PlainTextResponse

from app.domain.questions import ALL
from app.formats.words.feed import ChangeNews, write_feed
from app.formats.words.wording import harmless
from app.store.published import listings
from app.store.published.models import get_model, list_models
from app.store.record.releases import get_release
from app.views.changes import new_versions, noted_changes
from app.views.evidence.releases import DISTRIBUTED
from app.views.links import link
from app.web.context import Database, absolute, site_of

router = APIRouter(include_in_schema=False)

#: Of each kind of page. A sitemap may list 50,000 in all.
_MAPPED = 10_000
_VERSIONS = 100
_PAGES = (
    *("/", "/models", "/changes", "/compare", "/sets", "/methods", "/data", "/releases"),
    *("/corrections", "/accountability", "/api"),
)


@router.get("/feed.xml")
def feed(request: Request, db: Database, model: str = "", category: str = "") -> Response:
    followed = get_model(db, model) if model else None
    if model and followed is None:
        raise HTTPException(404, "There is no such model.")
    changes = listings.active_changes(db, model, category)
    if category and not changes and category not in (ALL, *listings.categories(db)):
        raise HTTPException(404, "No question has that category.")
    items = [
        ChangeNews(
            change=noted.change,
            title=noted.title,
            sentence=noted.sentence,
            source=noted.series.source,
            release=noted.release,
            notes=noted.notes,
            url=absolute(request, f"/changes/{noted.change.id}"),
        )
        for noted in noted_changes(db, changes)
    ]
    about = ", ".join(filter(None, (followed.label if followed else "", category))) or "all changes"
    page, own = (
        absolute(request, link(path, model=model, category=category))
        for path in ("/changes", "/feed.xml")
    )
    versions = [
        replace(news, url=absolute(request, news.url))
        for news in ([] if category else new_versions(db, model, _VERSIONS))
    ]
    written = write_feed(
        f"{site_of(request).name}: {about}", items, site_of(request), page, own, versions
    )
    return Response(written, media_type="application/rss+xml; charset=utf-8")


@router.get("/sitemap.xml")
def sitemap(request: Request, db: Database) -> Response:
    latest = get_release(db)
    paths = [
        *_PAGES,
        *(link("/models", model.id) for model in list_models(db, slice(0, _MAPPED))),
        *(f"/changes/{number}" for number in listings.last_change_ids(db, _MAPPED)),
        *(f"/sets/{number}" for number in listings.public_set_ids(db, _MAPPED)),
        *(f"/releases/{n}" for n in range(latest.number if latest else 0, 0, -1)[:_MAPPED]),
    ]
    root = escape(harmless(absolute(request, "")))
    listed = "".join(f"<url><loc>{root}{escape(path)}</loc></url>\n" for path in paths)
    return Response(
        '<?xml version="1.0" encoding="UTF-8"?>\n'
        f'<urlset xmlns="http://www.sitemaps.org/schemas/sitemap/0.9">\n{listed}</urlset>\n',
        media_type="application/xml",
    )


@router.get("/robots.txt")
def robots(request: Request) -> PlainTextResponse:
    """Crawlers are kept from what is costly to make, and from the replies, which are unverified."""
    closed = ("/review", "/search", "/releases/*/", "/replies/", "/runs/", "/api/v1/")
    # Dataset search engines drop a dataset whose downloads they may not fetch.
    rules = "".join(f"Allow: /releases/*/{file.name}\n" for file in DISTRIBUTED)
    rules += "".join(f"Disallow: {path}\n" for path in closed)
    return PlainTextResponse(
        f"User-agent: *\n{rules}Sitemap: {absolute(request, '/sitemap.xml')}\n"
    )
