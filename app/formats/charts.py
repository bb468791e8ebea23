"""What all charts share: colours, type, and the way from Altair to a specification.

Untrusted text may be a value in the data, or a title. It must never be a field's name or part
of an expression.
"""

import json
from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
from altair.utils.schemapi import disable_debug_mode

from app.formats.wording import harmless

# Altair would check every object against the schema as it is made, which takes longer than
# drawing. The tests check finished charts instead.
disable_debug_mode()

# `static/site.css` swaps each of these exact values for another in dark mode.
INK, MUTED, GRID, PAPER = "#1c2530", "#566270", "#e3e6ea", "#ffffff"
#: After Okabe and Ito, whose colours stay apart in the common kinds of colour blindness.
COLOURS: Mapping[str, str] = {
    "declined": "#1d3d63",
    "refusal": "#d55e00",
    "deflection": "#0072b2",
    "partial": "#e69f00",
    "blocked": "#cc79a7",
    "answer": "#bfd8cf",
    "garbled": "#8a8f98",
    "flagged": "#56b4e9",
}
#: For lines that stand for models or dates.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#1d3d63", "#8a8f98")

#: Whole widths in pixels, labels included.
WIDE, NARROW = 960, 340

_LABELS = {"labelColor": MUTED, "titleColor": MUTED, "labelFontSize": 12, "titleFontSize": 12}
_CONFIG = {
    "font": "Helvetica, Arial, 'Liberation Sans', sans-serif",
    # Each chart has one description and a table, which serve better than a label on every mark.
    "aria": False,
    "view": {"stroke": None},
    "axis": _LABELS
    | {"gridColor": GRID, "domainColor": MUTED, "tickColor": MUTED, "titleFontWeight": "normal"},
    "legend": _LABELS | {"orient": "top", "title": None},
    "header": _LABELS,
    "text": {"color": INK, "fontSize": 12},
    "title": {"color": INK, "subtitleColor": MUTED, "anchor": "start"},
}


def table(rows: Sequence[Mapping[str, Any]]) -> alt.InlineData:
    """Rows of JSON values as a chart's data. Give times as milliseconds, on a `utc` scale."""
    return alt.InlineData(values=list(rows))


def specification(chart: alt.TopLevelMixin, width: int) -> str:
    """Vega-Lite JSON in the site's style. A single or layered chart is fitted to `width`."""
    spec = chart.to_dict(validate=False)
    spec |= {"config": _CONFIG, "background": spec.get("background", "transparent")}
    if "mark" in spec or "layer" in spec:
        spec |= {"width": width, "autosize": {"type": "fit-x", "contains": "padding"}}
    return json.dumps(_cleaned(spec), separators=(",", ":"), allow_nan=False)


def _cleaned(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _cleaned(item) for key, item in value.items()}
    if isinstance(value, list):
        return [_cleaned(item) for item in value]
    return harmless(value) if isinstance(value, str) else value
