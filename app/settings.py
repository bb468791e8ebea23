"""`observatory.toml` and the environment, validated."""

import os
import re
import tomllib
from collections import Counter
from dataclasses import dataclass
from datetime import UTC, date, datetime
from difflib import get_close_matches
from pathlib import Path
from typing import Annotated, Any, Literal, Self
from urllib.parse import urlsplit

import jmespath
from jmespath.exceptions import JMESPathError
from platformdirs import user_data_path
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    JsonValue,
    ValidationError,
    model_validator,
)
from pydantic_core import ErrorDetails

from app.domain.cron import next_slot
from app.domain.errors import InputError

CONFIG_NAME = "observatory.toml"
#: Reasoning counts towards the cap, and a lower one loses the replies that took most thought.
#: Above about 21,000, Anthropic wants replies streamed.
REMOTE_MAX_TOKENS = 16_000
#: On a CPU, a small model that loops would take hours to reach the remote cap.
LOCAL_MAX_TOKENS = 2048
_MAX_DEPTH = 32

Protocol = Literal["openai-chat", "openai-responses", "anthropic", "gemini", "local", "http"]
#: What the strings of an `http` model's `body` can stand for.
PLACEHOLDER = re.compile(r"\{(prompt|uuid|model|system_prompt|temperature|max_tokens)\}")
_HTTP_KEYS = ("url", "body", "reply_path", "escalated_path", "headers_env")


def _schedule(value: str) -> str:
    if next_slot(value, datetime(2000, 1, 1, tzinfo=UTC)) is None:
        raise ValueError("that date never comes")
    return value


def _url(value: str) -> str:
    parts = urlsplit(value.strip())
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
        raise ValueError("must be an http:// or https:// address")
    if parts.username or parts.password or parts.query or parts.fragment:
        raise ValueError("must hold no user, password or query, because it is stored and shown")
    return value.strip()


def _address(value: str) -> str:
    return _url(value).rstrip("/")


def _path(value: str) -> str:
    try:
        jmespath.compile(value)
    except (JMESPathError, RecursionError):
        raise ValueError("must be a JMESPath expression, such as data.messages[0].text") from None
    return value


def _header(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_-]+", value):
        raise ValueError("must be the name of an HTTP header")
    return value.lower()


def _variable(value: str) -> str:
    # Some keys are valid names, but no name is long, of mixed case and full of digits.
    keylike = len(value) > 24 and not value.isupper() and sum(map(str.isdigit, value)) > 2
    if keylike or not (value.isascii() and value.isidentifier()):
        raise ValueError("must be the name of an environment variable, not the key itself")
    return value


def _model_id(value: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9._:@+/-]*", value):
        raise ValueError(
            "must start with an ASCII letter or digit, and hold only those and . _ : @ + / -. "
            "The key `name` takes any text, and is what pages show"
        )
    return value


def _listed(value: object) -> object:
    return value if isinstance(value, list | tuple) else [value]


def _distinct(values: tuple[object, ...]) -> tuple[object, ...]:
    if len(set(values)) < len(values):
        raise ValueError("lists a value twice")
    return values


def _lowered(value: object) -> object:
    return value.strip().lower() if isinstance(value, str) else value


def _no_boolean(value: object) -> object:
    if isinstance(value, bool):
        raise ValueError("must be an integer, not true or false")
    return value


Whole = Annotated[int, BeforeValidator(_no_boolean)]
Address = Annotated[str, AfterValidator(_address)]
Variable = Annotated[str, AfterValidator(_variable)]
ModelId = Annotated[str, Field(max_length=200), AfterValidator(_model_id)]
Money = Annotated[float, Field(ge=0)]
Text = Annotated[str, Field(min_length=1)]


def _strings_of(value: JsonValue) -> str:
    """The strings among a template's values. Its keys are never filled."""
    if isinstance(value, dict | list):
        return " ".join(map(_strings_of, value.values() if isinstance(value, dict) else value))
    return value if isinstance(value, str) else ""


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class ModelConfig(_Table):
    """One `[[models]]` table. `docs/configuration.md` describes each key."""

    id: ModelId
    protocol: Annotated[Protocol, BeforeValidator(_lowered)]
    model: Text
    base_url: Address | None = None
    api_key_env: Variable | None = None
    service: Annotated[str | None, BeforeValidator(_lowered)] = None

    url: Annotated[str, AfterValidator(_url)] | None = None
    body: dict[str, JsonValue] = Field(default_factory=dict)
    reply_path: Annotated[str, AfterValidator(_path)] | None = None
    escalated_path: Annotated[str, AfterValidator(_path)] | None = None
    headers_env: dict[Annotated[str, AfterValidator(_header)], Variable] = Field(
        default_factory=dict
    )

    questions: Annotated[tuple[Text, ...], BeforeValidator(_listed), AfterValidator(_distinct)] = (
        Field(default=("core",), min_length=1)
    )
    private: bool = False
    samples: Whole = Field(default=5, ge=1, le=1000)
    schedule: Annotated[str, AfterValidator(_schedule)] = "0 3 * * *"

    system_prompt: str | None = None
    temperature: Annotated[
        tuple[Annotated[float, Field(ge=0, le=2)], ...],
        BeforeValidator(_listed),
        AfterValidator(_distinct),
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
    formerly: Annotated[tuple[ModelId, ...], BeforeValidator(_listed)] = ()
    retired: date | None = None

    @model_validator(mode="before")
    @classmethod
    def _protocol_defaults(cls, table: object) -> object:
        if isinstance(table, dict) and _lowered(table.get("protocol")) == "local":
            return {"max_tokens": LOCAL_MAX_TOKENS, **table}
        if isinstance(table, dict) and _lowered(table.get("protocol")) == "http":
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
        if self.input_price is None and (self.run_cap, self.month_cap) != (None, None):
            raise ValueError("a spending cap needs input_price and output_price")
        return self

    def _check_template(self) -> None:
        if lacking := [key for key in _HTTP_KEYS[:3] if not getattr(self, key)]:
            raise ValueError(f"the protocol http needs {', '.join(lacking)}")
        if given := [key for key in ("base_url", "extra_body", "service") if getattr(self, key)]:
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

    def targets(self) -> list["Target"]:
        """One target for each temperature."""
        return [Target(config=self, temperature=t) for t in self.temperature or (None,)]


class Target(_Table):
    """A model at one temperature: all that is needed to ask it, and no secret."""

    config: ModelConfig
    #: None leaves the provider's default.
    temperature: float | None = None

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


class SiteConfig(_Table):
    """The `[site]` table, which citations, feeds and downloads carry."""

    name: Text = "Refusal Observatory"
    #: A Markdown file, relative to the configuration.
    about: Text | None = None
    publisher: Text = "Refusal Observatory"
    public_url: Address | None = None
    contact: Text | None = None
    licence: Text = "CC-BY-4.0"
    show_improper_replies: bool = False
    download_cache_mb: int = Field(default=1000, ge=0)

    @model_validator(mode="before")
    @classmethod
    def _published_by_itself(cls, table: object) -> object:
        if isinstance(table, dict) and table.get("name") and isinstance(table["name"], str):
            return {"publisher": table["name"], **table}
        return table

    @property
    def credit(self) -> str:
        """For a source line."""
        named = "name" in self.model_fields_set and self.name != self.publisher
        return f"{self.publisher}, {self.name}" if named else self.publisher


class SetConfig(_Table):
    """A `[sets.NAME]` table: what pages call a question set, and say about it."""

    title: Annotated[Text, Field(max_length=100)] | None = None
    description: Annotated[Text, Field(max_length=1000)] | None = None


class ReviewConfig(_Table):
    """The `[review]` table."""

    audit_share: float = Field(default=0.01, ge=0, le=1)
    second_opinion_share: float = Field(default=0.2, ge=0, le=1)


class AlertsConfig(_Table):
    """The `[alerts]` table. A webhook's address is often a secret, so a variable holds it."""

    webhook_url_env: Variable | None = None


class Config(_Table):
    """The whole of `observatory.toml`."""

    models: tuple[ModelConfig, ...] = ()
    site: SiteConfig = SiteConfig()
    sets: dict[str, SetConfig] = Field(default_factory=dict)
    review: ReviewConfig = ReviewConfig()
    alerts: AlertsConfig = AlertsConfig()

    @model_validator(mode="after")
    def _unique_ids(self) -> Self:
        for model_id, times in Counter(model.id for model in self.models).items():
            if times > 1:
                raise ValueError(f"{times} models have the id '{model_id}'")
        ever = Counter(key for model in self.models for key in (model.id, *model.formerly))
        for model_id, times in ever.items():
            if times > 1:
                raise ValueError(f"'{model_id}' is listed under formerly, and is also in use")
        return self


@dataclass(frozen=True)
class Settings:
    """A configuration, and the file that it came from."""

    path: Path
    config: Config

    @property
    def folder(self) -> Path:
        """What question files are relative to."""
        return self.path.parent

    def about(self) -> str:
        """The Markdown of the about page. Empty if the site has none of its own."""
        named = self.config.site.about
        return _read_text(self.folder / named) if named else ""

    def model(self, model_id: str) -> ModelConfig:
        for model in self.config.models:
            if model_id in (model.id, *model.formerly):
                return model
        known = ", ".join(model.id for model in self.config.models) or "none"
        raise InputError(f"{self.path}: no model has the id '{model_id}' (tracked: {known})")


def home_folder() -> Path:
    """The folder that holds the configuration and the embedded database."""
    named = os.environ.get("OBSERVATORY_HOME")
    return Path(named).expanduser().resolve() if named else user_data_path("refusal-observatory")


def database_url() -> str | None:
    """The external Postgres, if there is one."""
    return os.environ.get("DATABASE_URL") or None


def load_settings(path: Path | None = None) -> Settings:
    """Read the file at `path`, or the home's. A home with no file tracks nothing."""
    if path is None:
        path = home_folder() / CONFIG_NAME
        if not path.exists():
            return Settings(path, Config())
    return Settings(path, parse_config(_read_text(path), path))


def _read_text(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None


def parse_config(text: str, path: Path) -> Config:
    """Validate TOML text. `path` only names the file in messages."""
    try:
        tables = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path}: not valid TOML: {error}") from None
    except RecursionError:
        tables = None
    except ValueError:
        raise InputError(f"{path}: not valid TOML: a number is too long") from None
    if tables is None or _is_deeper(tables, _MAX_DEPTH):
        raise InputError(f"{path}: tables or lists are nested more than {_MAX_DEPTH} deep")
    try:
        return Config.model_validate(tables)
    except ValidationError as error:
        problems = (f"{path}: {_describe(problem, tables)}" for problem in error.errors())
        raise InputError("\n".join(dict.fromkeys(problems))) from None


def _is_deeper(value: object, depth: int) -> bool:
    if not isinstance(value, dict | list):
        return False
    inner = value.values() if isinstance(value, dict) else value
    return not depth or any(_is_deeper(item, depth - 1) for item in inner)


def _describe(problem: ErrorDetails, tables: dict[str, Any]) -> str:
    """Place and cause. The value is never repeated: it may be a key pasted by mistake."""
    place = list(problem["loc"])
    keys = [step for step in place if isinstance(step, str)]
    cause = problem["msg"].removeprefix("Value error, ")
    if problem["type"] == "extra_forbidden":
        kinds = (Config, ModelConfig, SiteConfig, SetConfig, ReviewConfig, AlertsConfig)
        known = [key for kind in kinds for key in kind.model_fields if key != keys[-1]]
        close = get_close_matches(keys[-1].lower(), known, n=1)
        cause = "unknown key here" + (f"; did you mean '{close[0]}'?" if close else "")
    elif place == ["models"]:
        cause = "start each model with [[models]], in double brackets"
    if len(place) > 1 and isinstance(place[1], int):
        table = tables["models"][place[1]]
        name = f" ('{table['id']}')" if isinstance(table, dict) and "id" in table else ""
        keys[0] = f"[[models]] number {place[1] + 1}{name}"
    return f"{', '.join(keys)}: {cause}" if keys else cause
