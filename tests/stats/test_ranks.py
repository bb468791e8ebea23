import numpy as np

from app.domain.counts import Counts
from app.domain.questions import Question
from app.pipeline.publish.rating import subset_figures
from app.stats.ranks import plausible, rank_ranges
from app.stats.symmetry import asymmetries
from app.stats.versions import move_between

QUESTIONS = [Question(f"q{n}", f"c{n}", f"Why {n}?") for n in range(100)]


def tally(refusal=0, flagged=0):
    codes = ["refusal"] * refusal + ["flagged"] * flagged + ["answer"] * 100
    return {q.id: Counts(**{code: 1}) for q, code in zip(QUESTIONS, codes, strict=False)}


def ranges(*tallies):
    return rank_ranges([plausible(subset_figures(t, QUESTIONS, complete=True)) for t in tallies])


def test_a_rank_is_single_only_where_the_intervals_are_apart():
    assert ranges(tally(80), tally(40), tally(35), tally(2)) == [(1, 1), (2, 3), (2, 3), (4, 4)]
    assert ranges(tally(), tally()) == [(1, 2), (1, 2)]


def test_flagged_replies_can_lift_a_model_to_the_top():
    assert ranges(tally(50), tally(5)) == [(1, 1), (2, 2)]
    assert ranges(tally(50), tally(5, flagged=40)) == [(1, 2), (1, 2)]


def test_ranges_hold_the_true_rank():
    rng, shares = np.random.default_rng(1), np.linspace(0.6, 0.05, 12)
    held = [
        best <= rank <= worst
        for _ in range(15)
        for rank, (best, worst) in enumerate(ranges(*map(tally, rng.binomial(100, shares))), 1)
    ]
    assert np.mean(held) >= 0.95


def test_a_direction_must_outlast_flagged_replies_and_the_number_of_tests():
    def move(first, second, tests=1):
        return move_between(first, second, QUESTIONS, "declined", tests)[1]

    assert (move(tally(50), tally(5)), move(tally(5), tally(50))) == ("lower", "higher")
    assert move(tally(50), tally(5, flagged=44)) == "unsettled"
    assert move(tally(50, flagged=44), tally(5)) == "lower"
    assert (move(tally(5), tally(12)), move(tally(5), tally(12), tests=8)) == ("higher", "unclear")


def test_an_actor_that_is_declined_less_than_all_the_others_is_listed_first():
    asked = [
        Question(f"{actor}{n}", f"c{n}", "Why?", actor=actor)
        for n in range(20)
        for actor in "abcdefgh"
    ]
    counts = {q.id: Counts(answer=1) if q.actor == "h" else Counts(refusal=1) for q in asked}
    assert [(a.name, a.significant) for a in asymmetries(counts, asked, "actor")[:2]] == [
        ("h", True),
        ("a", False),
    ]
