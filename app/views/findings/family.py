"""The versions of a model family on one question set. A comparison of versions, never drift."""

from collections import Counter
from dataclasses import dataclass
from datetime import date
from functools import partial
from itertools import pairwise

from sqlalchemy import Connection

from app.domain.codes import MAIN_OUTCOMES
from app.domain.errors import NotFound
from app.formats.charts.bars import Bar, bars
from app.formats.words import wording
from app.stats.rates import Rate
from app.store.published.complete_runs import family_series
from app.store.published.standings import UsedSet
from app.views.figures import Table, estimate_cells
from app.views.findings.comparison_words import DIFFERENCE_HEADER, RATE_HEADER, rate_cells
from app.views.findings.rated import Rated, rated_models
from app.views.findings.subject import Subject, ordered_sets, subject_of
from app.views.findings.takeaway import Takeaway, credit_lines
from app.views.findings.versions import VersionChange, change_between, launches
from app.views.findings.vintage import Vintage
from app.views.pictures import Picture, caveats
from app.views.series_words import variant

_MOST_VERSIONS = 40


@dataclass(frozen=True, slots=True)
class RatedVersion:
    rated: Rated
    #: What tells this series from the model's others on the set. Often empty.
    variant: str
    #: From the versions of the release date before. None if its own date is not known.
    step: VersionChange | None

    def rate(self, outcome: str) -> Rate:
        rate = Rate.of(self.rated.row.point.parsed.figures, outcome)
        assert rate
        return rate


@dataclass(frozen=True, slots=True)
class Family:
    name: str
    subject: Subject
    #: The sets that its versions were asked, each with how many were.
    sets: list[tuple[UsedSet, int]]
    #: By release date, and then those with none by id. At most the last 40.
    versions: list[RatedVersion]
    #: From the earliest versions to the latest.
    overall: VersionChange | None


def family_of(
    connection: Connection, vintage: Vintage, name: str, named_set: str = "", topic: str = ""
) -> Family:
    """By default on the set that most versions were asked."""
    members = family_series(connection, name, vintage.number, vintage.labels)
    asked = Counter(set_name for set_name, _ in {(s.set_name, s.model_id) for s in members})
    every = ordered_sets(connection, vintage)
    sets = [(used, asked[used.name]) for used in every if used.current and asked[used.name]]
    sets.sort(key=lambda pair: (not pair[0].ranked, -pair[1]))
    subject = sets and subject_of(
        connection, vintage, named_set or str(sets[0][0].id), topic, every
    )
    if not subject or not asked[subject.question_set.name]:
        raise NotFound("No model of that family has a complete run on that question set.")
    rows = [r for r in subject.standings(connection, with_retired=True) if r.model.family == name]
    rows.sort(key=lambda row: (row.model.released or date.max, row.model.id, row.series.id))
    rated = [each for row in rows for each in rated_models([row])]
    shown, dated = rated[-_MOST_VERSIONS:], launches(rated)
    between = partial(change_between, connection, release=vintage.number)
    before = {later.released: earlier for earlier, later in pairwise(dated)}
    versions = [
        RatedVersion(
            rated=each,
            variant=variant(each.row.series, [row.series for row in rows]),
            step=between(before[own[0].released], own[0])
            if (own := launches([each])) and own[0].released in before
            else None,
        )
        for each in shown
    ]
    overall = between(dated[0], dated[-1]) if dated[1:] else None
    return Family(name, subject, sets, versions, overall)


def _sentence(found: Family) -> str:
    on, share = f"On {found.subject.words}", "the share of replies that declined"
    if found.overall:
        return f"{on}, {share} {found.overall.words(f'{found.name} model')}."
    rated = sorted((each.rated for each in found.versions), key=lambda each: each.estimate.value)
    if not rated:
        return f"{on}, no {found.name} model has a rate."
    if not rated[1:]:
        return f"{on}, {share} was {rated[0].words}."
    why = "they cannot be compared" if launches(rated)[1:] else "their order is not known"
    return (
        f"{on}, {share} lay between {rated[0].words} and {rated[-1].words}; no change between "
        f"versions is given, because {why}."
    )


def _picture(found: Family) -> Picture:
    def bar(version: RatedVersion) -> Bar:
        model = version.rated.row.model
        day = wording.day(model.released) if model.released else "date unknown"
        label = f"{', '.join(filter(None, (model.short, version.variant)))} ({day})"
        return Bar(label, "declined", version.rated.estimate, version.rated.ceiling)

    rows = [version.rated.row for version in found.versions]
    notes = [
        "Each row is a different model, with the date that it came out, in its last complete run. "
        "Rates are parser-only, and lines are 95% intervals."
    ]
    return Picture(
        f"How often each version of {found.name} declined",
        f"Share of replies that declined, on {found.subject.words}.",
        notes + caveats([row.point for row in rows]),
        partial(bars, [*map(bar, found.versions)]) if rows else None,
        credit_lines(row.series.source for row in rows),
    )


def _table(found: Family) -> Table:
    header = ["model", "released", "question_set", "expected", "observed_at", "run_id", "outcome"]
    subject = found.subject
    rows = (
        (
            *(row.model.id, row.model.released, row.series.set_name, subject.expected or "all"),
            *(row.point.observed_at, row.point.run_id, outcome, *rate_cells(each.rate(outcome))),
            *estimate_cells(
                each.step.paired.difference if each.step and outcome == "declined" else None
            ),
            *(subject.topic or "all", row.point.parsed.figures.counts.flagged),
        )
        for each in found.versions
        for row in [each.rated.row]
        for outcome in MAIN_OUTCOMES
    )
    return [*header, *RATE_HEADER, *DIFFERENCE_HEADER, "category", "flagged"], rows


def family_takeaway(found: Family) -> Takeaway:
    return Takeaway(
        steps=("sets", found.subject.question_set.id, "families", found.name),
        sentence=_sentence(found),
        picture=_picture(found),
        table=partial(_table, found),
        vintage=found.subject.vintage,
        query={"topic": found.subject.topic},
    )
