from datetime import UTC, datetime, timedelta

from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import insert

from app.store.record import runs
from app.store.schema.work import schedules
from tests.support.record import ANSWER, FAILED, day, record
from tests.support.site import serve


def gauges(client):
    families = text_string_to_metric_families(client.get("/metrics").text)
    return {
        (sample.name.removeprefix("observatory_"), sample.labels.get("role")): sample.value
        for family in families
        for sample in family.samples
    }


def test_a_dead_scheduler_an_overdue_run_and_a_dead_key_show_in_the_metrics(engine):
    run = record(engine, FAILED, day(0))
    with engine.begin() as connection:
        runs.stop_run(connection, run.id, "The key was rejected.")
        late = datetime.now(UTC) - timedelta(hours=2)
        connection.execute(insert(schedules).values(series_id=run.series_id, next_slot=late))
    with serve(engine) as client:
        found = gauges(client)
        assert found["processes", "scheduler"] == 0
        assert found["run_overdue", None] == found["run_stopped", None] == 1
        assert found["last_run_timestamp_seconds", None] == day(0).timestamp()

        record(engine, ANSWER, day(1))
        assert (gauges(client)["run_stopped", None], gauges(client)["release", None]) == (0, 2)


def test_health_follows_the_database(engine, postgres):
    name = engine.url.database
    with serve(engine) as client:
        assert client.get("/healthz").json() == {"status": "ok", "release": None}
        postgres.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        postgres.run(
            "SELECT pg_terminate_backend(pid, 30000) FROM pg_stat_activity "
            f"WHERE datname = '{name}'"
        )
        assert client.get("/healthz").status_code == 503
        assert gauges(client) == {("database_up", None): 0}

        postgres.run(f"ALTER DATABASE {name} ALLOW_CONNECTIONS true")
        assert client.get("/healthz").status_code == 200
        assert gauges(client)["database_up", None] == 1
