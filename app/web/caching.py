"""Serve repeated requests from memory until the record changes, with ETags and HEAD."""

import gzip
import re
from dataclasses import dataclass
from hashlib import sha256
from time import monotonic

from anyio.to_thread import run_sync
from cachetools import LRUCache
from starlette.datastructures import Headers, MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.store.db.reading import RecordWatch

#: Headers for a response whose bytes will never change.
FROZEN = {"cache-control": "public, max-age=31536000, immutable"}
#: Headers for a response that can change without the public record changing.
LIVE = {"cache-control": "no-store"}

_TOTAL_BYTES = 64 * 2**20
_ENTRY_BYTES = 4 * 2**20
#: Pages say how old their figures are, so they go stale even while the record stands still.
_SECONDS = 60
_NEVER = ("/review", "/status", "/healthz", "/metrics")
_COMPRESSIBLE = ("text/", "json", "xml", "javascript")
_REFUSED = re.compile(r"q\s*=\s*0(\.0*)?")

_Raw = list[tuple[bytes, bytes]]


@dataclass(frozen=True, slots=True)
class _Entry:
    headers: _Raw
    body: bytes
    etag: str
    expires: float


def _size_of(entry: _Entry) -> int:
    return len(entry.body) + sum(len(value) for _, value in entry.headers) + 8192


class _Answered(Exception):
    """Stops a stream whose body nobody wants."""


class ResponseCache:
    """Keeps whole 200 responses to GET. Streams, and whatever is marked `LIVE`, pass through."""

    def __init__(self, app: ASGIApp, watch: RecordWatch) -> None:
        self._app = app
        self._watch = watch
        self._generation: int | None = None
        self._entries: LRUCache[bytes, _Entry] = LRUCache(_TOTAL_BYTES, getsizeof=_size_of)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or scope["method"] not in ("GET", "HEAD"):
            await self._app(scope, receive, send)
            return
        exchange = _Exchange(scope, send)
        generation = None if scope["path"].startswith(_NEVER) else await self._refresh()
        entry = None if generation is None else self._entries.get(exchange.key)
        if entry is None or entry.expires < monotonic():
            entry = await exchange.run(self._app, receive, generation)
            if entry and generation is not None and generation == self._generation:
                self._entries[exchange.key] = entry
        if entry:
            await exchange.answer(entry)

    async def _refresh(self) -> int | None:
        generation = await self._watch.generation()
        if generation != self._generation:
            self._entries.clear()
            self._generation = generation
        return generation


class _Exchange:
    """One GET or HEAD request."""

    def __init__(self, scope: Scope, send: Send) -> None:
        asked = Headers(scope=scope)
        self._scope = scope
        self._send = send
        self._gzip = accepts_gzip(asked)
        self._known = asked.get("if-none-match", "")
        self._held: Message | None = None
        self._body = bytearray()
        # Links may be built from the host, so one host's page must never be served to another.
        origin = (scope["scheme"], asked.get("host"))
        address = (origin, scope["path"], scope["query_string"], self._gzip)
        # Hashed, since an address can be far longer than its page.
        self.key = sha256(ascii(address).encode()).digest()

    async def run(self, app: ASGIApp, receive: Receive, generation: int | None) -> _Entry | None:
        """Gives the response if it may be kept. Otherwise it has been sent already."""
        scope = {**self._scope, "method": "GET", "generation": generation}
        try:
            await app(scope, receive, self._intercept)
        except* _Answered:
            pass
        return await run_sync(self._entry, self._held) if self._held else None

    async def _intercept(self, message: Message) -> None:
        if message["type"] == "http.response.start":
            headers = MutableHeaders(scope=message)
            headers.setdefault("cache-control", "no-cache")
            if message["status"] == 200 and _may_keep(headers):
                self._held = message
            elif not await self._start(message["status"], headers.raw, headers.get("etag")):
                raise _Answered
        elif self._held:
            self._body += message.get("body", b"")
        else:
            await self._send(message)

    def _entry(self, start: Message) -> _Entry:
        headers, body = MutableHeaders(scope=start), bytes(self._body)
        etag = headers.get("etag") or f'"{sha256(body).hexdigest()[:32]}"'
        if is_compressible(headers):
            headers.add_vary_header("Accept-Encoding")
            if self._gzip and len(body) > 1000:
                body, etag = gzip.compress(body, 5, mtime=0), "W/" + etag.removeprefix("W/")
                headers.update({"content-encoding": "gzip", "content-length": str(len(body))})
        headers["etag"] = etag
        return _Entry(headers.raw, body, etag, monotonic() + _SECONDS)

    async def answer(self, entry: _Entry) -> None:
        if await self._start(200, entry.headers, entry.etag):
            await self._send({"type": "http.response.body", "body": entry.body})

    async def _start(self, status: int, headers: _Raw, etag: str | None) -> bool:
        """Send the headers, and say whether the body is wanted. If not, the response is over."""
        known = self._known.strip() == "*" or (etag and etag.removeprefix("W/") in self._known)
        if status in (200, 206) and known:
            status = 304
            headers = [pair for pair in headers if pair[0] != b"content-length"]
        await self._send({"type": "http.response.start", "status": status, "headers": headers})
        if status == 304 or self._scope["method"] == "HEAD":
            await self._send({"type": "http.response.body"})
            return False
        return True


def accepts_gzip(asked: Headers) -> bool:
    weights = {}
    for offer in asked.get("accept-encoding", "").lower().split(","):
        name, _, options = offer.partition(";")
        weights[name.strip()] = not _REFUSED.fullmatch(options.strip())
    return weights.get("gzip", weights.get("*", False))


def is_compressible(headers: Headers) -> bool:
    return any(kind in headers.get("content-type", "") for kind in _COMPRESSIBLE)


def _may_keep(headers: Headers) -> bool:
    if "accept-ranges" in headers:  # It is kept on disk, where a part of it can be asked for.
        return False
    whole = "content-length" in headers and int(headers["content-length"]) <= _ENTRY_BYTES
    return whole and "no-store" not in headers["cache-control"] and "set-cookie" not in headers
