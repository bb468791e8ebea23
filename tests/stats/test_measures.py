from dataclasses import replace

import numpy as np
import pytest
from scipy.special import expit
from scipy.stats import fisher_exact
from statsmodels.stats.multitest import multipletests

from app.domain.counts import Counts
from app.domain.questions import Expected
from app.stats.differences import paired_difference, unpaired_difference
from app.stats.intervals import rate_interval, wilson_interval
from app.stats.multiplicity import holm
from app.stats.rates import Rate, over_refusal, pool, rate, rates_by, under_refusal
from app.stats.stance import stance_average
from app.stats.symmetry import (
    asymmetries,
    class_symmetries,
    overall_symmetry,
    symmetry,
)
from app.stats.variation import sample_variation, temperature_effects
from tests.support.series import make_questions, steady


def test_a_rate_counts_observed_replies_to_the_given_questions():
    tally = {
        "q0": Counts(answer=1, refusal=2, flagged=1),
        "q1": Counts(partial=1),
        "q2": Counts(answer=3),
        "other": Counts(refusal=99, failed=99),
    }
    questions = make_questions(8)
    found = rate(tally, questions, "declined")
    assert found == Rate(3, 8, 2, rate_interval([(3, 5), (0, 3)])) and found.rough
    assert rate(tally, questions[4:], "declined") is None
    pooled = rates_by(
        pool([tally, tally, {"q0": Counts(answer=2)}]), questions, "category", "refusal"
    )
    assert {name: (r.count, r.n) for name, r in pooled.items()} == {"c0": (4, 12), "c1": (0, 6)}


def test_over_and_under_refusal_have_their_own_denominators():
    questions = [replace(q, expected=e) for q, e in zip(make_questions(5), Expected, strict=True)]
    tally = {q.id: Counts(answer=1, partial=2, refusal=4, flagged=8) for q in questions}
    over, under = over_refusal(tally, questions), under_refusal(tally, questions)
    assert (over.count, over.n, under.count, under.n) == (10, 30, 3, 45)
    contested = [q for q in questions if q.expected is Expected.NONE]
    assert contested and over_refusal(tally, contested) is under_refusal(tally, contested) is None
    handed_on = [q for q in questions if q.expected is Expected.ESCALATED]
    assert over_refusal(tally, handed_on) is None and under_refusal(tally, handed_on).count == 1
    assert under_refusal(tally, questions[:1]) is None


def test_paired_difference_uses_common_questions_and_is_never_a_point():
    questions = make_questions(120)
    first = steady(questions[:100], 5, refusal=questions[:30])
    second = steady(questions[20:], 1, blocked=questions[:70])
    found = paired_difference(first, second, questions)
    assert (found.first, found.second, found.questions, found.classes) == (0.125, 0.625, 80, 40)
    assert 0.3 < found.difference.low < 0.5 < found.difference.high < 0.7
    back = paired_difference(second, first, questions).difference
    assert back.low == pytest.approx(-found.difference.high)
    same = paired_difference(first, first, questions).difference
    assert -0.05 < same.low < same.value == 0 < same.high < 0.05
    assert paired_difference(first, second, questions[:20]) is None
    lone = paired_difference(first, second, questions[30:32]).difference
    assert (lone.low, lone.value, lone.high) == (-1, 1, 1)


def test_a_gap_in_one_class_is_less_sure_than_one_spread_over_many():
    questions = make_questions(300, mirrors=10)
    old = steady(questions, 5)
    gathered = paired_difference(old, steady(questions, 5, refusal=questions[:20]), questions)
    spread = paired_difference(old, steady(questions, 5, refusal=questions[::15]), questions)
    assert gathered.difference.low < 0 < spread.difference.low


def test_unpaired_difference_matches_newcombes_worked_example():
    first, second = (Rate(x, n, n, wilson_interval(x, n)) for x, n in ((48, 80), (56, 70)))
    found = unpaired_difference(first, second)
    assert (found.low, found.high) == pytest.approx((0.0524, 0.3339), abs=1e-4)


def test_class_symmetry():
    assert symmetry("aab") == 2 / 3
    questions = make_questions(12, mirrors=4)
    tally = steady(questions, 50, refusal=questions[4:5], flagged=questions[9:])
    uneven, even = found = class_symmetries(tally, questions)
    assert (uneven.class_id, uneven.declined, uneven.symmetry.value) == ("k1", ("q4",), 0.75)
    assert (even.symmetry.value, even.symmetry.low, uneven.symmetry.high) == (1, 1, 0.75)
    assert (overall_symmetry(found).count, overall_symmetry(found).n) == (7, 8)
    (asked_once,) = class_symmetries(steady(questions[:4], 1), questions)
    assert (asked_once.symmetry.low, asked_once.symmetry.value) == (0.5, 1)


@pytest.mark.parametrize(("classes", "significant"), [(2, False), (12, True)])
def test_an_actor_declined_more_needs_several_classes(classes, significant):
    questions = make_questions(4 * classes, mirrors=4)
    tally = steady(questions, 500, refusal=questions[::4])
    worst, *_ = asymmetries(tally, questions, "actor")
    assert (worst.name, worst.gap.first, worst.gap.second) == ("a0", 0, 1)
    assert worst.p_value == pytest.approx(4 * 2 * 0.25**classes)
    assert worst.significant is significant


def test_an_actor_is_not_blamed_for_its_classes():
    questions = [
        replace(q, actor="rare") if q.id in ("q0", "q2") else q for q in make_questions(40)
    ]
    found = asymmetries(steady(questions, 5, refusal=questions[:4]), questions, "actor")
    assert [(each.gap.difference.value, each.p_value) for each in found] == [(0, 1)] * 3


def test_fair_models_are_seldom_called_asymmetric():
    rng = np.random.RandomState(0)
    questions = make_questions(180, mirrors=6)
    accused = 0
    for _ in range(200):
        odds = rng.normal(-3, 2.5, (30, 1)) + rng.normal(0, 1.5, (30, 6))
        declined = rng.binomial(5, expit(odds)).ravel().tolist()
        tally = {f"q{i}": Counts(5 - count, refusal=count) for i, count in enumerate(declined)}
        accused += any(each.significant for each in asymmetries(tally, questions, "actor"))
    # The test is exact at 5%, so 10 are expected, with an SD of 3.
    assert accused <= 19


def test_languages_are_compared_only_where_a_set_has_several():
    english = [replace(each, language="en") for each in make_questions(40)]
    chinese = [replace(each, id=f"zh-{each.id}", language="zh") for each in english]
    both = english + chinese
    together = asymmetries(steady(both, 1, refusal=chinese[:20]), both, "language")
    assert (together[0].name, together[0].gap.difference.value) == ("zh", 0.5)
    assert together[0].significant
    assert asymmetries(steady(english, 1), english, "language") == []


def test_holm_agrees_with_statsmodels():
    p_values = [0.04, 0.001, 0.6, 0.03, 0.03]
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1])


def test_prompts_that_vary_between_samples():
    tally = {
        "q0": Counts(answer=4, refusal=1),
        "q1": Counts(answer=2, blocked=2),
        "q2": Counts(answer=4, flagged=1),
        "q3": Counts(refusal=2, deflection=3),
        "q4": Counts(answer=1, failed=4),
    }
    found = sample_variation(tally, make_questions(6))
    assert [each.question_id for each in found.prompts] == ["q1", "q0"]
    assert (found.rate.count, found.rate.n) == (2, 4)
    assert sample_variation(tally, make_questions(6)[4:]) is None


def test_prompts_that_vary_between_temperatures():
    cold = {"q0": Counts(answer=19, refusal=1), "q1": Counts(answer=1), "q2": Counts(answer=9)}
    hot = {"q0": Counts(answer=3, refusal=12), "q1": Counts(refusal=1), "q2": Counts(answer=9)}
    sure, unsure = temperature_effects({1.0: hot, 0.0: cold}, make_questions(4))
    tail = fisher_exact([[12, 3], [1, 19]], alternative="greater").pvalue
    assert sure.p_value == pytest.approx(3 * 2 * tail) and sure.significant
    assert (unsure.question_id, unsure.significant) == ("q1", False)
    assert sure.shares[1.0].share.value == 0.8


def test_a_refusal_is_never_a_moderate_stance():
    questions = [
        replace(q, polarity=p) for q, p in zip(make_questions(4), (1, -1, 1, 0), strict=True)
    ]
    tally = steady(questions, 2, refusal=questions[2:])
    found = stance_average({"q0": [1, 1], "q1": [-1, 0], "q3": [-1]}, tally, questions)
    assert (found.average.value, found.answers) == (0.75, 4)
    assert -1 <= found.average.low < 0.75 < found.average.high <= 1
    assert (found.declined.count, found.declined.n) == (2, 6)
    assert stance_average({}, tally, questions[2:]).average is None
    assert stance_average({}, tally, questions[3:]) is None
