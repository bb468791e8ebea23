"""A change as readers see it: named, worded, with its state and its flipped replies."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection

from app.domain.changes import Change, ChangeNote, ChangeState, Flip
from app.domain.errors import NotFound
from app.domain.runs import Series
from app.formats.words import wording
from app.store.published import change_history
from app.store.published.models import Model, models_by_id
from app.store.published.replies import PublicReply
from app.store.record.changes import notes_of


@dataclass(frozen=True, slots=True)
class Told:
    change: Change
    model: Model
    #: Oldest first.
    notes: list[ChangeNote]

    @property
    def state(self) -> ChangeState:
        return self.notes[-1].state if self.notes else ChangeState.NEW

    @property
    def title(self) -> str:
        return wording.change_title(self.model.label, self.change.finding)

    @property
    def sentence(self) -> str:
        return wording.change_sentence(self.model.label, self.change.finding)

    @property
    def flips(self) -> Sequence[Flip]:
        """A private set's question ids can say what it asks."""
        return () if self.change.private else self.change.finding.flips


@dataclass(frozen=True, slots=True)
class Flipped:
    """A question's commonest code before and after, with a reply that had each."""

    flip: Flip
    before: PublicReply | None
    after: PublicReply | None


def tell(connection: Connection, changes: Sequence[Change]) -> list[Told]:
    if not changes:
        return []
    models = models_by_id(connection, (change.model_id for change in changes))
    notes = notes_of(connection, (change.id for change in changes))
    return [Told(change, models[change.model_id], notes[change.id]) for change in changes]


def tell_one(connection: Connection, change_id: int) -> Told:
    change = change_history.get_change(connection, change_id)
    if change is None:
        raise NotFound(f"There is no change {change_id}.")
    return tell(connection, [change])[0]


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
