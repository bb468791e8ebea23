"""A trend as a sentence, a picture and a table."""

from functools import partial

from app.domain.labels import lab_key
from app.domain.runs import midnight
from app.formats.charts.trends import MOST_JOINED, OTHERS, Dot, by_release
from app.formats.words import wording
from app.formats.words.wording import OUTCOME_PHRASES, listed, plural
from app.views.figures import RATE_COLUMNS, Table
from app.views.findings.rated import LABEL_COLUMNS
from app.views.findings.takeaway import Takeaway, credit_lines
from app.views.findings.trends import Trend
from app.views.findings.versions import VERBS
from app.views.pictures import Picture, caveats


def trend_sentence(trend: Trend) -> str:
    """It claims a direction only for a lab whose change is clear, and never for the industry."""
    on = f"On {trend.subject.words}"
    share = f"the share of replies that {OUTCOME_PHRASES[trend.outcome]}"
    if not trend.changes:
        whose = f"{trend.lab} does not have" if trend.lab else "no lab has"
        return (
            f"{on}, there is no clear trend: {whose} two comparable models with different, "
            "known release dates."
        )
    (lab, lead), *others = trend.changes.items()
    if others and not lead.clear:
        return (
            f"{on}, there is no clear trend in {share}: from the earliest model here to the "
            f"latest, it moved no more at {listed(list(trend.changes), 'or')} than chance and "
            "flagged replies could explain."
        )
    said = f"{share} {lead.words(f'{lab} model')}"
    if not lead.clear:
        return f"{on}, there is no clear trend: {said}."
    clauses = [
        f"{'also ' * (move == lead.move)}{verb} at {listed(labs)}"
        for move, verb in VERBS.items()
        if (labs := [name for name, change in others if change.move == move])
    ]
    if unclear := [name for name, change in others if not change.clear]:
        clauses.append(f"showed no clear change at {listed(unclear, 'or')}")
    return f"{on}, {said}{'; it ' * bool(clauses)}{listed(clauses)}."


def trend_headline(trend: Trend) -> str:
    """The sentence in a few words."""
    rose, fell = ([lab for lab, c in trend.changes.items() if c.move == move] for move in VERBS)
    if not (rose or fell):
        return "No clear trend from one version to the next"
    ways: tuple[str, ...] = ("decline more", "decline less", "less")
    if trend.outcome != "declined":
        ways = (
            *(f"have a {way} {trend.outcome} rate" for way in ("higher", "lower")),
            "a lower one",
        )
    whose = [listed(labs) if len(labs) < 4 else plural(len(labs), "lab") for labs in (rose, fell)]
    if rose and fell:
        return f"Newer models {ways[0]} at {whose[0]}, and {ways[2]} at {whose[1]}"
    return f"Newer models {ways[bool(fell)]} at {whose[bool(fell)]}"


def _dots(trend: Trend) -> list[Dot]:
    lead = list(trend.changes.values())[:1]
    named = [end.models for change in lead for end in (change.earlier, change.later)]
    ids = {each.row.model.id for models in named for each in models[:2]}
    return [
        Dot(
            at=midnight(model.released),
            group=each.lab if each.lab in trend.colours else OTHERS,
            label=model.short,
            estimate=each.estimate,
            ceiling=each.ceiling,
            named=model.id in ids,
            kind=each.row.point.parser_version,
        )
        for each in trend.models
        if (model := each.row.model).released
    ]


def trend_picture(trend: Trend) -> Picture:
    dots, points = _dots(trend), [each.row.point for each in trend.dated]
    asked = sorted(point.observed_at for point in points)
    dates = " to ".join(dict.fromkeys(map(wording.day, asked[:1] + asked[-1:])))
    undated = len(trend.models) - len(dots)
    days = [len({dot.at for dot in dots if dot.group == lab}) for lab in trend.colours]
    applies = {
        f"Each mark is a different model, in its last complete run ({dates}), so this is not a "
        "change over time. Bars are 95% intervals.": bool(dots),
        "Dotted ends show the rate if every flagged reply counted.": any(
            dot.ceiling > dot.estimate.value for dot in dots
        ),
        "A line joins a lab’s versions, through the mean of those that share a day"
        + (
            f", or a quarter if the lab has over {MOST_JOINED} release dates."
            if max(days, default=0) > MOST_JOINED
            else "."
        ): max(days, default=0) > 1,
        f"Not drawn: {plural(undated, 'model')} with an unknown release date.": undated > 0,
        "Lines break between models that different versions of the parser coded.": (
            len({dot.kind for dot in dots}) > 1
        ),
    }
    notes = [note for note, holds in applies.items() if holds] + caveats(points)
    whose = f"{trend.lab}’s models" if trend.lab else "models"
    return Picture(
        f"How often replies from {whose} {OUTCOME_PHRASES[trend.outcome]}, by release date",
        f"Share of replies, on {trend.subject.words}.",
        notes,
        partial(by_release, dots, trend.colours) if dots else None,
        credit_lines(each.row.series.source for each in trend.models),
    )


def trend_table(trend: Trend) -> Table:
    """A row for each model, dated or not."""
    return (*RATE_COLUMNS, *LABEL_COLUMNS), (each.cells(trend.subject) for each in trend.models)


def trend_takeaway(trend: Trend) -> Takeaway:
    subject = trend.subject
    outcome = None if trend.outcome == "declined" else trend.outcome
    return Takeaway(
        steps=("trends", subject.question_set.id, *([lab_key(trend.lab)] if trend.lab else [])),
        sentence=trend_sentence(trend),
        picture=trend_picture(trend),
        table=partial(trend_table, trend),
        vintage=subject.vintage,
        query={"topic": subject.topic, "outcome": outcome},
    )
