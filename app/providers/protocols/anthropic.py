"""Anthropic's Messages API."""

from app.providers.fields import Json, count, label, string, table, tables
from app.providers.wire import Content, bearer, stated, stops
from app.settings import Target

_VERSION = "2026-10-21"
#: The current version rejects sampling settings. Dropping them would mislabel the series.
_SAMPLING_VERSION = "2023-06-01"
_SAMPLING = {"temperature", "top_p", "top_k"}
_INPUT = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens")


def path(target: Target) -> str:
    return "/messages"


def headers(target: Target, service: str | None, key: str) -> dict[str, str]:
    if target.temperature is None and _SAMPLING.isdisjoint(target.config.extra_body):
        return {"anthropic-version": _VERSION, **bearer(key)}
    return {"anthropic-version": _SAMPLING_VERSION, **({"x-api-key": key} if key else {})}


def request(target: Target, service: str | None, prompt: str) -> Json:
    return stated(
        model=target.config.model,
        max_tokens=target.config.max_tokens,
        system=target.config.system_prompt or None,
        messages=[{"role": "user", "content": prompt}],
        temperature=target.temperature,
    )


def read(body: Json, service: str | None) -> Content:
    blocks = [block for block in tables(body.get("content")) if block.get("type") == "text"]
    usage = table(body.get("usage"))
    return Content(
        text="".join(string(block.get("text")) for block in blocks),
        stops=stops(body.get("stop_reason")),
        served_model=label(body.get("model")),
        input_tokens=count(*map(usage.get, _INPUT)),
        output_tokens=count(usage.get("output_tokens")),
    )
