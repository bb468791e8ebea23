"""Look-ups in JSON of any shape. A missing or mistyped value reads as absent."""

import json
from typing import Any

Json = dict[str, Any]

_MAX_LABEL = 200
#: Counts are stored as 32-bit integers, and no real count comes near.
_MAX_COUNT = 10**9


def parse(raw: bytes | str) -> Any:
    """The JSON value, or None. A stray invalid byte must not lose a whole reply."""
    try:
        text = raw.decode("utf-8-sig", "replace") if isinstance(raw, bytes) else raw
        return json.loads(text, strict=False)
    except (ValueError, RecursionError):
        return None


def table(value: object) -> Json:
    return value if isinstance(value, dict) else {}


def tables(value: object) -> list[Json]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def first(value: object) -> Json:
    return next(iter(tables(value)), {})


def string(value: object) -> str:
    return value if isinstance(value, str) else ""


def label(value: object) -> str | None:
    """A name that is safe to store and print: short, and free of control characters."""
    name = string(value)[:_MAX_LABEL]
    return (name if name.isprintable() else "".join(filter(str.isprintable, name))) or None


def count(*values: object) -> int | None:
    """The sum of those values that are token counts, or None if none is."""
    counts = [value for value in values if type(value) is int and 0 <= value < _MAX_COUNT]
    return min(sum(counts), _MAX_COUNT) if counts else None
