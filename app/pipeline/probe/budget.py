"""Spending caps. A run needs money for its likely cost, and a request for its worst case."""

import logging
from collections.abc import Sequence
from enum import StrEnum
from math import sqrt
from statistics import fmean, stdev
from typing import NamedTuple
from uuid import UUID

from sqlalchemy import Connection

from app.domain import faults
from app.domain.questions import QuestionSet
from app.domain.runs import Run, RunState
from app.formats.words.wording import money
from app.pipeline.probe.forecast import Forecast, forecast
from app.pipeline.probe.runs import Probe, target_of
from app.providers.costs import Meter, Price
from app.providers.prices import is_free
from app.settings import Target
from app.store.record import catalogue
from app.store.work import probing, queue, spending

#: After so many replies, a run is stopped if their cost shows that it cannot reach a rate.
PILOT_REPLIES = 20
#: A model with no stored reply is taken to be brief, or a guess could keep it from ever running.
_BRIEF_REPLY_TOKENS = 200
#: The share of its replies that a run needs for a rate.
_ENOUGH = 0.9
_log = logging.getLogger(__name__)


class Cap(StrEnum):
    """The values are published as a run's stop reason."""

    RUN = faults.RUN_CAP
    MONTH = faults.MONTH_CAP
    SITE = faults.SITE_CAP


_TOO_LOW = {
    Cap.RUN: faults.RUN_CAP_TOO_LOW,
    Cap.MONTH: faults.MONTH_CAP_TOO_LOW,
    Cap.SITE: faults.SITE_CAP_TOO_LOW,
}


class _Room(NamedTuple):
    cap: Cap
    #: The cap, less what has been spent.
    left: float
    reserved: float


def is_capped(target: Target) -> bool:
    caps = (target.config.run_cap, target.config.month_cap, target.site_cap)
    return caps != (None, None, None) and not is_free(target.config)


def _lock(connection: Connection, target: Target) -> None:
    spending.lock_budget(connection, target.config.id, whole_site=target.site_cap is not None)


def _rooms(target: Target, balances: spending.Balances) -> list[_Room]:
    limits = (target.config.run_cap, target.config.month_cap, target.site_cap)
    return [
        _Room(cap, limit - balance.spent, balance.reserved)
        for cap, limit, balance in zip(Cap, limits, balances, strict=True)
        if limit is not None
    ]


def reserve(
    connection: Connection,
    reservation: UUID,
    process: UUID,
    run_id: int,
    target: Target,
    price: Price,
) -> float | Cap | None:
    """The amount reserved; None if there may be room once others have settled; else the cap.

    When the full price no longer fits, a call gets all that is left, and so runs alone.
    """
    _lock(connection, target)
    # An earlier try may have been committed without our hearing of it.
    spending.release(connection, [reservation])
    rooms = _rooms(target, spending.balances(connection, run_id, target.config.id))
    if reached := next((room.cap for room in rooms if room.left < price.least), None):
        return reached
    amount = min(price.most, *(room.left for room in rooms))
    if any(room.reserved + amount > room.left for room in rooms):
        return None
    spending.reserve(connection, reservation, process, run_id, amount)
    return amount


def why_not_start(connection: Connection, run: Run) -> str | None:
    """The reason, if a cap is unlikely to pay for the run: part of one would be wasted.

    Runs that are under way have the first claim on a cap that they share with it.
    """
    target = target_of(run)
    if not is_capped(target):
        return None
    _lock(connection, target)
    likely = _forecast_of(connection, run)
    need = likely.cost
    if likely.use.replies:
        # The last of a cap is never spent, which tells where a run is small.
        least = Meter(target.config).price(likely.probe.question_set.questions[0]).least
        need = max(need, _ENOUGH * need + least)
    claims = _claims(connection, run)
    for cap, left, _ in _rooms(target, spending.balances(connection, run.id, target.config.id)):
        if need > left - claims[cap]:
            _log.warning(
                "Run %d of %s needs %s %s, and its cap has %s left, so it does not start",
                *(run.id, target.config.id, "about" if likely.use.replies else "at least"),
                *(money(need), money(max(left - claims[cap], 0))),
            )
            return _TOO_LOW[cap]
    return None


def why_give_up(connection: Connection, run: Run, costs: Sequence[float]) -> str | None:
    """The reason, if the `costs` of its first replies show that a cap will leave it no rate."""
    target = target_of(run)
    least = fmean(costs) - 2 * stdev(costs) / sqrt(len(costs))
    balances = spending.balances(connection, run.id, target.config.id)
    need = _ENOUGH * run.planned * least - balances.run.spent
    return next((_TOO_LOW[room.cap] for room in _rooms(target, balances) if need > room.left), None)


def _forecast_of(connection: Connection, run: Run) -> Forecast:
    series = catalogue.get_series(connection, run.series_id)
    questions = tuple(catalogue.questions_of(connection, series.set_id))
    target = target_of(run)
    # An edit of `samples` reaches an open run's target, but not its size.
    config = target.config.model_copy(update={"samples": run.planned // len(questions)})
    asked = QuestionSet(series.set_name, series.set_version, questions)
    probe = Probe(target.model_copy(update={"config": config}), asked)
    return forecast(connection, probe, _BRIEF_REPLY_TOKENS)


def _claims(connection: Connection, run: Run) -> dict[Cap, float]:
    """What the other runs in the queue are still likely to spend, under each of this one's caps."""
    target, claims = target_of(run), dict.fromkeys(Cap, 0.0)
    queued = queue.runs_with_jobs(connection)
    for other in probing.unfinished(connection):
        if other.state is not RunState.ASKING or other.id not in queued or other.stop_reason:
            continue
        model_id = target_of(other).config.id
        if model_id == target.config.id or target.site_cap is not None:
            spent = spending.balances(connection, other.id, model_id).run.spent
            rest = max(_forecast_of(connection, other).cost - spent, 0)
            claims[Cap.SITE] += rest
            claims[Cap.MONTH] += rest if model_id == target.config.id else 0
    return claims
