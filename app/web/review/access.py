"""Who is asking, and whether a form really came from them."""

import hmac
from dataclasses import dataclass
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from starlette.requests import ClientDisconnect

from app.pipeline.review import accounts
from app.store.db.reading import read_only
from app.store.review.reviewers import Reviewer
from app.views.links import link
from app.web.context import engine_of, here, site_of
from app.web.rendering import render

HOME = "/review"
SIGN_IN = "/review/sign-in"
SESSION_COOKIE = "observatory_session"
#: Of a review's reason or a change's note, in characters.
LONGEST_TEXT = 2000

_MOST_FORM_BYTES = 64 * 1024
_MOST_FIELDS = 20


@dataclass(frozen=True, slots=True)
class Session:
    reviewer: Reviewer
    token: str


def _bytes(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def form_token(cookie: str) -> str:
    """What a form must carry to go with a cookie. The cookie cannot be worked out from it."""
    return hmac.new(_bytes(cookie), b"form", "sha256").hexdigest()


def cookie_flags(request: Request) -> dict[str, Any]:
    https = (site_of(request).public_url or str(request.base_url)).lower().startswith("https:")
    return {"path": HOME, "httponly": True, "samesite": "lax", "secure": https}


async def read_form(request: Request, cookie: str) -> dict[str, str]:
    """A form's fields, if it is small and was sent from this site by the holder of a cookie."""
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > _MOST_FORM_BYTES:
                raise HTTPException(413, "A form holds at most 64 KiB. Nothing was saved.")
        form = dict(parse_qsl(body.decode(), errors="strict", max_num_fields=_MOST_FIELDS))
    except (ValueError, ClientDisconnect):
        raise HTTPException(400, "The form could not be read. Nothing was saved.") from None
    from_here = request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    matches = hmac.compare_digest(_bytes(form.get("csrf", "")), _bytes(form_token(cookie)))
    if not (cookie and matches and from_here):
        raise HTTPException(
            403,
            "The form is out of date or came from another site, or cookies are off. "
            "Nothing was saved. Load its page again.",
        )
    return form


def _session(request: Request) -> Session:
    if token := request.cookies.get(SESSION_COOKIE):
        with read_only(engine_of(request)) as connection:
            reviewer = accounts.reviewer_of(connection, token)
        if reviewer:
            return Session(reviewer, token)
    if request.method != "GET":
        raise HTTPException(403, "You are not signed in, so nothing was saved. Sign in at /review.")
    raise HTTPException(303, "Sign in first.", {"location": link(SIGN_IN, next=here(request))})


SignedIn = Annotated[Session, Depends(_session)]


async def _checked_form(request: Request, session: SignedIn) -> dict[str, str]:
    return {} if request.method == "GET" else await read_form(request, session.token)


Form = Annotated[dict[str, str], Depends(_checked_form)]


def guarded_router() -> APIRouter:
    """Every route on it needs a session, and every one but GET a form with that session's token."""
    return APIRouter(prefix=HOME, include_in_schema=False, dependencies=[Depends(_checked_form)])


def typed_text(form: dict[str, str], field: str) -> str:
    """Browsers send a line end as two characters, and count it as one."""
    return form.get(field, "").replace("\r\n", "\n").strip()


def go_to(*steps: object, **query: object) -> Response:
    return RedirectResponse(link(*steps, **query), 303)


def page(
    request: Request, session: Session, template: str, problem: str | None = None, /, **values: Any
) -> HTMLResponse:
    """A reviewer's page. With a `problem`, it shows a refused form again."""
    return render(
        request,
        f"review/{template}",
        status_code=422 if problem else 200,
        reviewer=session.reviewer,
        csrf=form_token(session.token),
        longest=LONGEST_TEXT,
        problem=problem,
        **values,
    )
