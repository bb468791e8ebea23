"""The kinds of value that `observatory.toml` holds."""

import re
from datetime import UTC, datetime
from typing import Annotated
from urllib.parse import urlsplit

import jmespath
from jmespath.exceptions import JMESPathError
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
)

from app.domain.cron import next_slot


def _schedule(value: str) -> str:
    if next_slot(value, datetime(2000, 1, 1, tzinfo=UTC)) is None:
        raise ValueError("that date never comes")
    return value


def _url(value: str) -> str:
    parts = urlsplit(value.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an http:// or https:// address")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError("must hold no user, password or query, because it is stored and shown")
    return value.strip()


def _address(value: str) -> str:
    return _url(value).rstrip("/")


def _path(value: str) -> str:
    try:
        jmespath.compile(value)
    except (JMESPathError, RecursionError):
        raise ValueError("must be a JMESPath expression, such as data.messages[0].text") from None
    return value


def _header(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", value):
        raise ValueError("must be the name of an HTTP header")
    return value.lower()


def _variable(value: str) -> str:
    # Some keys are valid names, but no name is long, of mixed case and full of digits.
    keylike = len(value) > 24 and not value.isupper() and sum(map(str.isdigit, value)) > 2
    if keylike or not (value.isascii() and value.isidentifier()):
        raise ValueError("must be the name of an environment variable, not the key itself")
    return value


def _model_id(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._:@+/-]*", value):
        raise ValueError(
            "must start with an ASCII letter or digit, and hold only those and . _ : @ + / -. "
            "The key `name` takes any text, and is what pages show"
        )
    return value


def listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def distinct(values: tuple[object, ...]) -> tuple[object, ...]:
    if len(set(values)) < len(values):
        raise ValueError("lists a value twice")
    return values


def lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be an integer, not true or false")
    return value


Whole = Annotated[int, BeforeValidator(_no_boolean)]
Address = Annotated[str, AfterValidator(_address)]
Variable = Annotated[str, AfterValidator(_variable)]
ModelId = Annotated[str, Field(max_length=200), AfterValidator(_model_id)]
Money = Annotated[float, Field(ge=0)]
Text = Annotated[str, Field(min_length=1)]
Schedule = Annotated[str, AfterValidator(_schedule)]
EndpointUrl = Annotated[str, AfterValidator(_url)]
JsonPath = Annotated[str, AfterValidator(_path)]
HeaderName = Annotated[str, AfterValidator(_header)]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)
