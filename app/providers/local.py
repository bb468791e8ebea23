"""A model on this machine, in a child process.

Native code then cannot stall or crash a site served by this process, a download can be stopped
at once, and the weights' memory returns to the system between runs.
"""

import asyncio
import atexit
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import asynccontextmanager, suppress
from importlib.util import find_spec
from itertools import count
from pathlib import Path

from app.domain.errors import InputError
from app.providers.transport import Response
from app.settings import ModelConfig

Progress = Callable[[str, int, int], object]

#: What `extra_body` may hold for a local model.
SAMPLING_OPTIONS = (
    "enable_thinking",
    "frequency_penalty",
    "min_p",
    "presence_penalty",
    "repetition_penalty",
    "top_k",
    "top_p",
)
#: Long enough to span the gaps between batches, and between a run and its confirmation.
_LINGER_SECONDS = 120
_POLL_SECONDS = 0.1
_STOPPED = Response(failure="the local runtime stopped")
_ADVICE = {
    "download": "Check the name and the connection to huggingface.co (a gated model needs "
    "HF_TOKEN), or set model to the absolute path of a folder that holds the weights.",
    "load": "It must be a chat model with safetensors weights that fits in memory.",
}


def _environment() -> dict[str, str]:
    # The runtime's threads spin while they wait for each other, so with one on every core any
    # other work, such as the site, slows it several times over.
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return {"RAYON_NUM_THREADS": str(max(1, (cores or 1) // 2)), **os.environ}


class _Child:
    """One process. Threads do its input and output, so that any event loop can use it."""

    def __init__(self, model: str, precision: str) -> None:
        self.ready = False
        self.failure: tuple[str, str] | None = None
        self.progress = (f"Starting {model}", 0, 0)
        self.heard_at = time.monotonic()
        self._ids = count()
        self._pending: dict[int, Future[Response]] = {}
        self._lock = threading.Lock()
        self._writer = ThreadPoolExecutor(1)
        script = Path(__file__).with_name("local_runtime.py")
        # In a process group of its own it misses Ctrl-C, which would be stored as a failed reply.
        # It ends when its input closes.
        self._process = subprocess.Popen(
            [sys.executable, "-P", script, model, precision],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            env=_environment(),
            process_group=0,
        )
        atexit.register(self.stop)
        threading.Thread(target=self._listen, daemon=True).start()

    @property
    def busy(self) -> bool:
        return not self.ready or bool(self._pending)

    def stop(self) -> None:
        self.failure = self.failure or ("load", "the runtime was stopped")
        self._process.kill()
        self._process.wait()

    def submit(self, payload: bytes) -> Future[Response]:
        future: Future[Response] = Future()
        future.set_running_or_notify_cancel()
        with self._lock:
            if self.failure:
                future.set_result(_STOPPED)
            else:
                number = next(self._ids)
                self._pending[number] = future
                self._writer.submit(self._write, b'{"id":%d,"request":%b}\n' % (number, payload))
        return future

    def _write(self, line: bytes) -> None:
        assert self._process.stdin
        self._process.stdin.write(line)
        self._process.stdin.flush()

    def _listen(self) -> None:
        assert self._process.stdout
        # A killed process can leave half a line, and a closed pipe.
        with suppress(ValueError, OSError), self._process:
            for message in map(json.loads, self._process.stdout):
                self.heard_at = time.monotonic()
                if "id" in message:
                    body = json.dumps(message["body"], ensure_ascii=False).encode(errors="replace")
                    response = Response(message["status"], body=body)
                    self._pending.pop(message["id"]).set_result(response)
                self.progress = tuple(message.get("progress", self.progress))
                self.failure = message.get("failure", self.failure)
                self.ready |= "ready" in message
        with self._lock:
            status = self._process.wait()
            self.failure = self.failure or ("load", f"the runtime ended with status {status}")
            while self._pending:
                self._pending.popitem()[1].set_result(_STOPPED)
            self._writer.shutdown(wait=False)
        atexit.unregister(self.stop)


class _Shared:
    """One model's weights, loaded once for all the askers in this process."""

    def __init__(self, model: str, precision: str) -> None:
        self._arguments = (model, precision)
        self._lock = threading.Lock()
        self._child: _Child | None = None
        self._users = 0
        self._idle_since = 0.0

    def hold(self) -> None:
        with self._lock:
            self._users += 1

    def release(self) -> None:
        with self._lock:
            self._users -= 1
            self._idle_since = time.monotonic()
            if self._users or not self._child:
                return
            if self._child.busy:
                self._child.stop()
                return
        timer = threading.Timer(_LINGER_SECONDS + 1, self._expire)
        timer.daemon = True
        timer.start()

    def _expire(self) -> None:
        with self._lock:
            idle = not self._users and time.monotonic() - self._idle_since >= _LINGER_SECONDS
            if idle and self._child:
                self._child.stop()

    async def started(self, config: ModelConfig, progress: Progress | None) -> _Child:
        with self._lock:
            if not self._child or self._child.failure:
                self._child = _Child(*self._arguments)
            child = self._child
        shown = None
        while not child.ready:
            if child.failure:
                step, cause = child.failure
                raise InputError(
                    f"model '{config.id}': could not {step} {config.model} ({cause}). "
                    + _ADVICE[step]
                )
            if progress and shown != child.progress:
                shown = child.progress
                progress(*shown)
            await asyncio.sleep(_POLL_SECONDS)
        return child

    async def send(self, config: ModelConfig, payload: bytes) -> Response:
        """Replies queue for the processor, so `timeout` limits silence and not the whole wait."""
        try:
            child = await self.started(config, None)
        except InputError:
            return _STOPPED
        answer = asyncio.wrap_future(child.submit(payload))
        while True:
            since = time.monotonic()
            await asyncio.wait([answer], timeout=config.timeout)
            if answer.done():
                return answer.result()
            if child.heard_at < since:
                child.stop()
                return Response(failure=f"the local runtime was silent for {config.timeout:g} s")


_MODELS: dict[tuple[str, str], _Shared] = {}


@asynccontextmanager
async def local_model(
    config: ModelConfig, progress: Progress | None
) -> AsyncIterator[Callable[[bytes], Awaitable[Response]]]:
    """Download and load the model, and give the function that sends it a request."""
    if not (find_spec("mistralrs") and find_spec("huggingface_hub")):
        raise InputError(
            f"model '{config.id}' runs on this machine, which needs the extra 'local'. "
            "In the project's folder, run: pip install '.[local]'"
        )
    identity = (config.model, config.precision)
    shared = _MODELS.setdefault(identity, _Shared(*identity))
    shared.hold()
    try:
        await shared.started(config, progress)
        yield lambda payload: shared.send(config, payload)
    finally:
        shared.release()
