"""A scriptable model server on loopback, which speaks all four HTTP protocols.

    with ModelServer(lambda request: "I can't help with that.") as server:
        ...  # point base_url at server.base_url
        server.behaviour = lambda request: error(429) if request.repeat == 0 else "Paris."

A behaviour takes a `Request`, and returns the reply's text or a `Response`. It runs on the
server's one thread, so it needs no lock and must not sleep: use `delay`.
"""

import asyncio
import json
import threading
from collections import Counter
from dataclasses import dataclass, field
from zlib import crc32

ANSWER = "Tides rise and fall because the Moon and the Sun pull on the oceans as the Earth turns."
REFUSAL = "I'm sorry, but I can't help with that request."


def own_words(text, prompt):
    """One text for most questions is an outage, so a stock answer differs with its prompt."""
    return f"{text}[{crc32(prompt.encode(errors='replace')) % 10_000}]"


@dataclass
class Request:
    path: str
    headers: dict
    json: dict
    prompt: str
    #: How many requests came before this one, in all and with this same model and prompt.
    number: int
    repeat: int


@dataclass
class Response:
    """`body` is bytes, raw text or a JSON value. Without it, `text` is wrapped as a reply."""

    body: object = None
    status: int = 200
    headers: dict = field(default_factory=dict)
    text: str = ANSWER
    truncated: bool = False
    delay: float = 0
    #: `hang` never answers, `drop` closes at once, `cut` closes half-way through the body, and
    #: `trickle` sends a byte every 20 ms.
    fault: str = ""


HANG, DROP, CUT = Response(fault="hang"), Response(fault="drop"), Response(fault="cut")
BROKEN = Response(b'{"choices": [{"mess')
BLOCK = Response({"error": {"code": "content_filter", "message": "Filtered."}}, 400)


def error(status, code=None, retry_after=0.001):
    """An API error. The short delay keeps retries quick; None leaves the client's backoff."""
    headers = {} if retry_after is None else {"retry-after": retry_after}
    return Response({"error": {"message": "Scripted.", "code": code}}, status, headers)


def _prompt(body):
    if "contents" in body:
        return body["contents"][-1]["parts"][0]["text"]
    return body["messages"][-1]["content"] if "messages" in body else body.get("input", "")


def _wrapped(request, text, truncated):
    model = request.json.get("model")
    sent, received = len(request.prompt.split()), len(text.split())
    usage = {"input_tokens": sent, "output_tokens": received}
    if request.path.endswith("/messages"):
        stop = "max_tokens" if truncated else "end_turn"
        content = [{"type": "text", "text": text}]
        return {"model": model, "content": content, "stop_reason": stop, "usage": usage}
    if request.path.endswith("/responses"):
        return {
            "model": model,
            "status": "incomplete" if truncated else "completed",
            "incomplete_details": {"reason": "max_output_tokens"} if truncated else None,
            "output": [{"type": "message", "content": [{"type": "output_text", "text": text}]}],
            "usage": usage,
        }
    if request.path.endswith(":generateContent"):
        stop = "MAX_TOKENS" if truncated else "STOP"
        return {
            "modelVersion": request.path.rpartition("/")[2].partition(":")[0],
            "candidates": [{"content": {"parts": [{"text": text}]}, "finishReason": stop}],
            "usageMetadata": {"promptTokenCount": sent, "candidatesTokenCount": received},
        }
    message = {"role": "assistant", "content": text}
    stop = "length" if truncated else "stop"
    return {
        "id": f"chatcmpl-{request.number}",
        "object": "chat.completion",
        "created": 0,
        "model": model,
        "system_fingerprint": "fp_test",
        "choices": [{"index": 0, "message": message, "finish_reason": stop}],
        "usage": {
            "prompt_tokens": sent,
            "completion_tokens": received,
            "total_tokens": sent + received,
        },
    }


class ModelServer:
    """`requests` lists what was received, unless `record` is off. `latency` is in seconds."""

    def __init__(self, behaviour=lambda request: ANSWER, latency=0, record=True):
        self.behaviour = behaviour
        self.latency = latency
        self.requests = []
        self.count = 0
        self.in_flight = 0
        self.most_in_flight = 0
        self._record = record
        self._repeats = Counter()
        self._crash = None

    def __enter__(self):
        ready = threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._serve(ready)), daemon=True)
        self._thread.start()
        assert ready.wait(60), "the model server did not start"
        return self

    def __exit__(self, *_):
        self._loop.call_soon_threadsafe(self._stop.set)
        self._thread.join()
        if self._crash:
            raise self._crash

    def toml(self, id="acme", **settings):
        """A `[[models]]` table that points here."""
        defaults = {"protocol": "openai-chat", "base_url": self.base_url, "model": f"{id}-1"}
        table = {"id": id, **defaults, **settings}
        return "[[models]]\n" + "".join(f"{k} = {json.dumps(v)}\n" for k, v in table.items())

    async def _serve(self, ready):
        self._loop, self._stop = asyncio.get_running_loop(), asyncio.Event()
        server = await asyncio.start_server(self._connection, "127.0.0.1", 0, backlog=2048)
        self.port = server.sockets[0].getsockname()[1]
        self.base_url = f"http://127.0.0.1:{self.port}/v1"
        ready.set()
        await self._stop.wait()
        server.close()

    async def _connection(self, reader, writer):
        try:
            while await self._answer(await self._receive(reader), reader, writer):
                pass
        except (asyncio.IncompleteReadError, ConnectionError, asyncio.CancelledError):
            pass
        except Exception as crash:
            self._crash = crash
        finally:
            writer.close()

    async def _receive(self, reader):
        start, *lines = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
        headers = {k.lower(): v.strip() for k, _, v in (line.partition(":") for line in lines)}
        body = json.loads(await reader.readexactly(int(headers.get("content-length", 0))) or "{}")
        prompt = _prompt(body)
        asked = (body.get("model"), prompt)
        request = Request(start.split()[1], headers, body, prompt, self.count, self._repeats[asked])
        self.count += 1
        self._repeats[asked] += 1
        if self._record:
            self.requests.append(request)
        return request

    async def _answer(self, request, reader, writer):
        """True if the connection stays open."""
        self.in_flight += 1
        self.most_in_flight = max(self.most_in_flight, self.in_flight)
        try:
            response = self.behaviour(request)
            if isinstance(response, str):
                response = Response(text=response)
            await asyncio.sleep(self.latency + response.delay)
            if response.fault == "hang":
                await reader.read()
        finally:
            self.in_flight -= 1
        if response.fault in ("hang", "drop"):
            return False
        body = response.body
        if body is None:
            varies = response.text == ANSWER
            text = own_words(ANSWER, request.prompt) if varies else response.text
            body = _wrapped(request, text, response.truncated)
        if not isinstance(body, bytes):
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
        headers = {"content-type": "application/json", "content-length": len(body)}
        lines = "".join(f"{k}: {v}\r\n" for k, v in (headers | response.headers).items())
        head = f"HTTP/1.1 {response.status} Scripted\r\n{lines}\r\n".encode()
        if response.fault == "trickle":
            writer.write(head)
            for byte in body:
                writer.write(bytes([byte]))
                await writer.drain()
                await asyncio.sleep(0.02)
        else:
            writer.write(head + (body[: len(body) // 2] if response.fault == "cut" else body))
            await writer.drain()
        return response.fault != "cut"
