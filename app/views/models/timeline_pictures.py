"""The charts of a timeline, with the words that must travel with them."""

from datetime import timedelta
from functools import partial

from app.domain.codes import Code
from app.domain.set_titles import title_of
from app.formats.charts import bars as charts_bars
from app.formats.charts import time as charts_time
from app.formats.charts.bars import Bar
from app.formats.charts.time import Mark, PlottedRun
from app.formats.words import wording
from app.views.models.timeline import Event, Timeline
from app.views.pictures import Picture, caveats

_LEGEND, _OLD_LEGEND = 40, 6


def marks_of(timeline: Timeline) -> list[Mark]:
    """The events near enough to the runs to be drawn."""
    if not is_over_time(timeline):
        return []
    first, last = timeline.points[0].observed_at, timeline.points[-1].observed_at
    reach = max((last - first) / 10, timedelta(days=7))
    return [
        Mark(number, event.at, text, event.kind == "change", event.since)
        for number, event in timeline.numbered_events
        if first - event.at <= reach and event.at - last <= reach
        if (text := _mark_text(event, old=timeline.keeps_old_bytes))
    ]


def _mark_text(event: Event, *, old: bool) -> str | None:
    if event.kind == "retracted":
        return None if old else f"Retracted: {event.text}"
    # A note's own words stay off pictures, which no withdrawal can call back.
    return f"{event.text} Since explained." if event.explanation and not old else event.text


def legend_of(timeline: Timeline) -> list[str]:
    """A line for each mark. Past a great many, the earliest annotations are only counted."""
    marks = marks_of(timeline)
    listed = marks[-_OLD_LEGEND:]
    if not timeline.keeps_old_bytes:
        changes = {
            n for n, event in timeline.numbered_events if event.kind in ("change", "retracted")
        }
        listed = [
            m for n, m in enumerate(marks, -len(marks)) if n >= -_LEGEND or m.number in changes
        ]
    lines = [f"({m.number}) {wording.day(m.at)}: {m.text[:300]}" for m in listed]
    if (left := len(marks) - len(listed)) and not timeline.keeps_old_bytes:
        lines.append(f"The page explains {wording.plural(left, 'earlier annotation')}.")
    return lines


def is_over_time(timeline: Timeline) -> bool:
    """A single rate is drawn as bars."""
    return sum(point.parsed.figures.lows is not None for point in timeline.points) > 1


def _drawn(timeline: Timeline) -> list[PlottedRun]:
    thinned = timeline.drawn.thinned
    return [
        PlottedRun(
            p.observed_at,
            (timeline.drawn.parts[p.series_id], p.parser_version),
            p.parsed.figures,
            p.reviewed.figures if p.reviewed else None,
            thinned.stretches[p.run_id] if thinned else None,
        )
        for p in timeline.points
    ]


def _subtitle(timeline: Timeline) -> str:
    single = timeline.latest if not is_over_time(timeline) else None
    ends = (single,) if single else (*timeline.points[:1], *timeline.points[-1:])
    dates = " to ".join(dict.fromkeys(wording.day(point.observed_at) for point in ends))
    name = timeline.series.set_name
    title = name if timeline.keeps_old_bytes else title_of(name).title
    scope = f"Share of replies to {timeline.scope} in the set “{title}”"
    if shared := timeline.drawn.shared:
        scope = scope.replace("to all questions", "to the questions", 1)
        sizes = ", then the ".join(f"{size:,}" for size in reversed(shared))
        scope += f", counting the {sizes} that stayed unchanged"
    retracted = [
        f"The change of {wording.day(event.at)} was retracted, and should not be cited."
        for event in timeline.events
        if event.kind == "retracted" and not timeline.keeps_old_bytes
    ]
    return " ".join([f"{scope}, {dates}." if dates else f"{scope}.", *retracted])


def rates_picture(timeline: Timeline) -> Picture:
    points, outcomes, latest = timeline.points, timeline.outcomes, timeline.latest
    lead = outcomes[0]
    title = f"How often replies from {timeline.label} {wording.OUTCOME_PHRASES[lead]}"
    notes = [wording.DECLINED_IS]
    notes = notes if lead == "declined" else []
    if latest is None:
        return Picture(title, _subtitle(timeline), [], None)
    if not is_over_time(timeline):
        figures = latest.parsed.figures
        rare = (Code.ESCALATED, Code.FLAGGED, Code.GARBLED)
        seen = [o for o in figures.shown_outcomes if o not in rare or figures.counts.of(o)]
        named = [lead] if timeline.filters.outcome else seen
        shown = [
            Bar(o.capitalize(), o, e, figures.if_flagged(o) if o == lead else None)
            for o in named
            if (e := figures.estimate(o))
        ]
        notes.append("Lines are 95% intervals.")
        if figures.counts.flagged and lead != "flagged":
            notes.append(
                f"If every flagged reply counted, the {lead} rate would be "
                f"{wording.percent(figures.if_flagged(lead))}."
            )
        bars = partial(charts_bars.bars, shown)
        return Picture(title, _subtitle(timeline), notes + caveats(points), bars)

    rated = [point for point in points if point.parsed.figures.lows]
    applies = {
        "Lines are parser-only rates, and bands their 95% intervals.": True,
        f"The dotted line is how high the {lead} rate would be if every flagged reply counted.": (
            lead != "flagged" and any(point.parsed.figures.counts.flagged for point in rated)
        ),
        "A long history is drawn by the highest and lowest runs of each period. A shorter period, "
        "and every download, has them all.": timeline.drawn.thinned is not None,
        f"Diamonds are the {lead} rate after review.": any(point.reviewed for point in rated),
        "Grey bars are runs with too much missing for a rate.": len(rated) < len(points),
        "The set was edited, and the line runs on through the questions that carried over.": (
            bool(timeline.drawn.shared)
        ),
        "The line breaks where settings or questions changed; its parts are not comparable.": (
            len({timeline.drawn.parts[point.series_id] for point in points}) > 1
        ),
        "Several hosts served these runs, and a rate can move with the mix of them.": (
            len(timeline.drawn.hosts) > 1
        ),
        "A change happened at some time in the tinted days before its mark.": (
            any(mark.since for mark in marks_of(timeline))
        ),
        "The line breaks between runs that different versions of the parser coded.": (
            len({point.parser_version for point in rated}) > 1
        ),
    }
    notes += [note for note, holds in applies.items() if holds]
    build = partial(charts_time.timeline, _drawn(timeline), marks_of(timeline), outcomes)
    return Picture(title, _subtitle(timeline), notes + caveats(points), build)


def mix_picture(timeline: Timeline) -> Picture:
    build = partial(charts_time.mix, _drawn(timeline), marks_of(timeline))
    note = "Shares of the observed replies, as the parser coded them. Blank dates have no rate."
    if timeline.latest and not is_over_time(timeline) and not timeline.keeps_old_bytes:
        # One run has no length of time to be drawn over.
        figures = timeline.latest.parsed.figures
        seen = (o for o in figures.shown_outcomes if o != "declined" and figures.counts.of(o))
        shown = [Bar(o.capitalize(), o, e) for o in seen if (e := figures.estimate(o))]
        build = partial(charts_bars.bars, shown)
        note = "Shares of the observed replies, as the parser coded them. Lines are 95% intervals."
    return Picture(
        f"The mix of outcomes from {timeline.label}",
        _subtitle(timeline),
        [note],
        build if timeline.latest else None,
    )
