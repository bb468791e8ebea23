"""Signing in: the only part of review that needs no session."""

import re
from contextlib import suppress
from ipaddress import IPv6Address, ip_network
from secrets import token_urlsafe
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import RedirectResponse

from app.formats.words.wording import duration
from app.pipeline.review import accounts
from app.web.context import engine_of
from app.web.rendering import render
from app.web.review.access import (
    HOME,
    SESSION_COOKIE,
    SIGN_IN,
    cookie_flags,
    form_token,
    read_form,
)

router = APIRouter(include_in_schema=False)

#: Ties the form to one browser, so that no other site can sign a visitor in as someone else.
_FORM_COOKIE = "observatory_sign_in"


def _destination(asked: str) -> str:
    return asked if re.fullmatch(rf"{HOME}(/[a-z0-9]{{1,20}}){{0,2}}", asked) else HOME


def _address(request: Request) -> str:
    """An IPv6 subscriber has a whole /64 to choose from."""
    host = request.client.host if request.client else ""
    with suppress(ValueError):
        address = IPv6Address(host)
        return str(address.ipv4_mapped or ip_network((address, 64), strict=False))
    return host


def _form_page(
    request: Request, destination: str, login: str = "", problem: str = "", status: int = 200
) -> Response:
    cookie = request.cookies.get(_FORM_COOKIE, "")
    cookie = cookie if re.fullmatch(r"[A-Za-z0-9_-]{43}", cookie) else token_urlsafe(32)
    response = render(
        request,
        "review/sign_in.html",
        status_code=status,
        csrf=form_token(cookie),
        destination=destination,
        login=login,
        problem=problem,
    )
    response.set_cookie(_FORM_COOKIE, cookie, **cookie_flags(request))
    return response


async def _form(request: Request) -> dict[str, str]:
    return await read_form(request, request.cookies.get(_FORM_COOKIE, ""))


@router.get(SIGN_IN)
def sign_in_page(request: Request, asked: Annotated[str, Query(alias="next")] = "") -> Response:
    return _form_page(request, _destination(asked))


@router.post(SIGN_IN)
def sign_in(request: Request, form: Annotated[dict[str, str], Depends(_form)]) -> Response:
    login, destination = form.get("login", ""), _destination(form.get("next", ""))
    response: Response
    try:
        token = accounts.sign_in(
            engine_of(request), login, form.get("password", ""), _address(request)
        )
    except accounts.Throttled:
        wait = accounts.THROTTLE_WINDOW
        problem = f"Too many sign-ins have failed. Try again in {duration(wait)}."
        response = _form_page(request, destination, login, problem, 429)
        response.headers["retry-after"] = str(int(wait.total_seconds()))
        return response
    if token is None:
        return _form_page(request, destination, login, "That login or password is wrong.", 403)
    response = RedirectResponse(destination, 303)
    seconds = int(accounts.SESSION_LIFE.total_seconds())
    response.set_cookie(SESSION_COOKIE, token, max_age=seconds, **cookie_flags(request))
    return response
