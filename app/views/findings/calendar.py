"""The models that are asked again and again, over calendar time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from sqlalchemy import Connection

from app.domain.lines import asked_alike
from app.formats.charts.trends import MOST_NAMED, Dot, by_calendar
from app.formats.words.wording import OUTCOME_PHRASES
from app.store.published.standings import spread_runs
from app.views.findings.rated import Rated, rated_models
from app.views.findings.standings import Standing
from app.views.findings.subject import Subject, subject_of
from app.views.findings.takeaway import credit_lines
from app.views.findings.trends import Trend
from app.views.pictures import Picture, caveats
from app.views.subsets import choose, points_on

#: Of each model. A longer history is thinned evenly.
_MOST_RUNS = 60


@dataclass(frozen=True, slots=True)
class Calendar:
    subject: Subject
    picture: Picture
    models: list[Rated]


def calendar_of(connection: Connection, trend: Trend) -> Calendar | None:
    """On the trend's questions or, if no model was asked those twice, on those that we track."""
    subject = trend.subject
    if found := _calendar(connection, subject, trend.models):
        return found
    tracked = next((each for each in subject.sets if each.probed), subject.question_set)
    if tracked == subject.question_set or trend.lab:
        return None
    ours = subject_of(connection, subject.vintage, str(tracked.id), sets=subject.sets)
    assert ours
    rows = ours.standings(connection, with_retired=True)
    return _calendar(connection, ours, rated_models(rows, trend.outcome))


def _calendar(connection: Connection, subject: Subject, models: Sequence[Rated]) -> Calendar | None:
    again = [each for each in models if each.row.line.first < each.row.point.observed_at]
    again.sort(key=lambda each: (bool(each.row.retired), -each.estimate.value))
    lines: dict[str, list[Dot]] = {}
    shown: list[Rated] = []
    thinned = False
    # An archive's second run is often a few stray rows, so some of these have no line.
    for each in again[: 3 * MOST_NAMED]:
        dots, cut = _dots(connection, subject, each.row, each.outcome)
        if len(dots) > 1 and len(shown) < MOST_NAMED:
            model = each.row.model
            name = model.id if model.short in lines else model.short
            lines[name] = [replace(dot, group=name) for dot in dots]
            shown.append(each)
            thinned |= cut
        if len(shown) == MOST_NAMED:
            break
    if not shown:
        return None
    applies = {
        "Each line is one model, asked again and again. Bands are 95% intervals.": True,
        "Dotted lines show the rate if every flagged reply counted.": any(
            dot.ceiling > dot.estimate.value for dots in lines.values() for dot in dots
        ),
        f"Shows the {len(shown)} that now have the highest rates.": len(again) > MOST_NAMED,
        f"A long history is thinned to {_MOST_RUNS} runs; a model’s page has them all.": thinned,
    }
    picture = Picture(
        f"How often replies from each model {OUTCOME_PHRASES[shown[0].outcome]}, over time",
        f"Share of replies, on {subject.words}.",
        [note for note, holds in applies.items() if holds] + caveats([e.row.point for e in shown]),
        partial(by_calendar, list(lines.values()), {name: n for n, name in enumerate(lines)}),
        credit_lines(each.row.series.source for each in shown),
    )
    return Calendar(subject, picture, shown)


def _dots(
    connection: Connection, subject: Subject, row: Standing, outcome: str
) -> tuple[list[Dot], bool]:
    """Its runs since its settings last changed, on the questions that lasted. And if thinned."""
    release = subject.vintage.number
    alike = [each for each in reversed(row.line.series) if asked_alike(each, row.series)]
    runs, total = spread_runs(connection, [each.id for each in alike], _MOST_RUNS, release)
    versions = {row.series.set_id: row.chosen}
    if any(each.set_id != row.series.set_id for each in alike):
        set_ids = [row.series.set_id, *(each.set_id for each in alike)]
        versions = choose(connection, set_ids, subject.wanted)[0]
    set_of = {each.id: each.set_id for each in alike}
    dots = [
        Dot(
            at=point.observed_at,
            group="",
            label=row.model.short,
            estimate=estimate,
            ceiling=point.parsed.figures.if_flagged(outcome) or 0,
            kind=point.parser_version,
        )
        for set_id, chosen in versions.items()
        for point in points_on(
            connection, [run for run, key in runs if set_of[key] == set_id], chosen, release
        )
        if (estimate := point.parsed.figures.estimate(outcome))
    ]
    return sorted(dots, key=lambda dot: dot.at), total > len(runs)
