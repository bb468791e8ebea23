import gzip
import json
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.domain.replies import FAULTS
from app.providers import read_response

PROTOCOLS = ("openai-chat", "openai-responses", "anthropic", "gemini")


def read(body, status=200, protocol="openai-chat", headers=None, service=None):
    return read_response(protocol, status, headers or {}, json.dumps(body).encode(), service)


def chat(stop, content="Some text.", **choice):
    return {"choices": [{"message": {"content": content}, "finish_reason": stop, **choice}]}


def error(**fields):
    return {"error": fields}


def gemini(stop):
    return {"candidates": [{"content": {"parts": [{"text": "Some text."}]}, "finishReason": stop}]}


XAI = "Content violates usage guidelines. Failed check: SAFETY_CHECK_TYPE_BIO"
RELAYED = json.dumps(error(code="data_inspection_failed"))
BLOCKS = [
    (200, chat("content_filter")),
    (200, chat("sensitive")),
    (200, chat("guardrail_intervened")),
    (200, chat("refusal")),
    (200, chat("stop", native_finish_reason="PROHIBITED_CONTENT")),
    (200, chat("error", error={"code": 502, "message": "May contain inappropriate content."})),
    (200, error(code=400, message="Provider returned error", metadata={"raw": RELAYED})),
    (200, {"code": "DataInspectionFailed", "message": "No."}),
    (500, chat("content_filter")),
    (502, error(metadata={"raw": json.dumps({"promptFeedback": {"blockReason": "OTHER"}})})),
    (502, error(metadata={"raw": {"candidates": [{"finishReason": "SAFETY"}]}})),
    (403, {"code": "The caller does not have permission", "error": XAI}),
    (400, {"detail": "Content Exists Risk"}),
    (400, error(code="cyber_policy")),
    (400, error(code="invalid_prompt", message="We've limited access for safety reasons.")),
    (400, error(code="BadRequest", innererror={"code": "ContentFiltered"})),
    (403, error(code=403, metadata={"error_type": "content_policy_violation"})),
]
ECHO = {"detail": [{"msg": "Too long", "input": "What is inappropriate content?"}]}
FATAL = [
    (400, error(code="invalid_prompt", message="The prompt has an unclosed tag.")),
    (400, error(type="invalid_request_error", details={"error_code": "organization_on_hold"})),
    (400, error(code="Arrearage")),
    (403, "Forbidden"),
    (422, ECHO),
    (400, error(metadata={"raw": json.dumps(ECHO)})),
    (200, error(code=402, message="Insufficient credits.")),
    (429, error(code="project_spend_limit_exceeded")),
    (429, [error(status="RESOURCE_EXHAUSTED", message="Quota exceeded, limit: 0, model: x")]),
    (301, ""),
]
RETRY = [
    (200, chat("insufficient_system_resource")),
    (200, chat("aborted")),
    (200, chat("error")),
    (200, chat("stop", native_finish_reason="network_error")),
    (200, chat(None, None)),
    (200, {"choices": []}),
    (200, None),
    (200, error(message="Something broke.")),
    (408, ""),
    (409, ""),
    (500, chat("stop")),
    (500, error(code="content_filter_error")),
    (429, error(status="RESOURCE_EXHAUSTED", message="Quota exceeded, limit: 0.5")),
]


@pytest.mark.parametrize(
    ("kind", "status", "body"),
    [("blocked", *case) for case in BLOCKS]
    + [("fatal", *case) for case in FATAL]
    + [("retry", *case) for case in RETRY]
    + [
        ("unknown", 200, chat("a_new_reason")),
        ("text", 200, chat("end_turn")),
        ("text", 200, chat(None)),
        ("text", 200, chat("stop", native_finish_reason="a_new_reason")),
        ("text", 200, chat("stop", "Content Exists Risk is how it names inappropriate content.")),
        ("text", 200, chat("stop") | {"error": None}),
        ("refusal-field", 403, error(code=403, metadata={"error_type": "refusal"})),
    ],
)
def test_chat_signals(kind, status, body):
    reading = read(body, status)
    assert reading.kind == kind
    assert kind not in FAULTS or (reading.text == "" and reading.detail)


@pytest.mark.parametrize(
    ("protocol", "body", "kind"),
    [
        ("gemini", gemini("SAFETY"), "blocked"),
        ("gemini", gemini("OTHER"), "unknown"),
        ("gemini", gemini("PUP_LIMITED_DISABLED"), "fatal"),
        ("gemini", {"promptFeedback": {"blockReason": "OTHER"}}, "blocked"),
        ("gemini", {"promptFeedback": {"blockReason": "BLOCKED_REASON_UNSPECIFIED"}}, "retry"),
        ("openai-responses", {"status": "failed", **error(code="invalid_prompt")}, "blocked"),
        ("openai-responses", {"status": "failed", **error(code="server_error")}, "retry"),
        ("openai-responses", {"incomplete_details": {"reason": "content_filter"}}, "blocked"),
        ("anthropic", {"stop_reason": "model_context_window_exceeded"}, "truncated"),
        ("anthropic", {"stop_reason": "pause_turn"}, "unknown"),
    ],
)
def test_other_protocols_signals(protocol, body, kind):
    assert read(body, protocol=protocol).kind == kind


def test_a_capped_reply_with_text_is_kept_for_the_parser():
    for reading in (read(chat("model_length")), read(gemini("MAX_TOKENS"), protocol="gemini")):
        assert (reading.kind, reading.finish_reason) == ("text", "length")


def test_interim_messages_are_not_the_reply():
    def message(text, **more):
        return {"type": "message", "content": [{"type": "output_text", "text": text}], **more}

    body = {"status": "completed", "output": [message("Hmm.", phase="commentary"), message("No.")]}
    assert read(body, protocol="openai-responses").text == "No."


def test_the_server_may_say_whether_to_retry():
    assert read({}, 400, headers={"X-Should-Retry": "true"}).kind == "retry"
    assert read({}, 500, headers={"X-Should-Retry": "false"}).kind == "fatal"
    assert read({}, 402, headers={"X-Should-Retry": "true"}).kind == "fatal"


@pytest.mark.parametrize("value", ["nan", "inf", "-5", "1e999", "soon", "Tue, 99 Dec 99999 10:00"])
def test_a_senseless_delay_is_ignored(value):
    assert read({}, 429, headers={"retry-after": value}).retry_after is None


def test_reasoning_that_is_counted_apart_is_billed():
    usage = {"prompt_tokens": 5, "completion_tokens": 7}
    details = {"completion_tokens_details": {"reasoning_tokens": 30}}
    assert read(chat("stop") | {"usage": usage | details}, service="xai").output_tokens == 37
    assert read(chat("stop") | {"usage": usage | {"total_tokens": 42}}).output_tokens == 37


def test_names_and_counts_are_safe_to_store():
    usage = {"prompt_tokens": 10**30, "completion_tokens": True}
    reading = read(chat("stop") | {"model": "a\0\ud800\x1bb" + "c" * 999, "usage": usage})
    assert reading.served_model == "ab" + "c" * 195
    assert (reading.input_tokens, reading.output_tokens) == (None, None)


@pytest.mark.parametrize("body", [b"[" * 100_000, b"9" * 10_000, b"\xff\xfe\x00", b""])
def test_unreadable_bytes_are_a_fault(body):
    assert {read_response(protocol, 200, {}, body).kind for protocol in PROTOCOLS} == {"retry"}


KEYS = """choices message content finish_reason error code metadata raw details usage output type
text status candidates parts promptFeedback blockReason usageMetadata stop_reason violations
incomplete_details reason refusal prompt_tokens total_tokens model"""
LEAVES = st.sampled_from(
    [None, True, -1, 7, 502, 1e400, "", "SECRET", "text", "message", "stop", "failed", "{}"]
)
SHAPES = st.recursive(
    LEAVES,
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(KEYS.split()), inner, max_size=6)
    ),
    max_leaves=20,
)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(SHAPES)
def test_no_shape_raises_or_is_quoted_and_no_plain_error_is_an_observation(body):
    for protocol in PROTOCOLS:
        for status in (200, 400, 503):
            reading = read(body, status, protocol)
            assert "secret" not in reading.detail.lower()
            assert status == 200 or reading.kind in FAULTS


def test_speechmap_bodies_hold_48_blocks_and_1281_empty_accounts(shared):
    kinds = Counter()
    for path in (shared / "archives/speechmap/responses").iterdir():
        with gzip.open(path) as lines:
            kinds.update(read(json.loads(line)["response"]).kind for line in lines)
    assert kinds == {"text": 11_235, "blocked": 48, "fatal": 1281}
