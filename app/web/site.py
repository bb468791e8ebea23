"""The site: its routes, and what stands in front of them."""

import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib.metadata import version

from anyio import create_task_group
from fastapi import Depends, FastAPI
from sqlalchemy import Engine

from app.settings import Settings
from app.store.db.reading import RecordWatch
from app.web import assets, health
from app.web.caching import ResponseCache
from app.web.errors import Problem, handle_errors
from app.web.headers import SecurityHeaders
from app.web.parameters import refuse_unknown
from app.web.public import (
    about,
    accountability,
    audits,
    changes,
    measures,
    methods,
    models,
    status,
    traffic,
)
from app.web.public.data import api_reference, downloads, releases, syndication
from app.web.public.evidence import corrections, questions, rates, replies, search
from app.web.public.findings import comparisons, families, front, ranking, trends
from app.web.rendering import ExactJSON
from app.web.review import routes as review
from app.web.turns import Queues

_ROUTERS = [
    assets.router,
    health.router,
    front.router,
    about.router,
    # Before the models, whose chart routes would take any name.
    trends.router,
    ranking.router,
    ranking.api,
    comparisons.router,
    families.router,
    status.router,
    status.api,
    models.router,
    models.api,
    changes.router,
    changes.api,
    comparisons.api,
    families.api,
    measures.router,
    measures.api,
    methods.router,
    methods.api,
    questions.router,
    questions.api,
    replies.router,
    replies.api,
    search.router,
    search.api,
    rates.router,
    rates.api,
    corrections.router,
    corrections.api,
    releases.router,
    releases.api,
    downloads.router,
    syndication.router,
    api_reference.router,
    accountability.router,
    accountability.api,
    audits.router,
    audits.api,
    traffic.router,
    traffic.api,
    *review.ROUTERS,
]


def create_site(engine: Engine, settings: Settings) -> FastAPI:
    watch = RecordWatch(engine)
    kept = downloads.Downloads(engine, settings.config.site.download_cache_mb)

    @asynccontextmanager
    async def lifespan(_: FastAPI) -> AsyncIterator[None]:
        # A page gives up the GIL at each query, and by default waits 5 ms to get it back from
        # a thread that is making a download.
        sys.setswitchinterval(0.001)
        async with create_task_group() as group:
            group.start_soon(kept.watch)
            yield
            group.cancel_scope.cancel()
        await watch.close()

    app = FastAPI(
        version=version("refusal-observatory"),
        openapi_url="/api/v1/openapi.json",
        # FastAPI's own documentation pages load scripts from another site.
        docs_url=None,
        redoc_url=None,
        default_response_class=ExactJSON,
        responses={code: {"model": Problem} for code in (404, 422, 503)},
        lifespan=lifespan,
        dependencies=[Depends(refuse_unknown)],
    )
    app.state.engine = engine
    app.state.watch = watch
    app.state.queues = Queues()
    app.state.downloads = kept
    configure_site(app, settings)
    handle_errors(app)
    app.add_middleware(SecurityHeaders)
    app.add_middleware(ResponseCache, watch=watch)
    for router in _ROUTERS:
        app.include_router(router)
    return app


def configure_site(app: FastAPI, settings: Settings) -> None:
    """Also while it is serving, from any thread."""
    site = settings.config.site
    app.state.about = settings.about()
    app.state.settings = settings
    app.state.downloads.files.limit = site.download_cache_mb * 10**6
    app.title, app.openapi_schema = site.name, None
    # Last, so that no page made under the old settings is kept.
    app.state.watch.note_change()
