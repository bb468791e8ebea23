"""Signing in: the only part of review that needs no session."""

import re
from contextlib import suppress
from ipaddress import IPv6Address, ip_network
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request, Response
from fastapi.responses import RedirectResponse

from app.formats.words.wording import duration
from app.pipeline.review import accounts
from app.web.context import engine_of
from app.web.review.access import (
    FORM_COOKIE,
    HOME,
    SESSION_COOKIE,
    SIGN_IN,
    cookie_flags,
    read_form,
    resend_page,
    session_of,
    sign_in_form,
    typed_in,
)

router = APIRouter(include_in_schema=False)


def _destination(asked: str) -> str:
    return asked if re.fullmatch(rf"{HOME}(/[a-z0-9]{{1,20}}){{0,2}}", asked) else HOME


def _address(request: Request) -> str:
    """An IPv6 subscriber has a whole /64 to choose from."""
    host = request.client.host if request.client else ""
    with suppress(ValueError):
        address = IPv6Address(host)
        return str(address.ipv4_mapped or ip_network((address, 64), strict=False))
    return host


async def _form(request: Request) -> dict[str, str]:
    return await read_form(request, request.cookies.get(FORM_COOKIE, ""))


@router.get(SIGN_IN)
def sign_in_page(request: Request, asked: Annotated[str, Query(alias="next")] = "") -> Response:
    return sign_in_form(request, 200, _destination(asked), {})


@router.post(SIGN_IN)
def sign_in(request: Request, form: Annotated[dict[str, str], Depends(_form)]) -> Response:
    login, destination = form.get("login", ""), _destination(form.get("next", ""))
    kept = typed_in(form)
    response: Response
    try:
        token = accounts.sign_in(
            engine_of(request), login, form.get("password", ""), _address(request)
        )
    except accounts.Throttled:
        wait = accounts.THROTTLE_WINDOW
        problem = f"Too many sign-ins have failed. Try again in {duration(wait)}."
        response = sign_in_form(request, 429, destination, kept, login=login, problem=problem)
        response.headers["retry-after"] = str(int(wait.total_seconds()))
        return response
    if token is None:
        problem = "That login or password is wrong."
        return sign_in_form(request, 403, destination, kept, login=login, problem=problem)
    session = session_of(request, token) if kept else None
    if session:
        response = resend_page(request, session, destination, kept)
    else:
        response = RedirectResponse(destination, 303)
    seconds = int(accounts.SESSION_LIFE.total_seconds())
    response.set_cookie(SESSION_COOKIE, token, max_age=seconds, **cookie_flags(request))
    return response
