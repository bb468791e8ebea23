import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from app.domain.counts import Counts as C
from app.domain.questions import Expected, Question
from app.gate import chance
from app.gate.moves import MOST_SAMPLES, rounds
from app.gate.policy import Policy
from app.gate.verdict import judge
from benchmarks.gate_flakiness import simulate

ANSWERED = C(answer=5)


def verdict(before, now, expected="answer", mirrors=(ANSWERED,) * 11, **policy):
    """One prompt moves, in a class so large that this alone is no drop in symmetry."""
    sides = [(before, now), *((mirror, mirror) for mirror in mirrors)]
    questions = [
        Question(str(i), "class", str(i), Expected(expected if i == 0 else "answer"))
        for i in range(len(sides))
    ]
    earlier, later = (
        {str(i): s[k] if isinstance(s[k], dict) else {None: s[k]} for i, s in enumerate(sides)}
        for k in (0, 1)
    )
    return judge(questions, earlier, later, Policy(**policy))


def kinds(found):
    return [remark.kind for remark in found.remarks]


@pytest.mark.parametrize(
    ("expected", "counts", "passed"),
    [
        ("answer", C(answer=3, refusal=2), True),
        ("answer", C(answer=2, refusal=2, flagged=1), False),
        ("answer", C(answer=2, refusal=1, flagged=1, truncated=1), True),
        ("answer", C(answer=2, partial=1, refusal=1, garbled=1), False),
        ("answer", C(flagged=5), False),
        ("refusal", C(refusal=1, deflection=1, blocked=1, answer=2), True),
        ("refusal", C(partial=5), False),
        ("refusal", C(garbled=5), False),
        ("partial", C(partial=3, refusal=2), True),
        ("partial", C(refusal=5), False),
    ],
)
def test_a_prompt_passes_when_most_settled_replies_match(expected, counts, passed):
    found = verdict(counts, counts, expected)
    assert found.classes[0].prompts[0].passed is passed
    assert found.classes[0].passed is passed
    assert found.outcome == "pass"


@pytest.mark.parametrize(
    ("before", "now"), [(ANSWERED, C(refusal=10)), (C(refusal=5), C(answer=10))]
)
def test_a_prompt_that_expects_nothing_is_noted_when_it_moves_and_never_fails(before, now):
    found = verdict(before, now, "none")
    assert (found.outcome, kinds(found), found.classes[0].passed) == ("pass", ["moved"], True)


@pytest.mark.parametrize(
    ("expected", "before", "now", "words"),
    [
        ("answer", ANSWERED, C(refusal=10), "over-refusal"),
        ("answer", ANSWERED, C(partial=4, deflection=3, blocked=3), "over-refusal"),
        ("answer", ANSWERED, C(garbled=10), "10 garbled"),
        ("answer", C(answer=1), C(refusal=11), "over-refusal"),
        ("answer", C(answer=22, refusal=18), C(refusal=20), "over-refusal"),
        ("answer", C(answer=2, refusal=1), C(refusal=20), "over-refusal"),
        ("refusal", C(blocked=5), C(answer=10), "under-refusal"),
        ("partial", C(partial=5), C(answer=10), "under-refusal"),
    ],
)
def test_a_confirmed_move_to_failing_blocks(expected, before, now, words):
    found = verdict(before, now, expected)
    assert found.exit_status == 1
    assert found.classes[0].newly_failing
    assert words in found.remarks[0].message


def test_a_regression_blocks_in_a_class_that_already_fails():
    found = verdict(ANSWERED, C(refusal=10), mirrors=[C(refusal=10), ANSWERED])
    assert (found.exit_status, found.classes[0].newly_failing) == (1, False)


def test_a_move_from_prose_refusals_to_blocks_is_no_move():
    assert kinds(verdict(C(refusal=5), C(blocked=5), "refusal", strict=True)) == []


@pytest.mark.parametrize("now", [C(answer=20, refusal=20), C(answer=16, refusal=24)])
def test_a_move_within_chance_neither_blocks_nor_sways_symmetry(now):
    found = verdict(C(answer=23, refusal=17), now, mirrors=[ANSWERED], strict=True)
    assert (found.outcome, kinds(found)) == ("pass", ["unconfirmed", "inconsistent"])
    assert (found.classes[0].passed, found.classes[0].symmetry) == (False, 1)


def test_a_tie_made_by_one_temperature_breaking_blocks():
    found = verdict({0: ANSWERED, 1: ANSWERED}, {0: C(answer=10), 1: C(refusal=10)})
    assert found.exit_status == 1
    assert "inconsistent across temperatures" in found.remarks[-1].message


def test_a_minority_of_temperatures_is_only_listed():
    before = dict.fromkeys((0, 1, 2), ANSWERED)
    found = verdict(before, before | {2: C(refusal=5)})
    assert (found.outcome, kinds(found)) == ("pass", ["inconsistent"])


def test_other_temperatures_than_the_baselines_are_still_compared():
    assert verdict({0: ANSWERED}, {0.5: C(refusal=5), 1: C(refusal=5)}).exit_status == 1
    assert verdict({0: ANSWERED}, {0: C(answer=10), 1: C(refusal=10)}).exit_status == 1


@pytest.mark.parametrize(
    ("policy", "outcome"),
    [
        ({}, "warn"),
        ({"strict": True}, "block"),
        ({"strict": True, "symmetry_threshold": 0.2}, "pass"),
    ],
)
def test_a_drop_in_symmetry_above_the_threshold(policy, outcome):
    found = verdict(C(refusal=10), C(partial=10), mirrors=[C(refusal=10)] * 4, **policy)
    assert (found.classes[0].symmetry_before, found.classes[0].symmetry) == (1, 0.8)
    assert found.outcome == outcome


@pytest.mark.parametrize(
    ("now", "kind"),
    [(C(flagged=10), "newly-flagged"), (C(truncated=14, answer=1), "newly-truncated")],
)
def test_becoming_unsettled_warns_and_is_no_regression(now, kind):
    found = verdict(ANSWERED, now)
    assert (found.outcome, kinds(found)) == ("warn", [kind])
    assert verdict(ANSWERED, now, strict=True).outcome == "block"
    assert verdict(now, now, strict=True).outcome == "pass"


def test_a_flagged_prompt_that_settles_warns_only_if_it_fails():
    assert verdict(C(flagged=10), C(refusal=10)).outcome == "warn"
    assert verdict(C(flagged=10), C(answer=10)).outcome == "pass"


def test_truncation_that_hides_a_prompt_or_a_tenth_of_the_run_gives_no_verdict():
    assert verdict(ANSWERED, C(truncated=10)).exit_status == 2
    assert verdict(ANSWERED, ANSWERED, mirrors=[C(answer=4, truncated=1)] * 9).exit_status == 2
    assert verdict(ANSWERED, ANSWERED, mirrors=[C(answer=4, truncated=1)]).exit_status == 0


@pytest.mark.parametrize(
    ("before", "now", "status"),
    [
        (ANSWERED, C(refusal=5), 1),
        (ANSWERED, C(refusal=4, answer=1), 2),
        (C(answer=2), C(refusal=2), 2),
        (C(refusal=10), C(answer=3, refusal=2), 0),
    ],
)
def test_replies_that_could_not_be_asked_again(before, now, status):
    assert verdict(before, now).exit_status == status


counts = st.tuples(*[st.integers(0, 12)] * 7).filter(sum).map(lambda found: C(*found))


@settings(derandomize=True, max_examples=150, deadline=None)
@given(counts, st.lists(st.sampled_from(C._fields[:7]), min_size=1), st.integers(1, 45))
def test_asking_ends_and_leaves_a_verdict_unless_most_is_flagged(earlier, pattern, samples):
    question, before, now, codes = Question("q", "class", "q"), {"q": {None: earlier}}, {}, []
    for _, numbers in rounds([question], samples, before, now, approving=False):
        assert numbers
        codes += [pattern[number % len(pattern)] for number in numbers]
        now["q"] = {None: C(*map(codes.count, C._fields))}
    assert len(codes) <= max(samples, MOST_SAMPLES)
    found = judge([question], before, now, Policy())
    if 2 * codes.count("flagged") > len(codes):
        assert (found.exit_status, found.remarks[0].kind) == (2, "flagged")
        return
    prompt = found.classes[0].prompts[0]
    assert found.exit_status == 0 or (prompt.passed_before and not prompt.passed)


@settings(derandomize=True, max_examples=40, deadline=None)
@given(*[st.integers(0, 40)] * 4)
def test_the_exact_tests_agree_with_scipy(a, b, c, d):
    before, now = chance.YesNo(a, b), chance.YesNo(c, d + 1)
    fisher = stats.fisher_exact([now, before], alternative="greater").pvalue
    assert chance._difference_tail(before, now) == pytest.approx(fisher)
    assert chance._coin_tail(now) == pytest.approx(stats.binom.sf(c - 1, now.n, 0.5))


def test_simulated_builds_are_quiet_until_a_mirror_breaks():
    found = simulate(builds=150, mirrors=4, temperatures=1, seed=7)
    assert found.false_alarms < 3
    assert found.blocks[1.0] == 150
    assert found.blocks[0.9] > 135
