"""Say plainly what went wrong: as JSON under /api/, and elsewhere as a page."""

import logging
from collections.abc import Mapping
from http import HTTPStatus

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import RedirectResponse
from psycopg.errors import QueryCanceled
from pydantic import BaseModel
from sqlalchemy import exc
from starlette.exceptions import HTTPException

from app.domain.errors import BadQuery, Elsewhere, NotFound
from app.web.caching import LIVE
from app.web.headers import SECURITY
from app.web.rendering import ExactJSON, render
from app.web.turns import Busy, Gone

_log = logging.getLogger(__name__)
_RETRY = {"retry-after": "5"}
#: As nginx logs it. Nobody receives it.
_READER_LEFT = 499
#: Where a redirect to a page serves the reader. A program that wants data is told instead.
_PAGES = ("/models/", "/measures", "/sets/")
_NOT_FOUND = "There is nothing at this address."


class Problem(BaseModel):
    """The body of every error."""

    detail: str


def _problem(
    request: Request, status: int, detail: str, headers: Mapping[str, str] | None = None
) -> Response:
    headers = {**LIVE, **SECURITY, **(headers or {})}
    if request.scope["path"].startswith("/api/"):
        return ExactJSON({"detail": detail}, status, headers)
    return render(
        request,
        "error.html",
        status_code=status,
        headers=headers,
        heading="Check the address" if status == 422 else HTTPStatus(status).phrase.capitalize(),
        detail=detail,
        passing=status == 503,
    )


def handle_errors(app: FastAPI) -> None:
    @app.exception_handler(HTTPException)
    def refused(request: Request, error: HTTPException) -> Response:
        detail = _NOT_FOUND if error.detail == "Not Found" else error.detail
        return _problem(request, error.status_code, detail, error.headers)

    @app.exception_handler(NotFound)
    @app.exception_handler(BadQuery)
    def unanswerable(request: Request, error: Exception) -> Response:
        return _problem(request, 404 if isinstance(error, NotFound) else 422, str(error))

    @app.exception_handler(Elsewhere)
    def elsewhere(request: Request, error: Elsewhere) -> Response:
        if request.scope["route"].path.startswith(_PAGES):
            return RedirectResponse(error.path, headers={**LIVE, **SECURITY})
        return _problem(request, 404, f"{error} See {error.path}.")

    @app.exception_handler(RequestValidationError)
    def invalid(request: Request, error: RequestValidationError) -> Response:
        causes = (
            f"{[step for step in fault['loc'] if isinstance(step, str)][-1]}: {fault['msg']}."
            for fault in error.errors()[:5]
        )
        return _problem(request, 422, " ".join(causes))

    @app.exception_handler(exc.NoResultFound)
    def missing(request: Request, _: Exception) -> Response:
        return _problem(request, 404, _NOT_FOUND)

    @app.exception_handler(exc.DataError)
    def impossible(request: Request, error: exc.DataError) -> Response:
        _log.info("%s refused: %s", request.url.path, type(error.orig).__name__)
        return _problem(request, 422, "A parameter holds a NUL, or a number that is out of range.")

    @app.exception_handler(exc.OperationalError)
    @app.exception_handler(exc.InterfaceError)
    @app.exception_handler(exc.TimeoutError)
    def unavailable(request: Request, error: Exception) -> Response:
        cause = getattr(error, "orig", error)
        _log.warning("the database did not answer: %s", type(cause).__name__)
        if isinstance(cause, QueryCanceled):
            return _problem(request, 503, "That took too long. Ask for less, or later.", _RETRY)
        return _problem(request, 503, "The database is not answering. Try again shortly.", _RETRY)

    @app.exception_handler(Busy)
    async def busy(request: Request, _: Exception) -> Response:
        return _problem(request, 503, "The site is busy. Try again shortly.", _RETRY)

    @app.exception_handler(Gone)
    async def gone(request: Request, _: Exception) -> Response:
        return Response(status_code=_READER_LEFT)

    @app.exception_handler(Exception)
    def broken(request: Request, _: Exception) -> Response:
        return _problem(request, 500, "The site failed to make this page. The fault is logged.")
