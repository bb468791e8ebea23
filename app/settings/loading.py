"""Find and read `observatory.toml`, and name each mistake in it."""

import os
import tomllib
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from platformdirs import user_data_path
from pydantic import (
    ValidationError,
)
from pydantic_core import ErrorDetails

from app.domain.errors import InputError
from app.settings.models import ModelConfig
from app.settings.tables import AlertsConfig, Config, ReviewConfig, SetConfig, SiteConfig

CONFIG_NAME = "observatory.toml"
_MAX_DEPTH = 32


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


def keys_set_by_models(path: Path) -> dict[str, set[str]]:
    """By id, the keys in each model's own table of a valid file, which overrule `[defaults]`."""
    return {table["id"]: set(table) for table in tomllib.loads(_read_text(path)).get("models", ())}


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
    elif place == ["defaults"] and problem["type"] == "dict_type":
        cause = "start it with [defaults], in single brackets"
    if len(place) > 1 and isinstance(place[1], int):
        table = tables["models"][place[1]]
        name = f" ('{table['id']}')" if isinstance(table, dict) and "id" in table else ""
        keys[0] = f"[[models]] number {place[1] + 1}{name}"
    return f"{', '.join(keys)}: {cause}" if keys else cause
