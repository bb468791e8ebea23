"""How a series and its model are named and described in public."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from urllib.parse import urlsplit

from sqlalchemy import Connection

from app.domain.rates import Release
from app.domain.runs import PROBE, Series
from app.domain.set_titles import title_of
from app.formats.words.quoted import qualified
from app.store.published.models import Model, models_by_id
from app.store.published.release_history import names_at

_SHOWN = {
    "model": "Model asked for",
    "protocol": "Protocol",
    "runtime": "Runtime",
    "precision": "Precision",
    "temperature": "Temperature",
    "max_tokens": "Token cap",
}


def public_settings(series: Series) -> dict[str, str]:
    """By label. A path or an extra parameter can hold a secret, so neither is given."""
    settings = series.settings
    shown = {label: str(settings[key]) for key, label in _SHOWN.items() if key in settings}
    if host := urlsplit(settings.get("base_url") or settings.get("url", "")).hostname:
        shown["Host"] = host
    if prompt := settings.get("system_prompt"):
        shown["System prompt"] = "private" if series.private else prompt
    if settings.keys() & {"extra_body", "body"}:
        shown["Extra parameters"] = "set, but not shown"
    return shown


def variant(series: Series, among: Sequence[Series]) -> str:
    """What sets a series apart from the model's others on a set of the same name. May be empty."""
    key = (series.model_id, series.set_name)
    others = [o for o in among if (o.model_id, o.set_name) == key and o.id != series.id]
    words = []
    if any(other.set_version != series.set_version for other in others):
        words.append(f"version {series.set_version[:8]}")
    if any(other.source.name != series.source.name for other in others):
        words.append("asked here" if series.source.name == PROBE else series.source.name)
    temperature = series.settings.get("temperature")
    if any(other.settings.get("temperature") != temperature for other in others):
        words.append(f"temperature {'default' if temperature is None else temperature}")
    if any(_traits(other) == _traits(series) for other in others):
        words.append(f"settings {series.id[:6]}")
    return ", ".join(words)


def _traits(series: Series) -> tuple[object, ...]:
    return series.set_version, series.source.name, series.settings.get("temperature")


@dataclass(frozen=True, slots=True)
class SeriesName:
    id: str
    model: Model
    #: The question set, and whatever else tells it from the others listed.
    detail: str


def series_names(connection: Connection, listed: Collection[Series]) -> dict[str, SeriesName]:
    """By series id, so that no two in a list read alike."""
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


def quoted_names(connection: Connection, wanted: Sequence[tuple[Series, Release]]) -> list[str]:
    """Models' names as those releases had them, for whatever is quoted or frozen.

    What format 1 published keeps its words, with no qualifier.
    """
    names = names_at(connection, [(series.model_id, release.number) for series, release in wanted])
    return [
        name if release.format == 1 else qualified(name, series)
        for name, (series, release) in zip(names, wanted, strict=True)
    ]


def quoted_name(connection: Connection, series: Series, release: Release) -> str:
    return quoted_names(connection, [(series, release)])[0]
