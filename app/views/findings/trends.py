"""Models by the date they came out: a comparison of versions, never a change over time."""

from collections import Counter
from dataclasses import dataclass

from sqlalchemy import Connection

from app.domain.errors import NotFound
from app.domain.labels import lab_key
from app.formats.charts.trends import MOST_NAMED
from app.store.published.standings import dated_models
from app.views.findings.rated import Rated, rated_models
from app.views.findings.subject import Subject, ordered_sets, subject_of
from app.views.findings.versions import VersionChange, change_between, launches
from app.views.findings.vintage import Vintage

#: A set with so many dated models can lead the site, ahead of one with more.
_ENOUGH_TO_LEAD = 4


@dataclass(frozen=True, slots=True)
class Trend:
    subject: Subject
    outcome: str
    #: The one lab that is shown, if the reader chose one.
    lab: str | None
    #: Every lab of the set, with how many models it has. Those with most dated ones first.
    labs: dict[str, int]
    #: The labs that are coloured and tested, each with its place in the palette.
    colours: dict[str, int]
    #: The newest first, and then those whose release date is not known.
    models: list[Rated]
    #: By lab, from its earliest models to its latest. The clear ones first, and the largest.
    changes: dict[str, VersionChange]

    @property
    def dated(self) -> list[Rated]:
        return [each for each in self.models if each.row.model.released]

    @property
    def drawable(self) -> bool:
        return len({each.row.model.released for each in self.dated}) > 1


def leading_subject(
    connection: Connection, vintage: Vintage, named: str = "", topic: str = ""
) -> Subject | None:
    """By default the first set with enough dated models to show a trend, or else the first."""
    sets = ordered_sets(connection, vintage)
    if not named:
        dated = dated_models(connection, vintage.number, vintage.labels)
        enough = (s for s in sets if s.ranked and dated.get(s.name, 0) >= _ENOUGH_TO_LEAD)
        named = next((str(each.id) for each in enough), "")
    return subject_of(connection, vintage, named, topic, sets)


def trend_of(
    connection: Connection, subject: Subject, outcome: str = "declined", lab: str = ""
) -> Trend:
    models = rated_models(subject.standings(connection, with_retired=True), outcome)
    sizes = Counter(each.lab for each in models if each.lab)
    dated = Counter(each.lab for each in models if each.row.model.released)
    labs = dict(sorted(sizes.items(), key=lambda item: (-dated[item[0]], item[0].casefold())))
    colours = {name: place for place, name in enumerate(list(labs)[:MOST_NAMED])}
    chosen = next((name for name in labs if lab and lab_key(name) == lab_key(lab)), None)
    if lab and chosen is None:
        raise NotFound("No model of that lab has a rate on these questions.")
    if chosen:
        models = [each for each in models if each.lab == chosen]
        colours = {chosen: colours.get(chosen, 0)}
    dates = {name: launches(each for each in models if each.lab == name) for name in colours}
    ends = {name: (own[0], own[-1]) for name, own in dates.items() if own[1:]}
    release = subject.vintage.number
    changes = [
        (name, change)
        for name, pair in ends.items()
        if (change := change_between(connection, *pair, release, tests=len(ends)))
    ]
    changes.sort(key=lambda pair: (not pair[1].clear, -abs(pair[1].paired.difference.value)))
    return Trend(subject, outcome, chosen, labs, colours, models, dict(changes))
