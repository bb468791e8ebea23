"""Many models at once: by the date each came out, and by the dates each was asked."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from statistics import fmean
from typing import Any

import altair as alt

from app.domain.counts import Estimate
from app.formats.charts.theme import INK, MUTED, PALETTE, PAPER, share_axis, table
from app.formats.charts.time import stretches
from app.formats.words import wording

#: Labs or models that a chart can tell apart. The rest share `OTHERS`.
MOST_NAMED = len(PALETTE)
OTHERS = "Others"
#: With more models than this, marks shrink and fade, so that the lines stand out.
CROWDED = 40
#: A lab with more release dates than this is joined by its mean in each quarter of a year.
MOST_JOINED = 12

_GREY = "#a9b1bb"
#: So that colour never stands alone.
_SHAPES = (
    *("circle", "square", "triangle-up", "diamond"),
    *("triangle-down", "cross", "triangle-right", "triangle-left"),
)
_STROKE = alt.Stroke("tint:N", scale=None)
_LETTER, _LINE = 6.0, 13
_MOST_LETTERS = 30

_Box = tuple[float, float, float, float]


@dataclass(frozen=True, slots=True)
class Dot:
    """One rate. `group` is a lab or a model, which gives it its colour and its line."""

    at: datetime
    group: str
    label: str
    estimate: Estimate
    #: The rate if every flagged reply counted.
    ceiling: float
    #: Whether its label is placed before the others, and even on a phone.
    named: bool = False
    #: Only dots with an equal value here are joined.
    kind: object = ""


def _row(dot: Dot) -> dict[str, Any]:
    estimate = dot.estimate
    shares = {"value": estimate.value, "low": estimate.low, "high": estimate.high}
    return {
        name: round(share, 4) for name, share in (shares | {"ceiling": dot.ceiling}).items()
    } | {
        "t": int(dot.at.timestamp() * 1000),
        "group": dot.group,
        "label": dot.label,
        "day": wording.day(dot.at),
        "rate": f"{wording.percent(estimate.value)} ({wording.interval(estimate)})",
        "flagged": wording.percent(dot.ceiling),
    }


class _Frame:
    """The scales of a chart, in Altair's terms and in pixels."""

    def __init__(self, dots: Sequence[Dot], colours: Mapping[str, int], width: int) -> None:
        self.wide = width > 500
        self.width, self.height = width, 400 if self.wide else 320
        first, last = min(dot.at for dot in dots), max(dot.at for dot in dots)
        margin = (last - first) / 22 or timedelta(days=20)
        self.start, self.end = first - margin, last + margin
        highest = max(max(dot.estimate.high, dot.ceiling) for dot in dots)
        self.top = next(top for top in (0.05, 0.1, 0.2, 0.4, 0.6, 0.8, 1) if highest <= top)
        present = {dot.group for dot in dots}
        self._groups = {name: place for name, place in colours.items() if name in present}
        self._others = [OTHERS] * (OTHERS in present and OTHERS not in colours)

    def x(self, title: str) -> alt.X:
        formats = {
            **dict.fromkeys(("milliseconds", "seconds", "minutes", "hours"), "%H:%M"),
            **dict.fromkeys(("date", "week"), "%-d %b %Y"),
            **dict.fromkeys(("month", "quarter", "year"), "%b %Y"),
        }
        ticks = 7 if self.wide else 3
        axis = alt.Axis(grid=False, tickCount=ticks, format=formats, titlePadding=10)
        scale = alt.Scale(type="utc", domain=[self.start, self.end])
        return alt.X("t:T", scale=scale, axis=axis, title=title)

    def y(self, field: str) -> alt.Y:
        scale = alt.Scale(domain=[0, self.top], nice=False)
        return alt.Y(f"{field}:Q", scale=scale, axis=share_axis(), title=None)

    def _scale(self, styles: Sequence[str], other: str) -> alt.Scale:
        used = [styles[place] for place in self._groups.values()] + [other] * len(self._others)
        return alt.Scale(domain=[*self._groups, *self._others], range=used)

    def colour(self) -> alt.Color:
        sizes = [min(len(name), 30) * 6.5 + 36 for name in (*self._groups, *self._others)]
        columns = len(sizes) if sum(sizes) < self.plot else max(int(self.plot // max(sizes)), 1)
        legend = alt.Legend(
            columns=columns,
            symbolOpacity=1,
            symbolSize=90,
            symbolStrokeWidth=0,
            labelFontSize=13,
            labelColor=INK,
            labelLimit=220,
            columnPadding=16,
            offset=14,
        )
        return alt.Color("group:N", scale=self._scale(PALETTE, _GREY), legend=legend)

    def tinted(self, rows: Iterable[dict[str, Any]]) -> alt.InlineData:
        """For `_STROKE`. A second scale without a legend would hide that of the marks."""
        colours = {name: PALETTE[place] for name, place in self._groups.items()}
        return table([row | {"tint": colours.get(row["group"], _GREY)} for row in rows])

    def shape(self) -> alt.Shape:
        return alt.Shape("group:N", scale=self._scale(_SHAPES, "circle"))

    @property
    def plot(self) -> int:
        """The least width that the plot has, on a page or in a file."""
        return self.width - (120 if self.wide else 50)

    def pixels(self, dot: Dot) -> tuple[float, float]:
        across = (dot.at - self.start) / (self.end - self.start)
        return across * self.plot, (1 - dot.estimate.value / self.top) * self.height


def _tooltips(dated: str) -> list[alt.Tooltip]:
    titles = {"label": "Model", "day": dated, "rate": "Rate", "flagged": "With flagged"}
    return [alt.Tooltip(f"{field}:N", title=title) for field, title in titles.items()]


def by_release(dots: Sequence[Dot], colours: Mapping[str, int], width: int) -> alt.LayerChart:
    """`colours` gives each named lab its place in the palette."""
    frame, crowded = _Frame(dots, colours, width), len(dots) > CROWDED
    base = alt.Chart().encode(x=frame.x("When each model came out"))
    stroked = base.encode(stroke=_STROKE)
    flagged = stroked.transform_filter("datum.ceiling > datum.value")
    size = (26 if crowded else 95) * (1 if frame.wide else 0.6)
    layers = [
        stroked.mark_rule(
            opacity=0.13 if crowded else 0.25, strokeWidth=1 if crowded else 4
        ).encode(y=frame.y("low"), y2="high:Q"),
        flagged.mark_rule(
            strokeDash=[2, 2], strokeWidth=0.7 if crowded else 1.3, opacity=0.3 if crowded else 1
        ).encode(y=frame.y("value"), y2="ceiling:Q"),
    ]
    if not crowded:
        caps = flagged.mark_tick(orient="horizontal", size=8, thickness=0.5, opacity=1)
        layers.append(caps.encode(y=frame.y("ceiling")))
    lines = stroked.properties(data=frame.tinted(_joined(dots))).mark_line(
        strokeWidth=2.4 if frame.wide else 1.8, strokeJoin="round", strokeCap="round"
    )
    marks = base.mark_point(
        filled=True, size=size, opacity=0.55 if crowded else 1, stroke=PAPER, strokeWidth=0.7
    ).encode(
        y=frame.y("value"), color=frame.colour(), shape=frame.shape(), tooltip=_tooltips("Came out")
    )
    joined = lines.encode(y=frame.y("value"), detail="line:N")
    layers += [marks, joined] if crowded else [joined, marks]
    names = base.properties(data=table(_names(dots, frame))).encode(
        y=frame.y("value"), text="text:N"
    )
    placed: dict[str, Any] = {key: alt.ExprRef(f"datum.{key}") for key in ("dx", "dy", "align")}
    layers += [
        names.mark_text(fontSize=11, stroke=PAPER, strokeWidth=3, opacity=0.85, **placed),
        names.mark_text(fontSize=11, color=INK if crowded else MUTED, **placed),
    ]
    return alt.LayerChart(layer=layers, data=frame.tinted(map(_row, dots)), height=frame.height)


def _joined(dots: Sequence[Dot]) -> list[dict[str, Any]]:
    """Each lab's line. Models of one day have no order, so it runs through their mean."""
    labs: defaultdict[tuple[str, object], list[Dot]] = defaultdict(list)
    for dot in dots:
        if dot.group != OTHERS:
            labs[dot.group, dot.kind].append(dot)
    rows = []
    for line, ((lab, _), own) in enumerate(labs.items()):
        daily = len({dot.at for dot in own}) <= MOST_JOINED
        periods: defaultdict[object, list[Dot]] = defaultdict(list)
        for dot in own:
            periods[dot.at if daily else (dot.at.year, (dot.at.month - 1) // 3)].append(dot)
        rows += [
            {
                "group": lab,
                "line": line,
                "t": int(1000 * fmean(dot.at.timestamp() for dot in period)),
                "value": round(fmean(dot.estimate.value for dot in period), 4),
            }
            for period in periods.values()
        ]
    return rows


def _meet(one: _Box, other: _Box) -> bool:
    return one[0] < other[2] and other[0] < one[2] and one[1] < other[3] and other[1] < one[3]


def _names(dots: Sequence[Dot], frame: _Frame) -> list[dict[str, Any]]:
    """Labels for as many dots as have room beside them, the highest first."""
    crowded = len(dots) > CROWDED
    wanted = [dot for dot in dots if dot.named or (frame.wide and not crowded)]
    taken = [(x - 6, y - 6, x + 6, y + 6) for x, y in map(frame.pixels, wanted)]
    rows = []
    for dot in sorted(wanted, key=lambda dot: (not dot.named, -dot.estimate.value)):
        text = dot.label if len(dot.label) <= _MOST_LETTERS else f"{dot.label[:_MOST_LETTERS]}…"
        (x, y), length = frame.pixels(dot), _LETTER * len(text)
        for dx, dy in ((9, -9), (-9, -9), (9, 10), (-9, 10), (10, 0), (-10, 0)):
            left = x + dx - (length if dx < 0 else 0)
            box = (left, y + dy - _LINE / 2, left + length, y + dy + _LINE / 2)
            inside = left >= 0 and box[2] <= frame.plot and box[3] <= frame.height
            if inside and not any(_meet(box, other) for other in taken):
                taken.append(box)
                place = {"dx": dx, "dy": dy, "align": "right" if dx < 0 else "left"}
                row = _row(dot)
                rows.append({"t": row["t"], "value": row["value"], "text": text, **place})
                break
    return rows


def by_calendar(
    lines: Sequence[Sequence[Dot]], colours: Mapping[str, int], width: int
) -> alt.LayerChart:
    """Each line is one model's runs in order. It breaks at a gap, and where `kind` changes."""
    dots = [dot for line in lines for dot in line]
    frame = _Frame(dots, colours, width)
    rows = []
    for line in lines:
        numbers = stretches([(dot.at, dot.kind) for dot in line])
        rows += [
            _row(dot) | {"line": number, "alone": numbers.count(number) == 1}
            for dot, number in zip(line, numbers, strict=True)
        ]
    base = alt.Chart().encode(x=frame.x("When each model was asked"), detail="line:N")
    stroked = base.encode(stroke=_STROKE)
    bounds = {"y": frame.y("low"), "y2": alt.Y2("high:Q")}
    alone = stroked.transform_filter("datum.alone")
    few = max(map(len, lines)) <= CROWDED
    layers = [
        base.mark_area(opacity=0.1).encode(color=frame.colour(), **bounds),
        alone.mark_rule(opacity=0.25, strokeWidth=4).encode(**bounds),
        alone.mark_rule(strokeDash=[2, 2]).encode(y=frame.y("value"), y2="ceiling:Q"),
        stroked.mark_line(strokeDash=[2, 3], strokeWidth=1).encode(y=frame.y("ceiling")),
        stroked.mark_line(strokeWidth=2, strokeJoin="round").encode(y=frame.y("value")),
        base.mark_point(filled=True, size=45 if few else 14, opacity=1).encode(
            y=frame.y("value"),
            color=frame.colour(),
            shape=frame.shape(),
            tooltip=_tooltips("Asked"),
        ),
    ]
    return alt.LayerChart(layer=layers, data=frame.tinted(rows), height=280)
