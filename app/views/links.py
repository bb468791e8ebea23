"""Paths on this site, with whatever a name holds quoted."""

import re
from datetime import date
from urllib.parse import quote, urlencode

from app.domain.errors import Elsewhere
from app.domain.questions import ALL
from app.domain.rates import Basis, Facet
from app.domain.runs import Series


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


def replies_link(
    run_id: int, outcome: str = "", *, basis: str, release: int | None = None, **only: object
) -> str:
    """The page that lists exactly the replies behind a count, with their rate.

    `outcome` is a code, `declined`, or `observed` for a rate's n. `only` takes the fields of
    `app.views.evidence.runs.Subset`. With no release, the link follows the run's revisions.
    """
    only = {key: value for key, value in only.items() if value != ALL or key not in tuple(Facet)}
    return link("/runs", run_id, code=outcome, **only, basis=Basis(basis), release=release)


def require_question_set(series: Series) -> Series:
    """For views that rest on questions being asked again, which traffic's never are."""
    if series.is_traffic:
        raise Elsewhere("This is traffic, which has no question set.", link("/traffic", series.id))
    return series


def web_address(text: str | None) -> str | None:
    """The text if it is safe as a link's target, which `javascript:` is not."""
    return text if text and text.lower().startswith(("http://", "https://")) else None
