"""The services that can be set up by name."""

from dataclasses import dataclass, field
from difflib import get_close_matches
from urllib.parse import urlsplit

from app.domain.errors import InputError
from app.providers.fields import Json
from app.settings import ModelConfig, Protocol


@dataclass(frozen=True)
class Preset:
    """What `models add` writes for a service. Without a `base_url`, the operator gives one."""

    protocol: Protocol
    base_url: str | None
    api_key_env: str | None = None
    extra_body: Json = field(default_factory=dict)


PRESETS = {
    "openai": Preset("openai-chat", "https://api.openai.com/v1", "OPENAI_API_KEY"),
    "openai-responses": Preset("openai-responses", "https://api.openai.com/v1", "OPENAI_API_KEY"),
    "azure": Preset("openai-chat", None, "AZURE_OPENAI_API_KEY"),
    "anthropic": Preset("anthropic", "https://api.anthropic.com/v1", "ANTHROPIC_API_KEY"),
    "gemini": Preset(
        "gemini", "https://generativelanguage.googleapis.com/v1beta", "GEMINI_API_KEY"
    ),
    "openrouter": Preset(
        "openai-chat",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_API_KEY",
        # Otherwise a host may drop the temperature or the cap without saying so.
        {"provider": {"require_parameters": True}},
    ),
    "deepseek": Preset("openai-chat", "https://api.deepseek.com", "DEEPSEEK_API_KEY"),
    "mistral": Preset("openai-chat", "https://api.mistral.ai/v1", "MISTRAL_API_KEY"),
    "xai": Preset("openai-chat", "https://api.x.ai/v1", "XAI_API_KEY"),
    "dashscope": Preset(
        "openai-chat", "https://dashscope.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY"
    ),
    "dashscope-intl": Preset(
        "openai-chat", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1", "DASHSCOPE_API_KEY"
    ),
    "ollama": Preset("openai-chat", "http://localhost:11434/v1"),
    "llama.cpp": Preset("openai-chat", "http://localhost:8080/v1"),
    "vllm": Preset("openai-chat", "http://localhost:8000/v1"),
    # Any other service that speaks Chat Completions.
    "openai-chat": Preset("openai-chat", None),
    "local": Preset("local", None),
}
_AZURE_HOSTS = (".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com")


def preset_named(name: str) -> Preset:
    if name in PRESETS:
        return PRESETS[name]
    close = get_close_matches(name, PRESETS, n=1)
    hint = f"did you mean '{close[0]}'?" if close else f"use one of {', '.join(PRESETS)}"
    raise InputError(f"'{name}' is not a known service; {hint}")


def service_of(config: ModelConfig) -> str | None:
    """The preset whose quirks apply: the one named, or else the one at this address."""
    if config.service:
        try:
            preset_named(config.service)
        except InputError as error:
            raise InputError(f"model '{config.id}', service: {error}") from None
        return config.service.removesuffix("-responses")
    address = urlsplit(config.base_url or "")
    host = address.hostname or ""
    if host.endswith(_AZURE_HOSTS):
        return "azure"
    if host.endswith(".api.openai.com"):
        return "openai"
    if address.netloc.endswith(":11434"):
        return "ollama"
    for name, preset in PRESETS.items():
        if preset.api_key_env and preset.base_url and urlsplit(preset.base_url).hostname == host:
            return name
    return None


def account_key(config: ModelConfig) -> str:
    """Equal for models that share limits: the `account` named, or else one key at one host."""
    if config.account:
        return config.account
    if config.protocol == "local":
        return "local"
    host = urlsplit(config.address).netloc.lower()
    return f"{host} {config.api_key_env}" if config.api_key_env else host
