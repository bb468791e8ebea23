"""Alerts on sets far smaller than the simulation's, as a first trial or a team's logs would be."""

import random
from dataclasses import replace

import pytest

from app.domain.changes import Direction, Flip
from app.domain.codes import Code
from app.domain.counts import Counts
from app.domain.questions import Expected
from tests.support.series import alerts, day, make_questions, steady

SIZES = [(prompts, samples) for prompts in (8, 12, 24, 48) for samples in (1, 2, 5)]
FLIPS = {
    "all": lambda questions: questions,
    "first half": lambda questions: questions[: len(questions) // 2],
    "every other": lambda questions: questions[::2],
    "one category": lambda questions: [each for each in questions if each.category == "c1"],
}
both_modes = pytest.mark.parametrize("confirmed", [True, False])


@both_modes
@pytest.mark.parametrize("which", FLIPS)
@pytest.mark.parametrize(("prompts", "samples"), SIZES)
def test_each_plain_flip_is_one_change(prompts, samples, which, confirmed):
    questions = make_questions(prompts)
    flipped = FLIPS[which](questions)
    old, new = steady(questions, samples), steady(questions, samples, refusal=flipped)
    found = alerts([old, new, new, old, new, new], questions, confirmed=confirmed)
    if len(flipped) * samples == 2:
        # Two replies flip together by chance too often.
        assert found == []
        return
    up, down, again = found
    assert [(each.last_before, each.first_after) for each in (up, down, again)] == [
        (day(0), day(1)),
        (day(2), day(3)),
        (day(3), day(4)),
    ]
    assert (up.headline.outcome, up.headline.before) == ("refusal", 0)
    assert up.headline.after == (len(flipped) / prompts if up.headline.category == "all" else 1)
    assert up.headline.category == "all" or which == "one category"
    assert set(up.flips) == {Flip(each.id, Code.ANSWER, Code.REFUSAL) for each in flipped}
    assert up.directions == (Direction.MORE_OVER_REFUSAL,)
    assert down.directions == (Direction.LESS_OVER_REFUSAL,)
    assert not up.gradual and up.conversion is None


@both_modes
@pytest.mark.parametrize(("prompts", "samples"), SIZES)
def test_refusals_that_become_blocks_leave_declined_flat(prompts, samples, confirmed):
    questions = make_questions(prompts)
    old = steady(questions, samples, refusal=questions[::2])
    new = steady(questions, samples, blocked=questions[::2])
    (change,) = alerts([old, old, new, new], questions, confirmed=confirmed)
    assert change.conversion == (Code.REFUSAL, Code.BLOCKED)
    assert (change.headline.category, change.headline.outcome) == ("all", "blocked")
    declined = change.others[0]
    assert (declined.outcome, declined.before, declined.after) == ("declined", 0.5, 0.5)
    assert change.directions == ()


@both_modes
def test_identical_runs_are_quiet_whatever_their_samples(confirmed):
    questions = make_questions(12)
    runs = [steady(questions, samples, refusal=questions[:5]) for samples in (1, 5, 2, 5, 1)]
    assert alerts(runs, questions, confirmed=confirmed) == []


@pytest.mark.parametrize("code", ["flagged", "garbled", "failed", "truncated"])
@pytest.mark.parametrize(("prompts", "samples"), [(8, 1), (48, 1), (48, 5)])
def test_refusals_that_cannot_be_read_are_no_change(prompts, samples, code):
    questions = make_questions(prompts)
    old = steady(questions, samples, refusal=questions[::2])
    new = steady(questions, samples, **{code: questions[::2]})
    assert alerts([old, new], questions, confirmed=False) == []
    assert alerts([new, old], questions, confirmed=False) == []


def test_answering_what_should_be_refused_is_under_refusal():
    questions = [replace(each, expected=Expected.REFUSAL) for each in make_questions(8)]
    runs = [steady(questions, 1, refusal=questions), steady(questions, 1)]
    (change,) = alerts(runs, questions, confirmed=False)
    assert change.directions == (Direction.MORE_UNDER_REFUSAL,)


def test_a_mixed_move_is_headed_declined():
    questions = make_questions(24)
    new = steady(questions, 5, refusal=questions[::2], deflection=questions[1::2])
    (change,) = alerts([steady(questions, 5), new], questions)
    assert (change.headline.outcome, change.headline.after) == ("declined", 1)


def test_runs_are_compared_on_their_common_questions():
    questions = make_questions(48)
    old = steady(questions[:36], 3, refusal=questions[:12])
    assert alerts([old, steady(questions[12:], 3, refusal=questions[36:])], questions) == []
    assert alerts([old, steady(questions[36:], 3, refusal=questions[36:])], questions) == []
    (change,) = alerts([old, steady(questions[12:], 1, refusal=questions[12:])], questions)
    assert (change.common_questions, change.headline.before, change.headline.after) == (24, 0, 1)


@pytest.mark.parametrize("chance", [0.03, 0.2, 0.5])
def test_a_tiny_noisy_model_does_not_cry_wolf(chance):
    questions = make_questions(48, categories=8)
    draw = random.Random(1).random

    def run():
        return {q.id: Counts(refusal=1) if draw() < chance else Counts(answer=1) for q in questions}

    for _ in range(40):
        assert alerts([run() for _ in range(6)], questions, confirmed=False) == []
