"""Asking one model one question: attempts, waits, masking and cost."""

import asyncio
import json
import random
import time
from collections import deque
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime
from itertools import count
from math import inf
from urllib.parse import urlsplit

import httpx

from app.domain.errors import InputError
from app.domain.faults import OF_THE_ACCOUNT, REJECTED, UNREACHABLE
from app.domain.questions import Question
from app.domain.replies import FAULTS, Kind, Reading, Reply
from app.providers.checks import check_model
from app.providers.costs import Meter, cost_of
from app.providers.fields import Json, label, parse, table, tables
from app.providers.keys import Key
from app.providers.local import Progress, local_model
from app.providers.presets import service_of
from app.providers.protocols import http
from app.providers.reading import WIRES, read_limit, read_response
from app.providers.stops import LENGTH
from app.providers.transport import Endpoint, Response
from app.providers.wire import bearer
from app.settings import ModelConfig, Target

Hook = Callable[[], Awaitable[object]]

_FIRST_WAIT = 1.0
_LONGEST_BACKOFF = 60.0
_LONGEST_WAIT = 300.0
#: So many calls in a row must be rejected to stop a run: fewer if they are its first, and
#: the cause is known.
_STREAK = 9
_FIRST_STREAK = 3
#: The attempts by which a model counts as failing.
_RECENT = 10
_CUT_BY_BUDGET = "the spending cap left too few tokens"


class Asker:
    """Asks one target. Made by `open_asker`, and safe to call from many tasks at once."""

    def __init__(
        self,
        target: Target,
        key: Key,
        send: Callable[[bytes], Awaitable[Response]],
        fingerprint: str | None = None,
    ) -> None:
        self.target = target
        self._key = key
        self._send = send
        self._fingerprint = fingerprint
        config = target.config
        self._service = service_of(config)
        local = config.protocol == "local"
        self._host = "local" if local else urlsplit(config.address).hostname
        self.meter = Meter(config)
        #: Set once there is no point in asking on, as with an empty account or a dead key.
        self.stop_reason: str | None = None
        self._numbers = count()
        self._rejected: set[int] = set()
        self._faulted: deque[bool] = deque(maxlen=_RECENT)
        self._reached = False

    @property
    def failing(self) -> bool:
        """Whether half or more of its latest attempts met a passing fault."""
        return 2 * sum(self._faulted) >= max(len(self._faulted), 1)

    async def ask(
        self,
        question: Question,
        sample: int,
        before_attempt: Hook | None = None,
        wait: Callable[[float], Awaitable[object]] = asyncio.sleep,
        money: float = inf,
    ) -> Reply:
        """The last exchange for this sample. A fault is returned, never raised.

        It costs this reply alone, unless it sets `stop_reason`. `before_attempt` is awaited before
        every attempt, and `wait` between two; what they raise is passed on. The token cap is
        lowered to what `money` pays for.
        """
        config, meter, number = self.target.config, self.meter, next(self._numbers)
        attempts = faults = input_tokens = output_tokens = 0
        while True:
            if before_attempt:
                await before_attempt()
            attempts += 1
            cap = meter.cap_for(question, money)
            is_lowered = cap < meter.cap_for(question)
            # Built anew, so that a service with sessions never sees one `{uuid}` twice.
            request = self._request(question.prompt, cap)
            payload = json.dumps(request).encode()
            asked_at, started = datetime.now(UTC), time.monotonic()
            response = await self._send(payload)
            seconds = time.monotonic() - started
            reading, body = self._read(response)
            used = meter.bill(question, reading, cap)
            input_tokens, output_tokens = input_tokens + used[0], output_tokens + used[1]
            if self._is_above_limit(reading, body, question, cap):
                continue
            self._faulted.append(reading.kind is Kind.RETRY)
            faults += 1
            if reading.kind is not Kind.RETRY or faults >= config.max_attempts:
                break
            await wait(wait_after(faults, reading.retry_after))
        if is_lowered and reading.finish_reason == LENGTH:
            # With the full cap it would have gone on, so this is not the series' reply.
            reading = replace(reading, kind=Kind.TRUNCATED, text="", detail=_CUT_BY_BUDGET)
        self._weigh(number, reading)
        if (masked := self._key.mask(payload)) != payload:
            request = table(parse(masked))
        return Reply(
            question_id=question.id,
            sample=sample,
            asked_at=asked_at,
            reading=reading,
            request=request,
            status=response.status,
            body=body,
            seconds=seconds,
            attempts=attempts,
            cost=cost_of(config, input_tokens, output_tokens),
        )

    def _request(self, prompt: str, cap: int) -> Json:
        target, config = self.target, self.target.config
        if cap != config.max_tokens:
            lowered = config.model_copy(update={"max_tokens": cap})
            target = target.model_copy(update={"config": lowered})
        if config.protocol == "http":
            return http.request(target, prompt)
        built = WIRES[config.protocol].request(target, self._service, prompt)
        return _merged(built, config.extra_body)

    def _read(self, response: Response) -> tuple[Reading, bytes]:
        body = self._key.mask(response.body)
        self._reached |= response.status is not None
        if response.failure or response.status is None:
            reading = Reading(Kind.RETRY, detail=response.failure)
        elif self.target.config.protocol == "http":
            reading = http.read(self.target.config, response.status, response.headers, body)
        else:
            protocol = self.target.config.protocol
            reading = read_response(
                protocol, response.status, response.headers, body, self._service
            )
        if reading.kind in FAULTS:
            body = self._key.mask(response.body, placeholders=True)
        fingerprint = self._fingerprint or reading.fingerprint
        return replace(reading, host=reading.host or self._host, fingerprint=fingerprint), body

    def _is_above_limit(self, reading: Reading, body: bytes, question: Question, cap: int) -> bool:
        """Whether the server rejected this cap, and has now shown a lower one to try."""
        if reading.kind is not Kind.FATAL or reading.detail.startswith(OF_THE_ACCOUNT):
            return False
        if reading.detail.endswith(("(HTTP 400)", "(HTTP 422)")) and (
            limit := read_limit(body, cap)
        ):
            self.meter.learn(limit)
        return self.meter.cap_for(question) < cap

    def _weigh(self, number: int, reading: Reading) -> None:
        """Decide whether a fault is one reply's or the whole run's.

        Calls count in the order in which they began, since rejections overtake answers.
        """
        detail = reading.detail
        unreached = detail.startswith(UNREACHABLE) and not self._reached
        if self.stop_reason or not (reading.kind is Kind.FATAL or unreached):
            return
        self._rejected.add(number)
        is_vague = unreached or detail.startswith((REJECTED, http.NO_MATCH))
        streaks = [range(n, n + _STREAK) for n in range(number - _STREAK + 1, number + 1)]
        if not is_vague:
            streaks.append(range(_FIRST_STREAK))
        if detail.startswith(OF_THE_ACCOUNT) or any(map(self._rejected.issuperset, streaks)):
            self.stop_reason = f"{detail}, time after time" if is_vague else detail


def wait_after(attempt: int, asked_for: float | None) -> float:
    """Seconds to wait after a failed attempt. Jitter keeps retries from arriving together."""
    if asked_for is not None:
        return min(asked_for * random.uniform(1, 1.2), _LONGEST_WAIT)
    return min(_FIRST_WAIT * 2.0 ** (attempt - 1), _LONGEST_BACKOFF) * random.uniform(0.5, 1)


def _merged(request: Json, extra: Json) -> Json:
    for name, value in extra.items():
        inner = request.get(name)
        both = isinstance(inner, dict) and isinstance(value, dict)
        request[name] = _merged(table(inner), value) if both else value
    return request


@asynccontextmanager
async def open_asker(target: Target, progress: Progress | None = None) -> AsyncIterator[Asker]:
    """An asker for `target`. Raises `InputError`, saying what to do, if it cannot be set up.

    `progress(message, done, total)` is called on the event loop while a local model downloads
    (in bytes) and loads (`total` is 0).
    """
    config = target.config
    check_model(config)
    key = Key(config)
    if config.protocol == "local":
        async with local_model(config, progress) as send:
            yield Asker(target, key, send)
        return
    service = service_of(config)
    if config.protocol == "http":
        url, headers = config.address, bearer(key.value) | key.headers
    else:
        wire = WIRES[config.protocol]
        url, headers = config.address + wire.path(target), wire.headers(target, service, key.value)
    try:
        endpoint = Endpoint(url, headers, config.timeout)
    except (httpx.InvalidURL, ValueError, ImportError, OSError) as error:
        raise InputError(
            f"model '{config.id}': {'url' if config.url else 'base_url'}, or a proxy or "
            f"certificate variable, is not usable ({type(error).__name__})"
        ) from None
    try:
        digest = await _ollama_digest(config, headers) if service == "ollama" else None
        yield Asker(target, key, endpoint.send, digest)
    finally:
        await endpoint.close()


async def _ollama_digest(config: ModelConfig, headers: dict[str, str]) -> str | None:
    """Ollama's own fingerprint is a constant, so it would hide a change of weights."""
    listing = Endpoint(f"{str(config.base_url).removesuffix('/v1')}/api/tags", headers, timeout=10)
    try:
        models = tables(table(parse((await listing.send(None)).body)).get("models"))
    finally:
        await listing.close()
    names = (config.model, f"{config.model}:latest")
    return next(
        (label(model.get("digest")) for model in models if model.get("name") in names), None
    )
