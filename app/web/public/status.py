"""What the observatory is doing now: as a page and as JSON."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from app.store.record.releases import get_release
from app.store.work.status import Role, Status, read_status
from app.web.caching import LIVE
from app.web.context import Database, settings_of
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Models and changes"])


def status_values(status: Status | None) -> dict[str, Any]:
    return {"status": status, "alive": status and {role: status.alive(role) for role in Role}}


@router.get("/status")
def status_page(request: Request, db: Database) -> HTMLResponse:
    return render(
        request,
        "status.html",
        headers=LIVE,
        release=get_release(db),
        configured=bool(settings_of(request).config.models),
        **status_values(read_status(db)),
    )


@api.get("/status")
def status(db: Database, response: Response) -> Status:
    """Heartbeats, last and next runs, and runs in progress."""
    response.headers.update(LIVE)
    return read_status(db)
