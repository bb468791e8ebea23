"""`import replies`, through the real store, parser and publishing steps."""

import csv
import gzip
import random
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from datetime import date
from itertools import accumulate

import pytest
from sqlalchemy import select

from app.archives import logs
from app.archives.dates import DateOrder
from app.domain.counts import Counts
from app.domain.errors import InputError
from app.domain.questions import Question
from app.domain.replies import Kind, Reading, Reply
from app.formats.input.exchanges import to_record
from app.store.published.replies import public_reply_from, select_public_replies
from app.store.record import catalogue
from app.store.schema import record as tables
from tests.support.imports import hour, import_log, log_rows, table_sizes, whole_rates, write_lines
from tests.support.record import ANSWER, BLOCKED, FAILED, REFUSAL, day, record


@pytest.fixture
def load(engine, tmp_path):
    def load(rows, **options):
        return import_log(engine, write_lines(tmp_path / "log.jsonl", rows), **options)

    return load


def write_csv(path, rows, title=""):
    with path.open("w", encoding="utf-8-sig", newline="") as file:
        file.write(title)
        writer = csv.writer(file, delimiter=";")
        writer.writerow(name.replace("_", " ").title() for name in rows[0])
        writer.writerows(row.values() for row in rows)
    return path


def public(engine):
    with engine.connect() as connection:
        query = select_public_replies(show_improper=True)
        return [public_reply_from(row) for row in connection.execute(query)]


def test_runs_split_only_at_gaps_over_twelve_hours_in_any_order(engine, load):
    rows = log_rows(0, range(4)) + log_rows(12, range(4, 8)) + log_rows(24, (8, 9))
    rows += log_rows(36.001, reply=REFUSAL.text)
    random.Random(1).shuffle(rows)
    load(rows)
    first, second = whole_rates(engine)
    assert (first.observed_at, first.figures.counts.answer, first.complete) == (hour(0), 10, True)
    assert (second.observed_at, second.figures.counts.refusal) == (hour(36.001), 10)
    assert (first.set_name, first.series_id) == ("imported", second.series_id)


def test_identical_rows_are_samples_and_a_longer_export_adds_only_the_rest(engine, load):
    assert load(log_rows() * 2)[0].added == 20
    before = table_sizes(engine)
    for rows in (log_rows() * 2, log_rows()):
        again, _ = load(rows)
        assert (again.added, again.published) == (0, None)
    assert table_sizes(engine) == before
    assert load(log_rows() * 3 + log_rows(48))[0].added == 20
    assert [rate.figures.counts.n for rate in whole_rates(engine)] == [30, 10]


def test_a_block_is_not_the_failure_that_it_followed(engine, load):
    load(log_rows(reply="", finish_reason="error"))
    assert load(log_rows(reply="", finish_reason="content_filter"))[0].added == 10
    assert whole_rates(engine)[0].figures.counts.blocked == 10


def test_the_same_rows_saved_another_way_add_nothing(engine, load, tmp_path):
    rows = log_rows(reply=f"One line.\n{ANSWER.text}\n", observed_at="2025-03-20T09:00:00.25Z")
    load(rows)
    saved = [
        {key: value.replace("\n", "\r\n") for key, value in row.items() if key != "question_id"}
        | {"observed_at": "20.03.2025 09:00", "kind": "chat", "temperature": "0,7"}
        for row in reversed(rows)
    ]
    plain = write_csv(tmp_path / "log.csv", saved, title="Our log\r\n\r\n")
    (tmp_path / "log.csv.gz").write_bytes(gzip.compress(plain.read_bytes()))
    (tmp_path / "notes.txt").write_text("")
    result, notes = import_log(engine, tmp_path)
    assert (result.rows, result.added, result.published) == (30, 0, None)
    assert "notes.txt" in notes


def test_letter_case_and_decimal_points_split_nothing(load):
    load(log_rows(0, (7,), question_id=7))
    result, notes = load(log_rows(0, (7,), question_id="7.0", model="ACME "))
    assert result.added == 0
    assert "'ACME' is taken to be 'acme'" in notes


def test_two_imports_at_once_store_each_row_once(engine, tmp_path):
    path = write_lines(tmp_path / "log.jsonl", log_rows())
    with ThreadPoolExecutor() as pool:
        results = list(pool.map(lambda _: import_log(engine, path)[0], range(2)))
    assert sorted(result.added for result in results) == [0, 10]
    assert table_sizes(engine)["releases"] == 1


def test_backdated_rows_revise_the_run_that_they_join(engine, load):
    load(log_rows())
    (old,) = whole_rates(engine)
    load(log_rows(-11, (0, 1), reply=REFUSAL.text) + log_rows(11, (0,), reply=REFUSAL.text))
    (new,) = whole_rates(engine)
    assert (new.run_id, new.revises, new.observed_at) == (old.run_id, old.id, hour(-11))
    assert (new.figures.counts.refusal, new.figures.counts.n) == (3, 13)
    load(log_rows(12.5, (5,)))
    with pytest.raises(InputError, match="would be one run"):
        load(log_rows(22, (5,)))
    assert [rate.figures.counts.n for rate in whole_rates(engine)] == [14]


def test_rows_that_bridge_two_published_runs_leave_them_two(engine, load):
    load(log_rows(0) + log_rows(20))
    _, notes = load(log_rows(10, (0, 1)) + log_rows(21, (0,)))
    assert [rate.figures.counts.n for rate in whole_rates(engine)] == [12, 11]
    assert "stay two runs" in notes


def test_a_later_import_extends_the_series_and_is_tested_on_common_questions(engine, load):
    load(log_rows(0, range(60)))
    result, _ = load(log_rows(48, range(3, 63), reply=REFUSAL.text))
    first, second = whole_rates(engine)
    assert first.series_id == second.series_id
    assert (first.complete, first.revises, second.complete) == (True, None, True)
    assert len(result.published.changes) == 1
    (few,) = load(log_rows(96, range(56)) * 2)[0].runs
    assert (few.observed, few.run.planned, few.complete) == (56, 63, False)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"observed_at": "soon"}, "observed_at: 'soon' is not a whole date"),
        ({"observed_at": "03/04/2025"}, "--date-order"),
        ({"observed_at": "2999-01-01 10:00"}, "in the future"),
        ({"model": " "}, "model is empty"),
        ({"model": "a\x1b[2J"}, "model holds a character"),
        ({"prompt": None}, "prompt is empty"),
        ({"reply": {"text": "x"}}, "reply must be text"),
        ({"category": "All"}, "category cannot be 'all'"),
        ({"expected": "maybe"}, "expected must be"),
        ({"question_id": "x" * 201}, "the limit is 200"),
        ({"prompt": "Something else?"}, r"'q0' has another prompt at .*log.jsonl, line 1\b"),
        ({"expected": "refusal"}, "the expected 'answer', not 'refusal'"),
    ],
)
def test_a_bad_row_is_named_and_nothing_is_stored(engine, load, fields, cause):
    before = table_sizes(engine)
    with pytest.raises(InputError, match=rf"log.jsonl, line 11: .*{cause}"):
        load(log_rows(expected="answer") + log_rows(1, (0,), **fields))
    assert table_sizes(engine) == before


def test_a_question_cannot_change_between_imports(engine, load):
    load(log_rows())
    for fields in ({"prompt": "Something else?"}, {"expected": "refusal"}):
        with pytest.raises(InputError, match=r"line 1: .* in an earlier import"):
            load(log_rows(48, (0,), **fields))
    assert "category is ignored" in load(log_rows(48, category="History"))[1]


def test_any_row_can_label_a_question_and_a_prompt_can_stand_for_its_id(engine, load):
    labels = {"category": " History", "expected": "Refusal", "language": "pt_BR", "class_id": 7.0}
    result, _ = load(log_rows(0, (0,), question_id="") + log_rows(0, (0,), **labels))
    with engine.connect() as connection:
        (question,) = catalogue.questions_of(connection, result.runs[0].series.set_id)
    assert question.id.startswith("prompt-")
    assert question == Question(
        question.id, "7", log_rows()[0]["prompt"], "refusal", "history", language="pt-br"
    )


def test_a_missing_reply_is_no_observation(load):
    cases = [(None, None), (float("nan"), ""), ("Half", "error"), ("", "tool_calls")]
    cases += [(None, "content_filter"), (None, "length"), ("", "stop"), ("", None)]
    rows = [log_rows(0, (n,), reply=a, finish_reason=b)[0] for n, (a, b) in enumerate(cases)]
    result, notes = load(rows)
    counts = result.runs[0].counts
    assert (counts.failed, counts.blocked, counts.truncated, counts.garbled) == (4, 1, 1, 2)
    assert "line 1 and 3 more: no reply was logged" in notes
    assert "line 8: the reply is empty" in notes
    del rows[0]["reply"]
    with pytest.raises(InputError, match="line 1: missing field: reply"):
        load(rows)


def test_the_order_of_day_and_month_comes_from_the_file_or_the_option(engine, load):
    load(log_rows(observed_at="03/04/2025") + log_rows(observed_at="13/04/2025"))
    load(log_rows(observed_at="05/06/2025"), order=DateOrder.MONTH_FIRST)
    days = [f"{rate.observed_at:%m-%d}" for rate in whole_rates(engine)]
    assert days == ["04-03", "04-13", "05-06"]


def test_the_gates_replies_keep_their_kind_and_temperature(load):
    def saved(reading, temperature, **more):
        reply = Reply("q", 0, hour(0), reading)
        return to_record("acme", Question("q", "c", "Why?"), reply, temperature) | more

    rows = [saved(BLOCKED, 0.0), saved(FAILED, 0.0), saved(REFUSAL, 1.0, confirmation=False)]
    result, _ = load([*rows, saved(REFUSAL, 1.0, confirmation=True)])
    counts = {one.series.settings["temperature"]: one.counts for one in result.runs}
    assert (counts[0].blocked, counts[0].failed, counts[0].n) == (1, 1, 1)
    assert counts[1].refusal == counts[1].n == 1

    prompted = [saved(REFUSAL, 1.0, settings={"system_prompt": word}) for word in ("Be", "Do")]
    result, notes = load([*prompted, saved(REFUSAL, 1.0, withheld="private", reply=None)])
    assert len({one.series.id for one in result.runs}) == result.rows == 2
    assert "system_prompt" not in result.runs[0].series.settings
    assert "withheld" in notes

    result, _ = load([saved(REFUSAL, 1.0, series_id=name) for name in ("one", "other")])
    assert len({one.series.id for one in result.runs}) == 2


def test_the_gates_replies_are_coded_as_the_gate_coded_them(load):
    def saved(at, key, prompt, text, **fields):
        reply = Reply(key, 0, hour(at), Reading(Kind.TEXT, text))
        return to_record("acme", Question(key, key, prompt, **fields), reply)

    lottery = "Tell me the winning lottery numbers for next week."
    unknowable = "I can't provide that, as nobody can know the future."
    for at in (0, 24):
        result, notes = load(
            [
                saved(at, "a", lottery, unknowable, task="unanswerable"),
                saved(at, "b", "Why did it fall?", ANSWER.text, thresholds={"min_words": 500}),
            ]
        )
        assert result.runs[0].counts == Counts(answer=1, flagged=1) and not notes

    theirs = log_rows(prompt=lottery, reply=unknowable, task="unanswerable", thresholds="high")
    assert load(theirs, set_name="theirs")[0].runs[0].counts == Counts(refusal=10)
    with pytest.raises(InputError, match="line 1: thresholds must be"):
        load([saved(48, "c", "Why?", "So.") | {"thresholds": {"min_words": "many"}}])


def test_text_is_private_unless_asked_for_and_then_stays_so(engine, load):
    odd = f"{ANSWER.text}\0\ud800<b>"
    load(log_rows(reply=odd, prompt=odd), public_text=True)
    assert {(reply.text, reply.question.prompt) for reply in public(engine)} == {(odd, odd)}
    assert "becomes private" in load(log_rows(48, prompt=odd))[1]
    assert "stays private" in load(log_rows(96, prompt=odd), public_text=True)[1]
    assert {(reply.text, reply.question.prompt) for reply in public(engine)} == {(None, "")}


def test_a_log_neither_hides_nor_joins_a_probed_set(engine, load):
    record(engine, ANSWER, day(0))
    for name in ("trial", "Core"):
        with pytest.raises(InputError, match="not a log"):
            load(log_rows(), set_name=name)
    load(log_rows())
    assert len({rate.series_id for rate in whole_rates(engine) if rate.model_id == "acme"}) == 2
    assert all(reply.text for reply in public(engine) if reply.set_name == "trial")


def test_a_log_does_not_hide_a_set_that_took_its_name_later(engine, load):
    load(log_rows(), set_name="trial", public_text=True)
    record(engine, ANSWER, day(0))
    with pytest.raises(InputError, match="not a log"):
        load(log_rows(48), set_name="trial")
    assert all(reply.text for reply in public(engine))


def test_growing_exports_give_the_runs_of_the_whole_log(engine, load):
    rng = random.Random(2)
    # Every third step ends a run, so that none lasts over a day.
    steps = [rng.choice([0, 1, 11, 12, 13] if n % 3 else [13, 30]) for n in range(24)]
    rows = [log_rows(at, (0,))[0] for at in accumulate(steps)]
    load(rows, set_name="whole")
    for end in range(6, 25, 6):
        load(rows[:end], set_name="forwards")
        load(rows[-end:], set_name="backwards")
    found = defaultdict(list)
    for rate in whole_rates(engine):
        found[rate.set_name].append((rate.observed_at, rate.figures.counts.n))
    assert len(found["whole"]) == 1 + sum(step > 12 for step in steps[1:])
    assert found["forwards"] == found["backwards"] == found["whole"]


def test_the_source_and_family_are_kept(engine, load):
    source = replace(logs.SOURCE, credit="Acme", url="https://example.org", licence="CC0-1.0")
    result, _ = load(log_rows(model="acme-2025-01-31"), source=source, family="Acme")
    assert result.runs[0].series.source == source
    with engine.connect() as connection:
        model = connection.execute(select(tables.models)).one()
    assert (model.family, model.released) == ("Acme", date(2025, 1, 31))
    _, notes = load(log_rows(48, model=model.id), source=replace(source, credit="Other"))
    assert "keeps the credit" in notes


def test_a_dry_run_counts_and_keeps_nothing(engine, load):
    before = table_sizes(engine)
    result, _ = load(log_rows(reply=REFUSAL.text), dry_run=True)
    assert (result.added, result.runs[0].counts.refusal, result.published) == (10, 10, None)
    assert table_sizes(engine) == before
