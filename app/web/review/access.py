"""Who is asking, and whether a form really came from them."""

import hmac
import re
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from secrets import token_urlsafe
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from fastapi.routing import APIRoute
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
#: Ties the sign-in form to one browser, so that no other site can sign a visitor in.
FORM_COOKIE = "observatory_sign_in"
#: Of a review's reason or a change's note, in characters.
LONGEST_TEXT = 2000

_MOST_FORM_BYTES = 64 * 1024
_MOST_FIELDS = 20
_KEPT = ("note", "reason", "state", "code", "ticket", "seen")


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


class _Refused(HTTPException):
    """A form that was not accepted, with its fields and whoever is signed in now."""

    def __init__(self, detail: str, form: dict[str, str], session: Session | None = None) -> None:
        super().__init__(403, detail)
        self.form, self.session = form, session


async def _fields(request: Request) -> dict[str, str]:
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > _MOST_FORM_BYTES:
                raise HTTPException(413, "A form holds at most 64 KiB. Nothing was saved.")
        return dict(parse_qsl(body.decode(), errors="strict", max_num_fields=_MOST_FIELDS))
    except (ValueError, ClientDisconnect):
        raise HTTPException(400, "The form could not be read. Nothing was saved.") from None


async def read_form(
    request: Request, cookie: str, session: Session | None = None
) -> dict[str, str]:
    """A form's fields, if it is small and was sent from this site by the holder of a cookie."""
    form = await _fields(request)
    from_here = request.headers.get("sec-fetch-site", "none") in ("same-origin", "none")
    matches = hmac.compare_digest(_bytes(form.get("csrf", "")), _bytes(form_token(cookie)))
    if not (cookie and matches and from_here):
        raise _Refused(
            "The form is out of date or came from another site, or cookies are off. "
            "Nothing was saved. Load its page again.",
            form,
            session,
        )
    return form


def session_of(request: Request, token: str) -> Session | None:
    with read_only(engine_of(request)) as connection:
        reviewer = accounts.reviewer_of(connection, token)
    return Session(reviewer, token) if reviewer else None


def _reviewer(request: Request) -> Session | None:
    token = request.cookies.get(SESSION_COOKIE)
    return session_of(request, token) if token else None


async def _session(
    request: Request, session: Annotated[Session | None, Depends(_reviewer)]
) -> Session:
    if session:
        return session
    if request.method != "GET":
        detail = "You are not signed in, so nothing was saved. Sign in at /review."
        raise _Refused(detail, await _fields(request))
    raise HTTPException(303, "Sign in first.", {"location": link(SIGN_IN, next=here(request))})


SignedIn = Annotated[Session, Depends(_session)]


async def _checked_form(request: Request, session: SignedIn) -> dict[str, str]:
    return {} if request.method == "GET" else await read_form(request, session.token, session)


Form = Annotated[dict[str, str], Depends(_checked_form)]


def typed_in(form: dict[str, str]) -> dict[str, str]:
    """What must outlast a sign-in. Empty unless words were typed."""
    kept = {name: form[name] for name in _KEPT if name in form}
    return kept if kept.keys() & {"note", "reason"} else {}


def resend_page(
    request: Request, session: Session, destination: str, kept: dict[str, str]
) -> HTMLResponse:
    return page(request, session, "resend.html", destination=destination, kept=kept)


def sign_in_form(
    request: Request, status: int, destination: str, kept: dict[str, str], **shown: str
) -> Response:
    """`shown` may hold a `login` and a `problem`."""
    cookie = request.cookies.get(FORM_COOKIE, "")
    cookie = cookie if re.fullmatch(r"[A-Za-z0-9_-]{43}", cookie) else token_urlsafe(32)
    response = render(
        request,
        "review/sign_in.html",
        status_code=status,
        csrf=form_token(cookie),
        destination=destination,
        kept=kept,
        login=shown.get("login", ""),
        problem=shown.get("problem"),
    )
    response.set_cookie(FORM_COOKIE, cookie, **cookie_flags(request))
    return response


class _KeepingRoute(APIRoute):
    """Hands back the words of a form whose sign-in ended while they were being typed."""

    def get_route_handler(self) -> Callable[[Request], Coroutine[Any, Any, Response]]:
        handle = super().get_route_handler()

        async def keeping(request: Request) -> Response:
            try:
                return await handle(request)
            except _Refused as refused:
                kept, path = typed_in(refused.form), request.scope["path"]
                # Another site must not get its words into a form that has a valid token.
                ours = ("same-origin",) if refused.session else ("same-origin", None)
                if not kept or request.headers.get("sec-fetch-site") not in ours:
                    raise
                if refused.session is None:
                    problem = "Your sign-in has ended. Sign in again to send what you wrote."
                    return sign_in_form(request, 403, path, kept, problem=problem)
                response = resend_page(request, refused.session, path, kept)
                response.status_code = 403
                return response

        return keeping


def guarded_router() -> APIRouter:
    """Every route on it needs a session, and every one but GET a form with that session's token."""
    return APIRouter(
        prefix=HOME,
        include_in_schema=False,
        dependencies=[Depends(_checked_form)],
        route_class=_KeepingRoute,
    )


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
