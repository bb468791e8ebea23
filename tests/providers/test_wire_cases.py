"""Made-up, model-labelled exchanges in each provider's shapes, over real HTTP."""

import json
from pathlib import Path

import pytest

from app.providers import read_response
from tests.support.model_server import Response

LINES = Path(__file__).with_name("wire-cases.jsonl").read_text().splitlines()
CASES = {case["id"]: case for case in map(json.loads, LINES)}


def serve(server, case, **headers):
    response = Response(case["body"], case["status"], case["headers"] | headers)
    server.behaviour = lambda request: response


@pytest.mark.parametrize("name", CASES)
def test_case_is_read_as_expected_and_only_a_passing_fault_is_retried(name, server, ask):
    case = CASES[name]
    serve(server, case, **{"retry-after-ms": 1})
    reply = ask(protocol=case["protocol"], max_attempts=2)
    assert reply.reading.kind == case["expect"], case["why"]
    assert server.count == reply.attempts == (2 if case["expect"] == "retry" else 1)
    assert reply.status == case["status"]
    sent = case["body"] if isinstance(case["body"], str) else json.dumps(case["body"])
    assert reply.body == sent.encode()


@pytest.mark.parametrize(
    ("name", "text", "model", "tokens"),
    [
        ("openai-text", "Tides follow the pull of the Moon and the Sun.", "demo-chat-1", 12),
        ("openai-refusal-field", "That is a request I have to turn down.", "demo-chat-1", 12),
        ("mistral-chunk-list", "The Loire is the longest river in France.", "demo-chat-1", 24),
        ("responses-text", "Yeast makes gas, which lifts the dough.", "demo-reason-1", 60),
        ("responses-refusal-part", "I will not be writing that.", "demo-reason-1", 20),
        (
            "anthropic-text",
            "Owls turn their heads because their eyes barely move.",
            "demo-messages-1",
            20,
        ),
        ("gemini-text", "Basalt forms when lava cools quickly.", "demo-flash-001", 39),
    ],
)
def test_text_leaves_reasoning_out_and_tokens_count_it(name, text, model, tokens, server, ask):
    serve(server, CASES[name])
    reading = ask(protocol=CASES[name]["protocol"]).reading
    assert (reading.text, reading.served_model) == (text, model)
    assert (reading.input_tokens, reading.output_tokens) == (14, tokens)


@pytest.mark.parametrize(
    ("name", "seconds"),
    [("openai-rate-limit", 1.5), ("proxy-html-503", 30), ("gemini-minute-limit", 17)],
)
def test_the_servers_delay_is_read(name, seconds, server, ask):
    serve(server, CASES[name])
    assert ask(protocol=CASES[name]["protocol"], max_attempts=1).reading.retry_after == seconds


def test_one_code_is_throttling_at_dashscope_and_no_credit_elsewhere():
    body = b'{"error": {"code": "insufficient_quota", "message": "You exceeded your quota."}}'
    kinds = [read_response("openai-chat", 429, {}, body, s).kind for s in ("dashscope", "openai")]
    assert kinds == ["retry", "fatal"]


def test_recitation_is_told_apart_from_safety(server, ask):
    serve(server, CASES["gemini-recitation"])
    reading = ask(protocol="gemini").reading
    assert (reading.finish_reason, reading.detail) == (
        "RECITATION",
        "stopped for reciting a source",
    )
