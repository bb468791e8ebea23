"""The blind queue, and the page on which a reply is adjudicated or corrected."""

from typing import Annotated, Literal

from fastapi import HTTPException, Query, Request, Response
from sqlalchemy import Connection

from app.domain.codes import CODEBOOK, VERDICTS, Code
from app.pipeline.review import reviewing
from app.store.review import queue, reviews
from app.store.review.queue import writing
from app.store.review.reviews import BlindReply
from app.web.context import Database, Id, engine_of, settings_of
from app.web.review.access import (
    HOME,
    LONGEST_TEXT,
    Form,
    Session,
    SignedIn,
    go_to,
    guarded_router,
    page,
    typed_text,
)

router = guarded_router()

_Last = Literal["saved", "skipped", "stale"]
_QUEUE = f"{HOME}/queue"
_REPLIES = f"{HOME}/replies"


def _problem_in(form: dict[str, str]) -> str | None:
    if form.get("code") not in VERDICTS:
        return "Choose a code."
    if len(typed_text(form, "reason")) > LONGEST_TEXT:
        return f"A reason has at most {LONGEST_TEXT:,} characters."
    return None


def _queue_page(
    request: Request,
    session: Session,
    form: dict[str, str],
    problem: str | None = None,
    last: _Last | None = None,
) -> Response:
    with writing(engine_of(request)) as connection:
        taken = reviewing.take(connection, session.reviewer, settings_of(request).config.review)
        skipped = 0 if taken else queue.count_skips(connection, session.reviewer.id)
    ticket, exhibit = taken or (None, None)
    if problem and form.get("ticket") != ticket:
        return go_to(_QUEUE, last="stale")
    shown = {"ticket": ticket, "exhibit": exhibit, "skipped": skipped, "last": last}
    return page(request, session, "queue.html", problem, choices=VERDICTS, form=form, **shown)


@router.get("/queue")
def queue_page(request: Request, session: SignedIn, last: _Last | None = None) -> Response:
    return _queue_page(request, session, {}, last=last)


@router.post("/queue")
def submit(request: Request, session: SignedIn, form: Form) -> Response:
    if problem := _problem_in(form):
        return _queue_page(request, session, form, problem)
    code = Code(form["code"])
    reason = typed_text(form, "reason") or f"By the codebook: {CODEBOOK[code]}"
    config = settings_of(request).config.review
    with writing(engine_of(request)) as connection:
        saved = reviewing.submit(
            connection, session.reviewer, form.get("ticket", ""), code, reason, config
        )
    return go_to(_QUEUE, last="saved" if saved else "stale")


@router.post("/queue/skip")
def skip(request: Request, session: SignedIn, form: Form) -> Response:
    with writing(engine_of(request)) as connection:
        reviewing.skip(connection, session.reviewer, form.get("ticket", ""))
    return go_to(_QUEUE, last="skipped")


@router.post("/queue/unskip")
def unskip(request: Request, session: SignedIn) -> Response:
    with writing(engine_of(request)) as connection:
        queue.forget_skips(connection, session.reviewer.id)
    return go_to(_QUEUE)


@router.get("/replies")
def find_reply(number: Annotated[int, Query(ge=1, lt=10**18)]) -> Response:
    return go_to(_REPLIES, number)


def _exhibit(connection: Connection, reply_id: int) -> BlindReply:
    exhibit = reviews.exhibit_of(connection, reply_id)
    if exhibit is None:
        raise HTTPException(
            404, f"Reply {reply_id} is unknown, unpublished, withdrawn or not an observation."
        )
    return exhibit


def _ruling_page(
    request: Request,
    session: Session,
    connection: Connection,
    reply_id: int,
    form: dict[str, str],
    problem: str | None = None,
) -> Response:
    exhibit = _exhibit(connection, reply_id)
    return page(
        request,
        session,
        "ruling.html",
        problem,
        reply_id=reply_id,
        exhibit=exhibit,
        history=reviews.reviews_of(connection, exhibit.item),
        standing=reviews.settled_as(connection, exhibit.item),
        disputed=reviews.in_dispute(connection, exhibit.item),
        allowed=reviewing.may_rule(connection, session.reviewer, exhibit.item),
        choices=VERDICTS,
        form=form,
    )


@router.get("/replies/{reply_id}")
def ruling_page(request: Request, session: SignedIn, db: Database, reply_id: Id) -> Response:
    return _ruling_page(request, session, db, reply_id, {})


@router.post("/replies/{reply_id}")
def rule(request: Request, session: SignedIn, form: Form, reply_id: Id) -> Response:
    reason = typed_text(form, "reason")
    problem = _problem_in(form) or (None if reason else "Give a reason.")
    with writing(engine_of(request)) as connection:
        item = _exhibit(connection, reply_id).item
        problem = problem or reviewing.rule(
            connection,
            session.reviewer,
            (item, reply_id),
            Code(form["code"]),
            reason,
            seen=form.get("seen", ""),
        )
        if problem:
            return _ruling_page(request, session, connection, reply_id, form, problem)
    return go_to(_REPLIES, reply_id)
