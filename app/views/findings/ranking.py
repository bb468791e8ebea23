"""Which models decline most now, on one question set."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import date, datetime
from functools import partial
from itertools import accumulate
from math import ceil
from typing import Any, Literal

from sqlalchemy import Connection

from app.domain.codes import DECLINED
from app.domain.errors import NotFound
from app.domain.questions import ALL
from app.domain.rates import Facet
from app.domain.runs import Series
from app.formats.charts.bars import Bar, bars
from app.formats.charts.time import sparkline
from app.formats.words import wording
from app.store.published import standings
from app.store.published.models import Model
from app.store.published.standings import UsedSet
from app.store.published.timelines import Point
from app.views.figures import RATE_COLUMNS, Table, rate_rows
from app.views.findings.standings import Standing, recent_shares, standings_on
from app.views.pictures import Picture, caveats
from app.views.series_words import credit_line, variant
from app.views.subsets import Wanted

Sort = Literal["declined", "refusal", "deflection", "model", "date"]
Order = Literal["desc", "asc"]

PAGE_SIZE = 20


@dataclass(frozen=True, slots=True)
class Entry:
    #: By the share that declined; equal shares share a rank. None if it cannot be compared.
    rank: int | None
    model: Model
    series: Series
    variant: str
    point: Point
    #: The date of a later run, which was incomplete.
    later: datetime | None
    #: The day from which the model was no longer asked. It then has no rank.
    retired: date | None
    #: An SVG path, or empty.
    spark: str

    @property
    def stack(self) -> list[tuple[str, float, float]]:
        """The ways of declining end to end, as (code, start, length) in shares of the replies."""
        counts = self.point.parsed.figures.counts
        shares = [counts.of(code) / counts.n for code in DECLINED]
        parts = zip(DECLINED, accumulate(shares, initial=0.0), shares, strict=False)
        return [(code, round(start, 4), round(share, 4)) for code, start, share in parts if share]


@dataclass(frozen=True, slots=True)
class Ranking:
    question_set: UsedSet
    #: Every set that has a run, the front page's first.
    sets: list[UsedSet]
    entries: list[Entry]
    #: Rows on all pages.
    total: int
    #: How many questions the figures cover, if the models' versions of the set share only some.
    shared: int | None

    @property
    def expected(self) -> str | None:
        """The filter that gives the same figures on a timeline."""
        return self.question_set.expected and self.question_set.expected.value

    @property
    def top(self) -> float:
        """The tenth that the widest interval on the page reaches."""
        found = (entry.point.parsed.figures.estimate("declined") for entry in self.entries)
        return ceil(10 * max([0.1, *(estimate.high for estimate in found if estimate)])) / 10


def _sets(connection: Connection, release: int | None) -> list[UsedSet]:
    """Current versions first; then our own runs, public questions, and the most models."""
    return sorted(
        standings.used_sets(connection, release),
        key=lambda s: (
            not s.current,
            not s.ranked,
            not s.probed,
            s.private,
            -s.models,
            s.name,
            -s.id,
        ),
    )


def ranked_questions(used: UsedSet) -> Wanted:
    return {Facet.EXPECTED: used.expected.value} if used.expected else {}


def ranking_of(
    connection: Connection,
    set_id: int | None = None,
    sort: Sort = "declined",
    order: Order = "desc",
    rows: slice = slice(PAGE_SIZE),
    release: int | None = None,
) -> Ranking | None:
    """From each line's last complete run, as the parser coded it. None if nothing is published.

    Reviewed rates are left out of the order, because some models have had more review.
    """
    sets = _sets(connection, release)
    used = next((found for found in sets if set_id in (None, found.id)), None)
    if used is None:
        if set_id is None:
            return None
        raise NotFound(f"No run has been published on question set {set_id}.")
    wanted = ranked_questions(used)
    every = standings_on(connection, used, wanted, release)
    ranks = _ranks(every) if used.ranked else {}

    every.sort(key=lambda row: (row.model.label.casefold(), row.series.id))
    every.sort(key=_sort_key(sort), reverse=order == "desc")
    if sort not in ("model", "date"):
        every.sort(
            key=lambda r: (not r.comparable, bool(r.retired), not r.point.parsed.figures.lows)
        )
    shown = every[rows]
    recent = recent_shares(connection, shown, wanted, release)
    entries = [
        Entry(
            rank=ranks.get(row.series.id),
            model=row.model,
            series=row.series,
            variant=variant(row.series, [r.series for r in every if r.model.id == row.model.id]),
            point=row.point,
            later=row.later,
            retired=row.retired,
            spark=sparkline(recent[row.series.id]),
        )
        for row in shown
    ]
    narrowed = (
        len(row.chosen.questions) for row in every if row.comparable and row.chosen.narrowed
    )
    return Ranking(used, sets, entries, len(every), next(narrowed, None))


def _share(row: Standing, outcome: str) -> float:
    rate = row.point.parsed.figures.estimate(outcome)
    return rate.value if rate else 0.0


def _ranks(rows: Sequence[Standing]) -> dict[str, int]:
    shares = {row.series.id: _share(row, "declined") for row in rows if row.comparable}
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


def ranking_picture(ranking: Ranking) -> Picture:
    used = ranking.question_set
    entries = [entry for entry in ranking.entries if entry.rank or not used.ranked]
    shown = [
        Bar(
            f"{', '.join(filter(None, (entry.model.label, entry.variant)))}"
            f" ({wording.day(entry.point.observed_at)})",
            "declined",
            estimate,
        )
        for entry in entries
        if (estimate := entry.point.parsed.figures.estimate("declined"))
    ]
    scope = (
        f"questions that {wording.EXPECTATIONS[used.expected]}"
        if used.expected
        else "all questions"
    )
    notes = ["Each model's last complete run, parser-only. Lines are 95% intervals."]
    if ranking.shared:
        notes.append(f"On the {ranking.shared:,} questions that all were asked alike.")
    if len(shown) < ranking.total:
        notes.append(f"Shows {len(shown)} of the {ranking.total} rows of the table.")
    notes += caveats([entry.point for entry in entries])
    notes += dict.fromkeys(filter(None, (credit_line(entry.series) for entry in entries)))
    return Picture(
        "How often models decline to answer",
        f"Share of replies that declined, on {scope} in the set “{used.name}”.",
        notes,
        partial(bars, shown) if shown else None,
    )


def ranking_table(ranking: Ranking | None) -> Table:
    return ("rank", *RATE_COLUMNS), [
        (entry.rank, *row)
        for found in filter(None, [ranking])
        for entry in found.entries
        for row in rate_rows(entry.series, entry.point, ALL, None, found.expected)
    ]
