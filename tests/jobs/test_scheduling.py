from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from app.domain.cron import next_slot
from app.domain.runs import Origin
from app.pipeline.probe.runs import conclude, open_run
from app.pipeline.probe.scheduling import start_due_run, start_first_runs
from app.store.record import runs
from app.store.work.status import read_status
from tests.support import record
from tests.support.jobs import configure, count, one, rows, settle, start_all, table, workers

SLOT = datetime(2025, 3, 1, 3, tzinfo=UTC)
DAY = timedelta(days=1)


@pytest.fixture
def daily(engine, home, server):
    probes = configure(engine, home, table(server, schedule="0 3 * * *"))
    rows(engine, "UPDATE schedules SET next_slot = :slot", slot=SLOT)
    return probes


def fire_at(engine, probes, now):
    with engine.begin() as connection:
        return start_due_run(connection, *next(iter(probes.items())), now)


def finish(engine, probes, run, reading=record.ANSWER):
    record.store(engine, run, next(iter(probes.values())), reading)
    rows(engine, "TRUNCATE pgqueuer")
    conclude(engine, run.id)


def gaps(engine):
    return rows(engine, "SELECT at, text FROM annotations WHERE kind = 'gap' ORDER BY at")


@pytest.mark.parametrize(
    ("schedule", "expected"),
    [
        ("0 3 * * *", SLOT + DAY),
        ("* * * * *", SLOT + timedelta(minutes=1)),
        ("0 3 * * 0", SLOT + DAY),
        ("0 3 15 * mon", SLOT + 2 * DAY),
    ],
)
def test_the_next_slot_is_strictly_later(schedule, expected):
    assert next_slot(schedule, SLOT) == expected


def test_many_schedulers_open_one_run_for_a_slot(engine, daily):
    assert fire_at(engine, daily, SLOT - timedelta(seconds=1)) is None
    with ThreadPoolExecutor(6) as pool:
        opened = list(pool.map(lambda _: fire_at(engine, daily, SLOT), range(6)))
    assert sum(run is not None for run in opened) == count(engine, "runs") == 1
    assert one(engine, "SELECT next_slot FROM schedules") == SLOT + DAY
    assert gaps(engine) == []


def test_a_late_run_has_its_true_date(engine, daily):
    before = one(engine, "SELECT now()")
    run = fire_at(engine, daily, SLOT + timedelta(minutes=14))
    assert run.slot == SLOT and run.observed_at >= before
    assert gaps(engine) == []


def test_a_stretch_of_missed_slots_is_one_gap_and_no_runs(engine, daily):
    with engine.connect() as connection:
        assert read_status(connection).tracked[0].overdue
    for days in (3, 5):
        assert fire_at(engine, daily, SLOT + days * DAY + timedelta(minutes=16)) is None
    assert count(engine, "runs") == 0
    finish(engine, daily, fire_at(engine, daily, SLOT + 6 * DAY))
    assert fire_at(engine, daily, SLOT + 9 * DAY).slot == SLOT + 9 * DAY
    assert [at for at, _ in gaps(engine)] == [SLOT, SLOT + 7 * DAY]
    assert "2025-03-01 03:00" in gaps(engine)[0][1]


def test_slots_that_meet_an_open_run_are_one_gap(engine, daily):
    assert fire_at(engine, daily, SLOT)
    assert not fire_at(engine, daily, SLOT + DAY)
    assert not fire_at(engine, daily, SLOT + 2 * DAY)
    [(at, text)] = gaps(engine)
    assert at == SLOT + DAY and "had not finished" in text


def test_a_restart_keeps_the_next_slot_unless_the_schedule_changed(engine, home, server, daily):
    configure(engine, home, table(server, schedule="0 3 * * *"))
    assert one(engine, "SELECT next_slot FROM schedules") == SLOT
    configure(engine, home, table(server, schedule="30 4 * * *"))
    assert one(engine, "SELECT next_slot FROM schedules").time().isoformat() == "04:30:00"


def test_a_series_that_leaves_the_configuration_is_not_asked(engine, home, server, daily):
    start_all(engine, daily)
    configure(engine, home, "")
    assert count(engine, "schedules") == count(engine, "pgqueuer") == 0
    assert rows(engine, "SELECT state, due FROM runs") == [("done", False)]


def test_first_runs_go_on_until_the_model_has_answered_here(engine, daily):
    def first_run():
        start_first_runs(engine, daily)
        with engine.connect() as connection:
            return [run.run_id for run in read_status(connection).open_runs]

    [probe] = daily.values()
    with engine.begin() as connection:
        bundled = open_run(connection, probe, origin=Origin.BUNDLED, observed_at=SLOT)
    finish(engine, daily, bundled)
    for reading in (record.FAILED, record.ANSWER):
        [run_id] = first_run()
        assert first_run() == [run_id]
        with engine.connect() as connection:
            finish(engine, daily, runs.get_run(connection, run_id), reading)
    assert first_run() == []


@pytest.mark.parametrize("concluded", [False, True])
def test_a_sweep_publishes_what_a_crash_left(engine, server, daily, concluded):
    [run] = start_all(engine, daily)
    record.store(engine, run, next(iter(daily.values())), record.ANSWER)
    rows(engine, "TRUNCATE pgqueuer")
    if concluded:
        conclude(engine, run.id)
    with workers(engine):
        settle(engine)
    assert count(engine, "releases") == 1
    assert server.count == 0
