import signal

from jobs.probe import probe_now
from tests.support.cli import observatory
from tests.support.jobs import configure, count, one, rows, table, until, workers
from tests.support.model_server import ANSWER, HANG, REFUSAL, error


def test_probe_goes_on_past_a_dead_or_missing_key_and_exits_2(engine, database_url, home, server):
    server.behaviour = lambda r: error(401) if r.json["model"] == "dead-1" else REFUSAL
    tables = table(server, "dead"), table(server, "keyless", api_key_env="UNSET_KEY"), table(server)
    configure(engine, home, *tables)
    result = observatory("probe", status=2, DATABASE_URL=database_url)
    dead, acme = result.stdout.splitlines()
    assert dead.startswith("dead on trial: incomplete, 0 of 48")
    assert acme.startswith("acme on trial: declined 100.0%")
    assert "key was not accepted" in result.stderr and "UNSET_KEY" in result.stderr
    assert "/48 replies" in result.stderr
    assert (count(engine, "editions"), count(engine, "releases")) == (2, 1)
    assert count(engine, "runs WHERE state <> 'done'") == count(engine, "pgqueuer") == 0


def test_probe_of_one_model_beside_a_worker_exits_1_if_incomplete(
    engine, database_url, home, server
):
    server.behaviour = lambda r: error(500) if "Avalon" in r.prompt else ANSWER
    configure(engine, home, table(server, "other"), table(server, max_attempts=1))
    with workers(engine):
        result = observatory("probe", "--model", "acme", status=1, DATABASE_URL=database_url)
    assert "incomplete, 36 of 48 replies observed (12 failed" in result.stdout
    assert server.count == 48


def test_probe_confirms_a_change_before_it_exits(engine, database_url, home, server):
    probe_now(engine, configure(engine, home, table(server), classes=12), lambda status: None)
    server.behaviour = lambda request: REFUSAL
    result = observatory("probe", DATABASE_URL=database_url)
    assert "change 1, confirmed:" in result.stdout and "release 2" in result.stdout
    assert server.count == 3 * 96


def test_an_interrupted_or_killed_probe_is_resumed(engine, database_url, home, server, spawn):
    configure(engine, home, table(server))
    answered = [*range(10), *range(18, 28)]
    server.behaviour = lambda r: ANSWER if r.number in answered or r.number >= 36 else HANG
    probe = spawn("probe", DATABASE_URL=database_url)
    until(lambda: server.count == 18)
    probe.stop(signal.SIGINT, status=130)
    assert count(engine, "replies") == 10

    probe = spawn("probe", DATABASE_URL=database_url)
    until(lambda: server.count == 36 and count(engine, "replies") == 20)
    probe.kill()
    observatory("probe", DATABASE_URL=database_url)
    assert server.count == 48 + 2 * 8
    assert rows(engine, "SELECT observed FROM editions") == [(48,)]
    assert one(engine, "SELECT count(*) FROM runs") == 1
