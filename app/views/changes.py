"""A change as readers see it: named, worded, with its state and its flipped replies."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Self

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.domain.changes import Change, ChangeNote, ChangeState, Direction, Flip, Shift
from app.domain.codes import Code
from app.domain.errors import NotFound
from app.domain.rates import Facet, Release
from app.domain.runs import Series
from app.formats.words import wording
from app.formats.words.feed import VersionNews
from app.formats.words.quoted import series_tag
from app.pipeline.publish.rating import DECIMALS
from app.stats.intervals import ROUGH_BELOW
from app.store.published import change_history
from app.store.published.corrections import retracted_changes
from app.store.published.models import Model, models_by_id
from app.store.published.release_history import releases_by_number
from app.store.published.replies import PublicReply
from app.store.published.timelines import slices_of
from app.store.published.versions import latest_versions
from app.store.record.catalogue import get_series, series_by_id
from app.store.record.changes import notes_of
from app.store.record.releases import get_release
from app.views.figures import Table, estimate_cells
from app.views.links import link
from app.views.models.timeline import Filters, Timeline, timeline_of
from app.views.paging import EVERY_ROW
from app.views.series_words import quoted_names

#: How far the chart extends on either side of a change.
_LEAST_REACH, _MOST_REACH = timedelta(days=45), timedelta(days=365)
_COLUMNS = (
    *("change_id", "model", "question_set", "observed_at", "last_before", "first_after"),
    *("category", "outcome", "before", "after", "difference", "ci_low", "ci_high"),
    *("confirmed", "state", "release"),
)


@dataclass(frozen=True, slots=True)
class NotedChange:
    change: Change
    model: Model
    #: Oldest first.
    notes: list[ChangeNote]
    series: Series
    release: Release
    #: The model, as that release named it.
    name: str

    @property
    def state(self) -> ChangeState:
        return self.notes[-1].state if self.notes else ChangeState.NEW

    @property
    def title(self) -> str:
        return wording.change_title(self.name, self.change.finding)

    @property
    def sentence(self) -> str:
        sentence = wording.change_sentence(self.name, self.change.finding)
        tag = f" (Set “{self.series.set_name}”, {series_tag(self.series)}.)"
        return sentence if self.release.format == 1 else sentence + tag

    @property
    def retraction(self) -> ChangeNote | None:
        """The last, whether or not it still stands."""
        return next((n for n in reversed(self.notes) if n.state is ChangeState.RETRACTED), None)

    @property
    def flips(self) -> Sequence[Flip]:
        """A private set's question ids can say what it asks."""
        return () if self.change.private else self.change.finding.flips


@dataclass(frozen=True, slots=True)
class Flipped:
    """A question's steady code before and after, with a reply that had each."""

    flip: Flip
    before: PublicReply | None
    after: PublicReply | None


@dataclass(frozen=True, slots=True)
class ChangeView:
    noted: NotedChange
    #: The one whose run revealed it.
    series: Series
    release: Release | None
    #: The runs around the change.
    timeline: Timeline
    #: The categories whose intervals are rough.
    rough: set[str]

    @property
    def period(self) -> str:
        return wording.change_period(self.noted.change.finding)

    @property
    def directions(self) -> list[str]:
        return [wording.DIRECTIONS[each] for each in self.noted.change.finding.directions]


class ChangeSummary(BaseModel):
    id: int
    release: int
    model: str
    series_id: str
    question_set: str
    sentence: str
    observed_at: datetime = Field(description="The date of the run that revealed it.")
    last_before: datetime
    first_after: datetime
    gradual: bool
    confirmed: bool
    state: ChangeState
    notes: list[ChangeNote]
    headline: Shift
    others: list[Shift]
    directions: list[Direction]
    conversion: list[Code] | None = Field(description="A way of declining, and what it became.")
    hosts: list[str] = Field(description="If several serve the model, those that were compared.")
    flips: list[Flip] = Field(description="Empty for a private set.")

    @classmethod
    def of(cls, noted: NotedChange) -> Self:
        change, finding = noted.change, noted.change.finding
        return cls(
            id=change.id,
            release=change.release,
            model=change.model_id,
            series_id=change.series_id,
            question_set=change.set_name,
            sentence=noted.sentence,
            observed_at=change.observed_at,
            last_before=finding.last_before,
            first_after=finding.first_after,
            gradual=finding.gradual,
            confirmed=change.confirmed_by is not None,
            state=noted.state,
            notes=noted.notes,
            headline=finding.headline,
            others=list(finding.others),
            directions=list(finding.directions),
            conversion=finding.conversion and list(finding.conversion),
            hosts=list(finding.hosts),
            flips=list(noted.flips),
        )


def noted_changes(
    connection: Connection, changes: Sequence[Change], release: Release | None = None
) -> list[NotedChange]:
    """With their notes up to now, or with those of a release."""
    if not changes:
        return []
    models = models_by_id(connection, (change.model_id for change in changes))
    notes = notes_of(connection, (change.id for change in changes), release)
    series = series_by_id(connection, [change.series_id for change in changes])
    published = releases_by_number(connection, [change.release for change in changes])
    places = [(series[change.series_id], published[change.release]) for change in changes]
    return [
        NotedChange(
            change=change,
            model=models[change.model_id],
            notes=notes[change.id],
            series=series[change.series_id],
            release=published[change.release],
            name=name,
        )
        for change, name in zip(changes, quoted_names(connection, places), strict=True)
    ]


def retracted_since(connection: Connection, release: Release) -> list[NotedChange]:
    """The changes that a release holds as real, and that are retracted now."""
    found = [
        c for c in retracted_changes(connection, None, EVERY_ROW) if c.release <= release.number
    ]
    return [
        now
        for then, now in zip(
            noted_changes(connection, found, release), noted_changes(connection, found), strict=True
        )
        if now.state is ChangeState.RETRACTED and then.state is not ChangeState.RETRACTED
    ]


def noted_change(connection: Connection, change_id: int) -> NotedChange:
    change = change_history.get_change(connection, change_id)
    if change is None:
        raise NotFound(f"There is no change {change_id}.")
    return noted_changes(connection, [change])[0]


def change_view(connection: Connection, change_id: int) -> ChangeView:
    noted = noted_change(connection, change_id)
    change, finding = noted.change, noted.change.finding
    series = get_series(connection, change.series_id)
    reach = min(max(12 * (finding.first_after - finding.last_before), _LEAST_REACH), _MOST_REACH)
    around = Filters(
        category=finding.headline.category,
        outcome=None if finding.conversion else finding.headline.outcome,
        start=(finding.last_before - reach).date(),
        end=(change.observed_at + reach).date(),
    )
    slices = (measure.figures for measure in slices_of(connection, change.run_id, change.release))
    return ChangeView(
        noted=noted,
        series=series,
        release=get_release(connection, change.release),
        timeline=timeline_of(connection, series, around),
        rough={f.slice for f in slices if f.facet is Facet.CATEGORY and f.classes < ROUGH_BELOW},
    )


def changes_table(changes: Sequence[NotedChange]) -> Table:
    rows = []
    for noted in changes:
        change, finding, shift = noted.change, noted.change.finding, noted.change.finding.headline
        rows.append(
            (
                *(change.id, change.model_id, change.set_name, change.observed_at),
                *(finding.last_before, finding.first_after, shift.category, shift.outcome),
                *(round(shift.before, DECIMALS), round(shift.after, DECIMALS)),
                *estimate_cells(shift.difference),
                *(change.confirmed_by is not None, noted.state, change.release),
            )
        )
    return _COLUMNS, rows


def flipped(
    connection: Connection,
    change: Change,
    series: Series,
    flips: Sequence[Flip],
    *,
    show_improper: bool,
) -> list[Flipped]:
    """The replies come from the runs nearest to the change that have them."""
    sides = zip(
        change_history.runs_around(connection, change),
        ({f.question_id: f.before for f in flips}, {f.question_id: f.after for f in flips}),
        strict=True,
    )
    before, after = (
        change_history.typical_replies(
            connection, change, series.set_id, run_ids, wanted, show_improper=show_improper
        )
        for run_ids, wanted in sides
    )
    return [Flipped(f, before.get(f.question_id), after.get(f.question_id)) for f in flips]


def new_versions(connection: Connection, model_id: str | None, limit: int) -> list[VersionNews]:
    found = latest_versions(connection, model_id, limit)
    models = models_by_id(connection, (version.model_id for version in found))
    return [
        VersionNews(
            model_id=(model := models[version.model_id]).id,
            series_id=version.series_id,
            title=wording.version_title(model.label, version.at),
            text=f"{version.text} Seen in the set “{version.set_name}”.",
            at=version.at,
            published_at=version.created_at,
            url=f"{link('/models', model.id, series=version.series_id)}#timeline",
        )
        for version in found
    ]
