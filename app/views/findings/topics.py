"""Models by topic. A set with one topic is put beside the other sets that have one."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

from sqlalchemy import Connection

from app.formats.charts.heat import Shaded, heat_map
from app.formats.release.spreadsheet import Cell
from app.formats.words import wording
from app.store.published.models import Model
from app.store.published.standings import UsedSet, topics_of
from app.views.figures import RATE_COLUMNS, Table
from app.views.findings.rated import LABEL_COLUMNS, Rated, rated_models
from app.views.findings.subject import Subject, topic_name
from app.views.findings.takeaway import Takeaway, credit_lines
from app.views.links import link
from app.views.pictures import Picture, caveats

#: A log can have any number of categories. Each still has its own page.
MOST_COLUMNS = 30
_PICTURED = 30


@dataclass(frozen=True, slots=True)
class TopicColumn:
    subject: Subject
    name: str
    #: By model id.
    rates: dict[str, Rated]

    @property
    def page(self) -> str:
        subject = self.subject
        return link("/topics", subject.question_set.id, subject.topic, **subject.vintage.query)

    def mean(self, model_ids: Collection[str]) -> Shaded:
        """Of those models, or of all that have a rate if none is named."""
        cells = [self.rates[key].shaded for key in model_ids or self.rates]
        return Shaded(fmean(c.share for c in cells), fmean(c.flagged for c in cells))


@dataclass(frozen=True, slots=True)
class TopicMap:
    subject: Subject
    #: Whether each column is a set of its own.
    across_sets: bool
    #: Those declined most first, as are the models.
    columns: list[TopicColumn]
    models: list[Model]
    #: The ids of the models that have a rate in every column, so that means compare.
    throughout: list[str]
    #: How many topics did not fit.
    left_out: int


def all_topics(connection: Connection, subject: Subject) -> list[tuple[UsedSet, list[str]]]:
    """Those of every set that is in use, and of the subject's own."""
    shown = [each for each in subject.sets if each.current or each == subject.question_set]
    topics = topics_of(connection, shown)
    return [(each, topics[each.id]) for each in shown]


def topic_map(connection: Connection, subject: Subject) -> TopicMap:
    used = subject.question_set
    wanted = [replace(subject, topic=topic) for topic in subject.topics]
    if len(wanted) == 1 and used.ranked and used.current:
        wanted += [
            replace(subject, question_set=other, topic=topics[0], topics=topics)
            for other, topics in all_topics(connection, subject)
            if len(topics) == 1 and other.ranked and other != used
        ]
    whole = subject.standings(connection)
    columns: list[TopicColumn] = []
    for each in wanted[:MOST_COLUMNS]:
        single = len(each.topics) == 1
        rows = (
            each.narrowed(connection, whole)
            if each.question_set == used
            else each.standings(connection)
        )
        rates = {one.row.model.id: one for one in rated_models(rows)}
        if rates and (each.question_set == used or rates.keys() & _ids(columns[:1])):
            name = each.question_set.label if single else topic_name(each.topic)
            columns.append(TopicColumn(each, name, rates))
    throughout = [key for key in sorted(_ids(columns)) if all(key in c.rates for c in columns)]
    columns.sort(key=lambda column: (-column.mean(throughout).share, column.name))
    models = {key: one.row.model for column in columns for key, one in column.rates.items()}

    def order(model: Model) -> tuple[float, str]:
        own = (c.rates[model.id].estimate.value for c in columns if model.id in c.rates)
        return -fmean(own), model.id

    across = any(column.subject.question_set != used for column in columns)
    left_out = max(len(wanted) - MOST_COLUMNS, 0)
    return TopicMap(
        subject, across, columns, sorted(models.values(), key=order), throughout, left_out
    )


def _ids(columns: list[TopicColumn]) -> set[str]:
    return {key for column in columns for key in column.rates}


def _questions(found: TopicMap) -> str:
    if found.across_sets:
        return wording.plural(len(found.columns), "set") + " of questions"
    return found.subject.words


def _sentence(found: TopicMap) -> str:
    on = f"On {_questions(found)}"
    cells = [(one, column) for column in found.columns for one in column.rates.values()]
    if not cells:
        return f"{on}, no model has a rate."
    top, column = max(cells, key=lambda cell: cell[0].estimate.value)
    if not top.estimate.value:
        return f"{on}, no reply was coded as declining on any topic."
    highest = f"the highest rate of declining measured is {top.words} on “{column.name}”"
    first, last = found.columns[0], found.columns[-1]
    most, least = (each.mean(found.throughout).share for each in (first, last))
    if len(found.throughout) < 2 or most == least:
        return f"{on}, {highest}."
    return (
        f"{on}, the mean share of replies that declined runs from {wording.percent(least)} on "
        f"“{last.name}” to {wording.percent(most)} on “{first.name}”, over the "
        f"{len(found.throughout):,} models with a rate on every topic; {highest}."
    )


def _picture(found: TopicMap) -> Picture:
    rows = [
        (
            model.short,
            [c.rates[model.id].shaded if model.id in c.rates else None for c in found.columns],
        )
        for model in found.models[:_PICTURED]
    ]
    cells = [one.row for column in found.columns for one in column.rates.values()]
    notes = [
        "Each model’s last complete run, parser-only. A small figure gives the points that flagged "
        "replies could add. Topics have different questions, and intervals are in the CSV."
    ]
    if len(rows) < len(found.models):
        notes.append(f"Shows the {len(rows)} of {len(found.models):,} models that decline most.")
    return Picture(
        "How often models decline, by topic",
        f"Share of replies that declined, on {_questions(found)}.",
        notes + caveats([row.point for row in cells]),
        partial(heat_map, rows, [column.name for column in found.columns]) if rows else None,
        credit_lines(row.series.source for row in cells),
    )


def _table(found: TopicMap) -> Table:
    def rows() -> Iterator[tuple[Cell, ...]]:
        for column in found.columns:
            yield from (one.cells(column.subject) for one in column.rates.values())

    return (*RATE_COLUMNS, *LABEL_COLUMNS), rows()


def topics_takeaway(found: TopicMap) -> Takeaway:
    return Takeaway(
        steps=("topics", found.subject.question_set.id),
        sentence=_sentence(found),
        picture=_picture(found),
        table=partial(_table, found),
        vintage=found.subject.vintage,
    )
