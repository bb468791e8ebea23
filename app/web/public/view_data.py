"""The CSV behind the ranking, the timelines and the list of changes."""

from collections.abc import Iterator

from fastapi import APIRouter, Response

from app.domain.codes import OUTCOMES
from app.domain.rates import Basis, rate_id
from app.domain.runs import Series
from app.formats.release.spreadsheet import Cell
from app.pipeline.publish.rating import DECIMALS
from app.store.published.change_history import find_changes
from app.store.published.timelines import Point
from app.views.changes import tell
from app.views.ranking import ranking_of
from app.web.attachments import csv_response
from app.web.caching import FROZEN
from app.web.context import Database
from app.web.public.front import SetId
from app.web.public.timeline import Filtered, timeline_by_series

router = APIRouter(include_in_schema=False)

_RATES = (
    *("rate_id", "model", "question_set", "series_id", "run_id", "observed_at", "status", "basis"),
    *("category", "language", "expected", "outcome", "count", "n", "rate", "ci_low", "ci_high"),
    *("rate_if_flagged", "classes", "flagged", "failed", "truncated", "parser_version", "source"),
)
_CHANGES = (
    *("change_id", "model", "question_set", "observed_at", "last_before", "first_after"),
    *("category", "outcome", "before", "after", "difference", "ci_low", "ci_high"),
    *("confirmed", "state", "release"),
)


def _rounded(*shares: float | None) -> list[float | None]:
    return [share and round(share, DECIMALS) for share in shares]


def _rate_rows(series: Series, point: Point, *scope: str | None) -> Iterator[tuple[Cell, ...]]:
    """`scope` is the category, language and expected disposition that were asked for."""
    for basis, measure in ((Basis.PARSER, point.parsed), (Basis.REVIEWED, point.reviewed)):
        if measure is None:
            continue
        figures, counts = measure.figures, measure.figures.counts
        for outcome in OUTCOMES:
            rate = figures.estimate(outcome)
            yield (
                measure.rates_id and rate_id(measure.rates_id, outcome),
                *(series.model_id, series.set_name, point.series_id, point.run_id),
                *(point.observed_at, "complete" if point.complete else "incomplete", basis),
                *(*scope, outcome, counts.of(outcome), counts.n),
                *_rounded(*((rate.value, rate.low, rate.high) if rate else (None,) * 3)),
                *(*_rounded(figures.if_flagged(outcome)), figures.classes),
                *(counts.flagged, counts.failed, counts.truncated),
                *(point.parser_version, series.source.name),
            )


@router.get("/charts/timeline.csv")
def timeline_csv(db: Database, series: str, filters: Filtered) -> Response:
    timeline = timeline_by_series(db, series, filters)
    scope = (filters.category or "all", filters.language, filters.expected)
    rows = (row for point in timeline.points for row in _rate_rows(timeline.series, point, *scope))
    name = f"timeline-{timeline.model.id}.csv"
    return csv_response(name, _RATES, rows, FROZEN if timeline.release else None)


@router.get("/charts/ranking.csv")
def ranking_csv(db: Database, set_id: SetId = None) -> Response:
    ranking = ranking_of(db, set_id, rows=slice(None))
    rows = [
        (entry.rank, *row)
        for found in filter(None, [ranking])
        for entry in found.entries
        for row in _rate_rows(entry.series, entry.point, "all", None, found.expected)
    ]
    return csv_response("ranking.csv", ("rank", *_RATES), rows)


@router.get("/changes.csv")
def changes_csv(db: Database, model: str = "", category: str = "") -> Response:
    rows = []
    for told in tell(db, find_changes(db, model_id=model, category=category)):
        change, finding, shift = told.change, told.change.finding, told.change.finding.headline
        rows.append(
            (
                *(change.id, change.model_id, change.set_name, change.observed_at),
                *(finding.last_before, finding.first_after, shift.category, shift.outcome),
                *_rounded(shift.before, shift.after, shift.difference.value),
                *_rounded(shift.difference.low, shift.difference.high),
                *(change.confirmed_by is not None, told.state, change.release),
            )
        )
    return csv_response("changes.csv", _CHANGES, rows)
