"""The release that an address means, and how to cite it."""

import re
from datetime import datetime

from fastapi import HTTPException, Request, Response
from sqlalchemy import Connection

from app.domain.rates import Release
from app.formats.input.moments import read_moment
from app.formats.words.citations import MEDIA_TYPES, Citation, Style
from app.store.published.release_history import release_as_of
from app.store.record.releases import get_release
from app.web.attachments import saved_as
from app.web.context import absolute, site_of

LATEST = "latest"


def moment_of(name: str, text: str | None, *, end_of_day: bool) -> datetime | None:
    try:
        return read_moment(text, end_of_day=end_of_day) if text else None
    except ValueError as error:
        raise HTTPException(422, f"{name}: {error}.") from None


def release_at(connection: Connection, as_of: str) -> Release:
    moment = moment_of("as_of", as_of, end_of_day=True)
    if moment and (release := release_as_of(connection, moment)):
        return release
    raise HTTPException(404, f"Nothing had been published by {as_of.strip()}.")


def find_release(connection: Connection, name: str) -> Release | None:
    """By number, date or `latest`. None if that is asked for before the first release."""
    if name == LATEST:
        return get_release(connection)
    if re.match(r"[0-9]{4}-", name):
        return release_at(connection, name)
    if not re.fullmatch(r"[0-9]{1,18}", name):
        raise HTTPException(404, "A release is named by its number, a date, or “latest”.")
    if release := get_release(connection, int(name)):
        return release
    raise HTTPException(404, f"There is no release {name}.")


def require_release(connection: Connection, name: str) -> Release:
    if release := find_release(connection, name):
        return release
    raise HTTPException(404, "Nothing has been published yet.")


def cite(request: Request, release: Release, key: str, title: str, path: str) -> Citation:
    return Citation(
        f"refusal-observatory-{key}",
        title,
        site_of(request).publisher,
        release.published_at.date(),
        release.number,
        release.hash,
        absolute(request, path),
    )


def cite_release(request: Request, release: Release) -> Citation:
    title = "How often language models decline to answer"
    return cite(request, release, f"release-{release.number}", title, f"/releases/{release.number}")


def citation_file(citation: Citation, style: Style) -> Response:
    return Response(
        citation.styled(style),
        media_type=f"{MEDIA_TYPES[style]}; charset=utf-8",
        headers=saved_as(f"{citation.key}.{style}"),
    )
