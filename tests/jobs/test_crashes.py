"""Processes and databases that die in mid-run."""

import os
import signal
import zlib
from itertools import cycle

import httpx

from app.store.db.database import open_database
from tests.support.jobs import (
    bring_slot_forward,
    configure,
    count,
    one,
    rows,
    settle,
    start_all,
    table,
    until,
)
from tests.support.model_server import ANSWER, BLOCK, BROKEN, CUT, DROP, HANG, REFUSAL, error

FAULTS = [error(429), error(500), HANG, BROKEN, CUT, DROP]


def steady(request):
    return (ANSWER, ANSWER, ANSWER, REFUSAL, BLOCK)[zlib.crc32(request.prompt.encode()) % 5]


def stored_at_least(engine, number):
    until(lambda: count(engine, "replies") >= number)


def rates_of(engine, run_id):
    query = "SELECT facet, slice, counts, classes, lows, highs FROM rates WHERE run_id = :run"
    return rows(engine, f"{query} ORDER BY id", run=run_id)


def assert_stored_once(engine, run_id, planned):
    replies = f"replies JOIN reply_texts ON reply_id = id WHERE run_id = {run_id}"
    assert count(engine, replies) == planned
    assert one(engine, f"SELECT count(DISTINCT (question_id, sample)) FROM {replies}") == planned
    assert count(engine, f"editions WHERE run_id = {run_id} AND observed = {planned}") == 1


class Throttle:
    """Lets only so many requests through, so that a run cannot end before the test has struck."""

    def __init__(self, behaviour, allowed):
        self.behaviour, self.allowed = behaviour, allowed

    def __call__(self, request):
        if not self.allowed:
            return error(429, retry_after=1)
        self.allowed -= 1
        return self.behaviour(request)


def test_killing_workers_and_then_postgres_loses_and_doubles_nothing(home, server, spawn):
    throttle = Throttle(lambda r: steady(r) if r.number % 9 else error(500), 0)
    faults = cycle(FAULTS)
    # On first attempts, since a fault that names no delay is waited out longer each time.
    server.behaviour = lambda request: throttle(request) if request.repeat else next(faults)
    server.latency = 0.05
    limits = {"samples": 5, "concurrency": 32, "timeout": 2, "max_attempts": 100}
    first, second, third = (spawn("worker") for _ in range(3))
    with open_database() as engine:
        until(lambda: count(engine, "heartbeats") == 3)
        probes = configure(engine, home, table(server, **limits), classes=20)
        [disturbed] = start_all(engine, probes)
        until(lambda: count(engine, "seats WHERE wanted > 0") == 3)
        throttle.allowed += 130
        stored_at_least(engine, 50)
        until(lambda: one(engine, "SELECT count(DISTINCT queue_manager_id) FROM pgqueuer") > 1)
        first.kill()
        second.kill()
        until(lambda: count(engine, "heartbeats") == 1)
        throttle.allowed += 200
        stored_at_least(engine, 180)
        started = one(engine, "SELECT pg_postmaster_start_time()")
        postmaster = int((home / "postgres/data/postmaster.pid").read_text().split()[0])
        assert count(engine, "replies") < 400
        os.kill(postmaster, signal.SIGKILL)
        until(lambda: one(engine, "SELECT pg_postmaster_start_time()") > started)
        throttle.allowed += 10**6
        settle(engine)
        assert_stored_once(engine, disturbed.id, 400)

        server.behaviour, server.latency = steady, 0
        [calm] = start_all(engine, probes)
        settle(engine)
        assert rates_of(engine, disturbed.id) == rates_of(engine, calm.id)
        assert sum(map(bool, rates_of(engine, calm.id)[0][2])) == 3
        assert count(engine, "replies WHERE attempts > 1") > 10
        assert count(engine, "changes") == 0
        third.stop()
        assert "waiting for the database" in third.stderr


def test_a_site_two_workers_and_two_schedulers_come_through_a_restart(
    external, home, server, spawn
):
    """On a Postgres that is not ours. One slot's run spans an outage, and another falls in one."""
    engine = external.engine
    server.latency = 0.05
    server.behaviour = throttle = Throttle(steady, 60)
    configure(engine, home, table(server, samples=5, max_attempts=100), classes=10)
    commands = [("serve", "--port", 0), ("worker",), ("worker",), ("scheduler",), ("scheduler",)]
    team = [spawn(*command, DATABASE_URL=external.url) for command in commands]
    site = team[0].address()

    def page():
        return httpx.get(f"{site}/status", timeout=60).status_code

    until(lambda: count(engine, "heartbeats") == 4)
    bring_slot_forward(engine)
    stored_at_least(engine, 30)
    external.stop()
    throttle.allowed += 10**6
    until(lambda: page() == 503)
    until(lambda: all("waiting for the database" in process.stderr for process in team[1:]))
    external.start()
    settle(engine)
    until(lambda: page() == 200)

    rows(engine, "UPDATE schedules SET next_slot = clock_timestamp() + interval '0.2 s'")
    external.stop()
    external.start()
    until(lambda: count(engine, "releases") == 2)
    run_ids = [run_id for (run_id,) in rows(engine, "SELECT id FROM runs")]
    assert len(run_ids) == 2
    for run_id in run_ids:
        assert_stored_once(engine, run_id, 200)
    assert rates_of(engine, run_ids[0]) == rates_of(engine, run_ids[1])
    assert count(engine, "annotations") == 0
    until(lambda: count(engine, "heartbeats WHERE beat_at > pg_postmaster_start_time()") == 4)
    for process in team:
        process.child.terminate()
    for process in team:
        process.stop()
    assert count(engine, "heartbeats") == 0
