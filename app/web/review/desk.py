"""A reviewer's first page: what waits, and the buttons to publish and to sign out."""

from typing import Annotated

from fastapi import HTTPException, Query, Request, Response

from app.domain.errors import InputError
from app.pipeline.publish.publishing import publish
from app.pipeline.review import accounts
from app.store.record import releases, runs
from app.store.review import accountability, reviews
from app.store.review.queue import writing
from app.web.context import Database, engine_of
from app.web.review.access import (
    HOME,
    SESSION_COOKIE,
    SIGN_IN,
    SignedIn,
    cookie_flags,
    go_to,
    guarded_router,
    page,
)

router = guarded_router()

_LISTED = 10


@router.get("")
def desk(
    request: Request,
    session: SignedIn,
    db: Database,
    published: Annotated[int | None, Query(ge=0)] = None,
) -> Response:
    return page(
        request,
        session,
        "desk.html",
        queue=accountability.queue_figures(db),
        changes=accountability.change_figures(db),
        disputes=reviews.disputes(db, session.reviewer.id, _LISTED),
        recent=reviews.recent_reviews(db, session.reviewer.id, _LISTED),
        due=len(runs.due_runs(db)),
        tried_publishing=published is not None,
        release=releases.get_release(db, published) if published else None,
    )


@router.post("/publish")
def publish_now(request: Request) -> Response:
    try:
        published = publish(engine_of(request))
    except InputError as error:
        raise HTTPException(409, f"Nothing was published: {error}.") from None
    return go_to(HOME, published=published.release.number if published else 0)


@router.post("/sign-out")
def sign_out(request: Request, session: SignedIn) -> Response:
    with writing(engine_of(request)) as connection:
        accounts.sign_out(connection, session.reviewer, session.token)
    response = go_to(SIGN_IN)
    response.delete_cookie(SESSION_COOKIE, **cookie_flags(request))
    return response
