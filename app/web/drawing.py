"""Draw Altair charts. vl-convert holds the GIL while it works, so a child process runs it."""

import atexit
import pickle
import re
import subprocess
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import suppress
from dataclasses import dataclass
from hashlib import sha256
from pathlib import Path
from threading import Lock, Timer
from typing import Annotated, Any

import altair as alt
from anyio import from_thread
from cachetools import LRUCache, cached
from fastapi import Depends, Request
from markupsafe import Markup

from app.formats.charts.theme import NARROW, WIDE, as_json, specification, still
from app.views.pictures import Picture
from app.web.turns import Gone, queues_of

_PATIENCE_SECONDS = 60
_CACHE_BYTES = 32 * 2**20


class _Child:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._turn = Lock()

    def draw(self, kind: str, spec: str, is_gone: Callable[[], bool]) -> bytes:
        with self._turn:
            if is_gone():
                raise Gone
            try:
                result = self._ask(kind, spec)
            except (OSError, EOFError, pickle.UnpicklingError):
                self.stop()
                result = self._ask(kind, spec)
        if isinstance(result, str):
            raise ValueError(result)
        return result

    def _ask(self, kind: str, spec: str) -> bytes | str:
        # In a session of its own, Ctrl-C does not reach it.
        process = self._process = self._process or subprocess.Popen(
            [sys.executable, "-P", Path(__file__).with_name("chart_process.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,
        )
        assert process.stdin and process.stdout
        watchdog = Timer(_PATIENCE_SECONDS, process.kill)
        watchdog.daemon = True
        watchdog.start()
        try:
            pickle.dump((kind, spec), process.stdin)
            process.stdin.flush()
            result: bytes | str = pickle.load(process.stdout)
        finally:
            watchdog.cancel()
        return result

    def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(OSError), process:
                process.kill()


# A PNG takes many times as long as a page's charts, which must not wait for it.
_vectors, _bitmaps = _Child(), _Child()
atexit.register(_vectors.stop)
atexit.register(_bitmaps.stop)


# Keyed by content, so a chart outlives the releases that leave it as it was.
@cached(
    LRUCache(_CACHE_BYTES, getsizeof=len),
    key=lambda kind, spec, _: (kind, sha256(spec.encode()).digest()),
    lock=Lock(),
)
def _draw(kind: str, spec: str, is_gone: Callable[[], bool]) -> bytes:
    return (_bitmaps if kind == "png" else _vectors).draw(kind, spec, is_gone)


@dataclass(frozen=True, slots=True)
class ChartFigure:
    """A chart for the `chart` macro: drawn for wide and narrow screens, and as JSON for scripts."""

    wide: Markup
    narrow: Markup
    specs: Markup


class Painter:
    """Its methods block, so only plain `def` routes may call them."""

    def __init__(self, is_gone: Callable[[], bool] = lambda: False) -> None:
        self._is_gone = is_gone

    def figure(self, build: Callable[[int], alt.TopLevelMixin]) -> ChartFigure:
        """`build` is given the whole width in pixels, once wide and once narrow."""
        wide, narrow = (specification(build(width), width) for width in (WIDE, NARROW))
        specs = as_json(
            {"wide": wide | {"datasets": {}}, "narrow": narrow | {"datasets": {}}}
            | {"datasets": wide.get("datasets", {}) | narrow.get("datasets", {})}
        )
        return ChartFigure(self._inline(wide), self._inline(narrow), Markup(specs))

    def figure_of(self, picture: Picture) -> ChartFigure | None:
        """None if it has no rate to draw."""
        return picture.build and self.figure(picture.build)

    def svg(self, chart: alt.TopLevelMixin, width: int = WIDE) -> bytes:
        return _draw("svg", as_json(still(specification(chart, width))), self._is_gone)

    def png(self, chart: alt.TopLevelMixin, width: int = WIDE) -> bytes:
        """At twice the width, for dense screens and print."""
        return _draw("png", as_json(still(specification(chart, width))), self._is_gone)

    def script(self) -> bytes:
        """Vega for browsers, in the version that draws on the server."""
        return _draw("script", "", self._is_gone)

    def _inline(self, live: dict[str, Any]) -> Markup:
        spec = as_json(still(live))
        # Vega numbers its clip paths afresh in each drawing, and a page holds several drawings.
        prefix = sha256(spec.encode()).hexdigest()[:8]
        svg = _draw("svg", spec, self._is_gone).decode()
        return Markup(re.sub(r'(<clipPath id="|clip-path="url\(#)', rf"\1c{prefix}", svg))


async def _painter(request: Request) -> AsyncIterator[Painter]:
    queues = queues_of(request)
    is_picture = request.scope["path"].endswith((".png", ".svg"))
    async with (queues.pictures if is_picture else queues.chart_pages).take(request):
        yield Painter(lambda: from_thread.run(request.is_disconnected))


#: List it before `Database`: a request then waits its turn holding no thread or connection.
Charts = Annotated[Painter, Depends(_painter, scope="function")]
