"""Rates over time: the timeline, the mix of outcomes, and sparklines."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from itertools import accumulate, groupby, pairwise
from statistics import median
from typing import Any, cast

import altair as alt

from app.domain.codes import DECLINED, Code
from app.domain.rates import Figures
from app.formats.charts.theme import COLOURS, HOVER, INK, MUTED, PAPER, keyed, share_axis, table
from app.formats.words import wording

#: A pause is a gap if it is this many times the spacing of the runs around it.
_GAP_SPACINGS = 1.75
_NEVER_A_GAP, _ALWAYS_A_GAP = timedelta(hours=36), timedelta(days=45)
#: Up to this many runs, each gets a dot.
_DOTTED = 45
#: Pixels above the highest rate, for the marks of events.
_HEADROOM = 30
_LABEL = 22
_STACK = (*reversed(DECLINED), Code.FLAGGED, Code.GARBLED, Code.ANSWER)


@dataclass(frozen=True, slots=True)
class PlottedRun:
    """One run on a chart."""

    at: datetime
    #: Only like is joined with like: runs with an equal value here.
    kind: object
    parsed: Figures
    reviewed: Figures | None
    #: Its number from `stretches`, if runs were left out and so the dates cannot tell.
    stretch: int | None = None


@dataclass(frozen=True, slots=True)
class Mark:
    """A change or an annotation, under the number that it has in the list beside the chart."""

    number: int
    at: datetime
    text: str
    change: bool
    #: If its date is uncertain, it came between this and `at`.
    since: datetime | None = None


def stretches(runs: Sequence[tuple[datetime, object]]) -> list[int]:
    """Number the runs so that only those with the same number may be joined by a line.

    Each comes with the line that it belongs to, which is None if it has no rate.
    """
    pauses = [later[0] - earlier[0] for earlier, later in pairwise(runs)]

    def breaks(index: int) -> bool:
        line, pause = runs[index][1], pauses[index]
        if line is None or line != runs[index + 1][1] or pause > _ALWAYS_A_GAP:
            return True
        if pause <= _NEVER_A_GAP:
            return False
        near = sorted(pauses[max(index - 4, 0) : index + 5])
        return pause > _GAP_SPACINGS * near[(len(near) - 1) // 2]

    return list(accumulate(map(breaks, range(len(pauses))), initial=0)) if runs else []


def _lines(runs: Sequence[PlottedRun]) -> list[list[PlottedRun]]:
    """The runs that have rates, in the stretches that may be joined."""
    kinds = [(run.stretch, run.kind) if run.parsed.lows else None for run in runs]
    if runs and runs[0].stretch is not None:
        numbers = list(accumulate((one != other for one, other in pairwise(kinds)), initial=0))
    else:
        numbers = stretches([(run.at, kind) for run, kind in zip(runs, kinds, strict=True)])
    rated = [pair for pair in zip(numbers, runs, strict=True) if pair[1].parsed.lows]
    return [[run for _, run in line] for _, line in groupby(rated, lambda pair: pair[0])]


def _ms(moment: datetime) -> int:
    return int(moment.timestamp() * 1000)


def _half_spacing(runs: Sequence[PlottedRun]) -> int:
    pauses = [_ms(later.at) - _ms(earlier.at) for earlier, later in pairwise(runs)]
    return max(int(median(pauses)) // 2, 1000) if pauses else 43_200_000


def _period(runs: Sequence[PlottedRun], marks: Sequence[Mark]) -> tuple[int, int]:
    times = [_ms(item.at) for items in (runs, marks) for item in items]
    margin = max((max(times) - min(times)) // 60, _half_spacing(runs))
    return min(times) - margin, max(times) + margin


def _time_axis(period: tuple[int, int], width: int) -> alt.X:
    formats = {
        **dict.fromkeys(("milliseconds", "seconds", "minutes", "hours"), "%H:%M"),
        **dict.fromkeys(("date", "week"), "%-d %b"),
        **dict.fromkeys(("month", "quarter", "year"), "%b %Y"),
    }
    axis = alt.Axis(grid=False, tickCount=max(width // 130, 4), format=formats, labelFlush=True)
    # Bare milliseconds are misread by the interpreter that browsers use under our policy.
    ends = [datetime.fromtimestamp(end / 1000, UTC) for end in period]
    return alt.X("t:T", scale=alt.Scale(type="utc", domain=ends), axis=axis, title=None)


def _rate_row(run: PlottedRun, outcomes: Sequence[str]) -> dict[str, Any]:
    row: dict[str, Any] = {"t": _ms(run.at), "run": wording.day(run.at), "n": run.parsed.counts.n}
    for outcome in outcomes:
        if estimate := run.parsed.estimate(outcome):
            row[outcome] = [round(v, 4) for v in (estimate.value, estimate.low, estimate.high)]
            row[f"{outcome}_text"] = (
                f"{wording.percent(estimate.value)} ({wording.interval(estimate)})"
            )
    lead = outcomes[0]
    row["ceiling"] = round(run.parsed.if_flagged(lead) or 0, 4)
    if reviewed := run.reviewed and run.reviewed.estimate(lead):
        row["reviewed"] = round(reviewed.value, 4)
    return row


def timeline(
    runs: Sequence[PlottedRun], marks: Sequence[Mark], outcomes: Sequence[str], width: int
) -> alt.LayerChart:
    """Parser-only rates with their intervals. Flagged and reviewed are drawn for the first."""
    rows: list[dict[str, Any]] = [
        _rate_row(run, outcomes) | {"line": number, "alone": len(line) == 1}
        for number, line in enumerate(_lines(runs))
        for run in line
    ]
    lead = outcomes[0]
    tops = (max(r["ceiling"], r.get("reviewed", 0), *(r[o][2] for o in outcomes)) for r in rows)
    scale = alt.Scale(domain=[0, min(max([0.05, *tops]), 1)], nice=5, rangeMax=_HEADROOM)
    period = _period(runs, marks)
    base = alt.Chart().encode(x=_time_axis(period, width))

    def y(field: str) -> alt.Y:
        return alt.Y(field=field, type="quantitative", scale=scale, axis=share_axis(), title=None)

    zoom = alt.selection_interval(
        name="zoom", bind="scales", encodings=["x"], zoom="wheel![event.ctrlKey]"
    )
    layers: list[alt.Chart] = [_incomplete(base, runs).add_params(zoom)]
    thickness = 1.6 if len(rows) < width / 3 else 0.9
    for outcome in outcomes:
        # The total lies under its parts and is bolder, so both show where they are equal.
        bold = 1.9 if outcome == lead and outcomes[1:] else 1
        coloured = keyed(base, outcome, outcomes, width)
        bounds = coloured.encode(y=y(f"{outcome}[1]"), y2=alt.Y2(field=f"{outcome}[2]"))
        values = coloured.encode(y=y(f"{outcome}[0]"))
        dots = values if len(rows) <= _DOTTED else values.transform_filter("datum.alone")
        layers += [
            bounds.mark_area(opacity=0.12 if outcome == lead else 0.09).encode(detail="line:N"),
            bounds.transform_filter("datum.alone").mark_rule(opacity=0.35, strokeWidth=3),
            values.mark_line(strokeWidth=bold * thickness, strokeJoin="round").encode(
                detail="line:N"
            ),
            dots.mark_circle(size=24 * bold, opacity=1),
        ]
    if any(row["ceiling"] > row[lead][0] for row in rows):
        ceiling, colour = base.encode(y=y("ceiling")), COLOURS[lead]
        dotted = ceiling.mark_line(color=colour, strokeDash=[2, 3], strokeWidth=1)
        dash = ceiling.mark_tick(color=colour, orient="horizontal", size=9, thickness=1)
        layers += [dotted.encode(detail="line:N"), dash.transform_filter("datum.alone")]
    reviewed = base.transform_filter("isValid(datum.reviewed)").encode(y=y("reviewed"))
    layers.append(reviewed.mark_point(shape="diamond", size=45, color=INK, strokeWidth=1.2))
    layers.append(_hover(base, outcomes, _half_spacing(runs)))
    layers += _events(base, marks, (period[1] - period[0]) / (width - 50))
    return alt.LayerChart(layer=layers, data=table(rows), height=340 if width > 500 else 280)


def _incomplete(base: alt.Chart, runs: Sequence[PlottedRun]) -> alt.Chart:
    rows = [
        {"t": _ms(run.at), "text": f"{wording.day(run.at)}: too much is missing for a rate"}
        for run in runs
        if not run.parsed.lows
    ]
    bars = base.properties(data=table(rows)).encode(tooltip="text:N")
    return cast(
        alt.Chart,
        bars.mark_rule(color=MUTED, opacity=0.25, strokeWidth=4, y=_HEADROOM, y2="height"),
    )


def _hover(base: alt.Chart, outcomes: Sequence[str], half: int) -> alt.Chart:
    """A strip around each run, `half` milliseconds to either side, that shows its figures."""
    over = alt.selection_point(
        name="over", on="pointerover", clear="pointerout", fields=["t"], empty=False
    )
    tips = [alt.Tooltip(f"{outcome}_text:N", title=outcome.capitalize()) for outcome in outcomes]
    strips = base.transform_calculate(start=f"+datum.t - {half}", end=f"+datum.t + {half}").encode(
        x="start:T",
        x2="end:T",
        opacity=alt.when(over).then(alt.value(0.15)).otherwise(alt.value(0)),
        tooltip=[alt.Tooltip("run:N", title="Run"), *tips, alt.Tooltip("n:Q", title="Replies")],
    )
    hover: alt.Chart = strips.mark_rect(color=MUTED, y=_HEADROOM, y2="height")
    return hover.add_params(over).properties(name=HOVER)


def _labels(marks: Sequence[Mark], pixel: float) -> list[dict[str, Any]]:
    """A label steps left to make room for a later one. If that is too far, it joins that one."""
    labels: list[dict[str, Any]] = []
    free = float("inf")
    for mark in reversed(marks):
        place, text = _ms(mark.at) / pixel, f"({mark.number}) {mark.text[:300]}"
        step = min(free - place, 0)
        if step < -1.5 * _LABEL:
            last = labels[-1]
            last |= {"label": f"{mark.number}+", "text": f"{text} {last['text']}"[:900]}
            last["change"] |= mark.change
        else:
            shown = {"label": str(mark.number), "text": text, "change": mark.change}
            labels.append({"t": _ms(mark.at), "step": round(step), **shown})
            free = place + step - _LABEL
    return labels


def _events(base: alt.Chart, marks: Sequence[Mark], pixel: float) -> list[alt.Chart]:
    """A line and a numbered label for each mark. `pixel` is the milliseconds that one spans."""
    layers: list[alt.Chart] = []
    every = _labels(marks, pixel)
    labelled = {label["t"] for label in every}
    step = alt.ExprRef("datum.step")
    for change in sorted({mark.change for mark in marks}):
        labels = [label for label in every if label["change"] == change]
        # Every change gets a line, but a fingerprint that is new each day would bury the chart.
        times = [_ms(mark.at) for mark in marks if mark.change == change]
        lines = table([{"t": t} for t in times if change or t in labelled])
        edge, fill, text = (INK, INK, PAPER) if change else (MUTED, PAPER, INK)
        rule = base.properties(data=lines).mark_rule(
            color=edge, opacity=0.7, strokeDash=[] if change else [3, 3], y=12, y2="height"
        )
        label = base.properties(data=table(labels)).encode(tooltip="text:N")
        ring = label.mark_point(
            size=380, fill=fill, stroke=edge, strokeWidth=1, opacity=1, xOffset=step, y=12
        )
        number = label.mark_text(color=text, fontSize=10, xOffset=step, y=12)
        layers = [rule, *layers, ring, number.encode(text="label:N")]
    if unsure := [{"t": _ms(mark.since), "end": _ms(mark.at)} for mark in marks if mark.since]:
        band = base.properties(data=table(unsure)).encode(x2="end:T")
        layers.insert(0, band.mark_rect(color=INK, opacity=0.07, y=12, y2="height", clip=True))
    return layers


def mix(runs: Sequence[PlottedRun], marks: Sequence[Mark], width: int) -> alt.LayerChart:
    """The shares of all seven codes, stacked, over the same dates as `timeline`."""
    half = _half_spacing(runs)
    rows = []
    lines = _lines(runs)
    for number, line in enumerate(lines):
        times = [_ms(run.at) for run in line]
        edges = [times[0] - half, *((a + b) // 2 for a, b in pairwise(times)), times[-1] + half]
        for edge, run in zip(edges, [*line, line[-1]], strict=True):
            counts = run.parsed.counts
            tops = accumulate((counts.of(code) for code in _STACK), initial=0)
            rows.append({"t": edge, "line": number, "y": [round(v / counts.n, 3) for v in tops]})
    seen = [c for c in _STACK if any(run.parsed.counts.of(c) for line in lines for run in line)]
    base = alt.Chart().mark_area(interpolate="step-after", clip=True)
    base = base.encode(x=_time_axis(_period(runs, marks), width), detail="line:N")
    layers = [
        keyed(base, code, seen, width).encode(
            y=alt.Y(field=f"y[{index}]", type="quantitative", title=None)
            .scale(domain=[0, 1])
            .axis(share_axis()),
            y2=alt.Y2(field=f"y[{index + 1}]"),
        )
        for index, code in enumerate(_STACK)
        if code in seen
    ]
    return alt.LayerChart(layer=layers, data=table(rows), height=170)


def sparkline(
    runs: Sequence[tuple[datetime, float | None, float | None]],
) -> tuple[str, str] | None:
    """From each run's date, share and flagged share: SVG paths of the share, and of their sum.

    The box is 100 by 28, from zero up to the highest sum or 10%. None unless two runs have a
    share. Drawn here because a page holds dozens.
    """
    numbers = stretches([(at, None if share is None else True) for at, share, _ in runs])
    rated = [
        (number, at, (share, share + (flagged or 0)))
        for number, (at, share, flagged) in zip(numbers, runs, strict=True)
        if share is not None
    ]
    if len(rated) < 2:
        return None
    start, top = runs[0][0], max(0.1, *(shares[1] for _, _, shares in rated))
    length = max(runs[-1][0] - start, timedelta(seconds=1))

    def path(which: int) -> str:
        steps, last = [], None
        for number, at, shares in rated:
            place = f"{2 + 96 * ((at - start) / length):.1f} {26 - 24 * shares[which] / top:.1f}"
            steps.append(f"L{place}" if number == last else f"M{place}h0")
            last = number
        return "".join(steps)

    return path(0), path(1)
