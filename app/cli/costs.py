"""What `estimate` and `models add` both say of a model's cost."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from itertools import takewhile
from math import ceil, floor, log10

from sqlalchemy import Connection

from app.domain.cron import slots
from app.formats.words.wording import money
from app.pipeline.probe.forecast import Forecast
from app.providers.prices import is_free, list_edition, prices_of
from app.settings import ModelConfig, Settings, database_url, home_folder
from app.store.db.cluster import Cluster
from app.store.db.database import open_database

DAYS = 30
#: A first cap leaves room for replies this much longer than was assumed.
_HEADROOM = 1.5


@contextmanager
def record_if_any() -> Iterator[Connection | None]:
    """An estimate is no reason to create a database."""
    if not (database_url() or Cluster(home_folder() / "postgres").data.exists()):
        yield None
        return
    with open_database() as engine, engine.connect() as connection:
        yield connection


def firings(schedule: str) -> int:
    """In the next `DAYS` days."""
    now = datetime.now(UTC)
    end = now + timedelta(days=DAYS)
    return sum(1 for _ in takewhile(lambda slot: slot < end, slots(schedule, now)))


def price_line(model: ModelConfig, settings: Settings) -> str:
    """The prices, with their source and date."""
    prices = prices_of(model)
    if prices is None and is_free(model):
        return "free, on your own machine"
    if prices is None:
        return "not in genai-prices: for a cost, set input_price and output_price"
    amounts = f"{prices.input:g} in and {prices.output:g} out for a million tokens"
    if prices.listed_as:
        listed = f"{prices.listed_as} on {datetime.now(UTC):%Y-%m-%d}"
        return f"US dollars, {amounts}: {listed} ({list_edition()})"
    saved = datetime.fromtimestamp(settings.path.stat().st_mtime, UTC)
    return f"{amounts}: your own ({settings.path.name}, saved {saved:%Y-%m-%d})"


def first_month_cap(model: ModelConfig, forecasts: Sequence[Forecast]) -> float:
    """Enough for a busy month and a confirmation, with headroom, as a round number."""
    # A calendar month can hold a 31st day or a fifth Monday.
    times = firings(model.schedule) + 1
    need = _HEADROOM * (times + 1) * sum(each.cost for each in forecasts)
    digits = 1 - floor(log10(need))
    return round(ceil(need * 10.0**digits) / 10.0**digits, digits)


def print_monthly_cost(
    model: ModelConfig, forecasts: Sequence[Forecast], settings: Settings
) -> None:
    print(f"Prices: {price_line(model, settings)}.")
    if cost := sum(each.cost for each in forecasts):
        times, calls = firings(model.schedule), sum(each.calls for each in forecasts)
        print(
            f"It will cost about {money(times * cost)} a month: {times:,} x {calls:,} calls, "
            f"at {forecasts[0].use.received:,.0f} tokens a reply."
        )
