"""The state of the record that a finding is made from."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from app.domain.errors import BadQuery, NotFound
from app.domain.labels import Labels
from app.domain.rates import Release
from app.store.published.models import Model
from app.store.record.labels import labels_at, last_edit
from app.store.record.model_states import last_state
from app.store.record.releases import get_release

_UNLABELLED = Labels(name=None, lab=None, family=None, released=None)


@dataclass(frozen=True, slots=True)
class Vintage:
    """A release fixes the figures. What is edited between releases is fixed apart."""

    #: None before the first.
    release: Release | None
    #: The last edit of a label that counts.
    labels: int
    #: The last retirement that counts, if one came after the release. Otherwise 0.
    states: int
    #: Whether the reader asked for this release, and not for the latest.
    frozen: bool

    @property
    def number(self) -> int | None:
        """For queries, and links to evidence: None follows the record."""
        return self.release.number if self.release and self.frozen else None

    @property
    def permanent(self) -> dict[str, int]:
        """The parameters that give this state for ever."""
        if self.release is None:
            return {}
        since = {"states": self.states} if self.states else {}
        return {"release": self.release.number, "labels": self.labels, **since}

    @property
    def query(self) -> dict[str, int]:
        """The parameters that keep a reader in this state from page to page."""
        return self.permanent if self.frozen else {}

    def labelled(self, connection: Connection, models: Iterable[Model]) -> dict[str, Model]:
        """By id, with the labels that they had."""
        by_id = {model.id: model for model in models}
        if not self.frozen:
            return by_id
        then = labels_at(connection, by_id, self.labels)
        return {key: replace(model, **then.get(key, _UNLABELLED)) for key, model in by_id.items()}


def vintage_of(
    connection: Connection, release: int | None = None, labels: int | None = None, states: int = 0
) -> Vintage:
    """By default with the last labels that the release had while it was the latest."""
    found, edit = get_release(connection, release), last_edit(connection, release)
    state = last_state(connection, found.number) if found else 0
    if release is None:
        if labels is not None or states:
            raise BadQuery("Give labels and states only together with release.")
        return Vintage(found, edit, state, frozen=False)
    if (labels or 0) > edit or states > state:
        raise NotFound(f"Release {release} never had those labels.")
    return Vintage(found, edit if labels is None else labels, states, frozen=True)
