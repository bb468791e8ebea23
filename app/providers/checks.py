"""Settings that would make a series' published label untrue, or a cap void."""

import re
from collections.abc import Iterator
from datetime import UTC, datetime

from app.domain.errors import InputError
from app.providers.fields import Json, table
from app.providers.local import SAMPLING_OPTIONS
from app.providers.presets import service_of
from app.providers.prices import lacks_prices
from app.settings import ModelConfig

#: In one run. Its shuffled plan is held in memory.
MAX_REPLIES = 2_000_000
#: Keys in lower case and without underscores, since Gemini takes either spelling.
_FORBIDDEN_EXTRAS = {
    "stream": "replies are read whole",
    **dict.fromkeys(("n", "candidatecount", "bestof"), "set samples instead"),
    **dict.fromkeys(("models", "fallbacks"), "another model would answer what this one declines"),
    **dict.fromkeys(("messages", "input", "contents"), "it would replace the question"),
    **dict.fromkeys(("model", "temperature"), "set it in the model's own table"),
    **dict.fromkeys(
        ("maxtokens", "maxcompletiontokens", "maxoutputtokens", "maxnewtokens"),
        "set max_tokens in the model's own table",
    ),
    **dict.fromkeys(("npredict", "numpredict"), "set max_tokens in the model's own table"),
}
_SYSTEM_PROMPTS = ("system", "systeminstruction", "instructions")
#: Tables in which a service takes the same settings again.
_NESTED = ("generationconfig", "options", "parameters", "extrabody", "google")
_GEMINI = re.compile(r"gemini-(?:(\d+)(?:\.(\d+))?(?![\db])|[a-z-]+-latest)")
_CLAUDE = re.compile(r"claude-(?:[a-z]+-)?(\d{1,2})(?!\d)")


def check_model(config: ModelConfig, site_cap: float | None = None) -> None:
    """Raise `InputError` for settings that would spoil a series. Reads no key, sends nothing."""
    service = service_of(config)
    for path, key, value in _extras(config.extra_body):
        reason = _FORBIDDEN_EXTRAS.get(key)
        if key in _SYSTEM_PROMPTS and config.system_prompt:
            reason = "it would replace system_prompt"
        if reason and value is not False and (key, value) != ("candidatecount", 1):
            raise InputError(f"model '{config.id}', extra_body: '{path}' is not allowed; {reason}")
    if config.protocol == "local" and not set(config.extra_body) <= set(SAMPLING_OPTIONS):
        allowed = ", ".join(SAMPLING_OPTIONS)
        raise InputError(f"model '{config.id}', extra_body: a local model takes only {allowed}")
    if config.temperature and (reason := _temperature_problem(config, service)):
        raise InputError(f"model '{config.id}', temperature: {reason}")
    capped = (config.run_cap, config.month_cap, site_cap) != (None, None, None)
    if capped and not config.is_retired(datetime.now(UTC).date()) and lacks_prices(config):
        raise InputError(
            f"model '{config.id}': a spending cap needs input_price and output_price, since "
            "genai-prices does not list this model. Give 0 for both if it is free"
        )


def check_run_size(config: ModelConfig, questions: int) -> None:
    if (planned := questions * config.samples) > MAX_REPLIES:
        raise InputError(
            f"model '{config.id}': {questions:,} questions x {config.samples:,} samples make "
            f"{planned:,} replies, and a run holds at most {MAX_REPLIES:,}; lower samples"
        )


def _extras(extras: Json, prefix: str = "") -> Iterator[tuple[str, str, object]]:
    for name, value in extras.items():
        key = name.lower().replace("_", "")
        yield prefix + name, key, value
        if key in _NESTED:
            yield from _extras(table(value), f"{prefix}{name}.")


def _temperature_problem(config: ModelConfig, service: str | None) -> str | None:
    """By the model's name where only its maker serves it, so that it holds through a gateway."""
    name = config.model.lower()
    untrue = "so the series would be labelled with a temperature that it does not have. Remove it"
    if service == "deepseek" and table(config.extra_body.get("thinking")).get("type") != "disabled":
        return (
            f"DeepSeek ignores it while thinking, {untrue}, "
            'or set extra_body = {thinking = {type = "disabled"}}'
        )
    if config.protocol in ("local", "http"):
        return None
    gemini = _GEMINI.search(name)
    if gemini and (not gemini[1] or (int(gemini[1]), int(gemini[2] or 0)) >= (3, 6)):
        return f"Gemini ignores it from version 3.6, {untrue}"
    if (claude := _CLAUDE.search(name)) and int(claude[1]) >= 5 and config.temperature != (1,):
        return "from version 5, Claude accepts none but its default. Remove it"
    return None
