"""Runs as one array, for the change tests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import accumulate, chain, groupby
from operator import attrgetter
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from app.domain.changes import UNSETTLED
from app.domain.codes import OBSERVED, OUTCOMES, Code
from app.domain.counts import Counts, DatedTally, Tally
from app.domain.questions import ALL, Question

Array: TypeAlias = NDArray[np.float64]

CODES = tuple(Code)
#: The outcomes that can raise an alert.
TESTED = ("refusal", "deflection", "blocked", "escalated", "declined", *UNSETTLED)
IS_UNSETTLED = np.array([name in UNSETTLED for name in TESTED])
IS_OBSERVED = np.array([code in OBSERVED for code in CODES], float)
_OUTCOME_CODES = np.array([[code in OUTCOMES[name] for code in CODES] for name in TESTED], float)
_category = attrgetter("category")


class ArrayTally(Tally):
    """A tally held as an array [code, question], which spares a simulation the conversion."""

    def __init__(self, columns: dict[str, int], counts: Array) -> None:
        self.columns = columns
        self.counts = counts

    def __getitem__(self, question_id: str) -> Counts:
        return Counts(*map(int, self.counts[:, self.columns[question_id]].tolist()))

    def __iter__(self) -> Iterator[str]:
        return iter(self.columns)

    def __len__(self) -> int:
        return len(self.columns)


@dataclass(frozen=True, slots=True)
class RunColumns:
    """The columns of a run's counts: a question each or, given hosts, a question on one host.

    They are in order of category. A scope is the whole set (first), or one category.
    """

    #: Each column's.
    questions: Sequence[Question]
    names: Sequence[str]
    spans: Sequence[slice]
    hosts: Sequence[str]

    @classmethod
    def of(cls, questions: Sequence[Question], hosts: Sequence[str] = ()) -> "RunColumns":
        ordered = [each for each in sorted(questions, key=_category) for _ in hosts or [""]]
        sizes = {name: len(list(group)) for name, group in groupby(ordered, _category)}
        if len(sizes) == 1:
            # The only category is the whole set, and is not tested twice.
            sizes = {}
        edges = [0, *accumulate(sizes.values())]
        spans = [slice(0, len(ordered)), *map(slice, edges, edges[1:])]
        return cls(ordered, [ALL, *sizes], spans, hosts)

    def by_question(self, values: Array | NDArray[np.bool_]) -> Array:
        """Sum [..., column] over the hosts."""
        pooled: Array = values.reshape(*values.shape[:-1], -1, len(self.hosts) or 1).sum(axis=-1)
        return pooled

    def totals(self, values: Array) -> Array:
        """Sum [..., question] into [..., scope]."""
        whole: Array = values.sum(axis=-1, keepdims=True)
        if len(self.spans) == 1:
            return whole
        parts = np.add.reduceat(values, [span.start for span in self.spans[1:]], axis=-1)
        return np.concatenate([whole, parts], axis=-1)

    def stack(self, runs: Sequence[DatedTally]) -> Array:
        """Counts as [run, code, column]. A question or a host that a run lacks has none."""
        ids = [question.id for question in self.questions[:: len(self.hosts) or 1]]
        if not self.hosts:
            return _stacked([run.tally for run in runs], ids)
        parts = [_stacked([run.by_host.get(host, {}) for run in runs], ids) for host in self.hosts]
        return np.stack(parts, axis=-1).reshape(len(runs), len(CODES), -1)


def _stacked(tallies: Sequence[Tally], ids: list[str]) -> Array:
    nothing = Counts()
    aligned = None
    runs = np.zeros((len(tallies), len(CODES), len(ids)))
    for place, tally in enumerate(tallies):
        if isinstance(tally, ArrayTally) and (tally.columns is aligned or list(tally) == ids):
            aligned = tally.columns
            runs[place] = tally.counts
        elif tally:
            cells = chain.from_iterable(tally.get(key, nothing) for key in ids)
            runs[place] = np.fromiter(cells, float).reshape(-1, len(CODES)).T
    return runs


def observed(counts: Array) -> Array:
    """n as [..., 1, question], from [..., code, question]."""
    n: Array = IS_OBSERVED[None] @ counts
    return n


def outcomes(counts: Array) -> Array:
    """Counts as [..., tested outcome, question], from [..., code, question]."""
    totals: Array = _OUTCOME_CODES @ counts
    return totals


def coded(counts: Array, *codes: Code) -> Array:
    """The replies with any of these codes as [question], from [code, question]."""
    total: Array = counts[[CODES.index(code) for code in codes]].sum(axis=0)
    return total


def ratio(top: Array, bottom: Array) -> Array:
    """Division where a bottom of zero comes with a top of zero, and gives zero."""
    return top / np.maximum(bottom, 1e-12)
