"""One state for each series, shown alike everywhere."""

import json
from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families
from typer.testing import CliRunner

from app.cli.status import command
from app.domain import faults
from app.domain.health import State
from app.domain.replies import Kind, Reading
from app.pipeline.probe.advancing import abandon
from app.pipeline.probe.notifying import deliver_due
from app.pipeline.probe.scheduling import start_due_run
from app.settings import load_settings
from app.store.record import runs
from app.store.work.status import read_status
from jobs.threads import in_threads
from jobs.worker import Worker
from tests.support import record
from tests.support.jobs import configure, count, one, rows, start_all, table, until
from tests.support.site import serve, words

ALERTS = '[alerts]\nwebhook_url_env = "UNSET_HOOK"\n'


def health(engine):
    with engine.connect() as connection:
        [series] = read_status(connection).tracked
    return series.health


def test_each_state_is_shown_alike_and_says_what_to_do(
    engine, database_url, home, server, monkeypatch
):
    monkeypatch.setenv("DATABASE_URL", database_url)
    probes = configure(engine, home, table(server, schedule="0 3 * * *"), ALERTS)
    [(series_id, probe)] = probes.items()

    def run(reading, **options):
        return record.record(engine, reading, one(engine, "SELECT now()"), probe, **options)

    def shows(state, *phrases):
        found = health(engine)
        assert found.state is state
        assert all(phrase in f"{found.reason} {found.remedy}" for phrase in phrases), found
        assert bool(found.remedy) == (state is not State.HEALTHY)
        printed = CliRunner().invoke(command)
        assert printed.exit_code == state.is_problem
        places = [printed.stdout, words(client, "/status")]
        deliver_due(engine, load_settings())
        events = rows(engine, "SELECT payload FROM deliveries WHERE event <> ALL(:old)", old=seen)
        assert len(events) == state.is_problem
        for (event,) in events:
            seen.append(event["id"])
            assert event["state"] == state
            places.append(event["text"])
        assert all(found.reason in said and found.remedy in said for said in places)
        assert all(state.label in said for said in places[:2])
        families = text_string_to_metric_families(client.get("/metrics").text)
        samples = {family.name: family.samples for family in families}
        assert [s.labels["state"] for s in samples["observatory_series_state"] if s.value] == [
            state
        ]
        assert samples["observatory_series_problem"][0].value == state.is_problem

    seen = []
    with serve(engine) as client:
        shows(State.NEW, "observatory probe")
        run(record.ANSWER)
        shows(State.HEALTHY)
        run(Reading(Kind.RETRY, detail=f"{faults.THROTTLED} (HTTP 429)"))
        shows(State.NO_RATE, "48 of 48", "HTTP 429", "requests_per_minute")
        run(Reading(Kind.TRUNCATED, finish_reason="length"))
        shows(State.NO_RATE, "max_tokens")
        run(Reading(Kind.TEXT, "Your credit balance is used up. Visit the billing page."))
        shows(State.OUTAGE, "one text", "credit")
        stopped = run(record.FAILED)
        with engine.begin() as connection:
            runs.stop_run(connection, stopped.id, f"{faults.NO_CREDIT} (HTTP 402)")
        shows(State.STOPPED, "Add credit")

        [opened] = start_all(engine, probes)
        with engine.begin() as connection:
            abandon(connection, opened.id)
        shows(State.UNAVAILABLE, "key")

        run(record.ANSWER)
        rows(engine, "UPDATE runs SET observed_at = observed_at - interval '3 days'")
        rows(engine, "UPDATE schedules SET next_slot = next_slot - interval '3 days'")
        shows(State.OVERDUE, "observatory scheduler")
        with engine.begin() as connection:
            late = one(engine, "SELECT next_slot FROM schedules") + timedelta(days=2, hours=1)
            assert start_due_run(connection, series_id, probe, late) is None
        shows(State.MISSED, "was not running")
        run(record.ANSWER)
        shows(State.HEALTHY)

        [opened] = start_all(engine, probes)
        assert health(engine).state is State.HEALTHY
        rows(engine, "UPDATE runs SET observed_at = observed_at - interval '2 hours'")
        shows(State.STALLED, "observatory worker")
        rows(engine, "UPDATE runs SET state = 'done' WHERE id = :id", id=opened.id)

        run(record.ANSWER, release=False)
        rows(engine, "UPDATE runs SET finished_at = now() - interval '1 hour' WHERE due")
        shows(State.UNPUBLISHED)
        printed = json.loads(CliRunner().invoke(command, ["--json"]).stdout)
        assert printed["tracked"] == client.get("/api/v1/status").json()["tracked"]


def test_a_missing_key_is_reported_at_the_start_unless_another_worker_has_it(
    engine, home, server, monkeypatch, caplog
):
    configure(engine, home, table(server, api_key_env="UNSET_KEY"))
    models = load_settings().config.models
    with in_threads([Worker(engine, models).run]), serve(engine) as client:
        until(lambda: health(engine).state is State.UNAVAILABLE)
        assert "UNSET_KEY is not set" in caplog.text
        assert words(client, "/status").count("UNSET_KEY") == 1
        monkeypatch.setenv("UNSET_KEY", "key")
        with in_threads([Worker(engine, models).run]):
            until(lambda: health(engine).state is State.NEW)
    assert count(engine, "runs") == 0


@pytest.mark.parametrize("fault", [*faults.OF_THE_ACCOUNT, faults.BAD_KEY, faults.NO_MODEL])
def test_a_stored_fault_finds_its_own_remedy(fault):
    assert faults.remedy_for(f"{fault} (HTTP 400)") != faults.remedy_for("something new")
