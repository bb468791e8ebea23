"""Workers in threads, on a real database and a real server."""

from datetime import timedelta

import pytest

from app.domain.faults import TOO_OLD
from app.pipeline.probe.advancing import publish_finished
from app.providers import plan
from app.store.work.status import Role, read_status
from jobs.probe import probe_now
from tests.support import record
from tests.support.jobs import configure, count, one, rows, settle, start_all, table, until, workers
from tests.support.model_server import ANSWER, HANG, error

#: A token of output costs 1, and input is free.
PRICES = {"input_price": 0, "output_price": 1_000_000, "max_tokens": 40}
REPLY_COST = len(ANSWER.split())


def run_all(engine, probes, number=1):
    opened = start_all(engine, probes)
    with workers(engine, number):
        settle(engine)
    return opened


def status_of(engine):
    with engine.connect() as connection:
        return read_status(connection)


def test_prompts_go_out_in_the_runs_seeded_order_and_the_queue_is_left_empty(engine, home, server):
    probes = configure(engine, home, table(server, concurrency=1, samples=1))
    [run] = run_all(engine, probes)
    [probe] = probes.values()
    questions = sorted(probe.question_set.questions, key=lambda question: question.id)
    asked = [request.prompt for request in server.requests]
    assert asked == [question.prompt for question, _ in plan(questions, 1, run.seed)]
    assert rows(engine, "SELECT observed, complete FROM editions") == [(24, True)]
    for leftover in ("pgqueuer", "pgqueuer_log", "seats", "heartbeats"):
        assert count(engine, leftover) == 0


def test_workers_share_a_run_within_the_accounts_concurrency(engine, home, server, monkeypatch):
    server.latency = 0.5
    monkeypatch.setenv("SHARED", "key")
    shared = {"api_key_env": "SHARED", "samples": 3}
    tables = table(server, concurrency=6, **shared), table(server, "beta", concurrency=6, **shared)
    start_all(engine, configure(engine, home, *tables))
    with workers(engine, 3):
        until(lambda: one(engine, "SELECT count(DISTINCT queue_manager_id) FROM pgqueuer") > 1)
        server.latency = 0.03
        settle(engine)
    assert 2 < server.most_in_flight <= 6
    assert server.count == count(engine, "replies") == 144


def test_requests_per_minute_hold_across_workers_and_count_retries(engine, home, server):
    server.behaviour = lambda request: ANSWER if request.repeat else error(429)
    probes = configure(engine, home, table(server, samples=1, requests_per_minute=1800))
    began = status_of(engine).now
    run_all(engine, probes, 2)
    assert server.count == 48
    # A floor that the limit sets, which no load on the machine can break.
    assert one(engine, "SELECT max(asked_at) FROM replies") - began >= timedelta(seconds=47 / 30)


def test_a_slow_pace_is_not_booked_far_ahead(engine, home, server):
    start_all(engine, configure(engine, home, table(server, requests_per_minute=0.1)))
    with workers(engine):
        until(lambda: count(engine, "replies"))
    assert server.count == 1
    assert one(engine, "SELECT next_request_at - now() FROM accounts") <= timedelta(minutes=20)


def test_a_dead_key_stops_its_run_and_no_other(engine, home, server):
    server.behaviour = lambda r: error(401) if r.json["model"] == "dead-1" else ANSWER
    run_all(engine, configure(engine, home, table(server, "dead", samples=10), table(server)), 2)
    acme, dead = status_of(engine).tracked
    assert acme.stop_reason is None
    assert "key was not accepted" in dead.stop_reason
    assert server.count < 48 + 60
    published = "SELECT planned, observed, complete FROM editions ORDER BY planned"
    assert rows(engine, published) == [(48, 48, True), (240, 0, False)]
    assert count(engine, "replies") == 288


def test_a_model_that_cannot_be_set_up_waits_and_is_dated_when_asked(engine, home, server):
    [run] = start_all(engine, configure(engine, home, table(server, api_key_env="UNSET_KEY")))
    rows(engine, "UPDATE runs SET observed_at = observed_at - interval '3 days'")
    with workers(engine):
        [notice] = until(lambda: status_of(engine).notices)
        status = status_of(engine)
        assert notice.problem and "UNSET_KEY" in notice.text
        assert status.alive(Role.WORKER) == 1 and status.tracked[0].overdue
        assert [(r.stored, r.planned) for r in status.open_runs] == [(0, 48)]
        assert count(engine, "releases") == 0
        configure(engine, home, table(server))
        settle(engine)
        until(lambda: not status_of(engine).notices)
    assert rows(engine, "SELECT run_id, complete FROM editions") == [(run.id, True)]
    assert one(engine, "SELECT observed_at FROM editions") > run.observed_at


def interrupt(engine, server, probes):
    """Leave a run with 20 replies stored and 8 requests dropped in flight."""
    server.behaviour = lambda request: ANSWER if request.number < 20 else HANG
    start_all(engine, probes)
    with workers(engine):
        until(lambda: server.count == 28)
    server.behaviour = lambda request: ANSWER
    assert count(engine, "replies") == 20


@pytest.mark.parametrize("queue_lost", [False, True])
def test_a_stopped_worker_keeps_its_replies_and_the_next_asks_only_the_rest(
    engine, home, server, queue_lost
):
    interrupt(engine, server, configure(engine, home, table(server, run_cap=1e6, **PRICES)))
    if queue_lost:
        rows(engine, "TRUNCATE pgqueuer")
    with workers(engine):
        settle(engine)
    assert server.count == 48 + 8
    assert rows(engine, "SELECT observed FROM editions") == [(48,)]
    # The dropped requests may have been billed.
    assert one(engine, "SELECT sum(amount) FROM spending") == pytest.approx(
        48 * REPLY_COST + 8 * 40
    )


def test_a_run_found_days_later_is_closed_and_probe_asks_a_new_one(engine, home, server):
    probes = configure(engine, home, table(server))
    interrupt(engine, server, probes)
    rows(engine, "UPDATE runs SET observed_at = observed_at - interval '25 hours'")
    probe_now(engine, probes, lambda status: None)
    assert server.count == 28 + 48
    published = "SELECT observed, complete, stop_reason FROM editions JOIN runs r ON r.id = run_id"
    assert rows(engine, f"{published} ORDER BY r.id") == [(20, False, TOO_OLD), (48, True, None)]
    assert count(engine, "replies") == 96


def test_other_news_is_published_once_the_last_release_is_an_hour_old(engine, monkeypatch):
    record.record(engine, record.ANSWER, record.day(0))
    rows(engine, "INSERT INTO verdicts (reply_id, code) SELECT min(id), 'refusal' FROM replies")
    rows(engine, "UPDATE runs SET due = true")
    assert publish_finished(engine) is None
    monkeypatch.setattr("app.pipeline.probe.advancing._GATHER", timedelta())
    assert publish_finished(engine).release.number == 2
