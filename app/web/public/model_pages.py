"""The list of models, and each model's page."""

from datetime import date, timedelta

from fastapi import APIRouter, HTTPException, Request
from fastapi.responses import HTMLResponse
from sqlalchemy import Connection

from app.domain.questions import ALL
from app.domain.rates import Facet
from app.domain.runs import PROBE
from app.pipeline.review.auditing import audit_of
from app.store.published.models import Model, get_model, list_models
from app.store.published.timelines import Measure, Span, slices_of, spans_of
from app.store.record.releases import get_release
from app.views.series_words import public_settings, variant
from app.web.context import Database, PageNumber
from app.web.drawing import Charts
from app.web.public import pictures
from app.web.public.timeline import EXPECTATIONS, Filtered, Timeline, timeline_of
from app.web.rendering import render

router = APIRouter(include_in_schema=False)

_MODELS_A_PAGE = 100
_RUNS_A_PAGE = 30
_PERIODS = {"30 days": 30, "90 days": 90, "1 year": 365}


@router.get("/models")
def models_page(request: Request, db: Database, page: PageNumber = 1) -> HTMLResponse:
    models = list_models(db, (page - 1) * _MODELS_A_PAGE, _MODELS_A_PAGE + 1)
    more = len(models) > _MODELS_A_PAGE
    return render(request, "models.html", models=models[:_MODELS_A_PAGE], page=page, more=more)


@router.get("/models/{model_id:path}")
def model_page(
    request: Request,
    charts: Charts,
    db: Database,
    model_id: str,
    filters: Filtered,
    series: str = "",
    page: PageNumber = 1,
) -> HTMLResponse:
    model = known_model(db, model_id)
    spans = spans_of(db, model_id)
    if not spans:
        return render(request, "model_waiting.html", model=model)
    span = _chosen(spans, series)
    timeline = timeline_of(db, span.series, filters)
    rates, mix = pictures.rates_picture(timeline), pictures.mix_picture(timeline)
    over_time = pictures.is_over_time(timeline)
    newest_first = timeline.points[::-1]
    everyone = [other.series for other in spans]
    return render(
        request,
        "model.html",
        timeline=timeline,
        span=span,
        tabs=[
            (other, variant(other.series, everyone))
            for other in sorted(spans, key=lambda s: s.series.set_name)
        ],
        settings=public_settings(span.series),
        expectations=EXPECTATIONS,
        periods=_periods(span),
        release=timeline.release or get_release(db),
        over_time=over_time,
        rates=rates,
        rates_figure=rates.build and charts.figure(rates.build),
        mix=mix,
        mix_figure=over_time and mix.build and charts.figure(mix.build),
        audit=audit_of(db, span.series),
        slices=_slices(db, timeline),
        runs=newest_first[(page - 1) * _RUNS_A_PAGE : page * _RUNS_A_PAGE],
        page=page,
        more=len(newest_first) > page * _RUNS_A_PAGE,
    )


def known_model(connection: Connection, model_id: str) -> Model:
    model = get_model(connection, model_id)
    if model is None:
        raise HTTPException(404, f"No model has the id '{model_id}'.")
    return model


def _chosen(spans: list[Span], series_id: str) -> Span:
    """By default the newest series, and one that is public and our own if there is one."""
    if not series_id:
        return min(spans, key=lambda span: (span.series.private, span.series.source.name != PROBE))
    for span in spans:
        if span.series.id == series_id:
            return span
    raise HTTPException(404, f"This model has no published series '{series_id}'.")


def _periods(span: Span) -> dict[str, date]:
    """Shortcuts that start so long before the last run, where the series is longer than that."""
    return {
        label: span.last.date() - timedelta(days=days - 1)
        for label, days in _PERIODS.items()
        if (span.last - span.first).days > days
    }


def _slices(connection: Connection, timeline: Timeline) -> list[Measure]:
    """The last complete run by category and by language, where it has more than one."""
    if timeline.latest is None or timeline.latest.series_id != timeline.series.id:
        return []
    return [
        measure
        for measure in slices_of(connection, timeline.latest.run_id, timeline.filters.release)
        if measure.figures.facet in (Facet.CATEGORY, Facet.LANGUAGE)
        and measure.figures.slice != ALL
        and len(timeline.choices[measure.figures.facet]) > 1
    ]
