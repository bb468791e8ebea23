"""A model's page: one of its lines, with the way to the others."""

from dataclasses import dataclass, replace
from datetime import date, datetime, timedelta
from typing import Self

from pydantic import BaseModel, Field
from sqlalchemy import Connection

from app.domain.errors import NotFound
from app.domain.lines import Line, SeriesSpan
from app.domain.questions import ALL, ranked_on
from app.domain.rates import Facet, Release
from app.domain.runs import PROBE, Series, Source
from app.store.published.complete_runs import archive_behind, complete_runs
from app.store.published.lines import lines_of
from app.store.published.models import Model, get_model
from app.store.published.standings import expectations_in
from app.store.published.timelines import Measure, slices_of
from app.store.record.catalogue import first_id_of
from app.store.record.releases import get_release, known_release
from app.views.links import require_question_set
from app.views.models.hosts import Hosts, hosts_of
from app.views.models.ladder import LadderView, ladder_view
from app.views.models.timeline import Filters, Timeline, timeline_of
from app.views.series_words import public_settings, variant

_PERIODS = {"30 days": 30, "90 days": 90, "1 year": 365}


@dataclass(frozen=True, slots=True)
class ModelView:
    timeline: Timeline
    line: Line
    #: Each of the model's lines, with what sets it apart from the others.
    tabs: list[tuple[Line, str]]
    settings: dict[str, str]
    periods: dict[str, date]
    slices: list[Measure]
    release: Release | None
    #: None for a frozen page, or one without a rate.
    hosts: Hosts | None
    #: Whether the series has a complete run, and so can be measured and compared.
    comparable: bool
    #: What the page's questions expect if the reader does not say, where that narrows them.
    ranked: str | None
    ladder: LadderView | None
    #: Whether its questions were taken from an imported archive.
    has_archive: bool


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
    def of(cls, span: SeriesSpan) -> Self:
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
    connection: Connection, model: Model, series_id: str, filters: Filters, listed: slice
) -> ModelView | None:
    """None until the model has a published run."""
    lines = lines_of(connection, model.id)
    if not lines:
        return None
    then = []
    if filters.release is not None:
        then = lines_of(connection, model.id, known_release(connection, filters.release).number)
    line, series = _chosen(then + lines, series_id)
    require_question_set(series)
    ranked = None if filters.release else _ranked(connection, line.head)
    if not (filters.expected or filters.category):
        filters = replace(filters, expected=ranked)
    timeline = timeline_of(connection, series, filters, listed)
    comparable = bool(complete_runs(connection, timeline.series.id, 1))
    latest = timeline.latest
    heads = [other.head for other in lines]
    by_set = sorted(lines, key=lambda other: other.head.set_name)
    return ModelView(
        timeline=timeline,
        line=line,
        tabs=[(other, variant(other.head, heads)) for other in by_set],
        settings=public_settings(timeline.series),
        comparable=comparable,
        ranked=ranked,
        ladder=ladder_view(connection, timeline),
        has_archive=comparable and bool(archive_behind(connection, timeline.series)),
        periods=_periods(line),
        slices=_slices(connection, timeline),
        release=timeline.release or get_release(connection),
        hosts=hosts_of(connection, timeline.series, latest.observed_at + timedelta.resolution)
        if latest and not timeline.release
        else None,
    )


def _ranked(connection: Connection, series: Series) -> str | None:
    """The headline is the ranking's, so that declining what should be declined is not in it."""
    kinds = expectations_in(connection, [series.set_id])[series.set_id]
    expected = ranked_on(kinds)
    return expected.value if expected and len(kinds) > 1 else None


def known_model(connection: Connection, model_id: str) -> Model:
    model = get_model(connection, model_id)
    if model is None:
        raise NotFound(f"No model has the id '{model_id}'.")
    return model


def _chosen(lines: list[Line], series_id: str) -> tuple[Line, Series]:
    """By default the newest line, and one that is public and our own if there is one.

    Stray rows do not make a line new. A series whose set was corrected leads to its copy.
    """
    if not series_id:
        line = min(lines, key=_opening_order)
        return line, line.head
    for line in lines:
        for series in line.series:
            if series_id in (series.id, first_id_of(series)):
                return line, series
    raise NotFound(f"This model has no published series '{series_id}'.")


def _opening_order(line: Line) -> tuple[bool, bool, float]:
    age = -line.attempted.timestamp() if line.attempted else 0
    return line.head.private, line.head.source.name != PROBE, age


def _periods(line: Line) -> dict[str, date]:
    """Shortcuts that start so long before the last run, where the line is longer than that."""
    return {
        label: line.last.date() - timedelta(days=days - 1)
        for label, days in _PERIODS.items()
        if (line.last - line.first).days > days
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
