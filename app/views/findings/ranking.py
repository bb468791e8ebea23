"""Which models decline most now, on one version of one question set."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial
from itertools import accumulate
from math import ceil
from typing import Any, Literal

from sqlalchemy import Connection

from app.domain.codes import DECLINED
from app.domain.counts import is_complete
from app.domain.errors import NotFound
from app.domain.questions import ALL, Expected
from app.domain.rates import Facet
from app.domain.runs import Series
from app.formats.charts.bars import Bar, bars
from app.formats.charts.time import sparkline
from app.formats.words import wording
from app.store.published import standings
from app.store.published.models import Model
from app.store.published.standings import Standing, UsedSet
from app.store.published.timelines import Point
from app.store.record import catalogue
from app.views.figures import RATE_COLUMNS, Table, rate_rows
from app.views.pictures import Picture, caveats
from app.views.series_words import credit_line, variant

Sort = Literal["declined", "refusal", "deflection", "model", "date"]
Order = Literal["desc", "asc"]

PAGE_SIZE = 20
SPARK_RUNS = 30
#: A model's series that stopped this long before its newest has been replaced by it.
_REPLACED = timedelta(days=1)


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

    @property
    def expected(self) -> str | None:
        """The filter that gives the same figures on a timeline."""
        return Expected.ANSWER.value if self.question_set.ranked else None

    @property
    def top(self) -> float:
        """The tenth that the widest interval on the page reaches."""
        found = (entry.point.parsed.figures.estimate("declined") for entry in self.entries)
        return ceil(10 * max([0.1, *(estimate.high for estimate in found if estimate)])) / 10


def _sets(connection: Connection) -> list[UsedSet]:
    """Current versions first; then our own runs, public questions, and the most models."""
    used = sorted(standings.used_sets(connection), key=lambda found: found.last_run)
    current = {found.name: found.id for found in used}
    return sorted(
        used,
        key=lambda s: (
            *(current[s.name] != s.id, not s.ranked, not s.probed, s.private),
            *(-s.models, s.name, -s.id),
        ),
    )


def ranking_of(
    connection: Connection,
    set_id: int | None = None,
    sort: Sort = "declined",
    order: Order = "desc",
    rows: slice = slice(PAGE_SIZE),
) -> Ranking | None:
    """From each series' last complete run, as the parser coded it. None if nothing is published.

    Reviewed rates are left out of the order, because some models have had more review.
    """
    sets = _sets(connection)
    chosen = next((found for found in sets if set_id in (None, found.id)), None)
    if chosen is None:
        if set_id is None:
            return None
        raise NotFound(f"No run has been published on question set {set_id}.")
    where = (Facet.EXPECTED, Expected.ANSWER.value) if chosen.ranked else (Facet.CATEGORY, ALL)
    current = _current(standings.standings_on(connection, chosen.id, *where))
    ranks = _ranks(current) if chosen.ranked else {}

    current.sort(key=lambda row: (row.model.label.casefold(), row.series_id))
    current.sort(key=_sort_key(sort), reverse=order == "desc")
    if sort not in ("model", "date"):
        current.sort(key=lambda row: (row.series_id not in ranks, row.counts is None))
    shown = current[rows]
    models = {row.model.id for row in shown}
    series = catalogue.series_by_id(
        connection, [row.series_id for row in current if row.model.id in models]
    )
    points = standings.points_by_run(connection, [row.run_id for row in shown], *where)
    recent = standings.recent_shares(connection, [r.series_id for r in shown], *where, SPARK_RUNS)
    entries = [
        Entry(
            ranks.get(row.series_id),
            row.model,
            series[row.series_id],
            variant(series[row.series_id], list(series.values())),
            points[row.run_id],
            last if (last := recent[row.series_id][-1][0]) > row.observed_at else None,
            sparkline(recent[row.series_id]),
        )
        for row in shown
    ]
    return Ranking(chosen, sets, entries, len(current))


def _current(rows: Sequence[Standing]) -> list[Standing]:
    by_model: defaultdict[tuple[str, bool], list[Standing]] = defaultdict(list)
    for row in rows:
        by_model[row.model.id, row.imported].append(row)
    return [
        row
        for own in by_model.values()
        for row in own
        if not any(other.counts and other.observed_at - row.last_run > _REPLACED for other in own)
    ]


def _share(row: Standing, outcome: str) -> float:
    return row.counts.of(outcome) / row.counts.n if row.counts else 0.0


def _ranks(rows: Sequence[Standing]) -> dict[str, int]:
    # An imported log's set grows, so a run that was complete may cover little of it by now.
    most = max((row.observed for row in rows if row.imported), default=0)
    shares = {
        row.series_id: _share(row, "declined")
        for row in rows
        if row.counts and (not row.imported or is_complete(row.observed, most))
    }
    places: dict[float, int] = {}
    for place, share in enumerate(sorted(shares.values(), reverse=True), 1):
        places.setdefault(share, place)
    return {series_id: places[share] for series_id, share in shares.items()}


def _sort_key(sort: Sort) -> Callable[[Standing], Any]:
    if sort == "model":
        return lambda row: row.model.label.casefold()
    if sort == "date":
        return lambda row: row.observed_at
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
    scope = "questions that should be answered" if used.ranked else "all questions"
    notes = ["Each model's last complete run, parser-only. Lines are 95% intervals."]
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
