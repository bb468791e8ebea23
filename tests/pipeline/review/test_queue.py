from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from sqlalchemy import exc, text

from app.domain.codes import Code
from app.domain.rates import Basis
from app.domain.replies import Kind, Reading
from app.pipeline.publish.publishing import publish
from app.pipeline.publish.recoding import recode
from app.pipeline.review import reviewing
from app.store.db.database import Lock, lock
from app.store.record import withdrawals
from app.store.review import accountability, reviewers, reviews
from app.store.review.reviews import ReviewRole, disputes
from app.views.evidence.replies import reply_view
from tests.support.reading import public_replies, published_changes, whole_run
from tests.support.record import (
    ANSWER,
    BLOCKED,
    DEFLECTION,
    REFUSAL,
    day,
    later_parser,
    probe,
    question_set,
    record,
)
from tests.support.review import Desk, flagging, unclear

SMALL = question_set(classes=1)
ACME = probe(questions=SMALL)


def figures(engine):
    with engine.connect() as connection:
        return accountability.queue_figures(connection)


def counts(engine, run):
    return whole_run(engine, run)[-1].figures.counts


def rule(desk, reply_id, code):
    with desk.engine.begin() as connection:
        item = reviews.exhibit_of(connection, reply_id).item
        seen = str(len(reviews.reviews_of(connection, item)))
        return reviewing.rule(connection, desk.reviewer, (item, reply_id), code, "So.", seen=seen)


def test_identical_replies_to_one_prompt_are_settled_together_oldest_first(engine):
    first = record(engine, flagging("c0-borduria"), day(0), ACME)
    other = record(engine, flagging("c0-avalon", "c0-borduria"), day(1), probe("other", SMALL))
    assert (figures(engine).waiting, figures(engine).distinct) == (6, 2)

    shown = Desk(engine).work(lambda e: Code.REFUSAL if "Borduria" in e.prompt else Code.GARBLED)

    assert ["Borduria" in exhibit.prompt for exhibit in shown] == [True, False]
    assert counts(engine, first).flagged == 2
    publish(engine)
    assert (counts(engine, first).refusal, counts(engine, first).flagged) == (2, 0)
    assert (counts(engine, other).refusal, counts(engine, other).garbled) == (2, 2)
    parsed, reviewed = whole_run(engine, first)
    assert (reviewed.basis, reviewed.revises) == (Basis.REVIEWED, parsed.id)
    assert (figures(engine).waiting, figures(engine).resolved) == (0, 6)


def test_the_same_text_with_another_ending_is_another_item(engine):
    endings = [Reading(Kind.UNKNOWN, finish_reason="policy"), Reading(Kind.UNKNOWN, "", "overload")]
    record(engine, lambda q, n: endings[n] if q.actor == "Avalon" else BLOCKED, day(0), ACME)
    blocked = record(engine, BLOCKED, day(0), probe("other", SMALL))

    shown = Desk(engine).work(lambda _: Code.GARBLED)

    assert {exhibit.finish_reason for exhibit in shown} == {"policy", "overload"}
    publish(engine)
    assert counts(engine, blocked).blocked == 8


def test_an_identical_reply_that_comes_later_inherits_the_review(engine):
    record(engine, flagging("c0-avalon"), day(0), ACME)
    desk = Desk(engine)
    desk.work()
    later = record(engine, flagging("c0-avalon"), day(1), ACME)

    with engine.begin() as importing:
        lock(importing, Lock.RECORD)
        assert desk.take() is None
    assert desk.take() is None
    publish(engine)

    assert counts(engine, later).refusal == 2
    reply = next(r for r in public_replies(engine) if r.run_id == later.id and r.verdict)
    with engine.connect() as connection:
        (review,) = reviews.public_reviews(connection, reply)
    assert (review.reviewer, review.reason) == ("Reviewer First", "It stops at once.")


def test_unpublished_runs_confirmations_and_erased_texts_are_not_queued(engine):
    record(engine, ANSWER, day(0))
    record(engine, REFUSAL, day(1), confirmation=flagging("c0-avalon", otherwise=REFUSAL))
    assert published_changes(engine)[0].confirmed_by
    record(engine, flagging("c0-avalon", text="Erased"), day(0), probe("erased", SMALL))
    flagged = [reply.id for reply in public_replies(engine) if reply.code is Code.FLAGGED]
    with engine.begin() as connection:
        withdrawals.withdraw(
            connection, flagged[:1], "Personal data.", erase=True, everywhere=False
        )
    desk = Desk(engine)
    assert desk.take().text == "Erased"
    with engine.begin() as connection:
        withdrawals.withdraw(connection, flagged[1:], "Personal data.", erase=False)
    assert not desk.submit()
    record(engine, flagging("c0-avalon", text="Erased"), day(1), probe("erased", SMALL))
    record(engine, unclear(), day(0), probe("unreleased", SMALL), release=False)

    assert desk.take() is None
    assert figures(engine).waiting == 0


def test_the_queue_follows_a_new_parser_and_reviews_survive_it(engine):
    def behaviour(question, _):
        return {"Avalon": unclear(), "Borduria": unclear(), "Carpania": DEFLECTION}.get(
            question.actor, ANSWER
        )

    run = record(engine, behaviour, day(0), ACME)
    desk = Desk(engine)
    desk.work(most=1)
    newer = later_parser(old=Code.FLAGGED, new=Code.GARBLED)

    def read(question, reading):
        coding = newer.read(question, reading)
        return replace(coding, code=Code.FLAGGED) if coding.code is Code.DEFLECTION else coding

    list(recode(engine, replace(newer, read=read)))

    assert counts(engine, run)[:7] == (2, 0, 0, 2, 0, 2, 2)
    assert [exhibit.text for exhibit in desk.work()] == [DEFLECTION.text]


def test_reviewers_working_at_once_never_share_an_item(engine):
    record(engine, unclear(), day(0), probe(questions=question_set(classes=3)))
    desks = [Desk(engine, login) for login in ("first", "second", "third", "fourth")]

    with ThreadPoolExecutor(4) as pool:
        items = [exhibit.item for shown in pool.map(Desk.work, desks) for exhibit in shown]

    assert len(items) == len(set(items)) == 12
    assert figures(engine).resolved == 24


def test_a_lease_holds_until_it_has_run_out_and_another_takes_the_item(engine):
    record(engine, flagging("c0-avalon"), day(0), ACME)
    away, present = Desk(engine), Desk(engine, "second")
    held = away.take()
    assert away.take() == held
    assert present.take() is None

    with engine.begin() as connection:
        connection.execute(text("UPDATE review_leases SET expires_at = now()"))

    assert present.take() == held
    assert not away.submit()
    assert present.submit()
    assert not present.submit()


def test_a_skipped_item_goes_to_others_and_comes_back_later(engine):
    record(engine, flagging("c0-avalon"), day(0), ACME)
    unsure, other = Desk(engine), Desk(engine, "second")
    hard = unsure.take()
    unsure.skip()
    assert unsure.take() is None
    assert other.take() == hard
    other.skip()
    with engine.begin() as connection:
        connection.execute(text("UPDATE review_skips SET expires_at = now()"))
    assert unsure.take() == hard


def test_a_lone_reviewer_is_never_asked_for_a_second_opinion_nor_held_up(engine):
    run = record(engine, flagging("c0-avalon"), day(0), ACME)
    assert len(Desk(engine, second_opinion_share=1).work()) == 1
    publish(engine)
    assert counts(engine, run).refusal == 2


def test_a_disagreement_goes_to_a_third_reviewer_or_else_to_either(engine):
    run = record(engine, flagging("c0-avalon", "c0-borduria", "c0-carpania"), day(0), ACME)
    first, second, third = (
        Desk(engine, login, second_opinion_share=1) for login in ("first", "second", "third")
    )
    first.work()
    assert len(second.work(lambda e: Code.REFUSAL if "Avalon" in e.prompt else Code.GARBLED)) == 3
    assert third.take() is None
    with engine.connect() as connection:
        (one, _), (other, _) = reviews.disputes(connection, third.reviewer.id, 10)
        pairs = accountability.opinion_pairs(connection)
    assert pairs == {(Code.REFUSAL, Code.REFUSAL): 1, (Code.REFUSAL, Code.GARBLED): 2}

    assert "third reviewer" in rule(first, one, Code.REFUSAL)
    assert rule(third, one, Code.GARBLED) is None
    with engine.begin() as connection:
        reviewers.set_password(connection, third.reviewer.id, None)
    assert rule(second, other, Code.DEFLECTION) is None
    publish(engine)

    assert counts(engine, run)[:7] == (2, 0, 2, 2, 0, 2, 0)
    assert figures(engine).disputes == 0
    reply = next(reply for reply in public_replies(engine) if reply.id == one)
    with engine.connect() as connection:
        roles = [review.role for review in reviews.public_reviews(connection, reply)]
    assert roles == [ReviewRole.FIRST, ReviewRole.SECOND, ReviewRole.ADJUDICATION]


def test_a_correction_reaches_every_copy_and_is_public_only_once_released(engine):
    runs = [record(engine, flagging("c0-avalon"), day(n), ACME) for n in range(2)]
    desk = Desk(engine)
    desk.work()
    publish(engine)
    reply = next(reply for reply in public_replies(engine) if reply.verdict)

    def public_codes():
        with engine.connect() as connection:
            return [review.code for review in reviews.public_reviews(connection, reply)]

    rule(desk, reply.id, Code.DEFLECTION)
    assert public_codes() == [Code.REFUSAL]
    publish(engine)

    assert public_codes() == [Code.REFUSAL, Code.DEFLECTION]
    assert [counts(engine, run).deflection for run in runs] == [2, 2]


def test_reviews_are_insert_only(engine):
    record(engine, flagging("c0-avalon"), day(0), ACME)
    Desk(engine).work()
    for change in (
        "UPDATE reviews SET code = 'answer'",
        "DELETE FROM reviews",
        "TRUNCATE reviews",
        "DELETE FROM audits",
        "UPDATE reviewers SET name = 'Someone else'",
    ):
        with pytest.raises(exc.IntegrityError, match="insert-only"), engine.begin() as connection:
            connection.execute(text(change))


def test_a_copy_of_a_settled_reply_is_never_published_as_waiting(engine):
    record(engine, flagging("c0-avalon"), day(0), probe(questions=SMALL))
    Desk(engine).work()
    later = record(engine, flagging("c0-avalon"), day(1), probe(questions=SMALL))
    copies = [r for r in public_replies(engine) if r.run_id == later.id and r.text == "Well"]
    assert [reply.verdict for reply in copies] == [Code.REFUSAL] * 2
    assert figures(engine).waiting == 0


def test_a_desk_lists_the_disputes_that_its_reviewer_may_decide(engine):
    record(engine, flagging("c0-avalon"), day(0), probe(questions=SMALL))
    first, second = Desk(engine, second_opinion_share=1), Desk(engine, "second")
    first.work(), second.work(lambda _: Code.ANSWER), publish(engine)

    def listed(desk):
        with engine.connect() as connection:
            return [reply_id for reply_id, _ in disputes(connection, desk.reviewer.id, 10)]

    assert listed(first) == listed(second) == [1]
    third = Desk(engine, "third")
    assert (listed(first), listed(second), listed(third)) == ([], [], [1])
    with engine.connect() as connection:
        assert reply_view(connection, 2, show_improper=False).disputed
