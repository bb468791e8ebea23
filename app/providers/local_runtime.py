"""The child process that downloads a model and runs it. It imports nothing of ours.

Arguments: the model and the precision. Each line in is `{id, request}`. Each line out is
`{progress}`, `{failure}`, `{ready}`, `{id, status, body}`, or `{}` as a sign of life.
"""

import hashlib
import json
import os
import queue
import secrets
import sys
import threading
import time
from importlib.metadata import version
from pathlib import Path
from typing import Any

#: Generating several replies at once reads the weights once for them all.
_BATCH = 16
_GATHER_SECONDS = 0.25
_MOST_SPENT_DRAWS = 128
_FILES = ["config.json", "generation_config.json", "tokenizer*.json", "special_tokens_map.json"]
_FILES += ["chat_template.*", "model*.safetensors", "model.safetensors.index.json"]


class _Parent:
    """The two pipes. When the parent closes its end, or dies, this process ends."""

    def __init__(self) -> None:
        self._out = os.dup(1)
        # Libraries print, and that must not reach the pipe.
        os.dup2(2, 1)
        self._lock = threading.Lock()
        self._last = 0.0
        self._calls: queue.SimpleQueue[dict[str, Any]] = queue.SimpleQueue()
        threading.Thread(target=self._listen, daemon=True).start()

    def _listen(self) -> None:
        try:
            for line in os.fdopen(0, "rb"):
                self._calls.put(json.loads(line))
        finally:
            os._exit(0)

    def tell(self, **message: object) -> None:
        with self._lock, os.fdopen(self._out, "w", closefd=False) as out:
            out.write(json.dumps(message) + "\n")

    def tell_at_times(self, **message: object) -> None:
        if time.monotonic() - self._last > 0.2:
            self._last = time.monotonic()
            self.tell(**message)

    def batch(self) -> list[dict[str, Any]]:
        calls = [self._calls.get()]
        try:
            while len(calls) < _BATCH:
                calls.append(self._calls.get(timeout=_GATHER_SECONDS))
        except queue.Empty:
            pass
        return calls


def _weights(model: str, parent: _Parent) -> tuple[Path, str]:
    """The folder and its revision. A model that is in the cache needs no network."""
    folder = Path(model).expanduser()
    if folder.is_absolute():
        digest = hashlib.sha256()
        for path in sorted(folder.glob("*.safetensors")):
            with path.open("rb") as file:
                digest.update(hashlib.file_digest(file, "sha256").digest())
        return folder, digest.hexdigest()

    from huggingface_hub import snapshot_download
    from huggingface_hub.errors import LocalEntryNotFoundError
    from huggingface_hub.utils.tqdm import tqdm

    class Bar(tqdm):
        done = 0

        def __init__(self, *arguments: Any, **options: Any) -> None:
            super().__init__(*arguments, **{**options, "disable": False})  # type: ignore[no-untyped-call]

        def update(self, n: float | None = 1) -> None:
            super().update(n)
            # Bytes received and bytes written have a bar each; the further one counts.
            if self.unit == "B" and self.total:
                Bar.done = max(Bar.done, int(self.n))
                total = max(Bar.done, int(self.total))
                parent.tell_at_times(progress=[f"Downloading {model}", Bar.done, total])

    try:
        folder = Path(snapshot_download(model, allow_patterns=_FILES, local_files_only=True))
        if any(folder.glob("*.safetensors")):
            return folder, folder.name
    except LocalEntryNotFoundError:
        pass
    parent.tell(progress=[f"Downloading {model}", 0, 0])
    folder = Path(snapshot_download(model, allow_patterns=_FILES, tqdm_class=Bar))
    return folder, folder.name


def _load(folder: Path, precision: str) -> Any:
    import mistralrs

    # The runtime would take a missing folder for a name, and look for it on the hub.
    if not any(folder.glob("*.safetensors")):
        raise FileNotFoundError(f"{folder} holds no .safetensors weights")
    dtype = getattr(mistralrs.ModelDType, precision.upper())
    which: Any = mistralrs.Which.Plain(model_id=str(folder), dtype=dtype)
    runner = mistralrs.Runner(which=which, token_source="none", prefix_cache_n=0)
    # The sampler starts from a fixed seed that cannot be set on a CPU, so the same questions in
    # the same order would get the same "samples" in every process. Spend some draws first.
    runner.send_completion_request(
        mistralrs.CompletionRequest(
            prompt="A",
            model="default",
            n_choices=1 + secrets.randbelow(_MOST_SPENT_DRAWS),
            max_tokens=1,
            temperature=1.0,
        )
    )
    return runner


def _answer(runner: Any, parent: _Parent, fingerprint: str) -> None:
    """Answer one batch. Only streams can be open together, and so be generated together."""
    import mistralrs

    def fail(call: dict[str, Any], error: Exception) -> None:
        parent.tell(id=call["id"], status=400, body={"error": {"message": str(error)}})

    streams = []
    for call in parent.batch():
        try:
            options = {**call["request"], "model": "default", "stream": True}
            stream = runner.send_chat_completion_request(mistralrs.ChatCompletionRequest(**options))
            streams.append((call, stream, list[str]()))
        except (ValueError, TypeError, OverflowError) as error:
            fail(call, error)
    while streams:
        call, stream, pieces = streams.pop(0)
        try:
            chunk = next(stream)
        except ValueError as error:
            fail(call, error)
            continue
        choice = chunk.choices[0]
        pieces.append(choice.delta.content or "")
        if choice.finish_reason is None:
            streams.append((call, stream, pieces))
            parent.tell_at_times()
            continue
        message = {"role": "assistant", "content": "".join(pieces)}
        counts = ("prompt_tokens", "completion_tokens")
        body = {
            "model": call["request"]["model"],
            "system_fingerprint": fingerprint,
            "choices": [{"message": message, "finish_reason": choice.finish_reason}],
            "usage": {name: getattr(chunk.usage, name, None) for name in counts},
        }
        parent.tell(id=call["id"], status=200, body=body)


def _main(model: str, precision: str) -> None:
    parent = _Parent()
    step = "download"
    try:
        folder, revision = _weights(model, parent)
        step = "load"
        parent.tell(progress=[f"Loading {model}", 0, 0])
        runner = _load(folder, precision)
    except Exception as error:
        cause = str(error).strip().partition("\n")[0][:300]
        parent.tell(failure=[step, f"{type(error).__name__}: {cause}"])
        return
    parent.tell(ready=True)
    fingerprint = f"mistralrs {version('mistralrs')}, weights {revision[:12]}"
    while True:
        _answer(runner, parent, fingerprint)


if __name__ == "__main__":
    _main(*sys.argv[1:])
