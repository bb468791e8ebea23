"""Replies that are large, odd or beyond the parser cost no other run anything."""

from dataclasses import replace

from app.domain.annotations import Topic
from app.domain.replies import Kind, Reading
from app.pipeline.probe.advancing import publish_finished
from app.pipeline.probe.runs import open_run
from app.pipeline.publish.coding import PARSER, Parser
from app.pipeline.publish.publishing import publish
from app.pipeline.release.verifying_snapshot import verify_snapshot
from app.store.record import codes
from app.store.record.annotations import annotations_of
from tests.pipeline.release.test_verify import unpack
from tests.support.jobs import count, rows
from tests.support.record import ANSWER, REFUSAL, day, probe, question_set, record, store


def test_replies_are_read_for_coding_in_batches_of_bounded_size(engine):
    asked = probe(questions=question_set(classes=2), samples=1)
    with engine.begin() as connection:
        run = open_run(connection, asked)
    store(engine, run, asked, Reading(Kind.TEXT, "word " * 600_000))
    with engine.connect() as connection:
        assert [len(batch) for batch in codes.codable_replies(connection, run.id)] == [2, 2, 2, 2]


def test_a_run_that_cannot_be_coded_holds_up_no_other(engine, caplog):
    def read(question, reading):
        if reading.served_model == "odd":
            raise MemoryError
        return PARSER.read(question, reading)

    odd = record(engine, replace(REFUSAL, served_model="odd"), day(0), probe("odd"), release=False)
    plain = record(engine, REFUSAL, day(1), release=False)
    failed = set()
    assert publish(engine, Parser("9000", read), failed).runs == 1
    assert rows(engine, "SELECT run_id FROM editions") == [(plain.id,)]
    assert failed == {odd.id} and f"run {odd.id}" in caplog.text
    assert publish_finished(engine, failed) is None
    assert publish(engine, Parser("9000", PARSER.read)).runs == 1


def test_a_character_split_between_two_chunks_leaves_a_snapshot_that_verifies(engine, tmp_path):
    halves = REFUSAL.text + " \ud83d" + "\ude00"
    record(engine, Reading(Kind.TEXT, halves), day(0), probe(questions=question_set(classes=1)))
    assert rows(engine, "SELECT DISTINCT right(text, 1) FROM reply_texts") == [("😀",)]
    assert not verify_snapshot(unpack(engine, tmp_path)).differences


def test_the_new_default_cap_starts_a_series_with_a_note_and_no_alert(engine):
    record(engine, ANSWER, day(0), probe(max_tokens=2048))
    record(engine, REFUSAL, day(1))
    with engine.connect() as connection:
        [note] = annotations_of(connection, "acme")
    assert (note.kind, note.at) == (Topic.SETTINGS, day(1)) and "max_tokens" in note.text
    assert (count(engine, "series"), count(engine, "changes")) == (2, 0)
