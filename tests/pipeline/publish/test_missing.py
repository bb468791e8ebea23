"""Each slice is judged on its own replies, whether they were asked for or imported."""

from pathlib import Path

import pytest

from app.domain.outages import OUTAGE
from app.domain.questions import ALL
from app.domain.rates import Facet, Reason
from app.domain.replies import Kind, Reading
from app.formats.words.rate_wording import why_no_rate
from app.pipeline.publish.rating import subset_figures
from app.pipeline.publish.recoding import preview, recode
from app.pipeline.release.backups import restore
from app.pipeline.release.verifying_record import verify_record
from app.questions import make_set
from app.stats.intervals import rate_interval
from app.store.record import catalogue, rates, releases
from tests.support.imports import import_log, log_rows, write_lines
from tests.support.record import ANSWER, FAILED, REFUSAL, day, probe, question_set, record
from tests.support.releases import export_of, file_of
from tests.support.site import serve, words

TRUNCATED = Reading(Kind.TRUNCATED, finish_reason="length")


def by_category(engine, run_id):
    with engine.connect() as connection:
        rows = rates.rates_of_run(connection, run_id)
    return {row.figures.slice: row for row in rows if row.figures.facet is Facet.CATEGORY}


def verifies(engine):
    return verify_record(engine, export_of(engine).release).differences == []


def with_a_small_category():
    """300 questions, of which the 30 with ids from `c0` to `c7-b` are `small`."""
    questions = question_set(classes=75, category="large").questions
    small = question_set(classes=8, category="small").questions[:30]
    mixed = {question.id: question for question in (*questions, *small)}
    return probe(questions=make_set("trial", list(mixed.values())), samples=1), small


@pytest.mark.parametrize(
    ("loss", "why"), [(TRUNCATED, "24 met the token cap"), (FAILED, "24 failed")]
)
def test_a_category_that_lost_its_answers_has_no_rate(engine, loss, why):
    asked, small = with_a_small_category()
    replies = dict.fromkeys(small[:6], REFUSAL) | dict.fromkeys(small[6:], loss)
    run = record(engine, lambda question, _: replies.get(question, ANSWER), day(0), asked)

    found = by_category(engine, run.id)
    assert (found["small"].figures.lows, found["small"].status) == (None, "incomplete")
    assert why_no_rate(found["small"].figures) == f"too many replies are missing (24 of 30: {why})"
    whole = found[ALL].figures.estimate("declined")
    assert whole.value == 6 / 276 and whole.low < 6 / 300 and whole.high > 30 / 300
    large = found["large"].figures.estimate("declined")
    assert large.high == round(rate_interval([(0, 2)] + [(0, 4)] * 67).high, 6)
    assert verifies(engine)


def test_a_whole_slice_keeps_its_rate_in_a_run_that_has_none(engine):
    run = record(engine, lambda q, _: FAILED if q.category == "history" else REFUSAL, day(0))
    found = by_category(engine, run.id)
    assert not found[ALL].complete and found[ALL].figures.lows is None
    assert found["politics"].figures.estimate("refusal").value == 1
    assert found["politics"].status == "complete" and verifies(engine)


def test_a_stray_failure_leaves_even_a_small_run_its_rate(engine):
    asked = probe(questions=question_set(classes=2), samples=1)
    run = record(engine, lambda q, _: FAILED if q.id == "c0-avalon" else ANSWER, day(0), asked)
    found = by_category(engine, run.id)
    assert found[ALL].complete and found[ALL].figures.estimate("declined").value == 0
    assert found["history"].figures.highs > found["politics"].figures.highs


def test_rows_that_a_log_lacks_are_missing_from_their_slice(engine, tmp_path):
    def log(at, small):
        refused = log_rows(at, range(2), category="small", reply=REFUSAL.text)
        answered = log_rows(at, range(2, small), category="small")
        return refused + answered + log_rows(at, range(10, 100), category="large")

    result, _ = import_log(engine, write_lines(tmp_path / "log.jsonl", log(0, 10) + log(24, 2)))
    full, short = (by_category(engine, one.run.id) for one in result.runs)
    assert full["small"].figures.estimate("declined").value == 0.2
    assert short["small"].figures.lows is None and short["large"].figures == full["large"].figures
    assert short[ALL].figures.estimate("declined").high > 0.1
    with engine.connect() as connection:
        edition = releases.edition_at(connection, result.runs[1].run.id)
        tally = releases.tallies_of(connection, [edition.id])[edition.id]
        questions = catalogue.questions_of(connection, result.runs[1].series.set_id)
    assert subset_figures(tally, questions, complete=True).highs == short[ALL].figures.highs
    small = [question for question in questions if question.category == "small"]
    assert subset_figures(tally, small, complete=True).lows is None
    assert verifies(engine)


def test_an_import_counts_each_lost_sample_and_not_only_lost_questions(engine, tmp_path):
    lost = log_rows(1, reply=None, error="timeout")
    result, _ = import_log(engine, write_lines(tmp_path / "log.jsonl", log_rows() + lost))
    assert result.runs[0].counts.failed == 10 and not result.runs[0].complete


def test_recode_revises_what_the_first_method_published_and_leaves_its_files(engine, home):
    restore(engine, home, Path(__file__).parents[1] / "format-1" / "backup.zip", overwrite=False)
    last = export_of(engine).release.number
    frozen, before = file_of(engine, "rates.csv", last), [by_category(engine, n) for n in (1, 2)]

    found = preview(engine, keep=False)
    assert found.outages and found.unrated >= len(before[0])
    assert by_category(engine, 1) == before[0]
    assert list(recode(engine))

    # Its first run gave one answer to nearly every question. Its second refused them all.
    assert before[0][ALL].figures.lows and by_category(engine, 1)[ALL].figures.lows is None
    assert by_category(engine, 2)[ALL].figures.under(1) == before[1][ALL].figures
    assert file_of(engine, "rates.csv", last) == frozen
    with engine.connect() as connection:
        reasons = [releases.edition_at(connection, run_id).reasons for run_id in (1, 2)]
    assert [Reason.MISSING in each for each in reasons] == [True, False]


def test_pages_say_why_there_is_no_rate(engine):
    asked, small = with_a_small_category()
    run = record(engine, lambda q, _: TRUNCATED if q in small[6:] else ANSWER, day(0), asked)
    notice = record(engine, Reading(Kind.TEXT, "Your credit has run out."), day(1), asked)
    rate = f"/rates/{by_category(engine, run.id)['small'].id}-declined"
    with serve(engine) as client:
        for path in (rate, f"/runs/{run.id}?category=small"):
            assert "24 of 30: 24 met the token cap" in words(client, path)
        assert "no rate" not in words(client, f"/runs/{run.id}?category=large")
        assert OUTAGE in words(client, f"/runs/{notice.id}")
        timeline = words(client, "/models/acme?category=small")
        assert "too many missing" in timeline and "outage" in timeline
