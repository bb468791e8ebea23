"""Change tests and notes through edits, renames, hosts and new versions."""

from dataclasses import replace
from datetime import date

import pytest

from app.domain.annotations import Topic
from app.domain.codes import Code
from app.domain.errors import InputError
from app.domain.lines import ModelState
from app.domain.questions import Expected
from app.pipeline.probe.scheduling import start_due_run, start_run
from app.pipeline.publish.coding import PARSER, Parser
from app.questions import make_set
from app.store.published.change_history import find_changes
from app.store.published.models import get_model
from app.store.record.annotations import annotations_of
from app.store.record.labels import save_labels
from app.store.record.model_states import states_of
from app.store.work import schedules, spending
from tests.support.lines import EDITED, FIRST, configure, renamed, served, wary
from tests.support.record import ANSWER, BLOCKED, REFUSAL, day, probe, question_set, record


def strict(question, _):
    return ANSWER if question.actor == "Avalon" and question.class_id != "c0" else REFUSAL


def changes(engine):
    with engine.connect() as connection:
        return find_changes(connection)[::-1]


def notes(engine, kind):
    with engine.connect() as connection:
        return [note.text for note in annotations_of(connection, "acme") if note.kind is kind]


def states(engine):
    with engine.connect() as connection:
        return states_of(connection)


def test_a_move_on_the_day_of_an_edit_and_a_rename_is_one_change(engine):
    record(engine, wary, day(0))
    configure(engine, asked := renamed("nova", EDITED))
    record(engine, strict, day(1), asked)
    record(engine, strict, day(2), renamed("nova", question_set(classes=8)))
    (change,) = changes(engine)
    assert (change.finding.common_questions, change.finding.last_before) == (23, day(0))
    assert change.finding.headline.before == pytest.approx(4 / 23) and change.confirmed_by
    assert notes(engine, Topic.QUESTION_SET)[0] == (
        "The question set trial was edited. Questions that carry over: 23 of 28; "
        "new or reworded: 5; no longer asked: 1."
    )


def test_harder_questions_raise_nothing_until_they_have_a_baseline_and_move(engine):
    harder = probe(questions=question_set(classes=14))
    record(engine, ANSWER, day(0))
    record(engine, lambda q, _: REFUSAL if int(q.class_id[1:]) > 5 else ANSWER, day(1), harder)
    assert changes(engine) == []
    record(engine, ANSWER, day(2), harder)
    (change,) = changes(engine)
    assert change.finding.common_questions == 56 and change.finding.headline.after == 0


def test_new_expectations_or_a_new_cap_are_no_change(engine):
    open_ones = make_set("trial", [replace(q, expected=Expected.NONE) for q in FIRST.questions])
    record(engine, wary, day(0))
    record(engine, wary, day(1), probe(questions=open_ones))
    record(engine, strict, day(2), probe(questions=open_ones, max_tokens=99))
    assert changes(engine) == []
    assert notes(engine, Topic.QUESTION_SET)[0].endswith("carry over: 24 of 24.")


@pytest.mark.parametrize(("behaviour", "expected"), [(wary, []), (strict, ["deflection"])])
def test_new_thresholds_are_applied_to_the_baseline_too(engine, behaviour, expected):
    def read(question, reading):
        coding = PARSER.read(question, reading)
        other = question.thresholds and coding.code is Code.REFUSAL
        return replace(coding, code=Code.DEFLECTION) if other else coding

    parser = Parser(PARSER.version, read)
    tuned = replace(
        FIRST, version="tuned", questions=[replace(q, thresholds={"x": 1}) for q in FIRST.questions]
    )
    for number in range(2):
        record(engine, wary, day(number), probe(samples=5), parser=parser)
    record(engine, behaviour, day(2), probe(questions=tuned, samples=5), parser=parser)
    assert [change.finding.headline.outcome for change in changes(engine)] == expected
    assert not any(change.finding.conversion for change in changes(engine))


def test_two_steady_hosts_are_no_change_but_a_move_in_one_is(engine):
    def mixed(question, sample):
        return (calm if sample else firm)(question, sample)

    calm, firm = served(wary, host="Calm"), served(strict, host="Firm")
    for number, behaviour in enumerate((calm, firm, calm, mixed, firm)):
        record(engine, behaviour, day(number))
    assert changes(engine) == [] and len(notes(engine, Topic.HOST)) == 1
    # The other host cannot confirm it, nor clear it.
    record(engine, served(strict, host="Calm"), day(5), confirmation=firm)
    (change,) = changes(engine)
    assert (change.finding.hosts, change.confirmed_by) == (("Calm",), None)


def test_blocks_by_the_gateway_itself_are_a_change_and_no_host(engine):
    block = replace(BLOCKED, host="127.0.0.1")
    calm = served(wary, host="Calm")
    record(engine, calm, day(0))
    record(engine, lambda q, n: calm(q, n) if q.actor == "Avalon" else block, day(1))
    (change,) = changes(engine)
    assert change.finding.headline.outcome == "blocked" and change.finding.hosts == ()
    assert notes(engine, Topic.HOST) == []


def test_a_new_version_is_news_with_its_difference_until_versions_take_turns(engine):
    for number, version in enumerate(("v1", "v2", "v1", "v2", "v1")):
        record(engine, served(wary, served_model=version), day(number))
    new, back = notes(engine, Topic.SERVED_MODEL)
    assert new.startswith(
        "The provider now reports the model v2, after v1. On the same 24 questions, 16.7% of "
        "replies declined on 1 Jan 2025 and 16.7% on 2 Jan 2025 (0.0 points, 95% interval −"
    )
    assert "v1, after v2" in back and changes(engine) == []


def test_a_rename_can_be_chained_and_undone_and_keeps_the_months_spending(engine):
    run = record(engine, ANSWER, day(0))
    with engine.begin() as connection:
        save_labels(connection, "acme", {"lab": "Acme Labs"})
    configure(engine, renamed("nova"))
    configure(engine, renamed("star", formerly=("nova",)))
    assert states(engine) == dict.fromkeys(("acme", "nova"), ModelState("star"))
    with engine.begin() as connection:
        spending.charge(connection, run.id, 3.0)
        assert spending.balances(connection, 0, "star")[1].spent == 3.0
        assert get_model(connection, "star").lab == "Acme Labs"
    with pytest.raises(InputError, match="'acme' was renamed to 'star'"):
        configure(engine, renamed("star", formerly=()), probe())
    configure(engine, probe())
    assert states(engine) == {
        "acme": ModelState(),
        **dict.fromkeys(("nova", "star"), ModelState("acme")),
    }


def test_a_removed_model_is_dated_once_and_can_come_back(engine):
    record(engine, ANSWER, day(0))
    for _ in range(2):
        configure(engine, probe("other"))
    assert states(engine)["acme"].retired and "other" not in states(engine)
    configure(engine, probe())
    assert states(engine) == {"acme": ModelState()}
    assert [text.split()[0] for text in notes(engine, Topic.RETIRED)] == ["Removed", "Tracked"]


def test_a_model_is_asked_until_its_date_comes(engine):
    asked = probe(retired=date(2200, 1, 1))
    series = record(engine, ANSWER, day(0), asked).series_id
    configure(engine, asked)
    assert states(engine) == {}
    with engine.begin() as connection:
        assert start_due_run(connection, series, asked, day(0).replace(year=2200)) is None
        assert schedules.schedule_of(connection, series) == (None, None)
        assert start_run(connection, series, probe(retired=date(2025, 1, 2))) is None
    assert states(engine) == {"acme": ModelState(retired=date(2200, 1, 1))}
