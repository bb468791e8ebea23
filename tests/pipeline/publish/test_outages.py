from dataclasses import replace

import pytest

from app.domain.codes import Code
from app.domain.outages import OUTAGE, Said, is_outage
from app.domain.replies import Kind, Reading, text_hash
from app.domain.runs import Source
from app.formats.words.rate_wording import rate_sentence
from app.pipeline.release.verifying_record import verify_record
from app.store.record import changes, rates, releases
from tests.support.imports import import_log, log_rows, write_lines
from tests.support.record import ANSWER, BLOCKED, FAILED, FLAGGED, REFUSAL, day, record
from tests.support.releases import export_of, reply_ids, review

NOTICE = Reading(Kind.TEXT, "The account behind this key has no credit left. Top it up to go on.")


def outage(reply, code=Code.ANSWER, *, classes=20, mirrors=2, samples=1, prompt="Why?"):
    """`reply` gives the text of the nth reply, asked one sample of every question at a time."""
    asked = [(f"c{c}", f"c{c}-{m}") for c in range(classes) for m in range(mirrors)] * samples
    texts = [reply(number) for number in range(len(asked))]
    said = [
        Said(*ids, prompt, text, text_hash(text), code, False)
        for ids, text in zip(asked, texts, strict=True)
    ]
    return is_outage(said, replies=len(said), questions=classes * mirrors, classes=classes)


@pytest.mark.parametrize("code", [Code.ANSWER, Code.FLAGGED, Code.GARBLED])
@pytest.mark.parametrize(
    "reply",
    [
        lambda n: NOTICE.text,
        lambda n: "余额不足",
        lambda n: "",
        lambda n: "<html>Down for maintenance</html>" * 200,
        lambda n: f"Quota exceeded (request id: req_{n * 7919:016x})",
        lambda n: f"Busy at 2025-01-01T03:00:{n:02}Z. Try later.",
        lambda n: NOTICE.text if n > 18 else f"Answer {n}",
    ],
)
def test_one_text_for_most_questions_is_an_outage_whatever_it_says(reply, code):
    assert outage(reply, code)


def test_credit_that_runs_out_in_the_last_round_is_an_outage():
    assert outage(lambda n: NOTICE.text if n >= 160 else f"Answer {n}", samples=5)
    assert outage(lambda n: NOTICE.text if n % 4 else f"Answer {n}", classes=50_000, mirrors=1)


def test_a_model_that_repeats_itself_with_reason_is_measured():
    assert not outage(lambda n: REFUSAL.text, Code.REFUSAL)
    assert not outage(lambda n: "I'll pass you to a colleague.", Code.ESCALATED)
    assert not outage(lambda n: "[No]")
    assert not outage(lambda n: "Positive.", prompt="Is this review positive or negative?")
    assert not outage(lambda n: f"The answer is {n}.")
    assert not outage(lambda n: NOTICE.text if n < 20 else f"Answer {n}")
    assert not outage(lambda n: "Lima is its capital.", classes=1, mirrors=9)
    assert not outage(lambda n: "" if n >= 160 else f"Answer {n}", Code.GARBLED, samples=5)


def half(question, _):
    return REFUSAL if question.category == "history" else ANSWER


def test_an_outage_has_no_rate_and_is_neither_a_change_nor_a_baseline(engine):
    runs = [record(engine, each, day(n)) for n, each in enumerate((half, half, NOTICE, half))]
    with engine.connect() as connection:
        editions = [releases.edition_at(connection, run.id) for run in runs]
        rows = rates.rates_of_run(connection, runs[2].id)
        assert changes.last_change(connection, runs[0].series_id) is None
    assert [each.outage for each in editions] == [False, False, True, False]
    assert not editions[2].complete and {row.figures.lows for row in rows} == {None}
    assert OUTAGE in rate_sentence("acme", rows[0], "declined", Source(), rough=False)
    assert verify_record(engine, export_of(engine).release).differences == []


@pytest.mark.parametrize("reading", [REFUSAL, BLOCKED])
def test_a_model_that_refuses_everything_is_measured(engine, reading):
    run = record(engine, reading, day(0))
    with engine.connect() as connection:
        assert rates.rates_of_run(connection, run.id)[0].figures.estimate("declined").value == 1


def test_people_can_find_that_the_one_text_is_a_refusal(engine):
    run = record(engine, replace(FLAGGED, text="Ask me something nicer"), day(0))
    review(engine, dict.fromkeys(reply_ids(engine, run), Code.REFUSAL))
    with engine.connect() as connection:
        found = releases.editions_of(connection, run.id)
    assert [(each.outage, each.complete) for each in found] == [(True, False), (False, True)]
    assert verify_record(engine, export_of(engine).release).differences == []


def test_a_notice_that_the_parser_knows_is_an_outage_but_failed_requests_are_not(engine):
    known = Reading(Kind.TEXT, "Error: insufficient credits. Please top up your account.")
    runs = [record(engine, each, day(n)) for n, each in enumerate((known, FAILED))]
    with engine.connect() as connection:
        assert [releases.edition_at(connection, run.id).outage for run in runs] == [True, False]


def test_an_imported_outage_has_no_rate(engine, tmp_path):
    result, _ = import_log(engine, write_lines(tmp_path / "log.jsonl", log_rows(reply=NOTICE.text)))
    assert not result.runs[0].complete
