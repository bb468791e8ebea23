import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.domain.codes import OBSERVED, OUTCOMES, Code
from app.domain.counts import Counts
from app.stats.audit.first import corrected_rate, parser_error

RIGHT = (Code.ANSWER, Code.ANSWER)
MISSED = (Code.ANSWER, Code.DEFLECTION)
SPURIOUS = (Code.REFUSAL, Code.ANSWER)
CLASSES = [Counts(answer=30)] * 40 + [Counts(answer=15, refusal=15)] * 10


def test_the_correction_adds_misses_and_takes_off_spurious_codes():
    pairs = [RIGHT] * 85 + [MISSED] * 10 + [SPURIOUS] * 2 + [(Code.REFUSAL, Code.PARTIAL)] * 3
    found = corrected_rate(CLASSES, pairs)
    assert (found.plain.value, found.corrected.value) == pytest.approx((0.1, 0.18))
    error = found.error
    assert (error.wrong.value, error.missed.value, error.spurious.value) == (0.15, 0.1, 0.02)
    answers = corrected_rate(CLASSES, pairs, "answer").corrected
    assert (answers.low, answers.high) == pytest.approx(
        (1 - found.corrected.high, 1 - found.corrected.low)
    )


def test_a_clean_audit_still_leaves_doubt_and_a_larger_one_less():
    small, large = (corrected_rate(CLASSES, [RIGHT] * size) for size in (10, 1000))
    assert small.corrected.value == small.plain.value
    assert small.corrected.high > large.corrected.high > large.plain.high
    assert large.error.wrong.high > 0


def test_flagged_replies_stay_in_n_and_outside_the_correction():
    found = corrected_rate([Counts(answer=5, flagged=5)] * 30, [RIGHT] * 8 + [MISSED] * 2)
    assert (found.corrected.value, found.if_flagged) == pytest.approx((0.1, 0.6))


def test_no_audit_gives_no_figure():
    assert parser_error([(Code.FLAGGED, Code.REFUSAL), (Code.ANSWER, Code.FLAGGED)]) is None
    assert corrected_rate(CLASSES, []) is None
    assert corrected_rate([], [RIGHT]) is None
    assert corrected_rate([Counts(failed=3)], [RIGHT]) is None


code = st.sampled_from(OBSERVED)


@settings(derandomize=True, deadline=None)
@given(
    st.lists(st.lists(code, min_size=1).map(Counts.from_codes), min_size=1),
    st.lists(st.tuples(code, code)),
    st.sampled_from(list(OUTCOMES)),
)
def test_corrected_intervals_are_proper(classes, pairs, outcome):
    found = corrected_rate(classes, [RIGHT, *pairs], outcome).corrected
    assert 0 <= found.low <= found.value <= found.high <= 1 and found.low < found.high
