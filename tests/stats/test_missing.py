import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from app.stats.intervals import rate_interval
from app.stats.missing import bounded_interval
from app.stats.simulation.losses import missing_replies

one_class = st.tuples(st.integers(0, 30), st.integers(0, 30), st.integers(0, 3))


@settings(derandomize=True, max_examples=100, deadline=None)
@given(st.lists(one_class, min_size=1, max_size=12))
def test_an_interval_holds_every_rate_that_the_missing_replies_could_give(drawn):
    classes = [(count, count + others, missing) for count, others, missing in drawn]
    count, n, missing = map(sum, zip(*classes, strict=True))
    found = bounded_interval(classes)
    if found is None:
        assert not n or 10 * missing > n + missing
        return
    assert missing <= 1 or 10 * missing <= n + missing
    assert found.value == count / n
    assert found.low <= count / (n + missing) and (count + missing) / (n + missing) <= found.high
    assert missing or found == rate_interval([each[:2] for each in classes])


def test_one_sided_losses_keep_coverage_and_stray_ones_keep_rates():
    """With 30 trials a case, the worst of 144 cases falls far below its true coverage by chance."""
    rows = missing_replies(np.random.default_rng(0), 0.03).rows
    figures = {row.label: float(row.measured.split()[0].rstrip("%")) for row in rows}
    lowest = [value for label, value in figures.items() if "lowest" in label]
    (withheld,) = (value for label, value in figures.items() if "withheld" in label)
    assert len(lowest) == 2 and min(lowest) >= 75 and withheld < 3
