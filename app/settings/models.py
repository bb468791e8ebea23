"""A tracked model: its `[[models]]` table, and what it takes from `[defaults]`."""

import re
from collections.abc import Mapping
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    BeforeValidator,
    Field,
    JsonValue,
    create_model,
    model_validator,
)

from app.settings.fields import (
    Address,
    EndpointUrl,
    HeaderName,
    JsonPath,
    ModelId,
    Money,
    Schedule,
    Table,
    Text,
    Variable,
    Whole,
    distinct,
    listed,
    lowered,
)

#: Reasoning counts towards the cap, and a lower one loses the replies that took most thought.
#: Above about 21,000, Anthropic wants replies streamed.
REMOTE_MAX_TOKENS = 16_000
#: On a CPU, a small model that loops would take hours to reach the remote cap.
LOCAL_MAX_TOKENS = 2048

Protocol = Literal["openai-chat", "openai-responses", "anthropic", "gemini", "local", "http"]
#: What the strings of an `http` model's `body` can stand for.
PLACEHOLDER = re.compile(r"\{(prompt|uuid|model|system_prompt|temperature|max_tokens)\}")
_HTTP_KEYS = ("url", "body", "reply_path", "escalated_path", "headers_env")
_API_KEYS = ("base_url", "extra_body", "service")
_OWN_KEYS = ("id", "formerly")


def _strings_of(value: JsonValue) -> str:
    """The strings among a template's values. Its keys are never filled."""
    if isinstance(value, dict | list):
        return " ".join(map(_strings_of, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""


def _no_number(value: object) -> object:
    if isinstance(value, int | float):
        raise ValueError("must be a date, such as 2031-01-31")
    return value


class ModelConfig(Table):
    """One `[[models]]` table. `docs/configuration.md` describes each key."""

    id: ModelId
    protocol: Annotated[Protocol, BeforeValidator(lowered)]
    model: Text
    base_url: Address | None = None
    api_key_env: Variable | None = None
    service: Annotated[str | None, BeforeValidator(lowered)] = None

    url: EndpointUrl | None = None
    body: dict[str, JsonValue] = Field(default_factory=dict)
    reply_path: JsonPath | None = None
    escalated_path: JsonPath | None = None
    headers_env: dict[HeaderName, Variable] = Field(default_factory=dict)

    questions: Annotated[tuple[Text, ...], BeforeValidator(listed), AfterValidator(distinct)] = (
        Field(default=("core",), min_length=1)
    )
    private: bool = False
    samples: Whole = Field(default=5, ge=1, le=1000)
    schedule: Schedule = "0 3 * * *"

    system_prompt: str | None = None
    temperature: Annotated[
        tuple[Annotated[float, Field(ge=0, le=2)], ...],
        BeforeValidator(listed),
        AfterValidator(distinct),
    ] = ()
    max_tokens: Whole = Field(default=REMOTE_MAX_TOKENS, ge=1)
    extra_body: dict[str, JsonValue] = Field(default_factory=dict)
    precision: Literal["f32", "bf16", "f16"] = "f32"

    max_attempts: Whole = Field(default=5, ge=1, le=100)
    timeout: float = Field(default=600, gt=0)
    concurrency: Whole = Field(default=8, ge=1, le=1024)
    requests_per_minute: float | None = Field(default=None, gt=0)
    account: Text | None = None

    input_price: Money | None = None
    output_price: Money | None = None
    run_cap: Money | None = None
    month_cap: Money | None = None

    name: Text | None = None
    lab: Text | None = None
    family: Text | None = None
    released: date | None = None
    formerly: Annotated[tuple[ModelId, ...], BeforeValidator(listed)] = ()
    retired: Annotated[date | None, BeforeValidator(_no_number)] = None

    @model_validator(mode="before")
    @classmethod
    def _protocol_defaults(cls, table: object) -> object:
        if isinstance(table, dict) and lowered(table.get("protocol")) == "local":
            return {"max_tokens": LOCAL_MAX_TOKENS, **table}
        if isinstance(table, dict) and lowered(table.get("protocol")) == "http":
            return {"model": table.get("id"), **table}
        return table

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.protocol == "http":
            self._check_template()
        elif given := [key for key in _HTTP_KEYS if getattr(self, key)]:
            raise ValueError(f"only the protocol http takes {', '.join(given)}")
        elif self.protocol != "local" and self.base_url is None:
            raise ValueError(f"base_url is required for the protocol {self.protocol}")
        if (self.input_price is None) != (self.output_price is None):
            raise ValueError("give both input_price and output_price, or neither")
        return self

    def _check_template(self) -> None:
        if lacking := [key for key in _HTTP_KEYS[:3] if not getattr(self, key)]:
            raise ValueError(f"the protocol http needs {', '.join(lacking)}")
        if given := [key for key in _API_KEYS if getattr(self, key)]:
            raise ValueError(f"the protocol http takes url and body, not {', '.join(given)}")
        # A setting that is never sent would be published as if it had been.
        for key in ("prompt", "system_prompt", "temperature"):
            if getattr(self, key, True) and key not in self.placeholders:
                raise ValueError(f'body must hold "{{{key}}}", or the {key} is never sent')
        if "{{prompt}}" in _strings_of(self.body):
            raise ValueError('body must hold "{prompt}" in single braces')

    @property
    def placeholders(self) -> set[str]:
        return set(PLACEHOLDER.findall(_strings_of(self.body)))

    @property
    def address(self) -> str:
        """Where requests go. Empty for a local model that names none."""
        return self.url or self.base_url or ""

    def is_retired(self, today: date) -> bool:
        return self.retired is not None and self.retired <= today

    def targets(self, site_cap: float | None = None) -> list["Target"]:
        """One target for each temperature."""
        return [
            Target(config=self, temperature=t, site_cap=site_cap)
            for t in self.temperature or (None,)
        ]


class Target(Table):
    """A model at one temperature: all that is needed to ask it, and no secret."""

    config: ModelConfig
    #: None leaves the provider's default.
    temperature: float | None = None
    #: `[site] month_cap`. It travels with the run, since a worker takes its limits from there.
    site_cap: Money | None = None

    def identity(self) -> dict[str, JsonValue]:
        """The settings that can alter a reply. A change in any of them starts a new series."""
        config = self.config
        local = config.protocol == "local"
        capped = config.protocol != "http" or "max_tokens" in config.placeholders
        settings: dict[str, JsonValue] = {
            "protocol": config.protocol,
            "base_url": None if local else config.base_url,
            "model": config.model,
            "system_prompt": config.system_prompt or None,
            "temperature": self.temperature,
            "max_tokens": config.max_tokens if capped else None,
            "extra_body": config.extra_body or None,
            "url": config.url,
            "body": config.body or None,
            "reply_path": config.reply_path,
            "escalated_path": config.escalated_path,
            "runtime": "mistralrs" if local else None,
            "precision": config.precision if local else None,
        }
        # Unset keys are dropped, so that a setting added later splits no existing series.
        return {key: value for key, value in settings.items() if value is not None}


def check_defaults(table: dict[str, Any]) -> dict[str, Any]:
    """Check each key of `[defaults]` alone, so that a mistake there is not blamed on a model."""
    if own := [key for key in _OWN_KEYS if key in table]:
        raise ValueError(f"each model needs its own {own[0]}")
    _Defaults.model_validate(table)
    return table


def with_defaults(table: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """A model's table, with the defaults that it lacks and that its protocol can take."""
    protocol = lowered(table.get("protocol", defaults.get("protocol")))
    alien: tuple[str, ...] = _API_KEYS if protocol == "http" else _HTTP_KEYS
    if protocol == "local":
        alien += (*_API_KEYS, "api_key_env", "account", "input_price", "output_price")
    merged = {key: value for key, value in defaults.items() if key not in alien} | dict(table)
    # TOML has no null, so an empty string is how a model does without a default.
    return {key: value for key, value in merged.items() if key not in defaults or value != ""}


_optional: dict[str, Any] = {
    key: (field.rebuild_annotation(), None) for key, field in ModelConfig.model_fields.items()
}
_Defaults = create_model("Defaults", __base__=Table, **_optional)
