"""Name series in a list, so that no two read alike."""

from collections.abc import Collection
from dataclasses import dataclass

from sqlalchemy import Connection

from app.domain.runs import Series
from app.domain.set_titles import title_of
from app.store.published.models import Model, models_by_id
from app.views.series_words import variant


@dataclass(frozen=True, slots=True)
class SeriesName:
    id: str
    model: Model
    #: The question set, and whatever else tells it from the others listed.
    detail: str


def series_names(connection: Connection, listed: Collection[Series]) -> dict[str, SeriesName]:
    """By series id."""
    models = models_by_id(connection, (series.model_id for series in listed))
    among = list(listed)

    def former(series: Series) -> str:
        return "" if series.model_id == models[series.model_id].id else f"as {series.model_id}"

    return {
        series.id: SeriesName(
            series.id,
            models[series.model_id],
            ", ".join(filter(None, (title, variant(series, among), former(series)))),
        )
        for series in listed
        for title in [title_of(series.set_name).title]
    }
