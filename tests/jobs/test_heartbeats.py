from uuid import uuid4

import pytest

from app.store.work import heartbeats, limits
from app.store.work.status import Role, read_status
from tests.support.jobs import count, rows


@pytest.mark.parametrize(
    ("connected", "silent", "buried"),
    [(True, 5, False), (True, 31, True), (False, 5, True), (False, -60, False)],
)
def test_a_worker_is_dead_once_its_connection_ends_or_it_is_long_silent(
    engine, connected, silent, buried
):
    with engine.begin() as connection:
        heartbeats.beat(connection, uuid4(), Role.WORKER)
    rows(engine, "UPDATE heartbeats SET beat_at = now() - make_interval(secs => :s)", s=silent)
    if not connected:
        rows(engine, "UPDATE heartbeats SET backend = 0")
    with engine.begin() as connection:
        heartbeats.remove_dead_workers(connection)
    assert count(engine, "heartbeats") == (not buried)


def test_a_dead_scheduler_stays_on_show(engine):
    with engine.begin() as connection:
        heartbeats.beat(connection, uuid4(), Role.SCHEDULER)
        assert read_status(connection).alive(Role.SCHEDULER) == 1
    rows(engine, "UPDATE heartbeats SET beat_at = beat_at - interval '1 hour'")
    with engine.begin() as connection:
        heartbeats.remove_dead_workers(connection)
        status = read_status(connection)
    assert status.alive(Role.SCHEDULER) == 0
    assert status.heartbeats[0].age >= 3600


def test_seats_pass_to_a_second_worker_only_once_the_first_has_left_them(engine):
    first, second = uuid4(), uuid4()
    with engine.begin() as connection:

        def claim(process, in_use, wanted=8):
            heartbeats.beat(connection, process, Role.WORKER)
            return limits.claim_seats(
                connection, process, "acme", limit=8, wanted=wanted, in_use=in_use
            )

        assert [claim(first, 0), claim(second, 0)] == [8, 0]
        assert [claim(first, 8), claim(second, 0)] == [4, 0]
        assert [claim(first, 5), claim(second, 0)] == [4, 3]
        assert [claim(first, 1, wanted=1), claim(second, 3)] == [1, 7]
