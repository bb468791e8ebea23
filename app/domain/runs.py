"""Series and their runs."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import UTC, date, datetime, time
from enum import StrEnum
from typing import Any

#: The source of a series that this observatory asks itself.
PROBE = "probe"
#: The source of a series of requests that do not repeat, and the version of its set.
TRAFFIC = "traffic"


class Origin(StrEnum):
    PROBE = "probe"
    #: A real probe that was shipped with the program.
    BUNDLED = "bundled"
    IMPORT = "import"


class RunState(StrEnum):
    ASKING = "asking"
    #: Asked in full, and waiting for a second run to confirm a suspected change.
    CONFIRMING = "confirming"
    DONE = "done"


@dataclass(frozen=True, slots=True)
class Source:
    """Who asked the questions. `name` is `PROBE` or an importer's; the rest is their credit."""

    name: str = PROBE
    credit: str | None = None
    url: str | None = None
    licence: str | None = None


@dataclass(frozen=True, slots=True)
class Series:
    """One model configuration on one version of one question set."""

    id: str
    model_id: str
    set_id: int
    set_name: str
    set_version: str
    private: bool
    source: Source
    settings: Mapping[str, Any] = field(hash=False)

    @property
    def is_traffic(self) -> bool:
        """Its runs are days, and each request is a question of its own."""
        return self.source.name == TRAFFIC


@dataclass(frozen=True, slots=True)
class Run:
    """One asking of a series' questions."""

    id: int
    series_id: str
    origin: Origin
    observed_at: datetime
    #: Replies planned. For an import, the number of questions in its set.
    planned: int
    #: The scheduled time, if a schedule started it.
    slot: datetime | None
    #: The run whose suspected change this one checks. Its replies then enter no rate.
    confirms: int | None
    #: The `Target` as JSON, so that every worker asks alike. None for an import.
    target: Mapping[str, Any] | None = field(hash=False)
    seed: int
    state: RunState
    finished_at: datetime | None
    stop_reason: str | None
    #: Whether something about it waits for the next release.
    due: bool
    #: Whether it has had its one test for a change.
    tested: bool


def midnight(day: date) -> datetime:
    """The start of a day in UTC, which dates whatever has only a day."""
    return datetime.combine(day, time(), UTC)
