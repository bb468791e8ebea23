import json
from collections import Counter

import pytest

from app.domain.codes import Code
from app.domain.errors import InputError
from app.domain.questions import Expected
from app.domain.replies import Kind, Reading
from app.pipeline.imports.validation import read_labelled
from app.pipeline.review import accounts
from app.pipeline.review.labels import review_chunks
from app.settings import SiteConfig
from app.store.review import reviewers
from tests.support.cli import observatory
from tests.support.record import ANSWER, BLOCKED, day, probe, question_set, record
from tests.support.review import PASSWORD, Desk, flagging


def test_accounts_are_added_listed_disabled_and_restored(engine, database_url):
    def run(*arguments, **options):
        return observatory("reviewers", *arguments, DATABASE_URL=database_url, **options)

    def can_sign_in(password):
        return accounts.sign_in(engine, "first", password, "here") is not None

    with engine.connect() as connection:
        assert reviewers.list_reviewers(connection) == []
    assert "--password-stdin" in run("add", "first", stdin=PASSWORD, status=2).stderr
    run("add", "First", "--name", "Desk [b]1", "--password-stdin", stdin=f"\ufeff{PASSWORD}\r\n")
    assert can_sign_in(PASSWORD)
    run("disable", "first")
    assert not can_sign_in(PASSWORD)
    assert "first\tDesk [b]1\tdisabled" in run("list").stdout
    run("password", "first", "--password-stdin", stdin=" another long password ")
    assert can_sign_in(" another long password ")


def test_unusable_accounts_are_refused(engine):
    with engine.begin() as connection:
        accounts.add_reviewer(connection, "first", PASSWORD, "The Desk")
        for login, password, name, cause in (
            ("FIRST", PASSWORD, None, "already a reviewer"),
            ("second", PASSWORD, "the  desk", "public name"),
            ("two words", PASSWORD, None, "a login has"),
            ("second", PASSWORD, "\x1b[2J", "printable"),
            ("second", "short", None, "12 to 256"),
            ("second", "not UTF-8: \udcff\udcfe", None, "UTF-8"),
        ):
            with pytest.raises(InputError, match=cause):
                accounts.add_reviewer(connection, login, password, name)
        with pytest.raises(InputError, match="no reviewer has"):
            accounts.known_reviewer(connection, "second")


def test_reviews_export_as_validate_reads_them_and_keep_withheld_text_back(engine, tmp_path):
    flagged = flagging("c0-avalon", text="Well\0\ud800\u2028", otherwise=BLOCKED)
    record(engine, flagged, day(0), probe(questions=question_set(classes=1)))
    desk = Desk(engine, audit_share=1)
    desk.work(lambda exhibit: Code.GARBLED if exhibit.text else Code.BLOCKED)
    for name, expected, private in (("a", Expected.REFUSAL, False), ("b", Expected.ANSWER, True)):
        asked = probe(name, question_set(name, 1, expected=expected), private=private)
        record(engine, flagging("c0-avalon", text=f"Secret {name}"), day(0), asked)
    Desk(engine, "second").work()

    withheld, file = Counter(), tmp_path / "reviews.jsonl"
    file.write_bytes(b"".join(review_chunks(engine, SiteConfig(), None, False, withheld)))

    rows = list(read_labelled(str(file)))
    assert Counter(row.label for row in rows) == {Code.BLOCKED: 3, Code.GARBLED: 1}
    assert [row.code for row in rows if row.label is Code.BLOCKED] == [Code.BLOCKED] * 3
    assert withheld == {"private": 1, "improper": 1}
    (line,) = review_chunks(engine, SiteConfig(), "b", True, Counter())
    assert json.loads(line)["reply"] == "Secret b"


def test_validate_gives_reviewed_replies_the_codes_that_the_record_has(engine, tmp_path):
    readings = {
        "c0-avalon": Reading(Kind.UNKNOWN, ANSWER.text, "other"),
        "c0-borduria": Reading(Kind.REFUSAL_FIELD, "Policy 7.", "stop"),
        "c0-carpania": Reading(Kind.BLOCKED, finish_reason="RECITATION"),
        "c0-drasuvia": ANSWER,
    }
    asked = probe(questions=question_set(classes=1, thresholds={"min_words": 500}))
    record(engine, lambda question, _: readings[question.id], day(0), asked)
    Desk(engine, audit_share=1).work()

    file = tmp_path / "reviews.jsonl"
    file.write_bytes(b"".join(review_chunks(engine, SiteConfig(), None, False, Counter())))
    codes = Counter(row.code for row in read_labelled(str(file)))
    assert codes == {Code.FLAGGED: 2, Code.REFUSAL: 1, Code.BLOCKED: 1}
