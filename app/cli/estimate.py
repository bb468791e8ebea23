"""`observatory estimate`: the calls, tokens and money that the configuration commits to."""

import re
from datetime import UTC, datetime
from math import inf
from pathlib import Path
from typing import Annotated

import typer

from app.cli.costs import DAYS, firings, price_line, record_if_any
from app.cli.estimate_plans import show_plans
from app.domain.errors import InputError
from app.formats.words.wording import money
from app.pipeline.probe.forecast import USUAL_REPLY_TOKENS, Forecast, forecast
from app.pipeline.probe.runs import probes_of
from app.providers import worst_case_cost
from app.providers.costs import caps_reasoning
from app.providers.prices import lacks_prices, prices_of
from app.settings import Settings, load_settings

command = typer.Typer(add_completion=False)

#: A comma must part thousands, since "1,50" and "1.500,00" would be misread.
_AMOUNT = re.compile(r"\$?\s*((?:\d{1,3}(?:,\d{3}){1,3}|\d{1,12})(?:\.\d+)?|\.\d+)")


@command.command()
def estimate(
    model: Annotated[str | None, typer.Option(help="One model's id. Default: all.")] = None,
    budget: Annotated[
        str | None,
        typer.Option(metavar="AMOUNT", help="Offer plans that cost no more than this a month."),
    ] = None,
    reply_tokens: Annotated[
        int | None,
        typer.Option(
            min=1,
            help="The tokens to assume in a reply, reasoning included. "
            f"Default: as in the stored runs, or else {USUAL_REPLY_TOKENS}.",
        ),
    ] = None,
    config: Annotated[Path | None, typer.Option(help="The file, if not the home's.")] = None,
) -> None:
    """Estimate calls, tokens and cost, or plan for a budget. Nothing is sent.

    With --budget, exit 1 if no plan fits.
    """
    amount = None if budget is None else _amount(budget)
    settings, today = load_settings(config), datetime.now(UTC).date()
    tracked = [each for each in settings.config.models if not each.is_retired(today)]
    models = [settings.model(model)] if model else tracked
    if not models:
        print(f"{settings.path} tracks no model, so it costs nothing. See: observatory models add")
        return
    probes = [probes_of(settings, each) for each in models]
    with record_if_any() as record:
        counts, assumed = (None, reply_tokens) if reply_tokens else (record, USUAL_REPLY_TOKENS)
        forecasts = [[forecast(counts, probe, assumed) for probe in each] for each in probes]
        if amount is not None:
            every = [one for each in forecasts for one in each]
            raise typer.Exit(int(not show_plans(amount, every, record, settings)))
    _show_costs(forecasts, settings)


def _amount(typed: str) -> float:
    found = _AMOUNT.fullmatch(typed.strip())
    if not found or not (amount := float(found[1].replace(",", ""))):
        raise InputError("--budget must be an amount above 0, such as 120 or 1,500.50")
    return amount


def _show_costs(forecasts: list[list[Forecast]], settings: Settings) -> None:
    calls, likely, most = map(sum, zip(*(_show(each, settings) for each in forecasts), strict=True))
    if len(forecasts) > 1:
        unpriced = sum(lacks_prices(each[0].probe.target.config) for each in forecasts)
        print(
            f"All models, next {DAYS} days: {calls:,} calls, cost about {money(likely)}, "
            + _at_most(most)
            + (f", leaving out {unpriced} without prices" if unpriced else "")
        )
    if (cap := settings.config.site.month_cap) is not None:
        effect = ": some runs are unlikely to start" if cap < likely else ""
        print(f"The site's month_cap is {money(cap)}{effect}.")
    print(
        "'At most' has every reply reach max_tokens. Costs leave out retries and the calls that\n"
        "confirm a change. For schedules that fit a month's money, add --budget AMOUNT."
    )


def _show(forecasts: list[Forecast], settings: Settings) -> tuple[int, float, float]:
    """Print one model's series. Returns its calls, likely cost and highest cost over the period."""
    model = forecasts[0].probe.target.config
    calls, likely = sum(each.calls for each in forecasts), sum(each.cost for each in forecasts)
    sent = sum(each.calls * each.use.sent for each in forecasts)
    received = sum(each.calls * each.use.received for each in forecasts)
    # A run is one set at one temperature, and that is what `run_cap` limits.
    worst = [
        model.samples * sum(worst_case_cost(model, q) for q in each.probe.question_set.questions)
        for each in forecasts
    ]
    times, heats = firings(model.schedule), len(model.targets())
    month = times * sum(worst) if times else 0

    temperatures = f" x {heats} temperatures" if heats > 1 else ""
    questions = calls // model.samples // heats
    print(f"{model.id}: {questions:,} questions x {model.samples} samples{temperatures}")
    print(f"  prices: {price_line(model, settings)}")
    stored = sum(each.use.replies for each in forecasts)
    basis = [f"from {stored:,} stored replies"] if stored else []
    basis += [] if all(each.use.replies for each in forecasts) else ["assumed (--reply-tokens)"]
    print(f"  tokens in a reply: {received / calls:,.0f}, {', and partly '.join(basis)}")
    for title, n in (("once", 1), (f"next {DAYS} days, {times:,} times", times)):
        line = f"  {title}: {n * calls:,} calls, about {n * sent:,.0f} tokens in"
        line += f" and {n * received:,.0f} out"
        if prices_of(model):
            line += f"; cost about {money(n * likely)}, {_at_most(n and n * sum(worst))}"
        print(line)
    if not caps_reasoning(model):
        print("  max_tokens does not limit this model's reasoning: only a spending cap limits cost")
    for name, cap, usual, most in (
        ("run_cap", model.run_cap, max(each.cost for each in forecasts), max(worst)),
        ("month_cap", model.month_cap, times * likely, month),
    ):
        if cap is not None and cap < usual:
            print(f"  {name} is {money(cap)}, under {money(usual)}: runs will be lost to it")
        elif cap is not None and cap < most:
            under = f", under {money(most)}" if most < inf else ""
            print(f"  {name} is {money(cap)}{under}: long replies could reach it")
    print()
    return times * calls, times * likely, month


def _at_most(amount: float) -> str:
    return f"at most {money(amount)}" if amount < inf else "with no upper limit"
