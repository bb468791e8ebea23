"""Rates side by side, as bars with their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import altair as alt

from app.domain.counts import Estimate
from app.formats.charts.theme import COLOURS, INK, share_axis, table
from app.formats.words import wording


@dataclass(frozen=True, slots=True)
class Bar:
    label: str
    outcome: str
    estimate: Estimate


def bars(shown: Sequence[Bar], width: int) -> alt.LayerChart:
    """In the order given. Rows are told apart by number, so labels may repeat."""
    rows = [
        {
            "row": number,
            "label": bar.label,
            "colour": COLOURS[bar.outcome],
            "value": bar.estimate.value,
            "low": bar.estimate.low,
            "high": bar.estimate.high,
            "percent": wording.percent(bar.estimate.value),
            "interval": wording.interval(bar.estimate),
        }
        for number, bar in enumerate(shown)
    ]
    top = max([0.2, *(bar.estimate.high for bar in shown)])
    scale = alt.Scale(domain=[0, top], nice=5)
    axis = share_axis(ticks=5 if width > 500 else 3)
    base = alt.Chart().encode(
        y=alt.Y("row:O", axis=None, scale=alt.Scale(paddingInner=0.4, paddingOuter=0.2)),
        tooltip=[
            alt.Tooltip("percent:N", title="Rate"),
            alt.Tooltip("interval:N", title="95% interval"),
        ],
    )
    label = base.mark_text(align="right", x=0, dx=-62, limit=width // 3, fontSize=13)
    value = base.mark_text(align="right", x=0, dx=-8, fontSize=13, fontWeight="bold")
    layers = [
        base.mark_bar(opacity=0.6).encode(
            x=alt.X("value:Q", scale=scale, axis=axis, title=None),
            color=alt.Color("colour:N", scale=None),
        ),
        base.mark_rule(color=INK, strokeWidth=1.5).encode(x="low:Q", x2="high:Q"),
        label.encode(text="label:N"),
        value.encode(text="percent:N"),
    ]
    return alt.LayerChart(layer=layers, data=table(rows), height=32 * max(len(rows), 1))
