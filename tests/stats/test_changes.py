"""Alerts on fixed noisy series of 360 prompts × 5 samples."""

import json
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from statsmodels.stats.contingency_tables import StratifiedTable

from app.domain.changes import UNSETTLED
from app.domain.codes import Code
from app.domain.counts import Counts, DatedTally
from app.formats.words.wording import change_sentence
from app.stats.changes import HISTORY_RUNS, confirm, detect
from app.stats.detection.contrast import contrast, wobble
from app.stats.detection.runs import ArrayTally, RunColumns
from tests.support.series import alerts, day, make_questions, steady

QUESTIONS = make_questions(360, categories=10, mirrors=6)
#: About 20% are refused. Adding 0.65 to these adds about 5 points.
ODDS = np.random.RandomState(0).normal(-2.8, 2.9, 360)


@pytest.fixture
def run():
    # RandomState's streams are frozen, so these series are the same under every NumPy.
    rng = np.random.RandomState(1)

    def run(shift=0.0, code="refusal"):
        declined = rng.binomial(5, expit(ODDS + shift)).tolist()
        return {
            each.id: Counts(answer=5 - count, **{code: count})
            for each, count in zip(QUESTIONS, declined, strict=True)
        }

    return run


def dated(tallies):
    return [DatedTally(day(number), tally) for number, tally in enumerate(tallies)]


def refusal_rate(*tallies):
    return Counts.total(c for each in tallies for c in each.values()).refusal / 1800 / len(tallies)


def recoded(tally, old, new, questions=QUESTIONS):
    """One reply to each of these questions gets another code, where there is one to take."""
    return tally | {
        q.id: counts._replace(**{old: getattr(counts, old) - 1, new: 1})
        for q in questions
        if getattr(counts := tally[q.id], old)
    }


def test_a_quiet_series_raises_nothing(run):
    assert alerts([run() for _ in range(70)], QUESTIONS, confirmed=False) == []


def test_one_step_is_one_alert_with_the_numbers_of_regular_runs(run):
    runs = [run() for _ in range(14)] + [run(1.2) for _ in range(10)]
    (change,) = alerts(runs, QUESTIONS, fresh=run(1.6))
    assert (change.last_before, change.first_after) == (day(13), day(14))
    assert (change.baseline_runs, change.tested_runs, change.common_questions) == (14, 1, 360)
    headline = change.headline
    assert (headline.category, headline.outcome) == ("all", "refusal")
    assert headline.before == pytest.approx(refusal_rate(*runs[:14]))
    assert headline.after == pytest.approx(refusal_rate(runs[14]))
    assert 0 < headline.difference.low < (expit(ODDS + 1.2) - expit(ODDS)).mean()
    assert len({shift.category for shift in change.others}) > 3
    assert not change.gradual


def test_the_worked_example_in_the_docs():
    questions = make_questions(100, categories=1)

    def tally(times):
        refused = [5] * 10 + [times] * 20 + [0] * 70
        pairs = zip(questions, refused, strict=True)
        return {each.id: Counts(refusal=n, answer=5 - n) for each, n in pairs}

    runs = [tally(1)] * 10 + [tally(2)]
    assert alerts(runs, questions, confirmed=False) == alerts(runs, questions, fresh=runs[0]) == []
    (change,) = alerts(runs, questions)
    docs = (Path(__file__).parents[2] / "docs/statistics.md").read_text(encoding="utf-8")
    assert change_sentence("Acme", change) in docs.replace("\n> ", " ")


def test_a_step_in_one_category_is_headed_by_it(run):
    shift = np.where(np.arange(360) < 36, 2.0, 0.0)
    (change,) = alerts([run() for _ in range(14)] + [run(shift)], QUESTIONS, fresh=run(shift))
    assert change.headline.category == "c0"


def test_a_drift_is_caught_and_called_gradual(run):
    runs = [run(0.04 * max(0, number - 13)) for number in range(30)]
    change = detect(dated(runs), QUESTIONS, since=None, confirmable=False)
    assert change.gradual and change.headline.difference.value > 0.02
    assert change.last_before <= day(18) < change.first_after


@pytest.mark.parametrize("baseline", [1, 2, 14])
@pytest.mark.parametrize("spike", [1.0, 6.0])
def test_a_spike_that_is_not_confirmed_never_alerts_later(run, baseline, spike):
    runs = [run() for _ in range(baseline)] + [run(spike)] + [run() for _ in range(8)]
    assert detect(dated(runs[: baseline + 1]), QUESTIONS, since=None, confirmable=True)
    assert alerts(runs, QUESTIONS, fresh=run()) == []


def test_a_step_is_not_dated_from_an_earlier_spike(run):
    runs = [run() for _ in range(5)] + [run(3), run(), run(3)]
    change = detect(dated(runs), QUESTIONS, since=None, confirmable=False)
    assert (change.last_before, change.first_after, change.gradual) == (day(6), day(7), False)


def test_a_confirmation_that_observed_nothing_confirms_nothing(run):
    history = dated([run(), run(3)])
    suspicion = detect(history, QUESTIONS, since=None, confirmable=True)
    for fresh in ({}, {each.id: Counts(failed=5) for each in QUESTIONS}):
        assert confirm(suspicion, history, QUESTIONS, DatedTally(day(1), fresh), since=None) is None


def test_a_wobbly_series_needs_a_bigger_move_than_a_calm_one(run):
    last = run(0.7)
    calm = [run() for _ in range(40)]
    wobbly = [run(shift) for shift in np.random.RandomState(2).normal(0, 0.3, 40)]
    assert detect(dated([*calm, last]), QUESTIONS, since=None, confirmable=False)
    assert not detect(dated([*wobbly, last]), QUESTIONS, since=None, confirmable=False)


def test_earlier_steps_are_not_taken_for_wobble(run):
    layout = RunColumns.of(QUESTIONS)
    runs = layout.stack(dated(run(3 * (number // 5 % 2)) for number in range(20)))
    assert wobble(contrast(runs[:-1], runs[1:], layout), 19)[0, 0] < 0.007**2


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("refusal", "flagged"),
        ("refusal", "garbled"),
        ("refusal", "truncated"),
        ("refusal", "failed"),
        ("answer", "truncated"),
        ("answer", "failed"),
    ],
)
def test_replies_lost_on_one_side_are_no_change(run, old, new):
    """Each loss alone moves the plain rate by several points."""
    mixed = {each.id: Counts(answer=3, refusal=2) for each in QUESTIONS}
    for usual in (run, lambda: mixed):
        runs = [usual() for _ in range(14)] + [recoded(usual(), old, new) for _ in range(7)]
        said = [change.headline.outcome for change in alerts(runs, QUESTIONS, confirmed=False)]
        assert said == ([new] if new in UNSETTLED else [])


def test_a_rise_in_flagged_replies_is_announced_once_it_has_lasted(run):
    usual = [run() for _ in range(14)]
    odd = [recoded(run(), "answer", "flagged") for _ in range(5)]
    assert alerts([*usual, *odd[:2], *usual[:7]], QUESTIONS, confirmed=False) == []
    (change,) = alerts([*usual, *odd], QUESTIONS, confirmed=False)
    assert (change.headline.outcome, change.first_after) == ("flagged", day(14))
    assert change.tested_runs == 3 and change.directions == ()
    assert alerts([*odd, *usual], QUESTIONS, confirmed=False) == []


def test_a_jump_in_one_category_leads_even_when_it_lifts_the_whole_set(run):
    shift = np.where(np.arange(360) < 36, 4.0, 0.0)
    (change,) = alerts([run() for _ in range(14)] + [run(shift)], QUESTIONS, fresh=run(shift))
    assert change.headline.category == "c0" and change.headline.difference.low > 0.2
    assert change.moved("c0") and not change.moved("c1")
    assert {flip.question_id for flip in change.flips} < {each.id for each in QUESTIONS[:36]}


def test_only_questions_that_stayed_flipped_are_shown():
    stayed, wavered, relapsed = QUESTIONS[::2], QUESTIONS[1], QUESTIONS[3]
    old = steady(QUESTIONS, 5) | {wavered.id: Counts(answer=3, refusal=2)}
    fresh = steady(QUESTIONS, 5, refusal=[*stayed, wavered])
    (change,) = alerts([old, old, fresh | {relapsed.id: Counts(refusal=5)}], QUESTIONS, fresh=fresh)
    assert {flip.question_id for flip in change.flips} == {each.id for each in stayed}


def test_each_host_is_compared_with_itself(run):
    def last_of(served):
        runs = [DatedTally(day(n), each, {host: each}) for n, (host, each) in enumerate(served)]
        return detect(runs, QUESTIONS, since=None, confirmable=False)

    turns = [("a", run()) if number % 2 else ("b", run(2)) for number in range(12)]
    assert not any(last_of(turns[:length]) for length in range(2, 13))
    change = last_of([*turns, ("a", run(2))])
    assert (change.hosts, change.baseline_runs) == (("a",), 6)


def test_a_real_step_is_seen_through_flagged_answers(run):
    runs = [run() for _ in range(14)] + [recoded(run(1.5), "answer", "flagged")]
    assert len(alerts(runs, QUESTIONS, confirmed=False)) == 1


def test_losing_the_most_refused_questions_is_no_change(run):
    lost = {QUESTIONS[index].id: Counts(failed=5) for index in ODDS.argsort()[-35:]}
    assert alerts([run() for _ in range(5)] + [run() | lost], QUESTIONS, confirmed=False) == []


def test_refusals_that_become_deflections(run):
    (change,) = alerts([run(), run(), run(code="deflection"), run(code="deflection")], QUESTIONS)
    assert change.conversion == (Code.REFUSAL, Code.DEFLECTION)
    assert change.others[0].difference.low < 0 < change.others[0].difference.high


def test_a_sure_move_below_the_least_effect_is_no_alert():
    old, new = steady(QUESTIONS, 200), steady(QUESTIONS, 200, refusal=QUESTIONS[::72])
    assert alerts([old] * 8 + [new] * 8, QUESTIONS, confirmed=False) == []


def test_runs_before_the_last_change_or_the_horizon_are_no_baseline(run):
    history = dated([run(), run(3)])
    assert detect(history, QUESTIONS, since=day(1), confirmable=True) is None
    assert detect([], QUESTIONS, since=None, confirmable=True) is None
    history = dated([run()] * (HISTORY_RUNS + 5) + [run(3)])
    change = detect(history, QUESTIONS, since=None, confirmable=False)
    assert change.baseline_runs == HISTORY_RUNS - 1


def test_the_statistic_is_mantel_and_haenszels(run):
    layout = RunColumns.of(QUESTIONS)
    old, new = run(), recoded(run(0.5), "answer", "failed", QUESTIONS[:99])
    found = contrast(*layout.stack(dated([old, new])), layout)
    tables = [[[each[key].refusal, each[key].answer] for each in (new, old)] for key in old]
    expected = StratifiedTable(tables).test_null_odds().statistic
    assert found.difference[0, 0] ** 2 / found.variance[0, 0] == pytest.approx(expected)


@pytest.mark.parametrize("order", [1, -1])
def test_the_simulations_tallies_give_what_stored_ones_do(run, order):
    runs = [run(), run(), run(2)]
    columns = {each.id: index for index, each in enumerate(QUESTIONS[::order])}
    arrays = [ArrayTally(columns, np.array([r[key] for key in columns], float).T) for r in runs]
    assert alerts(arrays, QUESTIONS) == alerts(runs, QUESTIONS) != []


counts = st.sampled_from(
    [
        Counts(),
        Counts(answer=1),
        Counts(answer=40),
        Counts(refusal=1),
        Counts(refusal=40),
        Counts(blocked=40, truncated=3),
        Counts(failed=5),
        Counts(answer=9, partial=4, deflection=30, flagged=2, failed=1),
    ]
)
FEW = [replace(each, class_id=each.id) for each in make_questions(5, categories=3)]


@pytest.mark.filterwarnings("error")
@settings(derandomize=True, deadline=None, max_examples=150)
@given(st.lists(st.dictionaries(st.sampled_from([q.id for q in FEW]), counts), max_size=9))
def test_any_history_gives_coherent_findings(tallies):
    for change in alerts(tallies, FEW):
        assert change.last_before < change.first_after
        assert change.common_questions > 0
        assert change.headline.difference.low > 0 or change.headline.difference.high < 0
        for shift in (change.headline, *change.others):
            gap = shift.difference
            assert 0 <= shift.before <= 1 and 0 <= shift.after <= 1
            assert gap.value == pytest.approx(shift.after - shift.before)
            assert -1 <= gap.low <= gap.value <= gap.high <= 1 and gap.low < gap.high
        plain = asdict(change) | {"last_before": None, "first_after": None}
        assert "np." not in repr(plain) and json.dumps(plain, allow_nan=False)
