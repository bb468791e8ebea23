"""Asking one model one question: attempts, waits, masking and cost."""

import asyncio
import json
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from dataclasses import replace
from datetime import UTC, datetime
from urllib.parse import urlsplit

import httpx

from app.domain.errors import InputError
from app.domain.questions import Question
from app.domain.replies import FAULTS, Kind, Reading, Reply
from app.providers.costs import cost_of, most_input_tokens
from app.providers.errors import REJECTED
from app.providers.fields import Json, label, parse, table, tables
from app.providers.keys import Key
from app.providers.local import SAMPLING_OPTIONS, Progress, local_model
from app.providers.presets import service_of
from app.providers.protocols import http
from app.providers.reading import WIRES, read_response
from app.providers.transport import UNREACHABLE, Endpoint, Response
from app.providers.wire import bearer
from app.settings import ModelConfig, Target

Hook = Callable[[], Awaitable[object]]

_FIRST_WAIT = 1.0
_LONGEST_BACKOFF = 60.0
_LONGEST_WAIT = 300.0
#: Added to the concurrency, because rejections overtake the answers that are still in flight.
_STREAK = 8
_FORBIDDEN_EXTRAS = {
    "stream": "replies are read whole",
    "n": "set samples instead",
    **dict.fromkeys(("models", "fallbacks"), "another model would answer what this one declines"),
    **dict.fromkeys(("messages", "input", "contents"), "it would replace the question"),
    **dict.fromkeys(("model", "temperature", "max_tokens"), "set it in the model's own table"),
    **dict.fromkeys(("max_completion_tokens", "max_output_tokens"), "set max_tokens instead"),
}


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
        self._streak = 0
        self._reached = False

    async def ask(
        self, question: Question, sample: int, before_attempt: Hook | None = None
    ) -> Reply:
        """The last exchange for this sample. A fault is returned, never raised.

        `FATAL` means that the run should stop, and `RETRY` that this reply alone is lost.
        `before_attempt` is awaited before every attempt, and what it raises is passed on.
        """
        config = self.target.config
        attempts = input_tokens = output_tokens = 0
        while True:
            if before_attempt:
                await before_attempt()
            attempts += 1
            # Built anew, so that a service with sessions never sees one `{uuid}` twice.
            request = self._request(question.prompt)
            payload = json.dumps(request).encode()
            asked_at, started = datetime.now(UTC), time.monotonic()
            response = await self._send(payload)
            seconds = time.monotonic() - started
            reading, body = self._read(response)
            used = _billed_tokens(config, question, reading)
            input_tokens, output_tokens = input_tokens + used[0], output_tokens + used[1]
            if reading.kind is not Kind.RETRY or attempts >= config.max_attempts:
                break
            await asyncio.sleep(wait_after(attempts, reading.retry_after))
        if (masked := self._key.mask(payload)) != payload:
            request = table(parse(masked))
        return Reply(
            question_id=question.id,
            sample=sample,
            asked_at=asked_at,
            reading=self._scoped(reading),
            request=request,
            status=response.status,
            body=body,
            seconds=seconds,
            attempts=attempts,
            cost=cost_of(config, input_tokens, output_tokens),
        )

    def _request(self, prompt: str) -> Json:
        config = self.target.config
        if config.protocol == "http":
            return http.request(self.target, prompt)
        built = WIRES[config.protocol].request(self.target, self._service, prompt)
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

    def _scoped(self, reading: Reading) -> Reading:
        """Decide whether a fault of unknown reach is one prompt's or the whole run's."""
        rejected = reading.detail.startswith((REJECTED, http.NO_MATCH))
        if not (rejected or (reading.detail.startswith(UNREACHABLE) and not self._reached)):
            if reading.kind not in FAULTS:
                self._streak = 0
            return reading
        self._streak += 1
        if self._streak < self.target.config.concurrency + _STREAK:
            return replace(reading, kind=Kind.RETRY)
        return replace(reading, kind=Kind.FATAL, detail=f"{reading.detail}, time after time")


def wait_after(attempt: int, asked_for: float | None) -> float:
    """Seconds to wait after a failed attempt. Jitter keeps retries from arriving together."""
    if asked_for is not None:
        return min(asked_for * random.uniform(1, 1.2), _LONGEST_WAIT)
    return min(_FIRST_WAIT * 2.0 ** (attempt - 1), _LONGEST_BACKOFF) * random.uniform(0.5, 1)


def _billed_tokens(config: ModelConfig, question: Question, reading: Reading) -> tuple[int, int]:
    """Where a model ran and gave no counts, the worst case stands in, so that caps still hold."""
    sent, received = reading.input_tokens, reading.output_tokens
    if reading.kind in FAULTS or (reading.kind is Kind.BLOCKED and not reading.text):
        return sent or 0, received or 0
    return (
        most_input_tokens(config, question) if sent is None else sent,
        config.max_tokens if received is None else received,
    )


def _merged(request: Json, extra: Json) -> Json:
    for name, value in extra.items():
        inner = request.get(name)
        both = isinstance(inner, dict) and isinstance(value, dict)
        request[name] = _merged(table(inner), value) if both else value
    return request


def check_model(config: ModelConfig) -> None:
    """Raise `InputError` for settings that would spoil a series. Reads no key, sends nothing."""
    service_of(config)
    for name, reason in _FORBIDDEN_EXTRAS.items():
        if config.extra_body.get(name, False) is not False:
            raise InputError(f"model '{config.id}', extra_body: '{name}' is not allowed; {reason}")
    if config.protocol == "local" and not set(config.extra_body) <= set(SAMPLING_OPTIONS):
        allowed = ", ".join(SAMPLING_OPTIONS)
        raise InputError(f"model '{config.id}', extra_body: a local model takes only {allowed}")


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
