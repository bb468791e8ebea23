"""Who handled each hand-off in a system's traffic, which only reviewers see."""

from fastapi import Request, Response

from app.store.published.traffic import Period, list_handoffs, select_period
from app.views.traffic import system_of
from app.web.context import Database
from app.web.paging import TurnedLong
from app.web.review import access
from app.web.review.access import SignedIn

router = access.guarded_router()


@router.get("/handoffs/{series_id}")
def handoffs_page(
    request: Request, session: SignedIn, db: Database, series_id: str, paging: TurnedLong
) -> Response:
    system = system_of(db, series_id)
    coded = select_period(db, Period(series_id, system.first, system.last), {})
    shown = paging.of(list_handoffs(db, coded, paging.rows))
    return access.page(request, session, "handoffs.html", None, system=system, handoffs=shown)
