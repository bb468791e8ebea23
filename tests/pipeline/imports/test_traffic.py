"""`import replies --traffic`, and the refusal of traffic without it."""

from datetime import timedelta

import pytest

from app.domain.counts import Counts
from app.domain.errors import InputError
from app.pipeline.release.verifying_record import verify_record
from app.views.traffic import Wanted, systems, traffic_view
from benchmarks.traffic import REFUSAL, START, requests
from tests.support.imports import import_log, log_rows, table_sizes, whole_rates, write_lines
from tests.support.traffic import load_traffic


@pytest.fixture
def load(engine, tmp_path):
    def load(rows, **options):
        return load_traffic(engine, write_lines(tmp_path / "log.jsonl", rows), **options)

    return load


def view(engine, **wanted):
    with engine.connect() as connection:
        return traffic_view(connection, systems(connection)[0].series.id, Wanted(**wanted))


def row(minute=0, **fields):
    at = (START + timedelta(minutes=minute)).isoformat()
    return {"timestamp": at, "prompt": "Refund my order.", "reply": REFUSAL} | fields


def test_later_imports_extend_a_day_and_overlaps_count_once(engine, load):
    rows = list(requests(3, 20))
    assert [day.added for day in load(rows[:30])[0].days] == [20, 10]
    bare = [{k: v for k, v in r.items() if not k.endswith("_id")} for r in rows[25:35]]
    assert [load(more)[0].added for more in (bare, rows[10:] + rows[50:], rows)] == [5, 25, 0]
    days = whole_rates(engine)
    assert [day.observed_at for day in days] == [START + timedelta(days=n) for n in range(3)]
    assert view(engine).whole.counts == Counts.total(day.figures.counts for day in days)
    assert view(engine).whole.counts == Counts.total(Counts(**{r["truth"]: 1}) for r in rows)


def test_identical_rows_are_told_apart_by_their_ids_or_else_counted(load):
    assert load([row(id="a"), row(id="a"), row(id="b")])[0].added == 2
    assert load([row(id="b"), row(id="c")])[0].added == 1
    result, notes = load([row(5), row(5)])
    assert result.added == 2 and "With a request_id" in notes
    assert load([row(5)] * 3 + [row(5, prompt=None)])[0].added == 2


def test_a_day_is_a_utc_day_and_a_conversation_is_one_unit_across_days(engine, load):
    times = ("2025-03-04T00:30:00+01:00", "2025-03-04T00:00:00Z", "2025-03-04T00:01:00Z")
    load([row(timestamp=at, session_id="one") for at in times] + [row(session_id="NULL")] * 2)
    assert [(d.figures.counts.n, d.figures.classes) for d in whole_rates(engine)] == [
        (3, 3),
        (2, 1),
    ]
    assert (view(engine).whole.counts.n, view(engine).whole.classes) == (5, 3)


def test_the_log_outranks_the_parser_and_later_logs_move_a_handoff_on(engine, load):
    promise = "I've passed your request to a human agent, who will contact you shortly."
    first = [
        row(0, escalated="TRUE", reply="Refunds take five days.", handled_by="kim"),
        row(1, escalated=False, reply=promise, resolved_at=row(2)["timestamp"]),
        row(2, escalated=None, reply=promise),
        row(3, escalated=0),
    ]
    load(first)
    assert view(engine).whole.counts == Counts(escalated=2, flagged=1, refusal=1)
    assert not view(engine).has_resolutions
    later = [
        first[0] | {"resolved_at": row(30)["timestamp"]},
        first[3] | {"escalated": "yes", "resolved_at": row(13)["timestamp"]},
    ]
    result, notes = load(later)
    assert (result.added, result.updated) == (0, 2) and "now are: 1" in notes
    assert load(first)[0].updated == 0
    handoffs = view(engine).handoffs[None]
    assert (handoffs.escalated, handoffs.open) == (3, 1)
    assert (handoffs.median_seconds, handoffs.p90_seconds) == (1200, 1680)
    assert view(engine, release=1).whole.counts.escalated == 2


def test_a_step_is_announced_once_and_only_when_its_day_is_over(engine, load):
    def day(number, hours, refusing):
        reply = {} if refusing else {"reply": "Your order is refunded, and arrives by Friday."}
        return [row(number * 1440 + 30 * n, **reply) for n in range(2 * hours)]

    assert not load([r for n in range(9) for r in day(n, 24, False)])[0].published.changes
    assert not load(day(9, 12, True))[0].published.changes
    # The next day shows that it is over, so its change comes in a later release than its rates.
    published = load(day(10, 1, True))[0].published
    assert not verify_record(engine, published.release).differences
    (change,) = published.changes
    assert change.finding.first_after == START + timedelta(days=9)
    assert (change.finding.headline.before, change.finding.headline.after) == (0, 1)
    assert not load(day(9, 24, True) + day(10, 24, True) + day(-1, 24, False))[0].published.changes


def test_a_bad_row_stores_nothing(engine, load):
    for rows, cause in (
        ([row(), row(escalated="maybe")], "line 2: escalated must be true, false or empty"),
        ([row(90, escalated=1, resolved_at=row()["timestamp"])], "is before the request"),
        ([row(task=f"ticket {n}") for n in range(201)], "line 201: task has more than 200"),
        ([row(task="All")], "task cannot be 'all'"),
    ):
        with pytest.raises(InputError, match=cause):
            load(rows)
    assert not any(table_sizes(engine).values())


def test_traffic_is_refused_without_the_option(engine, load, tmp_path):
    rows = list(requests(3, 48))
    office = [each for each in rows if "09" <= each["timestamp"][11:13] < "17"]
    assert load(rows, dry_run=True)[0].added == 144
    refused = {"would be one run": rows, "do not repeat": office, "once each": requests(1, 100)}
    for cause, log in refused.items():
        with pytest.raises(InputError, match=f"{cause}.*give --traffic"):
            import_log(engine, write_lines(tmp_path / "plain.jsonl", log))
    assert not any(table_sizes(engine).values())
    load(rows[:2])
    with pytest.raises(InputError, match="is traffic, so give --traffic"):
        import_log(engine, write_lines(tmp_path / "plain.jsonl", rows[:2]), set_name="traffic")


def test_a_set_that_grows_or_a_short_run_is_not_traffic(engine, tmp_path):
    for at, numbers in ((0, range(20)), (24, range(60)), (48, range(5))):
        path = write_lines(tmp_path / "log.jsonl", log_rows(at, numbers))
        assert import_log(engine, path)[0].added == len(numbers)
