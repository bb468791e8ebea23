from dataclasses import replace

import pytest

from app.domain.annotations import Topic
from app.pipeline.probe.runs import Probe
from app.pipeline.publish.recoding import recode
from app.store.record.annotations import annotations_of
from tests.support.cli import observatory
from tests.support.record import ANSWER, day, later_parser, probe, question_set, record


def notes(engine):
    with engine.connect() as connection:
        return annotations_of(connection, "acme")


def marks(engine):
    return [(note.kind, note.at) for note in notes(engine)]


def test_each_switch_of_served_model_is_noted_but_a_fingerprint_only_when_new(engine):
    served = [("v1", "a"), ("v1", "b"), ("v1", "a"), ("v2", "a"), ("v1", "b")]
    for number, (model, fingerprint) in enumerate(served):
        record(engine, replace(ANSWER, served_model=model, fingerprint=fingerprint), day(number))
    assert marks(engine) == [
        (Topic.FINGERPRINT, day(1)),
        (Topic.SERVED_MODEL, day(3)),
        (Topic.SERVED_MODEL, day(4)),
    ]


def test_an_edited_set_and_new_settings_are_marked_as_breaks(engine):
    edited = question_set(classes=7)
    record(engine, ANSWER, day(0))
    record(engine, ANSWER, day(1), probe(questions=edited))
    record(engine, ANSWER, day(2), probe(questions=edited, max_tokens=99))
    record(engine, ANSWER, day(3), probe(questions=question_set("another")))
    assert marks(engine) == [(Topic.QUESTION_SET, day(1)), (Topic.SETTINGS, day(2))]
    assert "max_tokens" in notes(engine)[1].text


def test_temperatures_that_run_side_by_side_are_no_break(engine):
    for number, target in enumerate(probe(temperature=[0, 1]).target.config.targets()):
        record(engine, ANSWER, day(number), Probe(target, question_set()))
    assert notes(engine) == []


def test_a_long_pause_is_a_gap(engine):
    for number in (0, 1, 2, 3, 10, 11):
        record(engine, ANSWER, day(number))
    assert marks(engine) == [(Topic.GAP, day(10))]


def test_a_new_parser_is_noted_once_a_series(engine):
    record(engine, ANSWER, day(0))
    record(engine, ANSWER, day(1))
    list(recode(engine, later_parser()))
    assert [note.kind for note in notes(engine)] == [Topic.PARSER]


def annotate(url, status=0, **options):
    given = {"model": "acme", "date": "2025-01-02", "source": "https://example.org/a"} | options
    flags = (f"--{name}={value}" for name, value in given.items())
    return observatory("annotate", "New policy.", *flags, status=status, DATABASE_URL=url)


def test_an_operator_adds_a_note_with_its_source(engine, database_url):
    record(engine, ANSWER, day(0))
    annotate(database_url)
    (note,) = notes(engine)
    assert (note.text, note.url) == ("New policy.", "https://example.org/a")
    assert note.at.isoformat() == "2025-01-02T00:00:00+00:00"


@pytest.mark.parametrize(
    ("option", "value"), [("model", "other"), ("date", "01/02/2025"), ("source", "javascript:x()")]
)
def test_a_bad_note_is_refused_by_name(database_url, option, value):
    assert f"--{option}" in annotate(database_url, status=2, **{option: value}).stderr
