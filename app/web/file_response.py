"""Send a kept file: whole, compressed, or from where a download broke off."""

import re
import zlib
from collections.abc import AsyncIterator, Callable, Iterator, Mapping
from contextlib import suppress

from anyio.to_thread import run_sync
from fastapi import Response
from starlette.datastructures import Headers
from starlette.types import Receive, Scope, Send

from app.web.caching import accepts_gzip, is_compressible
from app.web.kept_files import Interrupted, KeptFile, KeptFiles
from app.web.turns import while_wanted

#: A request for several ranges gets the whole file, as HTTP allows.
_RANGE = re.compile(r"bytes=(?:(\d{1,18})-(\d{0,18})|-(\d{1,18}))", re.ASCII | re.IGNORECASE)


class KeptResponse(Response):
    """Its `etag` header names the file, so the same tag must always mean the same bytes."""

    def __init__(
        self,
        files: KeptFiles,
        make: Callable[[], Iterator[bytes]],
        withheld: object,
        headers: Mapping[str, str],
        media_type: str,
    ) -> None:
        super().__init__(headers={**headers, "accept-ranges": "bytes"}, media_type=media_type)
        del self.headers["content-length"]
        self._files, self._make, self._withheld = files, make, withheld

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def answer() -> None:
            opened = self._files.open(self.headers["etag"], self._withheld, self._make)
            # A response left unfinished has its connection broken by the server.
            with suppress(Interrupted), opened as file:
                parts = await self._choose(file, Headers(scope=scope))
                start = {"status": self.status_code, "headers": self.raw_headers}
                await send({"type": "http.response.start", **start})
                async for part in parts:
                    await send({"type": "http.response.body", "body": part, "more_body": True})
                await send({"type": "http.response.body"})

        await while_wanted(receive, answer)

    async def _choose(self, file: KeptFile | None, asked: Headers) -> AsyncIterator[bytes]:
        """Set the status and headers, and give the body."""
        tag = self.headers["etag"]
        span = _RANGE.fullmatch(asked.get("range", ""))
        if file and span and asked.get("if-range", tag) == tag:
            if await self._files.finish(file):
                return self._part(file, *span.groups())
            file = None
        parts = self._files.read(file, 0, None) if file else self._files.stream(self._make())
        if is_compressible(self.headers):
            self.headers.add_vary_header("Accept-Encoding")
            if accepts_gzip(asked):
                self.headers.update({"content-encoding": "gzip", "etag": f"W/{tag}"})
                return _gzipped(parts)
        if file and file.whole:
            self.headers["content-length"] = str(file.size)
        return parts

    def _part(self, file: KeptFile, first: str, last: str, tail: str) -> AsyncIterator[bytes]:
        start = max(0, file.size - int(tail)) if tail else int(first)
        end = min(int(last) + 1, file.size) if last else file.size
        self.status_code, span = 206, f"{start}-{end - 1}"
        if start >= end:
            self.status_code, span, start, end = 416, "*", 0, 0
        self.headers["content-range"] = f"bytes {span}/{file.size}"
        self.headers["content-length"] = str(end - start)
        return self._files.read(file, start, end)


async def _gzipped(parts: AsyncIterator[bytes]) -> AsyncIterator[bytes]:
    packer = zlib.compressobj(3, wbits=31)
    async for part in parts:
        yield await run_sync(packer.compress, part)
    yield packer.flush()
