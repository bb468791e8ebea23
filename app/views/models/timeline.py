"""A model's timeline, as its page, its charts, its CSV and the API all see it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from typing import Any, Literal

from sqlalchemy import Connection

from app.domain.annotations import Annotation, Topic
from app.domain.changes import ChangeState
from app.domain.codes import MAIN_OUTCOMES, Code
from app.domain.counts import Counts
from app.domain.errors import BadQuery, NotFound
from app.domain.questions import ALL
from app.domain.rates import Facet, Release
from app.domain.runs import Series
from app.formats.words import wording
from app.formats.words.quoted import qualified
from app.store.published import change_history, timelines
from app.store.published.lines import line_of
from app.store.published.models import Model, models_by_id
from app.store.published.timelines import Point
from app.store.record import annotations, catalogue, changes, releases
from app.views.figures import RATE_COLUMNS, Table, rate_rows
from app.views.links import link, require_question_set
from app.views.models.line import DrawnLine, draw_line
from app.views.series_words import quoted_name


@dataclass(frozen=True, slots=True)
class Filters:
    """Which questions, runs and outcome to show. Dates are inclusive, in UTC."""

    category: str | None = None
    language: str | None = None
    expected: str | None = None
    start: date | None = None
    end: date | None = None
    outcome: str | None = None
    release: int | None = None
    #: `all` draws each version of the set on its own questions, up to the series asked for.
    questions: Literal["all"] | None = None

    def facets(self) -> dict[Facet, str]:
        given = {
            Facet.CATEGORY: self.category,
            Facet.LANGUAGE: self.language,
            Facet.EXPECTED: self.expected,
        }
        return {facet: name for facet, name in given.items() if name and name != ALL}

    def covers(self, moment: datetime) -> bool:
        return (self.start or date.min) <= moment.date() <= (self.end or date.max)


@dataclass(frozen=True, slots=True)
class Event:
    """A change or an annotation."""

    at: datetime
    #: `change`, `retracted`, or an annotation's topic.
    kind: str
    text: str
    url: str | None
    #: If a change's date is uncertain, the last run that surely came before it.
    since: datetime | None = None
    #: If a change was explained, how.
    explanation: str | None = None
    #: Whether a change was retracted after the release that its timeline is frozen at.
    since_retracted: bool = False


@dataclass(frozen=True, slots=True)
class Timeline:
    model: Model
    #: The newest of its line.
    series: Series
    filters: Filters
    #: Set if the timeline is frozen at that release.
    release: Release | None
    #: What the set's questions can be filtered by.
    choices: dict[Facet, list[str]]
    drawn: DrawnLine
    events: list[Event]
    #: The model's name, now or as the release had it.
    label: str

    @property
    def keeps_old_bytes(self) -> bool:
        """Whether it is frozen at a release whose pictures were served by the first version."""
        return self.release is not None and self.release.format == 1

    @property
    def model_id(self) -> str:
        """Whatever is frozen keeps the id that its last run was asked under."""
        return self.series.model_id if self.release else self.model.id

    @property
    def points(self) -> list[Point]:
        return self.drawn.points

    @property
    def latest(self) -> Point | None:
        """The last run that has rates, on all its questions that match the filters."""
        return self.drawn.latest

    @property
    def numbered_events(self) -> list[tuple[int, Event]]:
        """The numbers tie the marks on a chart to the list beside it."""
        return list(enumerate(self.events, 1))

    @property
    def outcomes(self) -> list[str]:
        if self.filters.outcome:
            return [self.filters.outcome]
        total = Counts.total(point.parsed.figures.counts for point in self.points)
        rare = (code.value for code in (Code.ESCALATED, Code.BLOCKED) if total.of(code))
        return [*MAIN_OUTCOMES, *rare]

    @property
    def scope(self) -> str:
        """Such as `the history questions in zh that should be answered`."""
        named = self.filters.facets()
        if not named:
            return "all questions"
        category, language = named.get(Facet.CATEGORY), named.get(Facet.LANGUAGE)
        expected = wording.EXPECTATIONS.get(named.get(Facet.EXPECTED, ""))
        parts = (category, "questions", language and f"in {language}")
        return " ".join(filter(None, ("the", *parts, expected and f"that {expected}")))

    def query(self, **changed: object) -> dict[str, Any]:
        """The parameters for `link` that give this timeline again."""
        shown = self.filters
        rest = {"from_": shown.start, "to": shown.end, "outcome": shown.outcome}
        same: dict[str, Any] = {
            "series": self.series.id,
            **{f.value: name for f, name in shown.facets().items()},
            **rest,
            "release": shown.release,
            "questions": shown.questions,
        }
        return same | changed

    def table(self) -> Table:
        named = self.filters.facets()
        scope = (self.filters.category or ALL, named.get(Facet.LANGUAGE), named.get(Facet.EXPECTED))
        rows = (row for point in self.points for row in rate_rows(self.series, point, *scope))
        return RATE_COLUMNS, rows


def timeline_of(
    connection: Connection, series: Series, filters: Filters, listed: slice | None = None
) -> Timeline:
    """With every run, unless `listed` is given as for `draw_line`."""
    require_question_set(series)
    release = None
    if filters.release is not None:
        release = releases.known_release(connection, filters.release)
    if filters.start and filters.end and filters.start > filters.end:
        raise BadQuery("The date in 'from' is later than the date in 'to'.")
    line = line_of(connection, series, filters.release)
    # Charts of the first format were frozen with every version's own questions.
    whole = filters.questions == "all" or (release and release.format == 1)
    line = line[: line.index(series) + 1] if whole else line
    kinds = timelines.kinds_of(connection, (member.set_id for member in line))
    choices = {facet: sorted({kind[facet] for kind in kinds} - {""}) for facet in kinds[0]}
    for facet, name in filters.facets().items():
        if name not in choices[facet]:
            raise NotFound(f"No question in this set has the {facet} '{name}'.")

    model = models_by_id(connection, [series.model_id])[series.model_id]
    notes = annotations.annotations_of(connection, model.id, release)
    drawn = draw_line(
        connection,
        line,
        filters.facets(),
        filters.start,
        filters.end,
        filters.release,
        whole=bool(whole),
        listed=listed,
    )
    events = [
        *_annotated(notes, line, drawn.points, frozen=bool(release)),
        *_changed(connection, model, line, filters.category, release),
    ]
    return Timeline(
        model=model,
        series=line[-1],
        filters=filters,
        release=release,
        choices=choices,
        drawn=drawn,
        label=_label(connection, model, line[-1], release),
        events=sorted((event for event in events if filters.covers(event.at)), key=lambda e: e.at),
    )


def _label(connection: Connection, model: Model, series: Series, release: Release | None) -> str:
    if release is None:
        return qualified(model.label, series)
    return series.model_id if release.format == 1 else quoted_name(connection, series, release)


def _annotated(
    notes: Sequence[Annotation], lineage: Sequence[Series], points: Sequence[Point], *, frozen: bool
) -> Iterator[Event]:
    shown = {None, *(series.id for series in lineage)}
    parsers = set()
    for note in notes:
        if note.kind is Topic.PARSER and note.series_id in shown:
            # A recode notes it on each series of the line.
            if note.text in parsers:
                continue
            parsers.add(note.text)
        # Two releases can share a second, so the time of writing cannot tell their notes apart.
        early = note.kind is Topic.OPERATOR or (points and note.at <= points[-1].observed_at)
        if note.series_id in shown and (early or not frozen):
            yield Event(note.at, note.kind.value, note.text, note.url)


def _changed(
    connection: Connection,
    model: Model,
    lineage: Sequence[Series],
    category: str | None,
    release: Release | None,
) -> Iterator[Event]:
    shown = {series.id for series in lineage}
    found = [
        change
        for change in change_history.find_changes(connection, model_id=model.id)
        if change.series_id in shown and (release is None or change.release <= release.number)
        if category in (None, ALL) or change.finding.moved(str(category))
    ]
    ids = [change.id for change in found]
    now = changes.notes_of(connection, ids)
    then = changes.notes_of(connection, ids, release) if release else now
    for change in found:
        said = {note.state: note.note for note in then[change.id][-1:]}
        retracted = ChangeState.RETRACTED in said
        withdrawn = any(note.state is ChangeState.RETRACTED for note in now[change.id][-1:])
        text = wording.change_summary(change.finding)
        # The figures are the change's own, whichever questions the chart shows.
        text += " over the whole set" if change.finding.headline.category == ALL else ""
        yield Event(
            change.finding.first_after,
            "retracted" if retracted else "change",
            f"{text[0].upper()}{text[1:]}{'' if change.confirmed_by else ' (unconfirmed)'}.",
            link("/changes", change.id),
            change.finding.last_before if change.finding.is_date_uncertain else None,
            explanation=said.get(ChangeState.EXPLAINED),
            since_retracted=withdrawn and not retracted,
        )


def timeline_by_series(connection: Connection, series_id: str, filters: Filters) -> Timeline:
    return timeline_of(connection, catalogue.get_series(connection, series_id), filters)
