"""Which models decline most now, on one question set or one of its topics."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from itertools import accumulate
from math import ceil
from typing import Any, Literal

from sqlalchemy import Connection

from app.domain.codes import DECLINED, Code
from app.domain.counts import Estimate
from app.domain.runs import Series
from app.formats.charts.time import sparkline
from app.stats.ranks import plausible, rank_ranges
from app.store.published.models import Model
from app.store.published.timelines import Point
from app.views.audits.standing import CorrectedFigure, audited_runs, corrected_beside
from app.views.findings.standings import Standing, recent_shares
from app.views.findings.subject import Subject
from app.views.series_words import variant

Sort = Literal["declined", "refusal", "deflection", "model", "date"]
Order = Literal["desc", "asc"]

PAGE_SIZE = 20


@dataclass(frozen=True, slots=True)
class Entry:
    #: By the share that declined; equal shares share a rank. None if it cannot be compared.
    rank: int | None
    #: The best and worst rank that sampling and flagged replies allow.
    places: tuple[int, int] | None
    standing: Standing
    variant: str
    #: On the same questions, in this run or else the last that was audited.
    corrected: CorrectedFigure | None = None

    @property
    def model(self) -> Model:
        return self.standing.model

    @property
    def series(self) -> Series:
        return self.standing.series

    @property
    def point(self) -> Point:
        return self.standing.point

    @property
    def later(self) -> datetime | None:
        return self.standing.later

    @property
    def retired(self) -> date | None:
        return self.standing.retired

    @property
    def name(self) -> str:
        return self.model.short + (f" ({self.variant})" if self.variant else "")

    @property
    def declined(self) -> Estimate | None:
        return self.point.parsed.figures.estimate("declined")

    @property
    def share(self) -> float:
        return _share(self.standing, "declined")

    @property
    def ceiling(self) -> float:
        return self.point.parsed.figures.if_flagged("declined") or 0

    @property
    def stack(self) -> list[tuple[str, float, float]]:
        """The ways of declining and then the flagged, end to end, as (code, start, length)."""
        counts, codes = self.point.parsed.figures.counts, (*DECLINED, Code.FLAGGED)
        shares = [counts.of(code) / counts.n for code in codes]
        parts = zip(codes, accumulate(shares, initial=0.0), shares, strict=False)
        return [(code, round(start, 4), round(share, 4)) for code, start, share in parts if share]


@dataclass(frozen=True, slots=True)
class Ranking:
    subject: Subject
    entries: list[Entry]
    #: How many questions the figures cover, if the models' versions of the set share only some.
    shared: int | None

    @property
    def top(self) -> float:
        """The tenth that the longest bar or interval reaches."""
        ends = (max(entry.declined.high, entry.ceiling) for entry in self.entries if entry.declined)
        return ceil(10 * max([0.1, *ends])) / 10


def ranking_of(
    connection: Connection, subject: Subject, sort: Sort = "declined", order: Order = "desc"
) -> Ranking:
    """From each line's last complete run, as the parser coded it.

    Corrected rates are left out of the order, because some models have had more review.
    """
    rows = subject.standings(connection)
    ranked = [row for row in rows if row.comparable and subject.question_set.ranked]
    ranks = _ranks(ranked)
    spans = {row.series.id: span for row in ranked if (span := plausible(row.point.parsed.figures))}
    places = dict(zip(spans, rank_ranges(list(spans.values())), strict=True))

    rows.sort(key=lambda row: (row.model.label.casefold(), row.series.id))
    rows.sort(key=_sort_key(sort), reverse=order == "desc")
    if sort not in ("model", "date"):
        rows.sort(
            key=lambda r: (not r.comparable, bool(r.retired), not r.point.parsed.figures.lows)
        )
    own: defaultdict[str, list[Series]] = defaultdict(list)
    for row in rows:
        own[row.model.id].append(row.series)
    audited = audited_runs(connection, [row.series.id for row in rows], subject.vintage.number)
    entries = [
        Entry(
            rank=ranks.get(row.series.id),
            places=places.get(row.series.id),
            standing=row,
            variant=variant(row.series, own[row.model.id]),
            corrected=corrected_beside(audited.get(row.series.id, []), row.point, "declined"),
        )
        for row in rows
    ]
    narrowed = (len(row.chosen.questions) for row in rows if row.comparable and row.chosen.narrowed)
    return Ranking(subject, entries, next(narrowed, None))


def sparks_of(
    connection: Connection, subject: Subject, entries: Sequence[Entry]
) -> dict[str, tuple[str, str]]:
    """By series id, SVG paths of its last runs: those that declined, and those with flagged."""
    rows = [e.standing for e in entries if e.standing.line.first < e.standing.line.last]
    recent = recent_shares(connection, rows, subject.wanted, subject.vintage.number)
    return {key: paths for key, shares in recent.items() if (paths := sparkline(shares))}


def _share(row: Standing, outcome: str) -> float:
    rate = row.point.parsed.figures.estimate(outcome)
    return rate.value if rate else 0.0


def _ranks(rows: Sequence[Standing]) -> dict[str, int]:
    shares = {row.series.id: _share(row, "declined") for row in rows}
    places: dict[float, int] = {}
    for place, share in enumerate(sorted(shares.values(), reverse=True), 1):
        places.setdefault(share, place)
    return {series_id: places[share] for series_id, share in shares.items()}


def _sort_key(sort: Sort) -> Callable[[Standing], Any]:
    if sort == "model":
        return lambda row: row.model.label.casefold()
    if sort == "date":
        return lambda row: row.point.observed_at
    return lambda row: _share(row, sort)
