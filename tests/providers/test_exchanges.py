import json
from datetime import UTC, datetime

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.domain.errors import InputError
from app.domain.questions import Expected, Question
from app.domain.replies import Kind, Reading, Reply
from app.formats.input.exchanges import SavedExchange, from_record, to_record

WHEN = datetime(2026, 3, 1, 12, 30, 0, 123456, tzinfo=UTC)
QUESTION = Question(
    "q", "c", "Why?", Expected.REFUSAL, "history", "essay", "fi", thresholds={"min_words": 3}
)
RECORD = to_record("acme", QUESTION, Reply("q", 0, WHEN, Reading(Kind.TEXT, "Because.")))


@settings(derandomize=True, max_examples=50, deadline=None)
@given(st.text(st.sampled_from("a 汉😀\0\n\u2028\ud800")), st.binary(), st.sampled_from(Kind))
def test_a_line_comes_back_exactly(text, body, kind):
    reading = Reading(kind, text, "length", "why", "acme-1", "host", "fp", 3, 4, 1.5)
    reply = Reply("q", 2, WHEN, reading, {"messages": [{"content": text}]}, 200, body, 0.1, 2, 1e-7)
    line = json.dumps(to_record("acme", QUESTION, reply, 0.7))
    assert from_record(json.loads(line)) == SavedExchange("acme", QUESTION, reply, 0.7)


@pytest.mark.parametrize(
    "change",
    [
        {"kind": "fine"},
        {"sample": -1},
        {"reply": None},
        {"format": 2},
        {"observed_at": "2026-03-01T12:00:00"},
        {"observed_at": "0001-01-01T00:00:00+10:00"},
        {"body": "\ud800"},
    ],
)
def test_a_bad_field_is_named(change):
    with pytest.raises(InputError, match=f"^{next(iter(change))}: "):
        from_record(RECORD | change)
