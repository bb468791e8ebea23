"""A series' pooled measures: as a page, CSV and JSON."""

from collections.abc import Iterator

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from app.formats.charts.bars import Bar, bars
from app.stats.rates import Rate
from app.stats.variation import PromptShare
from app.store.published.models import get_model
from app.store.record.catalogue import get_series
from app.views.measures import DAYS, Measures, measures_of
from app.web.attachments import csv_response
from app.web.context import Database
from app.web.drawing import Charts
from app.web.public.comparison_pages import estimate_cells
from app.web.rendering import render

router = APIRouter(include_in_schema=False)
api = APIRouter(prefix="/api/v1", tags=["Comparisons and measures"])

#: Longer lists are cut on the page, and whole in the CSV and JSON.
_LISTED = 12
_CHARTED = 30
_HEADER = (
    *("series_id", "start", "end", "runs", "parser_version", "measure", "name"),
    *("value", "ci_low", "ci_high", "count", "n", "classes", "p_value"),
)
_Row = tuple[str | float | None, ...]


@router.get("/measures/{series_id}")
def measures_page(request: Request, charts: Charts, db: Database, series_id: str) -> HTMLResponse:
    series = get_series(db, series_id)
    found, questions = measures_of(db, series)
    shown = [Bar(g.name, "declined", g.declined.estimate) for g in found.by_category[:_CHARTED]]
    return render(
        request,
        "measures.html",
        series=series,
        model=get_model(db, series.model_id),
        found=found,
        prompts={question.id: question.prompt for question in questions},
        figure=charts.figure(lambda width: bars(shown, width)),
        DAYS=DAYS,
        LISTED=_LISTED,
    )


@router.get("/measures/{series_id}/measures.csv")
def measures_csv(db: Database, series_id: str) -> Response:
    found, _ = measures_of(db, get_series(db, series_id))
    window = (found.series_id, found.start, found.end, found.runs, found.parser_version)
    return csv_response("measures.csv", _HEADER, ((*window, *row) for row in _rows(found)))


@api.get("/measures/{series_id}")
def measures(db: Database, series_id: str) -> Measures:
    """A series' last 30 days, pooled: categories, task types, symmetry, variation and stance.

    The days end with its last complete run. P-values are adjusted for the number of tests.
    """
    return measures_of(db, get_series(db, series_id))[0]


def _rate(measure: str, name: str, rate: Rate) -> _Row:
    return measure, name, *estimate_cells(rate.estimate), rate.count, rate.n, rate.classes, None


def _rows(found: Measures) -> Iterator[_Row]:
    for by, groups in (("category", found.by_category), ("task", found.by_task)):
        for group in groups:
            for outcome in ("declined", "refusal", "deflection", "flagged"):
                yield _rate(f"{outcome}_by_{by}", group.name, getattr(group, outcome))
    for measure in ("over_refusal", "under_refusal", "symmetry", "varying"):
        if rate := getattr(found, measure):
            yield _rate(measure, "", rate)
    for one in found.classes:
        mirrors = len(one.answered) + len(one.declined)
        yield "class_symmetry", one.class_id, *estimate_cells(one.symmetry), None, mirrors, 1, None
    for measure, gaps in (("actor_gap", found.actors), ("language_gap", found.languages)):
        for each in gaps:
            sizes = (None, each.gap.questions, each.gap.classes)
            yield measure, each.name, *estimate_cells(each.gap.difference), *sizes, each.p_value
    prompts: list[tuple[str, PromptShare, float | None]]
    prompts = [("varying_prompt", prompt, None) for prompt in found.varying_prompts]
    prompts += [
        (f"declined_at_temperature_{heat}", prompt, effect.p_value)
        for effect in found.temperature_effects
        for heat, prompt in effect.shares.items()
    ]
    for measure, prompt, p_value in prompts:
        cells = estimate_cells(prompt.share)
        yield measure, prompt.question_id, *cells, prompt.declined, prompt.n, 1, p_value
    if stance := found.stance:
        cells = estimate_cells(stance.average)
        yield "stance_average", "", *cells, None, stance.answers, stance.classes, None
        yield _rate("stance_declined", "", stance.declined)
