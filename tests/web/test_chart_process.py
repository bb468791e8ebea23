import json

import pytest

from app.web.chart_process import _draw


@pytest.mark.parametrize("words", [("कमल", "नगर"), ("한국어", "대통령")])
def test_a_png_draws_letters_and_not_boxes(words):
    """As boxes, two words of one length would look the same."""
    specs = ({"mark": "point", "title": f"In {word}", "width": 200} for word in words)
    first, second = (_draw("png", json.dumps(spec, ensure_ascii=False)) for spec in specs)
    assert first != second
