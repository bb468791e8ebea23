"""Runs that share an account, or the last of a budget."""

import pytest

from app.domain.faults import RUN_CAP
from tests.jobs.test_workers import run_all
from tests.support.jobs import configure, count, one, rows, start_all, table, until, workers
from tests.support.model_server import ANSWER, HANG, Response, error

PRICES = {"input_price": 0, "output_price": 1_000_000}


@pytest.mark.parametrize(
    ("fault", "seats"),
    [(error(429, retry_after=200), 4), (error(503, retry_after=0.01), 1), (HANG, 4)],
)
def test_a_model_in_trouble_gives_way_to_the_others_on_its_key(engine, home, server, fault, seats):
    server.behaviour = lambda request: fault if request.json["model"] == "ailing-1" else ANSWER
    shared = {"concurrency": seats, "samples": 1, "max_attempts": 100}
    tables = table(server, "ailing", timeout=0.5, **shared), table(server, **shared)
    ailing, well = start_all(engine, configure(engine, home, *tables))
    with workers(engine):
        until(lambda: count(engine, f"replies WHERE run_id = {well.id}") == 24, seconds=60)
    assert count(engine, f"replies WHERE run_id = {ailing.id}") == 0
    assert server.most_in_flight <= seats + (fault is HANG) * seats


def test_a_model_that_recovers_finishes_its_run(engine, home, server):
    server.behaviour = lambda r: error(429, retry_after=0.05) if r.number < 12 else ANSWER
    shared = {"concurrency": 4, "samples": 1, "max_attempts": 20}
    run_all(
        engine, configure(engine, home, table(server, "slow", **shared), table(server, **shared))
    )
    assert rows(engine, "SELECT observed FROM editions") == [(24,), (24,)]
    assert server.count == 48 + 12 and server.most_in_flight <= 4


def test_a_run_proceeds_under_a_spending_cap_below_one_full_call(engine, home, server):
    run_all(
        engine, configure(engine, home, table(server, samples=1, run_cap=3000, **PRICES), classes=2)
    )
    assert rows(engine, "SELECT observed, planned FROM editions") == [(8, 8)]
    assert max(request.json["max_tokens"] for request in server.requests) == 3000


def test_a_spending_cap_holds_where_reasoning_is_not_capped(engine, home, server):
    usage = {"completion_tokens": 10, "completion_tokens_details": {"reasoning_tokens": 4990}}
    choices = [{"message": {"content": ANSWER}, "finish_reason": "stop"}]
    server.behaviour = lambda request: Response({"choices": choices, "usage": usage})
    limits = {"service": "xai", "max_tokens": 100, "run_cap": 32_000}
    run_all(engine, configure(engine, home, table(server, **limits, **PRICES)))
    assert one(engine, "SELECT sum(amount) FROM spending") == pytest.approx(5000 * server.count)
    assert (server.count, one(engine, "SELECT stop_reason FROM runs")) == (5, RUN_CAP)
