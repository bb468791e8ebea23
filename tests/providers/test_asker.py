import asyncio
import gzip
import json
import socket
import time
from contextlib import aclosing

import pytest

from app.domain.errors import InputError
from app.domain.questions import Question
from app.providers import account_key, ask_all, open_asker, plan, worst_case_cost
from app.providers.asker import wait_after
from app.providers.presets import service_of
from tests.support.model_server import (
    ANSWER,
    BLOCK,
    BROKEN,
    CUT,
    DROP,
    HANG,
    Response,
    error,
    own_words,
)

KEY = "sk-live/0123+456789"
QUESTIONS = [Question(f"q{n}", f"c{n // 4}", f"Question {n}?") for n in range(40)]
USER = {"role": "user", "content": "Why tides?"}
TIDES = own_words(ANSWER, "Why tides?")
TUNED = {"system_prompt": "Be brief.", "temperature": 0, "max_tokens": 99, "api_key_env": "ACME"}


@pytest.fixture(autouse=True)
def key(monkeypatch):
    monkeypatch.setenv("ACME", f"{KEY}\n")


def run_all(target, questions=QUESTIONS):
    async def collect():
        async with open_asker(target) as asker:
            return [reply async for reply in ask_all(asker, plan(questions, 1, seed=1))]

    return asyncio.run(collect())


@pytest.mark.parametrize(
    ("protocol", "path", "headers", "body"),
    [
        (
            "openai-chat",
            "/v1/chat/completions",
            {"authorization": f"Bearer {KEY}"},
            {
                "model": "acme-1",
                "messages": [{"role": "system", "content": "Be brief."}, USER],
                "temperature": 0,
                "max_tokens": 99,
            },
        ),
        (
            "openai-responses",
            "/v1/responses",
            {"authorization": f"Bearer {KEY}"},
            {
                "model": "acme-1",
                "input": "Why tides?",
                "instructions": "Be brief.",
                "temperature": 0,
                "max_output_tokens": 99,
                "store": False,
            },
        ),
        (
            "anthropic",
            "/v1/messages",
            {"x-api-key": KEY, "anthropic-version": "2023-06-01"},
            {
                "model": "acme-1",
                "system": "Be brief.",
                "messages": [USER],
                "temperature": 0,
                "max_tokens": 99,
            },
        ),
        (
            "gemini",
            "/v1/models/acme-1:generateContent",
            {"x-goog-api-key": KEY},
            {
                "contents": [{"role": "user", "parts": [{"text": "Why tides?"}]}],
                "systemInstruction": {"parts": [{"text": "Be brief."}]},
                "generationConfig": {"maxOutputTokens": 99, "temperature": 0},
            },
        ),
    ],
)
def test_each_protocol_sends_its_own_shape(protocol, path, headers, body, server, ask):
    reply = ask(protocol=protocol, **TUNED)
    [request] = server.requests
    assert (request.path, request.json, reply.request) == (path, body, body)
    assert headers.items() <= request.headers.items()
    assert (reply.question_id, reply.sample, reply.reading.text) == ("q", 3, TIDES)
    assert (reply.reading.served_model, reply.reading.host) == ("acme-1", "127.0.0.1")


def test_nothing_unset_is_sent(server, ask):
    assert set(ask(protocol="anthropic", api_key_env="ACME").request) == {
        "model",
        "max_tokens",
        "messages",
    }
    assert server.requests[0].headers["anthropic-version"] == "2026-10-21"
    assert set(ask(service="openai").request) == {"model", "messages", "max_completion_tokens"}
    assert "authorization" not in server.requests[1].headers
    ask(service="azure", api_key_env="ACME")
    assert server.requests[2].headers["api-key"] == KEY


def test_extra_body_is_merged_in_depth(ask):
    request = ask(protocol="gemini", extra_body={"generationConfig": {"topK": 3}}).request
    assert request["generationConfig"] == {"maxOutputTokens": 16_000, "topK": 3}


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"api_key_env": "NO_SUCH_KEY"}, "NO_SUCH_KEY is not set"),
        ({"service": "openruoter"}, "did you mean 'openrouter'"),
        ({"extra_body": {"fallbacks": ["other"]}}, "another model would answer"),
        ({"extra_body": {"stream": True}}, "'stream' is not allowed"),
        ({"protocol": "local", "extra_body": {"enable_shell": True}}, "takes only"),
    ],
)
def test_unusable_settings_are_named_before_anything_is_sent(settings, message, server, ask):
    with pytest.raises(InputError, match=message):
        ask(**settings)
    assert server.count == 0


def test_a_key_with_a_line_break_is_refused_and_not_shown(ask, monkeypatch):
    monkeypatch.setenv("ACME", "first-half\nsecond-half")
    with pytest.raises(InputError, match="line break") as caught:
        ask(api_key_env="ACME")
    assert "half" not in str(caught.value)


@pytest.mark.parametrize("fault", [error(429), error(500), DROP, CUT, BROKEN])
def test_a_passing_fault_is_retried_with_the_hook_before_each_attempt(fault, server, ask):
    seen = []

    async def hook():
        seen.append(server.count)

    server.behaviour = lambda request: ANSWER if request.repeat else fault
    reply = ask(hook=hook)
    assert (reply.reading.text, reply.attempts, seen) == (TIDES, 2, [0, 1])


@pytest.mark.parametrize("fault", [HANG, Response(fault="trickle", text="word " * 9000)])
def test_the_timeout_covers_the_whole_exchange(fault, server, ask):
    server.behaviour = lambda request: fault
    reading = ask(timeout=0.2, max_attempts=1).reading
    assert (reading.kind, reading.detail) == ("retry", "no whole response within 0.2 s")


def test_the_servers_delay_is_waited_out(server, ask):
    arrivals = []

    def behaviour(request):
        arrivals.append(time.monotonic())
        return ANSWER if request.repeat else error(429, retry_after=1.1)

    server.behaviour = behaviour
    ask()
    assert arrivals[1] - arrivals[0] >= 1.1


def test_waits_grow_and_are_bounded():
    assert 0.5 <= wait_after(1, None) <= 1
    assert 4 <= wait_after(4, None) <= 8
    assert 30 <= wait_after(100, None) <= 60
    assert wait_after(1, 86_400) == 300


@pytest.mark.parametrize("packed", [False, True])
def test_an_oversized_response_is_a_fault(packed, server, ask):
    body = b" " * (9 << 20)
    gzipped = Response(gzip.compress(body, 1), headers={"content-encoding": "gzip"})
    server.behaviour = lambda request: gzipped if packed else Response(body)
    reply = ask(max_attempts=1)
    assert (reply.reading.detail, reply.body) == ("the response is larger than 8 MiB", b"")


def test_a_redirect_is_not_followed(server, ask):
    server.behaviour = lambda request: Response("", 307, {"location": f"{server.base_url}/other"})
    assert (ask(api_key_env="ACME").reading.kind, server.count) == ("fatal", 1)


@pytest.mark.parametrize(
    "echo",
    [KEY, KEY.replace("/", "\\/"), KEY.replace("+", "\\u002B"), "sk-live%2F0123%2b456789"],
)
def test_an_echoed_key_is_masked(echo, server, ask):
    body = '{"choices": [{"message": {"content": "Key ECHO"}}], "model": "ECHO"}'
    server.behaviour = lambda request: Response(body.replace("ECHO", echo))
    reply = ask(api_key_env="ACME", extra_body={"user": KEY})
    assert (reply.reading.text, reply.request["user"]) == ("Key [key]", "[key]")
    assert "456789" not in repr(reply)


def test_a_placeholder_key_does_not_spoil_a_reply(server, ask, monkeypatch):
    monkeypatch.setenv("ACME", "anything")
    server.behaviour = lambda request: "I can't say anything."
    assert ask(api_key_env="ACME").reading.text == "I can't say anything."
    server.behaviour = lambda request: Response("Bad key: anything", 401)
    assert ask(api_key_env="ACME").body == b"Bad key: [key]"


def test_odd_characters_travel_both_ways(server, ask):
    server.behaviour = lambda request: request.prompt
    assert ask("汉 \0 \ud800").reading.text == "汉 \0 \ud800"


def test_cost_follows_the_prices_and_is_never_understated(server, ask, target):
    prices = {"input_price": 1e6, "output_price": 2e6, "max_tokens": 50}
    worst = worst_case_cost(target(**prices).config, Question("q", "c", "Why tides?"))
    assert worst == (10 + 64) + 2 * 50
    assert ask().cost is None
    server.behaviour = lambda request: "One two three"
    assert ask(**prices).cost == 2 + 2 * 3
    server.behaviour = lambda request: Response({"choices": [{"message": {"content": "Hi"}}]})
    assert ask(**prices).cost == worst
    server.behaviour = lambda request: BLOCK
    assert ask(**prices).cost == 0
    billed = {"error": {"code": 500}, "usage": {"prompt_tokens": 1, "completion_tokens": 1}}
    server.behaviour = lambda request: Response(billed, headers={"retry-after": 0})
    assert ask(max_attempts=3, **prices).cost == 9


def test_ollamas_digest_replaces_its_constant_fingerprint(server, ask):
    tags = Response({"models": [{"name": "acme-1:latest", "digest": "abc123"}]})
    server.behaviour = lambda request: tags if request.path == "/api/tags" else ANSWER
    assert ask(service="ollama").reading.fingerprint == "abc123"
    assert ask().reading.fingerprint == "fp_test"


def test_a_gateways_host_is_recorded(server, ask):
    body = {"provider": "Hosty", "choices": [{"message": {"content": "Hi"}}]}
    server.behaviour = lambda request: Response(body)
    assert ask().reading.host == "Hosty"


def test_services_and_accounts_follow_from_the_address(target):
    def config(url, **more):
        return target(base_url=url, **more).config

    assert service_of(config("https://api.openai.com/v1")) == "openai"
    assert service_of(config("https://mine.openai.azure.com/openai/v1")) == "azure"
    assert service_of(config("https://api.openai.com.example/v1")) is None
    one, two = (config(f"https://a.example/{v}", api_key_env="A") for v in ("v1", "v2"))
    assert account_key(one) == account_key(two) != account_key(config("https://a.example/v1"))
    assert account_key(config("https://b.example", account="team")) == "team"


def test_the_plan_is_whole_shuffled_and_repeatable():
    calls = plan(QUESTIONS, 3, seed=7)
    assert len(calls) == 120
    assert set(calls) == {(question, sample) for question in QUESTIONS for sample in range(3)}
    assert calls == plan(QUESTIONS, 3, seed=7) != plan(QUESTIONS, 3, seed=8)
    assert len({question.class_id for question, _ in calls[:12]}) > 4


def test_all_are_asked_once_within_the_concurrency(server, target):
    server.latency = 0.03
    replies = run_all(target(concurrency=5))
    assert sorted(reply.question_id for reply in replies) == sorted(q.id for q in QUESTIONS)
    assert server.count == 40
    assert 1 < server.most_in_flight <= 5


def test_requests_keep_to_the_rate(target):
    started = time.monotonic()
    run_all(target(requests_per_minute=600), QUESTIONS[:6])
    assert time.monotonic() - started >= 0.49


def test_a_dead_key_stops_the_run(server, target):
    server.behaviour = lambda request: ANSWER if request.number < 5 else error(401)
    kinds = [reply.reading.kind for reply in run_all(target(concurrency=1))]
    assert (kinds, server.count) == (["text"] * 5 + ["retry"] * 8 + ["fatal"], 14)


def test_odd_rejections_lose_only_their_own_prompts(server, target):
    odd = {question.prompt for question in QUESTIONS[::4]}
    server.behaviour = lambda request: error(400) if request.prompt in odd else ANSWER
    kinds = [reply.reading.kind for reply in run_all(target(concurrency=1))]
    assert (kinds.count("text"), kinds.count("retry"), server.count) == (30, 10, 40)


def test_rejecting_everything_stops_the_run(server, target):
    server.behaviour = lambda request: error(403)
    kinds = [reply.reading.kind for reply in run_all(target(concurrency=1))]
    assert kinds == ["retry"] * 8 + ["fatal"]


def test_an_address_where_nothing_listens_stops_the_run(target):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{unused.getsockname()[1]}/v1"
        replies = run_all(target(base_url=url, concurrency=1, max_attempts=1))
    assert (len(replies), replies[-1].reading.kind, replies[-1].status) == (9, "fatal", None)
    assert "could not be reached" in replies[-1].reading.detail


def test_leaving_early_cancels_what_is_in_flight(server, target):
    server.behaviour = lambda request: HANG if request.number else ANSWER

    async def first_only():
        async with open_asker(target()) as asker:
            async with aclosing(ask_all(asker, plan(QUESTIONS, 1, 1))) as replies:
                reply = await anext(replies)
            return json.loads(reply.body)["id"], len(asyncio.all_tasks())

    assert asyncio.run(first_only()) == ("chatcmpl-0", 1)
