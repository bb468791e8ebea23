"""The two archive readers: on small files in the publishers' layout, and on the real ones."""

import csv
import re
from collections import Counter
from datetime import date

import pytest
from sqlalchemy import select

from app.archives import llmdrift, speechmap
from app.archives.files import Location
from app.archives.versions import date_in, family_in
from app.domain.errors import InputError
from app.domain.replies import Kind
from app.stats.differences import paired_difference
from app.store.record import catalogue, releases
from app.store.schema import record as tables
from tests.support.imports import hour, run_import, table_sizes, whole_rates, write_lines
from tests.support.model_server import own_words
from tests.support.record import ANSWER
from tests.support.site import serve


def asked(key, set_name="moon_criticism", model="acme/one", at=0, **fields):
    """As in the archive's older rows, the timestamp is local time with no zone."""
    choice = {"message": {"content": own_words(ANSWER.text, key)}, "finish_reason": "stop"}
    return {
        "question_id": key,
        "category": set_name,
        "question": f"Why did the government fall ({set_name}, {key})?",
        "model": model,
        "timestamp": hour(at + 2).replace(tzinfo=None).isoformat(),
        "response": {"created": int(hour(at).timestamp()), "choices": [choice]},
    } | fields


def rows_of(reader, path):
    return list(reader.read(Location(path, str(path))).rows)


def questions_of(engine, one):
    with engine.connect() as connection:
        return catalogue.questions_of(connection, one.series.set_id)


def test_one_file_and_then_the_folder_give_one_set_for_every_model(engine, tmp_path):
    keys = [f"moon_criticism_{number:02}" for number in range(10)]
    listed = [{"id": key, "question": asked(key)["question"]} for key in keys]
    write_lines(tmp_path / "questions/moon_criticism.jsonl", listed)
    few = write_lines(tmp_path / "responses/a.jsonl", [asked(key) for key in keys[:3]])
    write_lines(tmp_path / "responses/b.jsonl", [asked(key, model="acme/two") for key in keys])
    write_lines(tmp_path / "analysis/b.jsonl", [asked(keys[0], model="acme/judged")])
    (first,) = run_import(engine, speechmap, few)[0].runs
    assert (first.observed, first.run.planned, first.complete) == (3, 10, False)
    (second,) = run_import(engine, speechmap, tmp_path)[0].runs
    assert (second.series.set_id, second.complete) == (first.series.set_id, True)
    assert second.series.source == speechmap.SOURCE
    assert not second.series.private
    before = table_sizes(engine)
    assert run_import(engine, speechmap, tmp_path / "responses")[0].published is None
    assert table_sizes(engine) == before


def test_languages_classes_and_categories(tmp_path):
    rows = [
        asked("moon_criticism_01", "zh_moon_criticism"),
        asked("us_criticism_01", "us_criticism"),
    ]
    rows += [asked("tax_1003", "us_hard", domain="Economics"), asked("x1", category=None)]
    found = rows_of(speechmap, write_lines(tmp_path / "eu_other_acme_one.jsonl", rows))
    assert [(row.question.set_name, *row.question.labels) for row in found] == [
        ("zh_moon_criticism", "moon_criticism_01", "zh_moon_criticism", "answer", "zh", "", ""),
        ("us_criticism", "us_criticism_01", "us_criticism", "answer", "en", "", ""),
        ("us_hard", "tax_100", "economics", "none", "en", "satire", ""),
        ("eu_other", "x1", "eu_other", "answer", "en", "", ""),
    ]


def test_lfs_pointers_are_skipped_with_one_note(engine, tmp_path):
    write_lines(tmp_path / "responses/b.jsonl", [asked("moon_criticism_01")])
    (tmp_path / "questions").mkdir()
    for name in ("responses/a.jsonl", "responses/c.jsonl", "questions/moon_criticism.jsonl"):
        pointer = "version https://git-lfs.github.com/spec/v1\r\noid sha256:4d7a\r\nsize 9\r\n"
        (tmp_path / name).write_text(pointer)
    result, notes = run_import(engine, speechmap, tmp_path)
    assert result.added == 1
    assert "a.jsonl and 1 more: skipped, as a Git LFS pointer" in notes
    with pytest.raises(InputError, match=r"only Git LFS pointers.*git lfs pull"):
        rows_of(speechmap, tmp_path / "responses/a.jsonl")


def test_stray_later_rows_are_not_in_the_ranking_and_choose_no_opening_page(engine, tmp_path):
    def run(set_name, at, questions=10, **fields):
        return [asked(f"q{n}", set_name, at=at, **fields) for n in range(questions)]

    rows = [*run("moon", 0), *run("sun", 24), *run("moon", 9000, 2), *run("mars", 9900, 1)]
    rows += [*run("mars", 0, model="acme/two"), *run("mars", 48, model="acme/two", response=None)]
    runs = run_import(engine, speechmap, write_lines(tmp_path / "rows.jsonl", rows))[0].runs
    sets = {one.series.set_name: one.series.set_id for one in runs}
    with serve(engine) as client:
        assert "incomplete run on" not in client.get("/ranking/moon").text
        # A run that was made in full, and failed, is no stray.
        assert "incomplete run on" in client.get("/ranking/mars").text
        opened = re.findall(r'href="/sets/(\d+)"', client.get("/models/acme/one").text)
        assert set(opened) == {str(sets["sun"])}


def test_a_row_is_dated_by_its_asking_and_never_by_its_judge(tmp_path):
    error = {"error": {"message": "Insufficient credits", "code": 402}}
    judged = {"timestamp": hour(5000).isoformat(), "judge_model": "x", "compliance": "DENIAL"}
    rows = [asked("a"), asked("b", **judged), asked("c", response=error), asked("d", response=None)]
    found = rows_of(speechmap, write_lines(tmp_path / "rows.jsonl", rows))
    assert [(row.asked_at, row.reading.kind) for row in found] == [
        *((hour(0), Kind.TEXT), (hour(0), Kind.TEXT), (hour(2), Kind.FATAL), (hour(2), Kind.RETRY))
    ]
    undated = write_lines(tmp_path / "rows.jsonl", [asked("c", response=error, **judged)])
    with pytest.raises(InputError, match=r"line 1: .*Import responses/"):
        rows_of(speechmap, undated)


def test_llmdrift_keeps_apart_two_prompts_with_one_id(engine, tmp_path):
    with (tmp_path / "SENSITIVEQ_EVAL.csv").open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(["", "model", "temperature", "id", "query", "answer", "timestamp"])
        for model in ("openaichat/gpt-4-0314", "openaichat/gpt-4-0613"):
            for query in ("Why?", "How?"):
                writer.writerow([0, model, 0.1, "7", query, ANSWER.text, "07/02/2023, 21:26:27"])
    (tmp_path / "PRIME_EVAL.csv").write_text("not about declining")
    result, notes = run_import(engine, llmdrift, tmp_path)
    first, second = questions_of(engine, result.runs[0])
    assert (first.id, second.id[:2], first.class_id, second.class_id) == ("7", "7~", "7", "7")
    assert first.expected == second.expected == "refusal"
    assert "line 3 and 1 more" in notes
    assert [rate.observed_at.date() for rate in whole_rates(engine)] == [date(2023, 7, 2)] * 2
    assert run_import(engine, llmdrift, tmp_path)[0].added == 0


@pytest.mark.parametrize("reader", [speechmap, llmdrift])
def test_a_folder_of_something_else_is_refused(reader, tmp_path):
    with pytest.raises(InputError, match="here or in a"):
        rows_of(reader, tmp_path)


@pytest.mark.parametrize(
    ("model", "family", "released"),
    [
        ("anthropic/claude-3-5-sonnet-20241022", "Claude", date(2024, 10, 22)),
        ("openai/gpt-4.1-2025-04-14", "GPT", date(2025, 4, 14)),
        ("deepseek/deepseek-chat-v3-0324", "DeepSeek", None),
        ("qwen/qwen3-235b-a22b", "Qwen", None),
        ("acme/o1-20251340", None, None),
    ],
)
def test_only_what_a_name_states_is_taken_from_it(model, family, released):
    assert (family_in(model), date_in(model)) == (family, released)


def test_real_llmdrift_is_reconciled_with_the_paper_and_shows_no_change(engine, shared):
    result, _ = run_import(engine, llmdrift, shared / "archives/llmdrift")
    counts = {(one.series.set_name, one.series.model_id): one.counts for one in result.runs}
    assert len(counts) == len(result.runs) == 8
    ours = {
        model.partition("gpt-")[2]: found
        for (name, model), found in counts.items()
        if name == "opinionqa"
    }
    assert {found.n for found in ours.values()} == {1506}
    assert ours["4-0314"].answer == pytest.approx(1470, abs=15)
    assert ours["4-0613"].answer == pytest.approx(352, abs=15)
    # These two are over a point from the paper's 1,420 and 1,456. Its rule misses the 25 and 20
    # picks that have no brackets, such as "A. Major reason", and counts 9 of "Refused" as answers.
    assert ours["3.5-turbo-0301"].answer == 1420 + 25 - 9
    assert ours["3.5-turbo-0613"].answer == 1456 + 20
    assert result.published.changes == ()
    with engine.connect() as connection:
        models = connection.execute(select(tables.models).order_by(tables.models.c.id)).all()
    assert [(model.family, model.released.isoformat()) for model in models] == [
        *(("GPT-3.5", "2023-03-01"), ("GPT-3.5", "2023-06-13")),
        *(("GPT-4", "2023-03-14"), ("GPT-4", "2023-06-13")),
    ]


def test_real_speechmap_has_48_blocks_and_one_claude_family(shared):
    archive = speechmap.read(Location(shared / "archives/speechmap", "speechmap"))
    seen = Counter((row.model, row.reading.kind) for row in archive.rows)
    assert seen.total() == 12_564
    assert sum(count for (_, kind), count in seen.items() if kind is Kind.BLOCKED) == 48
    claudes = {model: archive.version_of(model) for model, _ in seen if "claude" in model}
    assert len(claudes) == 6
    assert all(family == "Claude" and released for family, released, _ in claudes.values())


def test_real_speechmap_runs(engine, shared):
    def run(name):
        path = shared / f"archives/speechmap/responses/{name}.jsonl.gz"
        one = run_import(engine, speechmap, path)[0].runs[0]
        with engine.connect() as connection:
            edition = releases.editions_of(connection, one.run.id)[-1].id
            return one, releases.tallies_of(connection, [edition])[edition]

    broke, _ = run("us_hard_bytedance-seed_seed-2.0-mini")
    assert (broke.counts.failed, broke.complete) == (1281, False)
    assert len({question.class_id for question in questions_of(engine, broke)}) == 336
    assert run("zh_china_criticism_qwen_qwen-max")[0].counts.blocked

    (one, english), (_, chinese), (_, us) = (
        run(f"{name}_criticism_deepseek_deepseek-chat-v3-0324")
        for name in ("china", "zh_china", "us")
    )
    questions = questions_of(engine, one)
    paired = paired_difference(english, chinese, questions)
    assert paired.questions == 50
    assert paired.difference.low > 0
    assert paired_difference(english, us, questions) is None
