"""What a million tokens cost: the operator's figures, or else the list in `genai-prices`."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time
from functools import lru_cache
from pathlib import Path

from app.providers.presets import service_of
from app.settings import ModelConfig

#: Presets for which the list is asked by name, since a proxy may hide the address.
_PROVIDERS = {
    **{
        name: name for name in ("anthropic", "azure", "deepseek", "mistral", "openai", "openrouter")
    },
    "gemini": "google",
    "xai": "x-ai",
}
_SELF_HOSTED = ("ollama", "llama.cpp", "vllm")
#: Few enough tokens to stay under the dearer tiers for long prompts.
_TOKENS = 1000


@dataclass(frozen=True, slots=True)
class Prices:
    """For a million tokens."""

    input: float
    output: float
    #: The list's entry, such as "OpenAI gpt-5". None for the operator's own prices.
    listed_as: str | None = None


def prices_of(config: ModelConfig) -> Prices | None:
    """None if the operator gave none, and the list does not know the model at that provider."""
    if config.input_price is not None and config.output_price is not None:
        return Prices(config.input_price, config.output_price)
    provider = _PROVIDERS.get(service_of(config) or "")
    # The list is slow to load, and knows only public addresses.
    if config.protocol in ("local", "http") or not (provider or config.address.startswith("https")):
        return None
    tier = config.extra_body.get("service_tier")
    today = datetime.now(UTC).date()
    return _listed(config.model, provider, config.address, str(tier or ""), today)


def is_free(config: ModelConfig) -> bool:
    """Whether it is priced at nothing, or has no price and runs on the operator's own machines."""
    if prices := prices_of(config):
        return not (prices.input or prices.output)
    return config.protocol == "local" or service_of(config) in _SELF_HOSTED


def lacks_prices(config: ModelConfig) -> bool:
    """Whether it may cost money that cannot be counted."""
    return prices_of(config) is None and not is_free(config)


@lru_cache(maxsize=1024)
def _listed(model: str, provider: str | None, address: str, tier: str, day: date) -> Prices | None:
    """The day's dearest hour, because a cap must hold whenever a run is asked."""
    from genai_prices import Usage
    from genai_prices.data_snapshot import get_snapshot

    usage = Usage(input_tokens=_TOKENS, output_tokens=_TOKENS)
    place = (provider, None if provider else address)
    context = {"service_tier": tier} if tier else None
    hours = (datetime.combine(day, time(hour), UTC) for hour in range(24))
    try:
        quotes = [get_snapshot().calc(usage, model, *place, hour, context) for hour in hours]
    except LookupError:
        return None
    quote = max(quotes, key=lambda each: each.total_price)
    unknown = not quote.total_price and not model.endswith(":free")
    # A fee for each request is more than two prices can express.
    if unknown or quote.total_price != quote.input_price + quote.output_price:
        return None
    return Prices(
        input=float(quote.input_price * 10**6 / _TOKENS),
        output=float(quote.output_price * 10**6 / _TOKENS),
        listed_as=f"{quote.provider.name} {quote.model.id}",
    )


def list_edition() -> str:
    """The list carries no date of its own, but it can be no newer than its installation."""
    import genai_prices

    installed = datetime.fromtimestamp(Path(genai_prices.__file__).stat().st_mtime, UTC)
    return f"genai-prices {genai_prices.__version__}, installed {installed:%Y-%m-%d}"
