import re

import pytest

from app.cli.estimate_plans import show_plans
from app.domain import faults
from app.domain.errors import InputError
from app.domain.health import State
from app.pipeline.probe.forecast import forecast
from app.pipeline.probe.scheduling import start_due_run
from app.settings import load_settings
from app.store.record.releases import database_time
from app.store.work.status import read_status
from tests.support.jobs import (
    bring_slot_forward,
    configure,
    count,
    one,
    rows,
    settle,
    start_all,
    table,
    workers,
)
from tests.support.model_server import ANSWER, REFUSAL

#: A token of output costs 1, and input is free.
PRICES = {"input_price": 0, "output_price": 1_000_000, "max_tokens": 40}


def run_all(engine, probes, number=1):
    opened = start_all(engine, probes)
    with workers(engine, number):
        settle(engine)
    return opened


def tracked(engine):
    with engine.connect() as connection:
        return read_status(connection).tracked


def spent(engine):
    return one(engine, "SELECT sum(amount) FROM spending")


def lengthy(words):
    return lambda request: f"{ANSWER} {request.prompt}" + " so" * words


@pytest.mark.parametrize(
    ("keys", "site", "reason"),
    [
        ({"run_cap": 400}, "", faults.RUN_CAP_TOO_LOW),
        ({"month_cap": 400}, "", faults.MONTH_CAP_TOO_LOW),
        ({}, "[site]\nmonth_cap = 400", faults.SITE_CAP_TOO_LOW),
    ],
)
def test_a_run_that_its_cap_is_unlikely_to_pay_for_does_not_start(
    keys, site, reason, engine, home, server, caplog
):
    probes = configure(engine, home, table(server, **keys, **PRICES), site)
    bring_slot_forward(engine)
    with engine.begin() as connection:
        run = start_due_run(connection, *probes.popitem(), database_time(connection))
    assert run.stop_reason == reason
    assert "needs at least 1,920.00, and its cap has 400.00 left" in caplog.text
    assert [count(engine, name) for name in ("pgqueuer", "replies", "runs WHERE due")] == [0, 0, 0]
    [series] = tracked(engine)
    assert (series.health.state, series.last_run) == (State.STOPPED, None)
    assert "did not start" in series.health.reason and "Raise" in series.health.remedy
    assert "spending cap" in one(engine, "SELECT text FROM annotations")


def test_runs_of_one_slot_do_not_share_out_a_cap_that_pays_for_one(engine, home, server):
    tables = (table(server, name, samples=1, **PRICES) for name in ("acme", "beta"))
    free = table(server, "free", samples=1, service="vllm")
    opened = run_all(engine, configure(engine, home, *tables, free, "[site]\nmonth_cap = 1000"))
    assert [run.stop_reason for run in opened] == [None, faults.SITE_CAP_TOO_LOW, None]
    assert rows(engine, "SELECT observed FROM editions") == [(24,), (24,)]


def test_a_month_cap_goes_by_stored_counts_and_all_series_but_not_last_month(engine, home, server):
    limits = {"samples": 1, "temperature": [0, 1], **PRICES}
    run_all(engine, configure(engine, home, table(server, **limits)))
    both = spent(engine)
    assert both < 24 * 40 * 1.5
    probes = configure(engine, home, table(server, month_cap=1.6 * both, **limits))
    assert [run.stop_reason for run in run_all(engine, probes)] == [None, faults.MONTH_CAP_TOO_LOW]
    rows(engine, "UPDATE spending SET month = month - interval '1 month'")
    assert [run.stop_reason for run in start_all(engine, probes)] == [None, None]


def test_a_cap_holds_across_workers_when_replies_turn_out_long(engine, home, server):
    server.behaviour, server.latency = lengthy(900), 0.02
    prices = PRICES | {"max_tokens": 1000}
    run_all(engine, configure(engine, home, table(server, **prices), "[site]\nmonth_cap = 9999"), 2)
    assert 9999 - 1000 < spent(engine) <= 9999
    assert count(engine, "replies WHERE attempts > 0") == server.count
    assert (count(engine, "replies"), count(engine, "reservations")) == (48, 0)
    assert tracked(engine)[0].stop_reason == faults.SITE_CAP


def test_a_first_run_gives_up_once_its_replies_show_that_no_rate_is_in_reach(engine, home, server):
    server.behaviour = lengthy(900)
    limits = {"samples": 20, "run_cap": 100_000, "concurrency": 2, "max_tokens": 1000}
    probes = configure(engine, home, table(server, **PRICES | limits))
    run_all(engine, probes)
    assert 20 <= server.count < 40
    assert tracked(engine)[0].stop_reason == faults.RUN_CAP_TOO_LOW
    assert "stopped early" in tracked(engine)[0].health.reason
    assert start_all(engine, probes)[0].stop_reason == faults.RUN_CAP_TOO_LOW


def test_a_confirmation_that_the_month_cannot_pay_for_is_skipped(engine, home, server):
    run_all(engine, configure(engine, home, table(server, **PRICES), classes=12))
    cap = 2 * spent(engine) + 50
    server.behaviour = lambda request: REFUSAL
    run_all(engine, configure(engine, home, table(server, month_cap=cap, **PRICES), classes=12))
    assert server.count == 2 * 96
    skipped = one(engine, "SELECT stop_reason FROM runs WHERE confirms IS NOT NULL")
    assert skipped == faults.MONTH_CAP_TOO_LOW
    assert rows(engine, "SELECT confirmed_by FROM changes") == [(None,)]


@pytest.mark.parametrize("cap", ["[site]\nmonth_cap = 5", "[defaults]\nrun_cap = 5"])
def test_a_cap_is_refused_if_a_models_cost_cannot_be_counted(cap, engine, home, server):
    with pytest.raises(InputError, match="'acme': a spending cap needs input_price"):
        configure(engine, home, table(server), cap)


def test_a_plan_goes_by_stored_token_counts_and_flip_rates(engine, home, server, capsys):
    def planned():
        [probe] = probes.values()
        with engine.connect() as connection:
            likely = forecast(connection, probe)
            assert show_plans(1e6, [likely], connection, load_settings())
        return likely, capsys.readouterr().out

    server.behaviour = lambda request: REFUSAL if "1800" in request.prompt else ANSWER
    probes = configure(engine, home, table(server, **PRICES))
    assert "16.0% assumed" in planned()[1]
    run_all(engine, probes)
    likely, output = planned()
    assert likely.cost == pytest.approx(spent(engine))
    # No reply flipped, so only the prior is left.
    assert 0 < float(re.search(r"([\d.]+)% stored", output)[1]) < 6
