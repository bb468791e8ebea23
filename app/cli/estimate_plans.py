"""`observatory estimate --budget`: the plans that fit, and how to adopt one."""

from collections.abc import Sequence

from sqlalchemy import Connection

from app.cli.costs import price_line
from app.cli.tables import print_table
from app.domain.errors import InputError
from app.formats.words.wording import listed, money, one_line, percent
from app.pipeline.probe.forecast import Forecast, past_series
from app.pipeline.probe.plans import (
    CADENCES,
    Plan,
    category_design,
    plan_of,
    plans_within,
    reach_of,
)
from app.providers.prices import is_free, lacks_prices
from app.settings import ModelConfig, Settings, keys_set_by_models
from app.stats.sensitivity import BASELINE_RUNS, Behaviour, behaviour_in
from app.store.work.usage import recent_tallies


def show_plans(
    budget: float, forecasts: Sequence[Forecast], record: Connection | None, settings: Settings
) -> bool:
    """False if no plan fits."""
    models = {each.probe.target.config.id: each.probe.target.config for each in forecasts}
    if unpriced := [key for key, model in models.items() if lacks_prices(model)]:
        raise InputError(
            f"a budget needs input_price and output_price for {listed(unpriced)}, which "
            "genai-prices does not list. Give 0 for both if a model is free"
        )
    paid = [each for each in forecasts if each.sample_cost]
    if not paid:
        print("No tracked model costs anything. Add those that you mean to pay for, and ask again.")
        return True
    stored = [
        behaviour_in(recent_tallies(record, past_series(record, each.probe)) if record else [])
        for each in paid
    ]
    _show_basis(paid, stored, settings)
    if free := [key for key, model in models.items() if is_free(model)]:
        print(f"Free, and so left out: {listed(free)}.\n")
    plans = plans_within(budget, paid)
    if not plans:
        least = plan_of(paid, CADENCES[-1], 1).most_cost
        print(
            f"No plan fits {money(budget)} a month. One run a month of one sample needs "
            f"{money(least)}, with a confirmation.\nTrack fewer models, or ask a smaller set."
        )
        return False
    series = [(each, known or Behaviour()) for each, known in zip(paid, stored, strict=True)]
    _show_table(budget, plans, series)
    _show_adoption(budget, plans, paid, settings)
    return True


def _show_basis(
    paid: Sequence[Forecast], stored: Sequence[Behaviour | None], settings: Settings
) -> None:
    rows = [("MODEL", "SET", "ONE SAMPLE", "REPLY TOKENS", "FLIP RATE", "PRICES")]
    for each, behaviour in zip(paid, stored, strict=True):
        model, flips = each.probe.target.config, percent((behaviour or Behaviour()).flip_rate)
        tokens = f"{each.use.received:,.0f} {'stored' if each.use.replies else 'assumed'}"
        flips += " stored" if behaviour else " assumed"
        name, prices = each.probe.question_set.name, price_line(model, settings)
        rows.append((model.id, name, money(each.sample_cost), tokens, flips, prices))
    print_table(rows, "<<>>>")
    print()


def _show_table(
    budget: float, plans: list[Plan], series: Sequence[tuple[Forecast, Behaviour]]
) -> None:
    print(f"Plans for {money(budget)} a month, and the smallest change that each would catch:\n")
    rows: list[tuple[str, ...]] = [
        (
            "PLAN",
            "SCHEDULE",
            "SAMPLES",
            "COST",
            "BUSIEST",
            "SET",
            "WITHIN",
            "OVERALL",
            "IN A CATEGORY",
        )
    ]
    for plan in plans:
        costs = (money(plan.usual_cost), money(plan.most_cost))
        lead: tuple[str, ...] = (
            plan.cadence.name,
            plan.cadence.schedule,
            str(plan.samples),
            *costs,
        )
        for reach in reach_of(plan, series):
            days = f"{reach.days} day{'s' * (reach.days > 1)}"
            sizes = (f"{n} points" if n else "-" for n in (reach.overall, reach.in_category))
            rows.append((*lead, reach.set_name, days, *sizes))
            lead = ("",) * len(lead)
    print_table(rows, "<<>>><>>>")
    designs = {each.probe.question_set.name: category_design(each, 1) for each, _ in series}
    sized = [f"{d.questions} questions in {one_line(name)}" for name, d in designs.items() if d]
    print(
        "\nCOST is for the average month. BUSIEST is for the month with most runs, and one "
        "confirmation.\nA change is a lasting move in the declined rate, caught nine times in ten "
        f"in any of these models\nonce it has had {BASELINE_RUNS} runs. A dash means that none is."
        + (f" A category is one of middle size: {listed(sized)}." if sized else "")
    )
    if not all(each.use.replies for each, _ in series):
        print("Models that reason can use several times the tokens assumed: ask again after a run.")


def _show_adoption(
    budget: float, plans: list[Plan], paid: Sequence[Forecast], settings: Settings
) -> None:
    """The example is the most frequent plan that has two samples, which show how replies vary."""
    plan = next((plan for plan in plans if plan.samples > 1), plans[0])
    print(f"\nFor the plan '{plan.cadence.name}', set these keys in {settings.path}:\n")
    print(f'[defaults]\nschedule = "{plan.cadence.schedule}"\nsamples = {plan.samples}\n')
    by_model: dict[str, list[Forecast]] = {}
    for each in paid:
        by_model.setdefault(each.probe.target.config.id, []).append(each)
    notes = []
    # A budget for one model is no cap for the others.
    if {
        model.id for model in settings.config.models if not is_free(model) and not model.retired
    } <= by_model.keys():
        print(f"[site]\nmonth_cap = {budget:.12g}\n")
    else:
        notes.append("[defaults] would reach the other models too: use this one's table instead.")
    own = keys_set_by_models(settings.path)
    if fixed := [key for key in by_model if own[key] & {"schedule", "samples"}]:
        notes.append(
            f"Remove any schedule or samples from {listed(fixed)}, or it overrules the plan."
        )
    for group in by_model.values():
        notes += _low_caps(group[0].probe.target.config, group, plan)
    for note in notes:
        print(note)


def _low_caps(model: ModelConfig, forecasts: Sequence[Forecast], plan: Plan) -> list[str]:
    run = plan.samples * max(each.sample_cost for each in forecasts)
    month = plan_of(forecasts, plan.cadence, plan.samples).most_cost
    caps = (("run_cap", model.run_cap, run), ("month_cap", model.month_cap, month))
    return [
        f"Raise {name} of {model.id} from {money(cap)} to over {money(need)}."
        for name, cap, need in caps
        if cap is not None and cap < need
    ]
