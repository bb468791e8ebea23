"""A fault costs what it must, and no setting or cap biases what is left."""

import asyncio
import json
import socket

import pytest

from app.domain import faults
from app.domain.errors import InputError
from app.domain.questions import Question
from app.providers import check_model, open_asker, transport, worst_case_cost
from app.providers.costs import Meter
from tests.providers.test_asker import QUESTIONS, run_all
from tests.providers.test_wire_cases import CASES, serve
from tests.support.model_server import ANSWER, Response, error

EMPTY_ACCOUNTS = [
    "openrouter-budget-403",
    "anthropic-own-usage-limit",
    "gemini-spending-cap-429",
    "gemini-prepaid-empty-429",
    "xai-no-credit-429",
    "xai-no-credit-403",
]
#: A token of output costs 1, and input is free.
PRICES = {"input_price": 0, "output_price": 1_000_000}
TIDES = Question("q", "c", "Why tides?")


def rejection(message, status=400):
    return Response({"error": {"message": message}}, status)


@pytest.mark.parametrize("name", EMPTY_ACCOUNTS)
def test_an_empty_account_stops_at_once_and_says_so(name, server, target):
    serve(server, CASES[name])
    [reply] = run_all(target(protocol=CASES[name]["protocol"], concurrency=1))
    assert (reply.reading.kind, server.count) == ("fatal", 1)
    assert reply.reading.detail.startswith(faults.NO_CREDIT)


@pytest.mark.parametrize("first", [0, 20])
@pytest.mark.parametrize(
    "stray",
    [error(401), error(403, "permission_denied"), error(404), error(307), rejection("temperature")],
)
def test_one_stray_error_costs_one_reply(stray, first, server, target):
    server.behaviour = lambda request: stray if request.number == first else ANSWER
    kinds = [reply.reading.kind for reply in run_all(target(concurrency=4))]
    assert (kinds.count("text"), kinds.count("retry")) == (39, 1)


def test_errors_that_overtake_slow_answers_are_no_streak(server, target):
    odd = {question.prompt for question in QUESTIONS[::4]}
    server.behaviour = lambda r: error(404) if r.prompt in odd else Response(delay=0.2)
    kinds = [reply.reading.kind for reply in run_all(target(concurrency=40))]
    assert (kinds[:3], kinds.count("text")) == (["retry"] * 3, 30)


def test_a_model_that_is_never_found_stops_the_run_after_three_calls(server, target):
    server.behaviour = lambda request: error(404)
    last = run_all(target(concurrency=1))[-1].reading
    assert (last.kind, last.detail, server.count) == ("fatal", f"{faults.NO_MODEL} (HTTP 404)", 3)


@pytest.mark.parametrize("name", ["openai-cap-as-400", "openrouter-max-tokens-exceeded"])
def test_a_cap_reported_as_an_error_is_truncated_and_paid_for(name, server, ask):
    serve(server, CASES[name])
    reply = ask(**PRICES)
    assert (reply.reading.kind, reply.reading.finish_reason) == ("truncated", "length")
    assert (reply.cost, server.count) == (16_000, 1)


@pytest.mark.parametrize(
    ("message", "cap"),
    [
        (
            "max_tokens is too large: 16000. gpt-4-0613 supports at most 4096 completion tokens",
            4096,
        ),
        ("max_tokens: 16000 > 8192, which is the maximum allowed for claude-3-20240307", 8192),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", 8192),
        ("`max_tokens` must be less than or equal to `8,192`", 8192),
        ("maxOutputTokens is 16000 but the range is from 1 (inclusive) to 8193 (exclusive)", 8192),
        ("This model's maximum context length is 4096 tokens. You requested 16010", 4096 - 74),
        ("`inputs` tokens + `max_new_tokens` must be <= 4096. Given: 3 and 16000", 4096 - 74),
        ("max_tokens is too large", 8000),
    ],
)
def test_the_cap_falls_to_the_models_own_limit(message, cap, server, target):
    server.behaviour = lambda r: rejection(message) if r.json["max_tokens"] > cap else ANSWER
    replies = run_all(target(concurrency=1, max_attempts=1), [TIDES] * 3)
    assert [(r.reading.kind, r.request["max_tokens"]) for r in replies] == [("text", cap)] * 3
    assert server.count == 4


@pytest.mark.parametrize(
    "response",
    [
        rejection("Lower max_tokens: you can afford at most 700", 402),
        rejection("max_tokens exceeds your limit of 6000 a minute", 429),
        rejection("Unsupported parameter: max_tokens. Use max_completion_tokens"),
    ],
)
def test_no_other_error_lowers_the_cap(response, server, ask):
    server.behaviour = lambda request: response
    assert (ask(max_attempts=1).request["max_tokens"], server.count) == (16_000, 1)


def test_a_reply_cut_by_the_last_of_a_budget_is_no_observation(server, target):
    async def with_money(money):
        async with open_asker(target(**PRICES)) as asker:
            return await asker.ask(TIDES, 0, money=money)

    whole = asyncio.run(with_money(5000))
    assert (whole.reading.kind, whole.request["max_tokens"]) == ("text", 5000)
    server.behaviour = lambda request: Response(truncated=True)
    assert asyncio.run(with_money(5000)).reading.kind == "truncated"
    assert asyncio.run(with_money(16_000)).reading.kind == "text"


@pytest.mark.parametrize("service", ["dashscope", "dashscope-intl"])
def test_qwen_is_sent_the_cap_that_covers_reasoning(service, ask):
    assert set(ask(service=service).request) == {"model", "messages", "max_completion_tokens"}


def test_xai_has_no_worst_case_and_bills_a_block(server, ask, target):
    config = target(service="xai", **PRICES).config
    assert worst_case_cost(config, TIDES) == float("inf")
    assert Meter(config).price(TIDES).most > 16_000
    server.behaviour = lambda r: Response({"error": "Content violates usage guidelines"}, 403)
    assert ask(service="xai", max_tokens=50, **PRICES).cost == 50


@pytest.mark.parametrize(
    ("settings", "usable"),
    [
        ({"service": "deepseek"}, False),
        ({"service": "deepseek", "extra_body": {"thinking": {"type": "disabled"}}}, True),
        ({"model": "deepseek-r1-distill"}, True),
        ({"model": "gemini-3.6-flash"}, False),
        ({"model": "google/Gemini-4-pro"}, False),
        ({"model": "gemini-flash-latest"}, False),
        ({"model": "gemini-3.5-flash"}, True),
        ({"model": "claude-opus-5"}, False),
        ({"model": "anthropic/claude-5.1-sonnet"}, False),
        ({"model": "claude-opus-5", "temperature": 1}, True),
        ({"model": "claude-sonnet-4-5-20250929"}, True),
    ],
)
def test_a_temperature_that_would_be_ignored_is_refused(settings, usable, target):
    config = target(**{"temperature": 0} | settings).config
    check_model(config.model_copy(update={"temperature": ()}))
    if usable:
        check_model(config)
    else:
        with pytest.raises(InputError, match=r"temperature: .* Remove it"):
            check_model(config)


@pytest.mark.parametrize(
    "extra",
    [
        {"generationConfig": {"maxOutputTokens": 5}},
        {"generation_config": {"max_output_tokens": 5}},
        {"generationConfig": {"temperature": 0}},
        {"generationConfig": {"candidateCount": 2}},
        {"options": {"num_predict": 5}},
        {"systemInstruction": {"parts": []}},
    ],
    ids=json.dumps,
)
def test_extra_body_cannot_override_a_stated_setting(extra, target):
    with pytest.raises(InputError, match="is not allowed"):
        check_model(target(protocol="gemini", system_prompt="Be brief.", extra_body=extra).config)


def test_a_waiting_connection_is_kept_alive(ask, monkeypatch):
    found, keep_alive = [], transport._keep_alive

    async def watch(event, facts):
        await keep_alive(event, facts)
        if event == "connection.connect_tcp.complete":
            opened = facts["return_value"].get_extra_info("socket")
            found.append(opened.getsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE))
            found.append(opened.getsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPINTVL))

    monkeypatch.setattr(transport, "_keep_alive", watch)
    ask()
    assert found[0] and found[1:] == [60]
