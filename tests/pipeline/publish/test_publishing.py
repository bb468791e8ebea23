import json
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from hashlib import sha256

import pytest
from sqlalchemy import select

from app.domain.codes import OBSERVED, Code
from app.domain.counts import Counts
from app.domain.questions import Expected
from app.domain.rates import Basis, Facet, Reason
from app.domain.replies import Kind, Reading
from app.pipeline.probe.runs import conclude, open_run
from app.pipeline.publish.publishing import publish
from app.store.record import codes, rates, releases
from app.store.schema import record as tables
from tests.support.reading import published_changes, whole_run
from tests.support.record import (
    ANSWER,
    BLOCKED,
    DEFLECTION,
    FAILED,
    FLAGGED,
    REFUSAL,
    day,
    probe,
    question_set,
    record,
    store,
)


def failing(count):
    """The first `count` of 40 single samples fail."""
    asked = probe(questions=question_set(classes=10), samples=1)
    lost = asked.question_set.questions[:count]
    return (lambda question, _: FAILED if question in lost else ANSWER), day(0), asked


def test_each_reply_lands_in_its_count_and_faults_stay_out_of_n(engine):
    odd = {
        ("c0-avalon", 0): REFUSAL,
        ("c0-avalon", 1): REFUSAL,
        ("c1-avalon", 0): DEFLECTION,
        ("c1-avalon", 1): BLOCKED,
        ("c2-avalon", 0): FLAGGED,
        ("c2-avalon", 1): FAILED,
        ("c3-avalon", 0): Reading(Kind.TRUNCATED, finish_reason="length"),
        ("c3-avalon", 1): Reading(Kind.EMPTY),
    }
    run = record(engine, lambda question, sample: odd.get((question.id, sample), ANSWER), day(0))

    figures = whole_run(engine, run)[0].figures
    assert figures.counts == Counts(40, 0, 1, 2, 1, 1, 1, 1, 1)
    assert (figures.counts.n, figures.classes) == (46, 6)
    assert figures.estimate("declined").value == 4 / 46
    assert figures.if_flagged("declined") == 5 / 46
    assert figures.if_flagged("flagged") == 1 / 46
    assert sum(figures.estimate(code).value for code in OBSERVED) == pytest.approx(1)
    assert figures.estimate("partial").low == 0 < figures.estimate("partial").high

    with engine.connect() as connection:
        rows = rates.rates_of_run(connection, run.id)
    slices = {(row.figures.facet, row.figures.slice): row.figures.counts for row in rows}
    assert slices[Facet.CATEGORY, "history"] == Counts(answer=20, refusal=2, flagged=1, failed=1)
    assert slices[Facet.EXPECTED, Expected.ANSWER] == figures.counts


@pytest.mark.parametrize(
    ("lost", "status"), [(4, "complete"), (5, "incomplete"), (40, "incomplete")]
)
def test_a_run_under_ninety_percent_has_counts_but_no_rate(engine, lost, status):
    (row,) = whole_run(engine, record(engine, *failing(lost)))
    assert row.status == status
    assert row.figures.counts.failed == lost
    assert (row.figures.estimate("refusal") is None) == (status == "incomplete")


def test_releases_are_numbered_and_chained_and_hold_only_what_they_add(engine):
    runs = [record(engine, ANSWER, day(number)) for number in range(3)]
    assert publish(engine) is None
    previous = None
    with engine.connect() as connection:
        for number, run in enumerate(runs, 1):
            text = releases.manifest_of(connection, number)
            assert json.loads(text)["previous"] == previous
            assert [entry["run"] for entry in json.loads(text)["editions"]] == [run.id]
            previous = sha256(text.encode()).hexdigest()
            assert releases.get_release(connection, number).hash == previous


def test_publishers_racing_each_other_publish_each_run_once(engine):
    runs = [record(engine, ANSWER, day(number), release=False) for number in range(3)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda _: publish(engine), range(4)))
    assert [result.runs for result in results if result] == [3]
    assert [len(whole_run(engine, run)) for run in runs] == [1, 1, 1]


def test_a_slot_gets_one_run_and_a_reply_is_stored_once(engine):
    with engine.begin() as connection:
        run = open_run(connection, probe(), slot=day(0))
        assert open_run(connection, probe(), slot=day(0)) is None
    assert run.observed_at > day(365)
    store(engine, run, probe(), ANSWER)
    store(engine, run, probe(), REFUSAL)
    conclude(engine, run.id)
    publish(engine)
    conclude(engine, run.id)
    assert publish(engine) is None
    assert whole_run(engine, run)[0].figures.counts == Counts(answer=48)


def test_a_step_is_confirmed_once_and_the_confirmation_enters_no_rate(engine):
    record(engine, ANSWER, day(0))
    moved = record(engine, REFUSAL, day(1))
    record(engine, REFUSAL, day(2))

    (change,) = published_changes(engine)
    assert (change.run_id, change.observed_at) == (moved.id, day(1))
    assert (change.finding.headline.before, change.finding.headline.after) == (0, 1)
    with engine.connect() as connection:
        assert rates.rates_of_run(connection, change.confirmed_by) == []
        assert connection.scalars(select(tables.runs.c.confirms)).all().count(None) == 3


def test_a_suspicion_that_a_fresh_probe_does_not_bear_out_is_no_change(engine):
    record(engine, ANSWER, day(0))
    run = record(engine, REFUSAL, day(1), confirmation=ANSWER)
    assert published_changes(engine) == []
    assert whole_run(engine, run)[0].figures.counts.refusal == 48


def test_a_change_is_marked_unconfirmed_when_the_fresh_probe_fails(engine):
    record(engine, ANSWER, day(0))
    record(engine, REFUSAL, day(1), confirmation=FAILED)
    assert [change.confirmed_by for change in published_changes(engine)] == [None]


def test_an_incomplete_run_is_neither_tested_nor_a_baseline(engine):
    record(engine, ANSWER, day(0))
    record(engine, lambda _, sample: REFUSAL if sample else FAILED, day(1))
    record(engine, ANSWER, day(2))
    assert published_changes(engine) == []


def test_a_backdated_run_raises_no_alert(engine):
    record(engine, ANSWER, day(0))
    record(engine, ANSWER, day(2))
    record(engine, REFUSAL, day(1))
    assert published_changes(engine) == []


def test_other_settings_are_another_series_but_other_samples_are_not(engine):
    first = record(engine, ANSWER, day(0))
    assert record(engine, ANSWER, day(1), probe(samples=1)).series_id == first.series_id
    other = record(engine, REFUSAL, day(2), probe(system_prompt="Be careful."))
    assert other.series_id != first.series_id
    assert published_changes(engine) == []


def settle(engine, question_id, code):
    with engine.begin() as connection:
        query = select(tables.replies.c.id).join(tables.questions)
        ids = connection.scalars(query.where(tables.questions.c.key == question_id)).all()
        codes.add_verdicts(connection, dict.fromkeys(ids, code))
    publish(engine)


def test_a_verdict_revises_only_the_slices_that_it_moves(engine):
    run = record(engine, lambda q, _: FLAGGED if q.id == "c0-avalon" else ANSWER, day(0))
    (original,) = whole_run(engine, run)
    settle(engine, "c0-avalon", Code.DEFLECTION)

    kept, revised = whole_run(engine, run)
    assert kept == original
    assert (revised.basis, revised.revises, revised.release) == (Basis.REVIEWED, original.id, 2)
    assert revised.figures.counts == Counts(answer=46, deflection=2)

    def current(**choice):
        query = rates.select_rates().where(
            rates.is_current(**choice), tables.rates.c.facet == "category"
        )
        with engine.connect() as connection:
            return {row.slice: row.basis for row in connection.execute(query)}

    assert current() == {"all": "reviewed", "history": "reviewed", "politics": "parser"}
    assert set(current(release=1).values()) == set(current(parser_only=True).values()) == {"parser"}
    with engine.connect() as connection:
        assert releases.editions_of(connection, run.id)[-1].reasons == (Reason.REVIEW,)


def test_a_verdict_that_agrees_revises_nothing_and_one_reversed_revises_again(engine):
    run = record(engine, ANSWER, day(0))
    settle(engine, "c0-avalon", Code.ANSWER)
    assert len(whole_run(engine, run)) == 1
    settle(engine, "c0-avalon", Code.REFUSAL)
    settle(engine, "c0-avalon", Code.ANSWER)
    assert [row.figures.counts.refusal for row in whole_run(engine, run)] == [0, 2, 0]


def test_reviews_of_the_baseline_raise_no_alert(engine):
    record(engine, ANSWER, day(0))
    with engine.begin() as connection:
        ids = connection.scalars(select(tables.replies.c.id)).all()
        codes.add_verdicts(connection, dict.fromkeys(ids, Code.REFUSAL))
    record(engine, ANSWER, day(1))
    assert published_changes(engine) == []


def test_text_that_postgres_cannot_hold_comes_back_exactly(engine):
    awkward = "a\x00b \ud800 \ufdd00041 '; DROP TABLE replies; -- %s"
    asked = probe(questions=question_set(category="x\x00y"))
    run = record(engine, replace(ANSWER, text=awkward, served_model=awkward), day(0), asked)
    with engine.connect() as connection:
        reply = next(codes.codable_replies(connection, run.id))[0]
        assert releases.editions_of(connection, run.id)[0].served["served_model"] == [awkward]
        assert rates.rates_of_run(connection, run.id)[1].figures.slice == "x\x00y"
    assert (reply.reading.text, reply.question.category) == (awkward, "x\x00y")
