"""Stylesheets and scripts, at addresses that change with their content."""

from functools import cache
from hashlib import sha256
from importlib.metadata import version
from mimetypes import guess_type

from fastapi import APIRouter, HTTPException, Response

from app.domain.resources import resource_folder
from app.web.caching import FROZEN
from app.web.drawing import Charts

router = APIRouter(include_in_schema=False)

_VEGA = "vega.js"


@cache
def _files() -> dict[str, bytes]:
    folder = resource_folder("static")
    found = (path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in found}


@cache
def static(name: str) -> str:
    """The path of a file in `static/`."""
    content = version("vl-convert-python").encode() if name == _VEGA else _files()[name]
    return f"/static/{name}?v={sha256(content).hexdigest()[:12]}"


def _asset(name: str, content: bytes, asked_version: str) -> Response:
    current = static(name).endswith(f"={asked_version}")
    return Response(content, media_type=guess_type(name)[0], headers=FROZEN if current else None)


@router.get(f"/static/{_VEGA}")
def vega(charts: Charts, v: str = "") -> Response:
    return _asset(_VEGA, charts.script(), v)


@router.get("/static/{name:path}")
def static_file(name: str, v: str = "") -> Response:
    if name not in _files():
        raise HTTPException(404, "There is no such file.")
    return _asset(name, _files()[name], v)
