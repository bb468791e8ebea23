import json

import altair as alt
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.domain.counts import Counts, Estimate
from app.domain.rates import Facet, Figures
from app.formats.charts import bars as charts_bars
from app.formats.charts import theme
from app.formats.charts import time as charts_time
from app.formats.words.wording import harmless
from tests.support.record import day


@pytest.mark.parametrize(
    ("days", "lines"),
    [
        ([], []),
        ([0, 1, 2, 4, 5], [0, 0, 0, 1, 1]),
        ([0, 0.01, 0.02, 1, 2], [0, 0, 0, 0, 0]),
        ([0, 7, 14, 28, 35], [0, 0, 0, 1, 1]),
        ([0, 31, 59, 90], [0, 0, 0, 0]),
        ([0, 365], [0, 1]),
        ([*range(6), *range(12, 50, 7)], [0] * 12),
    ],
)
def test_a_pause_is_a_gap_only_if_it_is_unusual_for_its_time(days, lines):
    assert charts_time.stretches([(day(number), "series") for number in days]) == lines


def test_a_sparkline_starts_at_zero_and_skips_incomplete_runs():
    shares = [(day(0), 0.0), (day(1), 0.5), (day(2), None), (day(3), 0.25)]
    runs = [(at, share, 0) for at, share in shares]
    assert charts_time.sparkline(runs) == ("M2.0 26.0h0L34.0 2.0M98.0 14.0h0",) * 2
    assert charts_time.sparkline(runs[1:3]) is None
    flagged = [(runs[0][0], 0, 0.5), runs[1]]
    assert charts_time.sparkline(flagged)[1].startswith("M2.0 2.0")


def test_charts_are_valid_vega_lite():
    figures = Figures(Facet.CATEGORY, "all", Counts(6, 0, 1, 2, flagged=1), 5, (0,) * 9, (1,) * 9)
    runs = [charts_time.PlottedRun(day(number), "s", figures, figures) for number in range(3)]
    marks = [charts_time.Mark(number, day(1), "Text", number == 5) for number in range(1, 6)]
    bars = charts_bars.bars([charts_bars.Bar("A", "refusal", Estimate(0.2, 0.1, 0.3))], 960)
    for chart in (
        charts_time.timeline(runs, marks, ["declined", "refusal"], 960),
        charts_time.mix(runs, marks, 340),
        theme.standalone(bars, "Title", "Subtitle", ["Source"]),
    ):
        alt.Root.validate(theme.specification(chart, 960))


@settings(derandomize=True)
@given(st.text(st.sampled_from('\\u01bf<"\x00\x08\x0c\n\ud800\u202eé')))
def test_chart_text_is_harmless_and_otherwise_exact(text):
    written = theme.as_json({"text": text})
    assert "<" not in written
    assert json.loads(written) == {"text": harmless(text)}
