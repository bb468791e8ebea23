"""How a series is described in public."""

from collections.abc import Sequence
from urllib.parse import urlsplit

from app.domain.runs import PROBE, Series, Source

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


def credit_line(source: Source) -> str:
    """For a chart. Empty for this observatory's own runs."""
    if source.name == PROBE:
        return ""
    licence = f" ({source.licence})" if source.licence else ""
    who = f"by {source.credit}" if source.credit else "elsewhere"
    return f"Replies collected {who}{licence}."
