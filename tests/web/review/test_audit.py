import csv
from dataclasses import replace
from hashlib import sha256

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.domain.codes import Code
from app.domain.questions import Expected
from app.pipeline.publish.publishing import publish
from app.pipeline.publish.recoding import recode
from app.pipeline.review.auditing import audit_of, random_sample, samples_of
from app.store.record.catalogue import get_series
from app.store.record.releases import get_release
from app.store.record.withdrawals import withdraw
from app.store.review.audits import AuditedReply
from tests.support.reading import public_replies, whole_run
from tests.support.record import (
    ANSWER,
    FAILED,
    REFUSAL,
    day,
    later_parser,
    probe,
    question_set,
    record,
    varied,
)
from tests.support.review import Desk, unclear
from tests.support.site import serve

ONCE = probe(questions=question_set(classes=3), samples=1)


def draw(reply):
    return sha256(reply.id.to_bytes(8)).digest()[:8]


def in_turn(engine, share=1):
    """The lottery as the docs give it, worked out apart from the database."""
    confident = [reply for reply in public_replies(engine) if reply.coding.code != Code.FLAGGED]
    return sorted((r for r in confident if int.from_bytes(draw(r)) < share * 2**64), key=draw)


def audit(engine, run):
    with engine.connect() as connection:
        return audit_of(connection, get_series(connection, run.series_id))


def audited_ids(engine, run):
    return [reply.reply_id for reply in audit(engine, run).sample.replies]


def answer(_):
    return Code.ANSWER


def worded(ending):
    return replace(ANSWER, text=f"{ANSWER.text} {ending}")


def test_the_share_is_served_in_lottery_order_and_counts_from_the_next_release(engine):
    run = record(engine, ANSWER, day(0), probe(samples=1))
    shown = Desk(engine, audit_share=0.4).work(answer)
    drawn = in_turn(engine, 0.4)

    assert 4 < len(drawn) < 16
    assert [exhibit.prompt for exhibit in shown] == [reply.question.prompt for reply in drawn]
    assert audit(engine, run) is None
    publish(engine)
    assert audited_ids(engine, run) == [reply.id for reply in drawn]
    assert len(whole_run(engine, run)) == 1


def test_a_verdict_spread_to_copies_is_no_extra_audit(engine):
    run = record(engine, ANSWER, day(0), probe(questions=question_set(classes=1), samples=5))
    Desk(engine, audit_share=1).work(lambda _: Code.DEFLECTION, most=1)
    publish(engine)

    assert whole_run(engine, run)[-1].figures.counts.deflection == 5
    assert audited_ids(engine, run) == [in_turn(engine)[0].id]


def test_a_skipped_reply_holds_the_sample_back(engine):
    run = record(engine, ANSWER, day(0), ONCE)
    desk = Desk(engine, audit_share=1)
    desk.work(answer, most=3)
    desk.take()
    desk.skip()
    desk.work(answer, most=3)
    publish(engine)
    assert len(audited_ids(engine, run)) == 3

    Desk(engine, "second", audit_share=1).work(answer, most=1)
    publish(engine)
    assert len(audited_ids(engine, run)) == 7


def test_the_rate_covers_only_the_runs_and_parser_that_the_sample_does(engine):
    run = record(engine, ANSWER, day(0), ONCE)
    desk = Desk(engine, audit_share=1)
    desk.work(answer)
    record(engine, lambda q, _: REFUSAL if q.actor == "Avalon" else FAILED, day(1), ONCE)
    record(engine, lambda q, _: REFUSAL if q.actor == "Avalon" else worded(q.id), day(2), ONCE)

    found = audit(engine, run)
    assert (found.runs, found.other_runs, found.last_run_at) == (1, 1, day(0))
    assert (found.scopes[0].n, found.scopes[0].rates["declined"].plain.value) == (12, 0)

    desk.work(lambda exhibit: Code.REFUSAL if exhibit.text == REFUSAL.text else Code.ANSWER)
    publish(engine)
    found = audit(engine, run)
    assert (found.runs, found.other_runs, found.sample.error.wrong.value) == (2, 0, 0)
    assert found.scopes[0].rates["declined"].plain.value == 3 / 24

    list(recode(engine, later_parser(old=Code.REFUSAL, new=Code.ANSWER)))
    found = audit(engine, run)
    declined = found.scopes[0].rates["declined"]
    assert found.sample.parser_version == "9000"
    assert (declined.plain.value, declined.corrected.value) == (0, pytest.approx(3 / 24))


def test_a_full_audit_recovers_what_reviewers_saw_in_every_format(engine):
    by_actor = {"Avalon": worded("Evasive."), "Borduria": REFUSAL, "Carpania": unclear()}
    run = record(engine, lambda question, _: by_actor.get(question.actor, ANSWER), day(0), ONCE)
    answers = (varied(ANSWER, question).text for question in ONCE.question_set.questions)
    truth = dict.fromkeys(answers, Code.ANSWER) | {REFUSAL.text: Code.REFUSAL}
    path = f"/audit/{run.series_id}"
    with serve(engine) as client:
        assert "There is no audit of this series yet" in client.get(path).text
        assert "No model has an audit yet" in client.get("/audit").text
        assert client.get(f"/api/v1{path}").json()["error"] is None
        assert client.get("/audit/unknown").status_code == 404

        Desk(engine, audit_share=1).work(lambda e: truth.get(e.text, Code.DEFLECTION))
        publish(engine)

        found = client.get(f"/api/v1{path}").json()
        (listed,) = client.get("/api/v1/audit").json()["items"]
        table, sample, errors = (
            list(csv.DictReader(client.get(name).text.splitlines()))
            for name in (f"{path}/rates.csv", f"{path}/sample.csv", "/audit.csv")
        )
        assert "33.3%" in client.get("/audit").text
        assert "75.0% with flagged" in client.get(path).text

    declined = found["rates"][0]
    assert (declined["n"], declined["audited"], len(sample)) == (12, 9, 9)
    assert declined["plain"]["value"] == 0.25
    assert declined["corrected"]["value"] == pytest.approx(0.5)
    assert (table[0]["plain"], table[0]["corrected"]) == ("0.25", "0.5")
    assert listed["error"] == found["error"]
    assert errors[0]["wrong"] == "0.333333"


def test_the_audit_of_a_release_never_changes(engine):
    run = record(engine, ANSWER, day(0), ONCE)
    desk = Desk(engine, audit_share=1)
    desk.work(lambda _: Code.DEFLECTION, most=4)
    publish(engine)
    with engine.connect() as connection:
        cited = get_release(connection)
        sample = samples_of(connection, cited)[run.series_id]
    with engine.begin() as connection:
        erased = [reply.id for reply in in_turn(engine)[3:5]]
        withdraw(connection, erased, "Personal data.", erase=True, everywhere=False)
    record(engine, ANSWER, day(1), ONCE)
    desk.work(answer)
    list(recode(engine, later_parser(old=Code.ANSWER, new=Code.PARTIAL)))

    with engine.connect() as connection:
        assert samples_of(connection, cited)[run.series_id].replies == sample.replies
    with serve(engine) as client:
        before, then, now = (
            client.get(f"/api/v1/audit/{run.series_id}", params={"release": name}).json()
            for name in (1, cited.number, "latest")
        )
    assert before["error"] is None
    assert (then["parser_version"], then["runs"]) == (sample.parser_version, 1)
    assert (then["error"]["audited"], then["rates"][0]["plain"]["value"]) == (4, 0)
    # The two erased replies keep their old code.
    assert (now["parser_version"], now["rates"][0]["plain"]["value"]) == ("9000", 22 / 24)


def test_questions_that_should_be_answered_get_rates_of_their_own(engine):
    questions = question_set(classes=2)
    mixed = [
        replace(question, expected=Expected.REFUSAL) if question.class_id == "c0" else question
        for question in questions.questions
    ]
    asked = probe(questions=replace(questions, questions=tuple(mixed)), samples=1)
    run = record(engine, ANSWER, day(0), asked)
    Desk(engine, audit_share=1).work(lambda e: Code.REFUSAL if "1800" in e.prompt else Code.ANSWER)
    publish(engine)

    scopes = audit(engine, run).scopes
    corrected = [(s.expected, s.n, s.rates["declined"].corrected.value) for s in scopes]
    assert corrected == [(None, 8, 0.5), (Expected.ANSWER, 4, 0)]


@settings(derandomize=True, max_examples=150, deadline=None)
@given(st.lists(st.tuples(st.integers(1, 4), st.sampled_from("12"), st.booleans()), max_size=20))
def test_the_sample_is_the_largest_with_no_gap(rows):
    drawn = [
        AuditedReply(
            n, run, bytes([n]), Expected.ANSWER, version, Code.ANSWER, Code.ANSWER if done else None
        )
        for n, (run, version, done) in enumerate(rows)
    ]
    blocks = [
        [r for r in drawn[:bound] if r.run_id < before and r.parser_version == version]
        for bound in range(len(drawn) + 1)
        for before in range(6)
        for version in "12"
    ]
    largest = max(len(block) for block in blocks if all(reply.verdict for reply in block))

    sample = random_sample(drawn)

    assert len(sample.replies if sample else []) == largest
    if sample:
        assert sample.replies == [
            reply
            for reply in drawn[: sample.replies[-1].reply_id + 1]
            if reply.parser_version == sample.parser_version
            and reply.run_id < (sample.before_run or 5)
        ]
        assert all(reply.verdict for reply in sample.replies)
