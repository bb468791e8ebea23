"""`evidence.jsonl`: one line a run, with all that its hashes and rates are computed from.

Snapshots depend on every detail here. A line is in format 1 until its run has a row under a
later codebook, so a release's lines never change.
"""

import json
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Any, NamedTuple

from pydantic import TypeAdapter

from app.domain.codes import Code
from app.domain.rates import Evidence, Facet, Figures
from app.domain.runs import Origin, Source
from app.formats.release.rows import ChangeExtent


class ReplyEvidence(NamedTuple):
    """A reply's `Evidence` without its code, which each edition gives."""

    reply_id: int
    class_hash: str
    category: str
    expected: str
    task: str
    language: str
    prompt_hash: str
    text_hash: str
    #: Which of the run's questions, from 0. An import is complete by its questions, not replies.
    question: int


class RatesEvidence(NamedTuple):
    """A published row of rates, as `manifest.rates_hash` covers it."""

    id: int
    facet: Facet
    slice: str
    counts: tuple[int, ...]
    classes: int
    lows: tuple[float, ...] | None
    highs: tuple[float, ...] | None
    revises: int | None

    @property
    def figures(self) -> Figures:
        return Figures.from_stored(self)


@dataclass(frozen=True, slots=True)
class EditionEvidence:
    id: int
    #: Of the run's first so many replies. Later ones were added after this edition.
    codes: Sequence[Code]
    rates: Sequence[RatesEvidence]


@dataclass(frozen=True, slots=True)
class RunEvidence:
    run: int
    origin: Origin
    source: Source
    #: Of the change that this run revealed.
    change: ChangeExtent | None
    #: In the order of their ids.
    replies: Sequence[ReplyEvidence]
    #: Oldest first.
    editions: Sequence[EditionEvidence]

    def coded(self, edition: EditionEvidence) -> list[Evidence]:
        pairs = zip(self.replies, edition.codes, strict=False)
        return [Evidence._make((*asked[:-1], code)) for asked, code in pairs]


_RUN = TypeAdapter(RunEvidence)


def json_line(value: object) -> str:
    """ASCII, since UTF-8 cannot carry a lone surrogate."""
    return json.dumps(value, separators=(",", ":"), allow_nan=False) + "\n"


def write_run(run: RunEvidence) -> str:
    later = any(row.figures.codebook > 1 for edition in run.editions for row in edition.rates)
    return json_line(
        {
            "format": 2 if later else 1,
            "run": run.run,
            "origin": run.origin,
            "source": asdict(run.source),
            "change": run.change and run.change._asdict(),
            "replies": run.replies,
            "editions": [{"id": e.id, "codes": e.codes, "rates": e.rates} for e in run.editions],
        }
    )


def read_run(line: Any) -> RunEvidence:
    """From a parsed line. `ValueError` if it has another shape."""
    return _RUN.validate_python(line)
