"""Responses that a browser saves as a file."""

import re
from codecs import BOM_UTF8
from collections.abc import Iterable, Mapping, Sequence

from fastapi import Response

from app.formats.release.spreadsheet import Cell, csv_text
from app.formats.words.citations import MEDIA_TYPES, Citation, Style


def saved_as(name: str, *, inline: bool = False) -> dict[str, str]:
    """The header that names a download, whatever the name holds. `inline` shows it first."""
    plain = re.sub(r"[^A-Za-z0-9._]+", "-", name)[-150:].strip("-.")
    return {"content-disposition": f'{"inline" if inline else "attachment"}; filename="{plain}"'}


def citation_file(citation: Citation, style: Style) -> Response:
    return Response(
        citation.styled(style),
        media_type=f"{MEDIA_TYPES[style]}; charset=utf-8",
        headers=saved_as(f"{citation.key}.{style}"),
    )


def csv_response(
    name: str,
    header: Sequence[str],
    rows: Iterable[Iterable[Cell]],
    headers: Mapping[str, str] | None = None,
    *,
    excel: bool = False,
) -> Response:
    """The table behind a view."""
    named = saved_as(name) | dict(headers or {})
    body = BOM_UTF8 * excel + csv_text(header, rows).encode()
    return Response(body, media_type="text/csv", headers=named)
