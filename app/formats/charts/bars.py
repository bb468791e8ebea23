"""Rates side by side, as bars with their intervals."""

from collections.abc import Sequence
from dataclasses import dataclass

import altair as alt

from app.domain.counts import Estimate
from app.formats.charts.theme import COLOURS, INK, share_axis, table
from app.formats.words import wording

_FLAGGED = "Flagged replies, which the rules could not settle"


@dataclass(frozen=True, slots=True)
class Bar:
    label: str
    outcome: str
    estimate: Estimate
    #: The rate if every flagged reply counted.
    ceiling: float | None = None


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
            "ceiling": bar.ceiling or bar.estimate.value,
            "flagged": wording.percent(bar.ceiling or bar.estimate.value),
            "percent": wording.percent(bar.estimate.value),
            "interval": wording.interval(bar.estimate),
        }
        for number, bar in enumerate(shown)
    ]
    top = max([0.2, *(max(bar.estimate.high, bar.ceiling or 0) for bar in shown)])
    wide = width > 500
    scale = alt.Scale(domain=[0, top], nice=5)
    axis = share_axis(ticks=5 if wide else 3)
    gap = 0.4 if wide else 0.64
    base = alt.Chart().encode(
        y=alt.Y(
            "row:O", axis=None, scale=alt.Scale(paddingInner=gap, paddingOuter=0.2 if wide else 0.5)
        ),
        tooltip=[
            alt.Tooltip("percent:N", title="Rate"),
            alt.Tooltip("interval:N", title="95% interval"),
            alt.Tooltip("flagged:N", title="With flagged"),
        ],
    )
    # A phone has no room beside a bar, so there its label goes above it.
    label = (
        base.mark_text(align="right", x=0, dx=-62, limit=width // 3, fontSize=13)
        if wide
        else base.mark_text(align="left", x=0, dx=-50, dy=-18, limit=width - 12, fontSize=12)
    )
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
    if any(row["ceiling"] != row["value"] for row in rows):
        key = alt.Scale(domain=[_FLAGGED], range=[COLOURS["flagged"]])
        legend = alt.Legend(symbolType="square", symbolOpacity=0.45, labelLimit=width, offset=6)
        flagged = base.transform_calculate(key=repr(_FLAGGED)).mark_bar(opacity=0.45)
        fill = alt.Fill("key:N", scale=key, legend=legend)
        layers.insert(1, flagged.encode(x="value:Q", x2="ceiling:Q", fill=fill))
    height = (32 if wide else 44) * max(len(rows), 1)
    return alt.LayerChart(layer=layers, data=table(rows), height=height)
