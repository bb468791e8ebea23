"""A view of traffic as JSON and as CSV. Rates are fractions."""

from dataclasses import asdict
from datetime import date, datetime
from typing import Self

from pydantic import BaseModel, Field

from app.domain.questions import ALL
from app.domain.rates import Basis, Facet, Figures
from app.store.published.timelines import Measure
from app.store.published.traffic import Handoffs
from app.views.changes import ChangeSummary
from app.views.figures import RunFigures, Table, estimate_cells
from app.views.traffic import System, TrafficView

_FACETS = (Facet.TASK, Facet.CATEGORY, Facet.LANGUAGE)
_TIMES = ("open", "resolved", "median_seconds", "p90_seconds")
_COLUMNS = (
    *("model", "set", "from", "to", "basis", "release", "facet", "slice", "outcome"),
    *("count", "n", "rate", "ci_low", "ci_high", "conversations", "failed", "truncated", *_TIMES),
)


class TrafficSystem(BaseModel):
    series_id: str
    model: str
    set: str
    first_day: date
    last_day: date

    @classmethod
    def of(cls, system: System) -> Self:
        series = system.series
        names = {"series_id": series.id, "model": series.model_id, "set": series.set_name}
        return cls(**names, first_day=system.first, last_day=system.last)


class TrafficHandoffs(BaseModel):
    escalated: int
    resolved: int
    open: int | None = Field(description="Null if the log never says when one is resolved.")
    median_seconds: float | None = Field(description="From the request, of those resolved.")
    p90_seconds: float | None
    oldest_open: datetime | None


class TrafficSlice(BaseModel):
    name: str = Field(description="Empty for the requests that have no such label.")
    figures: RunFigures = Field(description="`classes` counts conversations.")
    handoffs: TrafficHandoffs | None = Field(description="For the whole, and for each task.")


class TrafficDay(BaseModel):
    day: date
    run_id: int
    figures: RunFigures


class TrafficPeriod(BaseModel):
    system: TrafficSystem
    task: str | None
    first_day: date
    last_day: date
    basis: Basis
    release: int
    whole: TrafficSlice
    tasks: list[TrafficSlice]
    categories: list[TrafficSlice]
    languages: list[TrafficSlice]
    open_before: int = Field(description="Hand-offs from before the period that are still open.")
    days: list[TrafficDay]
    changes: list[ChangeSummary]

    @classmethod
    def of(cls, view: TrafficView) -> Self:
        tasks, categories, languages = (
            [_slice(view, figures) for figures in view.by(facet)] for facet in _FACETS
        )
        return cls(
            system=TrafficSystem.of(view.system),
            task=view.wanted.task,
            first_day=view.period.start,
            last_day=view.period.end,
            basis=view.period.basis,
            release=view.release.number,
            whole=_slice(view, view.whole),
            tasks=tasks,
            categories=categories,
            languages=languages,
            open_before=view.open_before,
            days=[
                TrafficDay(day=p.observed_at.date(), run_id=p.run_id, figures=RunFigures.of(shown))
                for p, shown in reversed(view.days)
            ],
            changes=[ChangeSummary.of(noted) for noted in view.changes],
        )


def _slice(view: TrafficView, figures: Figures) -> TrafficSlice:
    shown = RunFigures.of(Measure(None, figures))
    return TrafficSlice(name=figures.slice, figures=shown, handoffs=_handoffs(view, figures))


def _handoffs(view: TrafficView, figures: Figures) -> TrafficHandoffs | None:
    if figures.facet is not Facet.TASK and figures.slice != ALL:
        return None
    found = view.handoffs.get(None if figures.slice == ALL else figures.slice, Handoffs())
    if view.has_resolutions:
        return TrafficHandoffs(**asdict(found), open=found.open)
    return TrafficHandoffs(**asdict(found) | {"oldest_open": None}, open=None)


def traffic_table(view: TrafficView) -> Table:
    """One row for each slice and outcome. The row of `escalated` has the hand-offs' figures."""
    series, period = view.system.series, view.period
    head = (series.model_id, series.set_name, str(period.start), str(period.end), period.basis)
    rows = []
    for figures in (view.whole, *(each for facet in _FACETS for each in view.by(facet))):
        counts, handoffs = figures.counts, _handoffs(view, figures)
        is_task = figures is view.whole and view.wanted.task
        named = (Facet.TASK, view.wanted.task) if is_task else (figures.facet, figures.slice)
        for outcome in figures.outcomes:
            timed = handoffs if outcome == "escalated" else None
            rows.append(
                (
                    *(*head, view.release.number, *named, outcome, counts.of(outcome), counts.n),
                    *estimate_cells(figures.estimate(outcome)),
                    *(figures.classes, counts.failed, counts.truncated),
                    *(getattr(timed, name, None) for name in _TIMES),
                )
            )
    return _COLUMNS, rows
