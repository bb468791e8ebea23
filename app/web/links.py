"""Paths on this site, with whatever a name holds quoted."""

import re
from datetime import date
from urllib.parse import quote, urlencode

from fastapi import Request


def link(*steps: object, **query: object) -> str:
    """`link("/models", "a/b c", series=None, to=day)` gives `/models/a/b%20c?to=2025-01-03`.

    Empty values are left out, a list repeats its key, and `from_` is written `from`.
    """
    path = "/".join(quote(str(step), safe="/:@", errors="replace") for step in steps)
    # A model may be named `../weights.gguf`, and a browser would read that as a step up.
    path = re.sub(r"(?<=.)/(?=\.\.?(/|$))", "%2F", path)
    given = {
        key.rstrip("_"): value.isoformat() if isinstance(value, date) else value
        for key, value in query.items()
        if value is not None and value != ""
    }
    encoded = urlencode(given, doseq=True, errors="replace")
    return f"{path}?{encoded}" if encoded else path


def here(request: Request, **changed: object) -> str:
    """The requested page, with some parameters changed, or dropped by giving None."""
    query: dict[str, object] = {
        key: [value for value in request.query_params.getlist(key) if value]
        for key in request.query_params
    }
    query |= {key.rstrip("_"): value for key, value in changed.items()}
    return link("/" + request.scope["path"].lstrip("/"), **query)


def web_address(text: str | None) -> str | None:
    """The text if it is safe as a link's target, which `javascript:` is not."""
    return text if text and text.lower().startswith(("http://", "https://")) else None
