"""A model's page: one of its series, with the way to the others."""

from dataclasses import dataclass
from datetime import date, datetime, timedelta
from typing import Self

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.domain.errors import NotFound
from app.domain.questions import ALL
from app.domain.rates import Facet, Release
from app.domain.runs import PROBE, Source
from app.store.published.models import Model, get_model
from app.store.published.timelines import Measure, Span, slices_of, spans_of
from app.store.record.releases import get_release
from app.views.models.timeline import Filters, Timeline, timeline_of
from app.views.series_words import public_settings, variant

_PERIODS = {"30 days": 30, "90 days": 90, "1 year": 365}


@dataclass(frozen=True, slots=True)
class ModelView:
    timeline: Timeline
    span: Span
    #: Each of the model's series, with what sets it apart from the others.
    tabs: list[tuple[Span, str]]
    settings: dict[str, str]
    periods: dict[str, date]
    slices: list[Measure]
    release: Release | None


class SeriesSummary(BaseModel):
    id: str
    set_id: int
    question_set: str
    set_version: str
    private: bool
    source: Source
    settings: dict[str, str] = Field(description="By label, as the model's page shows them.")
    first_run: datetime
    last_run: datetime

    @classmethod
    def of(cls, span: Span) -> Self:
        series = span.series
        return cls(
            id=series.id,
            set_id=series.set_id,
            question_set=series.set_name,
            set_version=series.set_version,
            private=series.private,
            source=series.source,
            settings=public_settings(series),
            first_run=span.first,
            last_run=span.last,
        )


class ModelWithSeries(BaseModel):
    model: Model
    series: list[SeriesSummary]


def model_view(
    connection: Connection, model: Model, series_id: str, filters: Filters
) -> ModelView | None:
    """None until the model has a published run."""
    spans = spans_of(connection, model.id)
    if not spans:
        return None
    span = _chosen(spans, series_id)
    timeline = timeline_of(connection, span.series, filters)
    everyone = [other.series for other in spans]
    by_set = sorted(spans, key=lambda other: other.series.set_name)
    return ModelView(
        timeline=timeline,
        span=span,
        tabs=[(other, variant(other.series, everyone)) for other in by_set],
        settings=public_settings(span.series),
        periods=_periods(span),
        slices=_slices(connection, timeline),
        release=timeline.release or get_release(connection),
    )


def known_model(connection: Connection, model_id: str) -> Model:
    model = get_model(connection, model_id)
    if model is None:
        raise NotFound(f"No model has the id '{model_id}'.")
    return model


def _chosen(spans: list[Span], series_id: str) -> Span:
    """By default the newest series, and one that is public and our own if there is one."""
    if not series_id:
        return min(spans, key=lambda span: (span.series.private, span.series.source.name != PROBE))
    for span in spans:
        if span.series.id == series_id:
            return span
    raise NotFound(f"This model has no published series '{series_id}'.")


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
