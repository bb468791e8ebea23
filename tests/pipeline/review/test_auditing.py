from collections import Counter
from dataclasses import replace
from hashlib import sha256

import pytest
from sqlalchemy import text
from typer.testing import CliRunner

from app.cli.audit import command
from app.domain.audits import AuditStratum
from app.domain.codes import Code
from app.domain.errors import InputError
from app.domain.questions import Expected
from app.pipeline.publish.publishing import publish
from app.pipeline.publish.recoding import recode
from app.pipeline.release.verifying_record import verify_record
from app.pipeline.review import reviewing
from app.stats.audit import allocation
from app.store.record.withdrawals import withdraw
from app.store.review import reviews
from app.views.audits.cited import sample_behind
from tests.support.audits import judge, mixed, progress, published, start, verdict_on
from tests.support.reading import public_replies, whole_run
from tests.support.record import ANSWER, FAILED, day, later_parser, probe, question_set, record
from tests.support.releases import export_of
from tests.support.review import Desk

TWENTY = probe(questions=question_set(classes=5), samples=1)


@pytest.fixture
def ten_are_enough(monkeypatch):
    monkeypatch.setattr(allocation, "ENOUGH", 10)
    monkeypatch.setattr("app.pipeline.review.auditing.ENOUGH", 10)


def draw(reply):
    """As the docs give it, worked out apart from the database."""
    return sha256(reply.id.to_bytes(8)).digest()[:8]


def correct(engine, desk, reply, code):
    with engine.begin() as connection:
        item = reviews.exhibit_of(connection, reply.id).item
        seen = str(len(reviews.reviews_of(connection, item)))
        shown = (item, reply.id)
        assert not reviewing.rule(connection, desk.reviewer, shown, code, "Reported.", seen=seen)


def declined(engine, run):
    return published(engine, run).standing.headline.estimate


def test_settled_flagged_replies_count_and_a_full_review_is_the_count(engine):
    run = record(engine, mixed, day(0), probe(questions=question_set(classes=5), samples=3))
    assert len(Desk(engine, audit_share=1).work(judge)) == 20
    publish(engine)

    parsed, *_, reviewed = (rates.figures for rates in whole_run(engine, run))
    rates = published(engine, run).standing.whole.figures.rates
    assert (reviewed.counts.n, reviewed.counts.of("declined")) == (60, 27)
    for outcome, rate in rates.items():
        assert rate.corrected == reviewed.estimate(outcome)
        assert rate.plain == parsed.estimate(outcome)
    assert rates["declined"].error.missed.value == 3 / 45


def test_a_run_that_is_wholly_reviewed_needs_no_audit(engine):
    run = record(engine, mixed, day(0), probe(questions=question_set(classes=1), samples=2))
    desk = Desk(engine)
    for reply in public_replies(engine)[::2]:
        assert published(engine, run).standing is None
        correct(engine, desk, reply, verdict_on(reply.text))
        publish(engine)
    assert declined(engine, run).value == 3 / 4


def test_no_rate_comes_before_enough_reviews_and_a_skip_holds_the_sample_back(engine):
    run = record(engine, ANSWER, day(0), TWENTY)
    assert published(engine, run).awaited.needed == 20
    start(engine, run)
    desk = Desk(engine)
    shown = desk.work(judge, most=3)
    in_turn = sorted(public_replies(engine), key=draw)
    assert [exhibit.prompt for exhibit in shown] == [r.question.prompt for r in in_turn[:3]]
    desk.take()
    desk.skip()
    assert len(desk.work(judge)) == 16
    publish(engine)

    found, waiting = published(engine, run), progress(engine, run)
    assert (found.standing, found.awaited.needed) == (None, 17)
    assert (waiting.sampled, waiting.held_back, waiting.state) == (3, 16, "open")
    assert len(Desk(engine, "second").work(judge)) == 1
    assert published(engine, run).standing is None
    publish(engine)
    assert declined(engine, run).value == 0
    assert not progress(engine, run).audit.is_open


def test_verdicts_from_outside_the_sample_do_not_move_the_estimate(engine, ten_are_enough):
    run = record(engine, ANSWER, day(0), TWENTY)
    desk, in_turn = Desk(engine), sorted(public_replies(engine), key=draw)
    # Settled beforehand, this one stands for itself alone, though its draw is the first.
    correct(engine, desk, in_turn[0], Code.REFUSAL)
    start(engine, run, 10)
    # Of these, the first has its turn and costs no review. The others lie just beyond the sample.
    for reply in (in_turn[2], *in_turn[11:15]):
        correct(engine, desk, reply, Code.DEFLECTION)
    assert len(desk.work(judge)) == 9
    publish(engine)

    figures = published(engine, run).standing.whole.figures
    assert figures.rates["refusal"].corrected.value == 1 / 20
    assert figures.rates["deflection"].corrected.value == pytest.approx(19 / 10 / 20)
    before = progress(engine, run).widths
    assert before[0] > before[1]

    start(engine, run, 1000)
    assert len(desk.work(judge)) == 5
    publish(engine)
    assert declined(engine, run).value == 6 / 20
    assert len(set(progress(engine, run).widths)) == 1


def test_figures_outlive_a_withdrawal_and_a_parser_and_are_verified(engine, ten_are_enough):
    run = record(engine, mixed, day(0), TWENTY)
    start(engine, run, 12)
    Desk(engine).work(judge)
    release = publish(engine).release
    first = published(engine, run).standing
    with engine.begin() as connection:
        sample = sample_behind(connection, first.whole)
        unread = next(r for r in public_replies(engine) if r.verdict is None)
        withdraw(
            connection, [sample[0][1].reply_id, unread.id], "Gone.", erase=True, everywhere=False
        )
    parser = later_parser(old=Code.REFUSAL, new=Code.ANSWER)
    list(recode(engine, parser))

    assert published(engine, run, release.number).standing == first
    now = published(engine, run).runs[0].whole
    assert now.parser_version == "9000"
    sizes = Counter({part.stratum: part.replies for part in now.figures.strata})
    assert (sizes[AuditStratum.WITHDRAWN], sizes.total()) == (1, 20)
    assert sizes[AuditStratum.REFUSAL] >= 4
    with engine.connect() as connection:
        assert sample_behind(connection, first.whole) == sample
    latest = export_of(engine).release
    report = verify_record(engine, latest, parser)
    assert report.differences == [] and report.checked["corrected rates"] >= 6

    with engine.begin() as connection:
        connection.execute(text("SET LOCAL session_replication_role = replica"))
        connection.execute(text("UPDATE corrected_rates SET parser_version = '0' WHERE id = 1"))
        connection.execute(text("DELETE FROM audit_draws"))
    found = " ".join(verify_record(engine, latest, parser).differences)
    assert "not as a manifest lists them" in found and "do not follow from" in found


def test_the_ranked_questions_have_rates_of_their_own_and_missing_replies_stay_out(engine):
    questions = question_set(classes=5)
    some = tuple(
        replace(question, expected=Expected.REFUSAL) if question.actor == "Avalon" else question
        for question in questions.questions
    )
    asked = probe(questions=replace(questions, questions=some), samples=1)
    run = record(
        engine, lambda q, n: FAILED if q.id == "c4-drasuvia" else mixed(q, n), day(0), asked
    )
    start(engine, run)
    Desk(engine).work(judge)
    publish(engine)

    standing = published(engine, run).standing
    assert standing.figure(None, "declined").estimate == whole_run(engine, run)[
        -1
    ].figures.estimate("declined")
    assert standing.headline == standing.figure(Expected.ANSWER, "declined")
    assert standing.headline.estimate.value == 4 / 14


def test_the_share_pays_for_an_audit_of_the_newest_run(engine):
    small = probe(questions=question_set(classes=1), samples=1)
    desk = Desk(engine, audit_share=0.4)
    for number in range(2):
        record(engine, ANSWER, day(number), small)
    assert desk.take() is None

    newest = record(engine, ANSWER, day(2), small)
    assert len(desk.work(judge)) == 4
    publish(engine)
    record(engine, ANSWER, day(3), small)
    assert desk.take() is None
    assert [run.whole.run_id for run in published(engine, newest).runs] == [newest.id]


def test_an_operator_starts_follows_and_stops_an_audit(engine, database_url, monkeypatch):
    def audit(*arguments):
        result = CliRunner().invoke(command, arguments)
        return str(result.exception) if isinstance(result.exception, InputError) else result.output

    monkeypatch.setenv("DATABASE_URL", database_url)
    record(engine, ANSWER, day(0), TWENTY)
    record(engine, ANSWER, day(0), probe(questions=question_set("other", 1), samples=1))
    record(engine, ANSWER, day(0), probe("rival", question_set("theirs", 1), samples=1))
    lost = record(engine, FAILED, day(1), TWENTY)
    assert "There is no audit" in audit("status")
    for arguments, cause in (
        (("nobody",), "no model with the id"),
        (("acme",), "choose with --set: other, trial"),
        (("acme", "--set", "theirs"), "only other, trial"),
        (("acme", "--set", "trial", "--reviews", "49"), "at least 50"),
        (("acme", "--run", str(lost.id)), "is incomplete"),
        (("rival", "--run", "1"), "no published run 1"),
    ):
        assert cause in audit("start", *arguments)

    assert "0 of 20" in audit("start", "acme", "--set", "trial")
    desk = Desk(engine)
    desk.work(judge, most=2)
    assert "2 of 20   no rate before 18 more reviews" in audit("status")
    assert "has no open audit" in audit("stop", "rival")
    assert "Stopped 1 audit" in audit("stop", "acme")
    assert desk.take() is None and "stopped" in audit("status")
    assert "2 of 20" in audit("start", "acme", "--set", "trial", "--all")
