"""`observatory estimate`: the calls, tokens and money that the configuration commits to."""

from datetime import UTC, datetime, timedelta
from itertools import takewhile
from math import inf
from pathlib import Path
from typing import Annotated

import typer

from app.domain.cron import slots
from app.providers import cost_of, usual_input_tokens, worst_case_cost
from app.providers.costs import caps_reasoning
from app.questions import load_set
from app.settings import ModelConfig, load_settings

command = typer.Typer(add_completion=False)

_DAYS = 30


@command.command()
def estimate(
    model: Annotated[str | None, typer.Option(help="One model's id. Default: all.")] = None,
    reply_tokens: Annotated[
        int, typer.Option(min=1, help="The tokens to assume in a reply, reasoning included.")
    ] = 500,
    config: Annotated[Path | None, typer.Option(help="The file, if not the home's.")] = None,
) -> None:
    """Estimate calls, tokens and cost from your own prices. Nothing is sent."""
    settings = load_settings(config)
    models = [settings.model(model)] if model else settings.config.models
    if not models:
        print(f"{settings.path} tracks no model, so it costs nothing.")
        return
    months = [_show(each, settings.folder, reply_tokens) for each in models]
    if len(models) > 1:
        calls, likely, most = map(sum, zip(*months, strict=True))
        unpriced = sum(each.input_price is None and each.protocol != "local" for each in models)
        print(
            f"All models, next {_DAYS} days: {calls:,} calls, cost about {_money(likely)}, "
            + _at_most(most)
            + (f", leaving out {unpriced} without prices" if unpriced else "")
        )
    print(
        f"'About' assumes 4 bytes a token and {reply_tokens:,} tokens a reply (--reply-tokens).\n"
        "'At most' has every reply reach max_tokens. Costs are in the currency of your prices,\n"
        "and leave out retries and the calls that confirm a change."
    )


def _show(model: ModelConfig, folder: Path, reply_tokens: int) -> tuple[int, float, float]:
    """Print one model. Returns its calls, likely cost and highest cost over the period."""
    sets = [load_set(spec, folder).questions for spec in model.questions]
    questions = [question for found in sets for question in found]
    targets = model.targets()
    repeats = model.samples * len(targets)
    calls = len(questions) * repeats
    sent = repeats * sum(usual_input_tokens(model, question) for question in questions)
    capped = caps_reasoning(model)
    received = calls * (min(reply_tokens, model.max_tokens) if capped else reply_tokens)
    likely = cost_of(model, sent, received)
    # A run is one set at one temperature, and that is what `run_cap` limits.
    runs = [model.samples * sum(worst_case_cost(model, q) for q in found) for found in sets]
    most = sum(runs) * len(targets)
    times = _firings(model.schedule, datetime.now(UTC))

    temperatures = f" x {len(targets)} temperatures" if len(targets) > 1 else ""
    print(f"{model.id}: {len(questions):,} questions x {model.samples} samples{temperatures}")
    for title, n in (("once", 1), (f"next {_DAYS} days, {times:,} times", times)):
        line = (
            f"  {title}: {n * calls:,} calls, about {n * sent:,} tokens in and {n * received:,} out"
        )
        if likely is not None:
            line += f"; cost about {_money(n * likely)}, {_at_most(n and n * most)}"
        print(line)
    if likely is None and model.protocol != "local":
        print("  for a cost, set input_price and output_price (per million tokens)")
    if not capped:
        print("  max_tokens does not limit this model's reasoning: only a spending cap limits cost")
    month = times * most if times else 0
    for name, cap, need in (
        ("run_cap", model.run_cap, max(runs)),
        ("month_cap", model.month_cap, month),
    ):
        if cap is not None and cap < need:
            under = f", under {_money(need)}" if need < inf else ""
            print(f"  {name} is {_money(cap)}{under}: it may stop a run part-way")
    print()
    return times * calls, times * (likely or 0), month


def _firings(schedule: str, start: datetime) -> int:
    end = start + timedelta(days=_DAYS)
    return sum(1 for _ in takewhile(lambda slot: slot < end, slots(schedule, start)))


def _at_most(amount: float) -> str:
    return f"at most {_money(amount)}" if amount < inf else "with no upper limit"


def _money(amount: float) -> str:
    return f"{amount:.4f}" if 0 < amount < 0.1 else f"{amount:,.2f}"
