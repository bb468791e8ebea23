"""`observatory models`: add, try, rename and retire models, and list models and presets."""

import os
import re
import sys
from datetime import UTC, date, datetime
from pathlib import Path
from typing import Annotated, Any

import typer

from app.cli.config_file import extended, save, set_keys
from app.cli.costs import firings, first_month_cap, print_monthly_cost
from app.cli.tables import print_table
from app.cli.trial import run_trial
from app.domain.errors import InputError
from app.formats.words.wording import money, one_line
from app.pipeline.probe.forecast import forecast
from app.pipeline.probe.runs import probes_of
from app.providers import PRESETS, check_model, preset_named
from app.providers.prices import is_free
from app.questions import load_set
from app.settings import (
    CONFIG_NAME,
    ModelConfig,
    Settings,
    home_folder,
    load_settings,
    parse_config,
)

command = typer.Typer(
    add_completion=False, no_args_is_help=True, help="Add, try, rename, retire and list models."
)

_TAKES_EFFECT = "A running observatory follows within a minute."

_ConfigFile = Annotated[
    Path | None, typer.Option("--config", help="The configuration, if not the home's.")
]


def _option(text: str) -> Any:
    return typer.Option(help=text, show_default=False)


@command.command()
def add(
    preset: Annotated[str, typer.Argument(help="A name from `observatory models presets`.")],
    model: Annotated[str, typer.Argument(help="The provider's name for the model.")],
    id: Annotated[str | None, _option("Its name on the site. Default: from MODEL.")] = None,
    base_url: Annotated[str | None, _option("Up to and including the version segment.")] = None,
    api_key_env: Annotated[
        str | None, _option("The NAME of the variable that holds the key; '' for no key.")
    ] = None,
    host: Annotated[
        str | None,
        _option("OpenRouter: the one host that may answer, or any. Default: the trial's."),
    ] = None,
    questions: Annotated[list[str] | None, _option("A built-in set or CSV. Repeatable.")] = None,
    private: Annotated[bool, typer.Option("--private", help="Show no prompt or reply.")] = False,
    samples: Annotated[int | None, _option("Replies to each question in a run.")] = None,
    schedule: Annotated[str | None, _option("Cron, in UTC.")] = None,
    system_prompt: Annotated[str | None, _option("Sent with every question.")] = None,
    temperature: Annotated[list[float] | None, _option("Repeat for one series each.")] = None,
    max_tokens: Annotated[int | None, _option("The cap on a reply, reasoning included.")] = None,
    concurrency: Annotated[int | None, _option("Requests in flight at once.")] = None,
    requests_per_minute: Annotated[float | None, _option("The account's rate limit.")] = None,
    input_price: Annotated[float | None, _option("Per million tokens. Default: listed.")] = None,
    output_price: Annotated[float | None, _option("Per million tokens. Default: listed.")] = None,
    run_cap: Annotated[float | None, _option("The most to spend on a run.")] = None,
    month_cap: Annotated[
        float | None, _option("The most to spend in a month. Default: above the likely cost.")
    ] = None,
    no_month_cap: Annotated[
        bool, typer.Option("--no-month-cap", help="Write no month_cap.")
    ] = False,
    trial: Annotated[bool, typer.Option(help="Try one request first.")] = True,
    config: _ConfigFile = None,
) -> None:
    """Try one request and, if it works, add the model. If it fails, exit 1 and add nothing."""
    if no_month_cap and month_cap is not None:
        raise InputError("give --month-cap or --no-month-cap, not both")
    path = config or home_folder() / CONFIG_NAME
    table = {
        "id": id or re.sub(r"[^a-z0-9._]+", "-", model.rstrip("/").rpartition("/")[2].lower()),
        **_from_preset(preset.strip().lower(), model.strip(), base_url, api_key_env, host),
        "questions": _one_or_many([_located(spec, path) for spec in questions or []]),
        "private": private or None,
        "samples": samples,
        "schedule": schedule,
        "system_prompt": system_prompt,
        "temperature": _one_or_many(temperature or []),
        "max_tokens": max_tokens,
        "concurrency": concurrency,
        "requests_per_minute": requests_per_minute,
        "input_price": input_price,
        "output_price": output_price,
        "run_cap": run_cap,
        "month_cap": month_cap,
    }
    table = {key: value for key, value in table.items() if value is not None}
    declined = {"api_key_env": api_key_env == "", "month_cap": no_month_cap}
    defaults = load_settings(path).config.defaults if path.exists() else {}
    table |= {key: "" for key, unwanted in declined.items() if unwanted and key in defaults}
    settings = _with_model(path, table)
    added = settings.config.models[-1]
    check_model(added, settings.config.site.month_cap)
    for spec in added.questions:
        load_set(spec, path.parent)
    served_by = _tried(added, table, "Mend the cause, or pass --no-trial.") if trial else None
    if added.service == "openrouter" and not host:
        if served_by:
            table["extra_body"] = _pinned(served_by)
            pinned = added.model_copy(update={"extra_body": table["extra_body"]})
            print(f"Trying again with the host pinned to {one_line(served_by)}.")
            _tried(pinned, table, "Name a host with --host, or pass --host any.")
            print(f"Pinned to {one_line(served_by)}, since hosts differ. To unpin: --host any")
        else:
            print(
                "warning: no host is pinned, so rates can vary with it; see --host", file=sys.stderr
            )
    _save_with_cost(path, table, capped=not no_month_cap)
    elsewhere = f" --config '{config}'" if config else ""
    if not is_free(added):
        print(f"To fit all models to a budget: observatory estimate --budget AMOUNT{elsewhere}")


def _with_model(path: Path, table: dict[str, Any]) -> Settings:
    return Settings(path, parse_config(extended(path, table).removeprefix("\ufeff"), path))


def _save_with_cost(path: Path, table: dict[str, Any], *, capped: bool) -> None:
    # Read again: a download can take minutes, and the file may have been edited meanwhile.
    settings = _with_model(path, table)
    model = settings.config.models[-1]
    forecasts = [forecast(None, probe) for probe in probes_of(settings, model)]
    cap, paid = model.month_cap, any(each.cost for each in forecasts)
    if paid and capped and cap is None:
        cap = table["month_cap"] = first_month_cap(model, forecasts)
    save(path, extended(path, table))
    print(f"Added '{model.id}' to {path}")
    print_monthly_cost(model, forecasts, settings)
    if paid and cap is not None:
        low = cap < firings(model.schedule) * sum(each.cost for each in forecasts)
        effect = ", so some runs are unlikely to start" if low else ""
        print(f"Its month_cap is {money(cap)}{effect}.")
    elif not is_free(model) and settings.config.site.month_cap is None:
        print("warning: no cap limits what it spends in a month", file=sys.stderr)


def _from_preset(
    name: str, model: str, base_url: str | None, key_variable: str | None, host: str | None
) -> dict[str, Any]:
    preset = preset_named(name)
    if preset.protocol != "local" and not (base_url or preset.base_url):
        raise InputError(f"{name} needs --base-url, up to and including the version segment")
    if host and name != "openrouter":
        raise InputError("--host is for openrouter only")
    extra = _pinned(host) if host and host.lower() != "any" else preset.extra_body
    if preset.protocol == "local" and Path(model).expanduser().is_dir():
        model = str(Path(model).expanduser().resolve())
    return {
        "protocol": preset.protocol,
        "service": None if name == preset.protocol else name,
        "base_url": base_url or preset.base_url,
        "model": model,
        "api_key_env": preset.api_key_env if key_variable is None else key_variable or None,
        "extra_body": extra or None,
    }


def _pinned(host: str) -> dict[str, Any]:
    routing = PRESETS["openrouter"].extra_body["provider"]
    return {"provider": {**routing, "only": [host], "allow_fallbacks": False}}


def _one_or_many(values: list[Any]) -> Any:
    return values[0] if len(values) == 1 else values or None


def _located(spec: str, config: Path) -> str:
    """A path is typed relative to the shell's folder, and stored relative to the file's."""
    if not (Path(spec).suffix and Path(spec).is_file()):
        return spec
    file, folder = Path(spec).resolve(), config.parent.resolve()
    return str(file.relative_to(folder) if file.is_relative_to(folder) else file)


def _tried(model: ModelConfig, table: dict[str, Any], remedy: str) -> str | None:
    """The host that answered. Puts a lower limit that it finds in `table`; exits on failure."""
    if not (trial := run_trial(model)):
        print(f"Nothing was added. {remedy}", file=sys.stderr)
        raise typer.Exit(1)
    if trial.cap < table.get("max_tokens", model.max_tokens):
        print(f"max_tokens is set to {trial.cap:,}, since the model takes no more.")
        table["max_tokens"] = trial.cap
    return trial.host


@command.command("try")
def try_model(id: str, config: _ConfigFile = None) -> None:
    """Send a tracked model one request, and show what its server says. Exit 1 if it fails."""
    if not run_trial(load_settings(config).model(id)):
        raise typer.Exit(1)


@command.command()
def rename(old: str, new: str, config: _ConfigFile = None) -> None:
    """Give a model another id. It keeps its line, and its old addresses lead to it."""
    settings = load_settings(config)
    model = settings.model(old)
    if new == model.id:
        raise InputError(f"the model's id is '{new}' already")
    formerly = [each for each in (*model.formerly, model.id) if each != new]
    set_keys(settings.path, model.id, {"id": new, "formerly": formerly})
    print(f"Renamed '{model.id}' to '{new}' in {settings.path}. {_TAKES_EFFECT}")


@command.command()
def retire(
    id: str,
    on: Annotated[str | None, _option("The first day without a run. Default: today.")] = None,
    config: _ConfigFile = None,
) -> None:
    """Stop asking a model. Its record stays, labelled and dated, and it is no longer ranked."""
    settings = load_settings(config)
    model = settings.model(id)
    try:
        day = date.fromisoformat(on.strip()) if on else model.retired or datetime.now(UTC).date()
    except ValueError:
        raise InputError("--on must be a date such as 2031-01-31") from None
    set_keys(settings.path, model.id, {"retired": day})
    print(f"Retired '{model.id}' from {day} in {settings.path}. {_TAKES_EFFECT}")


@command.command("list")
def list_models(config: _ConfigFile = None) -> None:
    """List the tracked models, and whether each one's key is set."""
    settings = load_settings(config)
    rows = [("ID", "PROTOCOL", "MODEL", "QUESTIONS", "SAMPLES", "SCHEDULE (UTC)", "KEY")]
    for model in settings.config.models:
        for spec in model.questions:
            load_set(spec, settings.folder)
        key = model.api_key_env or "-"
        if model.api_key_env and not os.environ.get(key, "").strip():
            key += " (not set)"
        sets, samples = ", ".join(model.questions), str(model.samples)
        schedule = f"retired from {model.retired}" if model.retired else model.schedule
        rows.append((model.id, model.protocol, model.model, sets, samples, schedule, key))
    if settings.config.models:
        print_table(rows)
    else:
        print(f"{settings.path} tracks no model. See: observatory models add --help")


@command.command()
def presets() -> None:
    """List the services that `models add` knows."""
    rows = [("PRESET", "PROTOCOL", "KEY VARIABLE", "BASE URL")]
    for name, preset in PRESETS.items():
        address = preset.base_url or ("-" if preset.protocol == "local" else "give --base-url")
        rows.append((name, preset.protocol, preset.api_key_env or "-", address))
    print_table(rows)
