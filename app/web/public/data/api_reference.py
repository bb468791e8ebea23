"""The API's index and its documentation page, both read from the OpenAPI description."""

from dataclasses import dataclass
from typing import Any

from fastapi import APIRouter, Request
from fastapi.responses import HTMLResponse

from app.store.record.releases import get_release
from app.views.evidence.records import ApiIndex
from app.web.context import Database, absolute, site_of
from app.web.rendering import render

router = APIRouter()

_Schema = dict[str, Any]


@dataclass(frozen=True, slots=True)
class _Field:
    name: str
    kind: str
    meaning: str
    required: bool = False
    #: The record that it holds, if it does.
    record: str | None = None


@dataclass(frozen=True, slots=True)
class _Endpoint:
    path: str
    summary: str
    parameters: list[_Field]
    gives: _Field


class _Reference:
    def __init__(self, openapi: _Schema) -> None:
        self._paths = openapi["paths"]
        self._schemas = openapi["components"]["schemas"]

    def endpoints(self) -> list[_Endpoint]:
        return [
            _Endpoint(
                path,
                " ".join(get.get("description", get["summary"]).split()),
                [self._parameter(one) for one in get.get("parameters", [])],
                self._field("", get["responses"]["200"]["content"]["application/json"]["schema"]),
            )
            for path, methods in sorted(self._paths.items())
            if (get := methods.get("get"))
        ]

    def records(self) -> dict[str, list[_Field]]:
        return {
            name: [self._field(*named) for named in schema["properties"].items()]
            for name, schema in self._schemas.items()
            if "properties" in schema and not name.startswith("Page_")
        }

    def _parameter(self, parameter: _Schema) -> _Field:
        schema = parameter["schema"]
        kind = self._kind(schema)[0].removesuffix(" or null")
        if schema.get("default") not in (None, ""):
            kind += f"; default {str(schema['default']).lower()}"
        meaning = parameter.get("description", "")
        return _Field(parameter["name"], kind, meaning, parameter["required"])

    def _field(self, name: str, schema: _Schema) -> _Field:
        kind, record = self._kind(schema)
        return _Field(name, kind, schema.get("description", ""), record=record)

    def _kind(self, schema: _Schema) -> tuple[str, str | None]:
        """A type in words, and the record that it mentions."""
        if name := schema.get("$ref", "").rpartition("/")[2]:
            named = self._schemas[name]
            if name.startswith("Page_"):
                kind, record = self._kind(named["properties"]["items"]["items"])
                return f"page of {kind}", record
            return (name, name) if "properties" in named else self._kind(named)
        if "anyOf" in schema:
            kinds, records = zip(*map(self._kind, schema["anyOf"]), strict=True)
            return " or ".join(kinds), next(filter(None, records), None)
        for key, words in (("items", "list of"), ("additionalProperties", "map to")):
            if isinstance(schema.get(key), dict):
                kind, record = self._kind(schema[key])
                return f"{words} {kind}", record
        if "enum" in schema:
            return " | ".join(map(str, schema["enum"])), None
        if "maximum" in schema and "minimum" in schema:
            return f"{schema['minimum']:,.0f} to {schema['maximum']:,.0f}", None
        return str(schema.get("format", schema.get("type", "any"))), None


@router.get("/api", include_in_schema=False)
def api_page(request: Request) -> HTMLResponse:
    reference = _Reference(request.app.openapi())
    return render(request, "api.html", endpoints=reference.endpoints(), records=reference.records())


@router.get("/api/v1/", tags=["The record"])
def index(request: Request, db: Database) -> ApiIndex:
    """Who publishes this, and what else there is."""
    site, latest = site_of(request), get_release(db)
    return ApiIndex(
        publisher=site.publisher,
        licence=site.licence,
        contact=site.contact,
        latest_release=latest.number if latest else None,
        documentation=absolute(request, "/api"),
        openapi=absolute(request, request.app.openapi_url),
        endpoints={one.path: one.summary for one in _Reference(request.app.openapi()).endpoints()},
    )
