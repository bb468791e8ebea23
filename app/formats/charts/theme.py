"""What all charts share: colours, type, and the way from Altair to a specification.

Untrusted text may be a value in the data, or a title. It must never be a field's name or part
of an expression.
"""

import json
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import altair as alt
from altair.utils.schemapi import disable_debug_mode

from app.formats.words.wording import harmless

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
    "escalated": "#7a5bb5",
    "blocked": "#cc79a7",
    "answer": "#8cc7b2",
    "garbled": "#8a8f98",
    "flagged": "#56b4e9",
}
#: For lines that stand for labs or models.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#1d3d63", "#56b4e9", "#7a5bb5")

#: Whole widths in pixels, labels included.
WIDE, NARROW = 960, 340
#: The name of a layer that only answers the pointer, and so is left out of still drawings.
HOVER = "hover"

_ESCAPE = re.compile(r"(\\\\)|\\u00[01].|\\[bf]")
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


def share_axis(ticks: int = 5) -> alt.Axis:
    return alt.Axis(format="~%", tickCount=ticks, domain=False, ticks=False, labelPadding=6)


def keyed(layer: alt.Chart, outcome: str, among: Sequence[str], width: int) -> alt.Chart:
    """A layer that draws one of `COLOURS`' outcomes, in its colour and with a legend entry."""
    labels = [name.capitalize() for name in among]
    colour = alt.Color(
        "outcome:N",
        scale=alt.Scale(domain=labels, range=[COLOURS[name] for name in among]),
        legend=alt.Legend(columns=width // 85, symbolType="square", symbolOpacity=1, offset=8),
    )
    return layer.transform_calculate(outcome=repr(outcome.capitalize())).encode(color=colour)


def placeholder(text: str) -> alt.LayerChart:
    words = alt.Chart(table([{"text": text}])).mark_text(color=MUTED, fontSize=16)
    return alt.LayerChart(layer=[words.encode(text="text:N")], height=300)


def standalone(
    chart: alt.LayerChart, title: str, subtitle: str, notes: Sequence[str]
) -> alt.VConcatChart:
    """A chart for use away from the site: on white, under its title, above its notes and source."""
    lines = [line for note in notes for line in textwrap.wrap(note, 160)]
    heading = alt.Title(
        textwrap.wrap(title, 85),
        subtitle=textwrap.wrap(subtitle, 135),
        fontSize=20,
        subtitleFontSize=13,
        subtitlePadding=8,
        offset=14,
    )
    footer = alt.Title(lines, orient="bottom", color=MUTED, fontSize=11, fontWeight="normal")
    footer.offset, footer.lineHeight = 18, 15
    inner = alt.VConcatChart(vconcat=[chart.properties(width=WIDE - 120)], title=footer)
    return alt.VConcatChart(vconcat=[inner], title=heading, background=PAPER, padding=24)


def specification(chart: alt.TopLevelMixin, width: int) -> dict[str, Any]:
    """Vega-Lite in the site's style. A single or layered chart is fitted to `width`."""
    spec = chart.to_dict(validate=False)
    spec |= {"config": _CONFIG, "background": spec.get("background", "transparent")}
    if "mark" in spec or "layer" in spec:
        spec |= {"width": width, "autosize": {"type": "fit-x", "contains": "padding"}}
    return spec


def still(spec: dict[str, Any]) -> dict[str, Any]:
    """The specification without its `HOVER` layers, each of which adds two paths for every run."""
    parts = {
        name: [still(part) for part in spec[name] if part.get("name") != HOVER]
        for name in ("layer", "vconcat")
        if name in spec
    }
    kept = [param for param in spec.get("params", ()) if HOVER not in param.get("views", ())]
    return spec | parts | ({"params": kept} if "params" in spec else {})


def as_json(spec: Mapping[str, Any]) -> str:
    """With text that is safe in SVG, and no `<`, so that it can stand in a script element."""
    text = json.dumps(spec, separators=(",", ":"), ensure_ascii=False, allow_nan=False)
    # JSON has escaped the C0 controls by now. An escaped backslash is matched, to step over it.
    text = _ESCAPE.sub(lambda found: found[1] or "\ufffd", harmless(text))
    return text.replace("<", "\\u003c")
