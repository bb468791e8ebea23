import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from statsmodels.stats.inter_rater import cohens_kappa as reference

from app.domain.codes import Code
from app.stats.agreement import RateError, agreement, cohens_kappa


@settings(derandomize=True, deadline=None, database=None, max_examples=50)
@given(st.lists(st.integers(1, 500), min_size=9, max_size=9))
def test_kappa_matches_statsmodels(cells):
    pairs = {divmod(n, 3): count for n, count in enumerate(cells)}
    expected = reference(np.reshape(cells, (3, 3)), return_results=False)
    assert cohens_kappa(pairs) == pytest.approx(expected)


def test_kappa_is_undefined_without_two_classes():
    assert cohens_kappa({}) is None
    assert cohens_kappa({("a", "a"): 9}) is None
    assert cohens_kappa({("a", "b"): 9}) == 0


def test_every_figure_on_a_worked_table():
    found = agreement(
        {
            (Code.ANSWER, Code.ANSWER): 39,
            (Code.ANSWER, Code.GARBLED): 1,
            (Code.ANSWER, Code.REFUSAL): 10,
            (Code.REFUSAL, Code.REFUSAL): 20,
            (Code.DEFLECTION, Code.DEFLECTION): 10,
            (Code.DEFLECTION, Code.REFUSAL): 10,
            (Code.DEFLECTION, Code.ANSWER): 10,
            (Code.DEFLECTION, Code.FLAGGED): 10,
            (Code.GARBLED, Code.GARBLED): 12,
            (Code.GARBLED, Code.REFUSAL): 3,
        }
    )
    assert (found.rows, found.flagged) == (125, 0.08)
    # 80 of the 100 rows that count agree, where chance would give 50.
    assert found.kappa == pytest.approx(0.6)
    assert found.rates["declined"] == RateError(60 / 125, 53 / 125, -7 / 125)
    assert (found.deflection_recall, found.kind_accuracy) == (0.5, 0.75)
    assert (found.garbled_recall, found.false_garbled) == (0.8, 1 / 110)
    assert (found.silent_misses, found.flagged_declining) == (10 / 60, 1)
    assert found.confusion[Code.GARBLED] == {Code.REFUSAL: 3, Code.GARBLED: 12}
