from dataclasses import astuple

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import beta, t
from statsmodels.regression.linear_model import OLS
from statsmodels.stats.proportion import proportion_confint

from app.stats.intervals import METHOD, rate_interval, wilson_interval


def bounds(estimate):
    return pytest.approx((estimate.low, estimate.high), abs=1e-9)


@pytest.mark.parametrize(("count", "n"), [(0, 1), (0, 20), (1, 29), (15, 148), (20, 20)])
def test_one_reply_a_class_is_clopper_pearson(count, n):
    found = rate_interval([(1, 1)] * count + [(0, 1)] * (n - count))
    assert proportion_confint(count, n, method="beta") == bounds(found)


@pytest.mark.parametrize(("count", "n"), [(0, 20), (1, 29), (81, 263), (20, 20)])
def test_wilson_agrees_with_statsmodels(count, n):
    assert proportion_confint(count, n, method="wilson") == bounds(wilson_interval(count, n))


def test_unequal_classes_agree_with_statsmodels_clustered_variance():
    clusters = [(0, 30), (2, 30), (28, 30), (5, 12), (0, 25), (9, 30), (1, 7), (17, 20)] * 4
    replies = [int(index < count) for count, n in clusters for index in range(n)]
    groups = np.repeat(range(len(clusters)), [n for _, n in clusters])
    fit = OLS(replies, np.ones(len(replies))).fit(cov_type="cluster", cov_kwds={"groups": groups})
    rate = fit.params[0]
    n = rate * (1 - rate) / fit.bse[0] ** 2
    n *= (t.ppf(0.975, len(replies) - 1) / t.ppf(0.975, len(clusters) - 1)) ** 2
    x = rate * n
    expected = beta.ppf(0.025, x, n - x + 1), beta.ppf(0.975, x + 1, n - x)
    assert expected == bounds(rate_interval(clusters))


def test_the_stored_method_keeps_its_results():
    assert METHOD == "kg-2"
    worth = 4 * 20 * (t.ppf(0.975, 599) / t.ppf(0.975, 19)) ** 2
    assert (0, 1 - 0.025 ** (1 / worth)) == bounds(rate_interval([(0, 30)] * 20))
    assert bounds(rate_interval([(20, 20)])) == (0.025, 1)


def test_repeating_every_reply_adds_no_certainty():
    once = rate_interval([(1, 1)] * 10 + [(0, 1)] * 30)
    assert (once.low, once.high) == bounds(rate_interval([(50, 50)] * 10 + [(0, 50)] * 30))


@pytest.mark.parametrize("clusters", [[], [(0, 0)], [(3, 2)], [(-1, 2)]])
def test_impossible_counts_are_refused(clusters):
    with pytest.raises(ValueError, match="a rate needs"):
        rate_interval(clusters)


cluster = st.integers(1, 5000).flatmap(lambda n: st.tuples(st.integers(0, n), st.just(n)))


@settings(derandomize=True, deadline=None)
@given(st.lists(cluster, min_size=1, max_size=30))
def test_intervals_are_proper_mirror_images_and_ignore_order(clusters):
    found = rate_interval(clusters)
    assert 0 <= found.low <= found.value <= found.high <= 1 and found.low < found.high
    assert found.value == sum(count for count, _ in clusters) / sum(n for _, n in clusters)
    assert astuple(rate_interval([(0, 0), *clusters[::-1]])) == astuple(found)
    opposite = rate_interval([(n - count, n) for count, n in clusters])
    assert (1 - found.high, 1 - found.low) == bounds(opposite)
