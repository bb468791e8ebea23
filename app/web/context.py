"""What a route may ask for: the record, the settings, and the site's own address."""

from collections.abc import AsyncIterator, Iterator
from typing import Annotated

from fastapi import Depends, Path, Query, Request
from sqlalchemy import Connection, Engine

from app.settings import Settings, SiteConfig
from app.store.db.reading import read_only
from app.views.links import link
from app.web.turns import queues_of


def engine_of(request: Request) -> Engine:
    engine: Engine = request.app.state.engine
    return engine


def settings_of(request: Request) -> Settings:
    settings: Settings = request.app.state.settings
    return settings


def site_of(request: Request) -> SiteConfig:
    return settings_of(request).config.site


def absolute(request: Request, path: str = "") -> str:
    """A path as an address under `public_url`, or else under the host that was asked."""
    return (site_of(request).public_url or str(request.base_url).rstrip("/")) + path


async def _improper(request: Request) -> bool:
    return site_of(request).show_improper_replies


async def _turn(request: Request) -> AsyncIterator[None]:
    async with queues_of(request).reading.take(request):
        yield


def _connection(
    request: Request, _: Annotated[None, Depends(_turn, scope="function")]
) -> Iterator[Connection]:
    with read_only(engine_of(request)) as connection:
        yield connection


#: A read-only snapshot. It ends when the route returns, so a stream must open its own.
Database = Annotated[Connection, Depends(_connection, scope="function")]
#: Whether replies to prompts that should be declined are shown.
Improper = Annotated[bool, Depends(_improper)]
Id = Annotated[int, Path(ge=1, lt=10**18)]
PageNumber = Annotated[int, Query(ge=1, le=1_000_000, description="Pages count from 1.")]


def here(request: Request, **changed: object) -> str:
    """The requested page, with some parameters changed, or dropped by giving None."""
    query: dict[str, object] = {
        key: [value for value in request.query_params.getlist(key) if value]
        for key in request.query_params
    }
    query |= {key.rstrip("_"): value for key, value in changed.items()}
    return link("/" + request.scope["path"].lstrip("/"), **query)
