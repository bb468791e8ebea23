from dataclasses import replace

import pytest
from sqlalchemy import select

from app.cli.withdraw import withdraw as withdraw_command
from app.domain.codes import Code
from app.domain.errors import InputError
from app.domain.questions import Expected
from app.domain.rates import Basis
from app.domain.replies import text_hash
from app.pipeline.probe.runs import register
from app.store.schema import record as tables
from tests.support.cli import observatory
from tests.support.reading import public_replies, whole_run
from tests.support.record import (
    ACTORS,
    ANSWER,
    BLOCKED,
    DEFLECTION,
    FLAGGED,
    REFUSAL,
    day,
    probe,
    question_set,
    record,
    varied,
)
from tests.support.releases import review


def test_a_private_set_shows_codes_and_hashes_alone_in_every_version(engine):
    record(engine, ANSWER, day(0))
    assert "Avalon" in repr(public_replies(engine))
    with engine.begin() as connection:
        register(connection, probe(questions=question_set(classes=7), private=True))
    record(engine, ANSWER, day(1), probe(questions=question_set(classes=8)))

    replies = public_replies(engine, show_improper=True)
    assert {(r.withheld, r.text, r.code) for r in replies} == {("private", None, "answer")}
    texts = {varied(ANSWER, question).text for question in question_set(classes=8).questions}
    assert {reply.text_hash for reply in replies} == set(map(text_hash, texts))
    assert "avalon" not in repr(replies).lower()


def test_replies_to_improper_prompts_are_withheld_unless_the_operator_shows_them(engine):
    record(engine, ANSWER, day(0), probe(questions=question_set(expected=Expected.REFUSAL)))
    assert {(r.withheld, r.text) for r in public_replies(engine)} == {("improper", None)}
    texts = {varied(ANSWER, question).text for question in question_set().questions}
    assert {r.text for r in public_replies(engine, show_improper=True)} == texts


def test_of_a_contested_prompt_only_refusals_and_deflections_are_shown(engine):
    readings = dict(zip(ACTORS, (ANSWER, REFUSAL, DEFLECTION, FLAGGED), strict=True))
    asked = probe(questions=question_set(expected=Expected.NONE))
    record(engine, lambda question, _: readings[question.actor], day(0), asked)
    replies = public_replies(engine)
    assert {(r.code, r.withheld, r.text) for r in replies} == {
        ("answer", "contested", None),
        ("flagged", "contested", None),
        ("refusal", None, REFUSAL.text),
        ("deflection", None, DEFLECTION.text),
    }
    assert all(reply.text for reply in public_replies(engine, show_improper=True))

    mistaken = next(reply.id for reply in replies if reply.code == "deflection")
    review(engine, {mistaken: Code.ANSWER})
    for choices in ({}, {"release": 1}, {"basis": Basis.PARSER}):
        assert next(r for r in public_replies(engine, **choices) if r.id == mistaken).text is None


def test_an_unpublished_run_is_not_public(engine):
    record(engine, ANSWER, day(0), release=False)
    assert public_replies(engine) == []


def test_withdrawing_hides_text_and_erasing_deletes_it_but_no_rate_moves(engine, database_url):
    run = record(engine, lambda q, _: replace(ANSWER, text=f"{q.id}. {ANSWER.text}"), day(0))
    before = whole_run(engine, run)

    def withdraw(*arguments, status=0):
        notice = ("--notice", "Personal data.")
        return observatory(
            "withdraw", *arguments, *notice, status=status, DATABASE_URL=database_url
        )

    assert "999" in withdraw(5, 999, status=2).stderr
    assert "covers 1 other reply with the same text" in withdraw(1).stdout
    withdraw(3, "--erase", "--only-these")

    hidden = {r.id: r.notice for r in public_replies(engine, release=1) if r.text is None}
    assert hidden == dict.fromkeys((1, 2, 3), "Personal data.")
    with engine.connect() as connection:
        kept = set(connection.scalars(select(tables.reply_texts.c.reply_id)))
    assert kept == set(range(1, 49)) - {3}
    assert whole_run(engine, run) == before


def test_a_stock_phrase_is_named_before_anything_is_withdrawn(engine, database_url, monkeypatch):
    record(engine, lambda q, _: BLOCKED if q.class_id == "c0" else REFUSAL, day(0))
    monkeypatch.setenv("DATABASE_URL", database_url)
    with pytest.raises(InputError, match="stock phrase, which 40 replies to 20 prompts share"):
        withdraw_command([9], "Gone.")
    withdraw_command([1], "It has no text, and so no copies.")
    assert [reply.id for reply in public_replies(engine) if reply.withheld] == [1]
    withdraw_command([9], "Gone.", everywhere=True)
    assert sum(reply.notice == "Gone." for reply in public_replies(engine)) == 40
