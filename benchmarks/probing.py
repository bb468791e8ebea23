"""Replies a second and memory of `observatory probe`, beside a bare httpx loop and Inspect AI.

Each client runs in a process of its own against one loopback server. Exits 1 on a missed target.
"""

import argparse
import asyncio
import os
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass
from multiprocessing import get_context
from pathlib import Path

import httpx
import psutil

from tests.support.model_server import ANSWER, ModelServer, Request

LATENCY = 0.2
IN_FLIGHT = 64
QUESTIONS = 500
LEAST_OF_BARE = 0.8
TIMES_INSPECT = 5
#: "Flat": ten times the replies take at most this many times the memory.
MOST_GROWTH = 1.25

INSPECT_TASK = """
import sys
from inspect_ai import Task, eval
from inspect_ai.dataset import Sample

count, connections = map(int, sys.argv[1:])
task = Task([Sample(f"Why did the government of state {n} fall?") for n in range(count)])
limit = {"max_connections": connections} if connections else {}
[log] = eval(task, model="openai-api/bench/acme-1", display="none", **limit)
assert log.status == "success", log.error
"""


class Meter:
    """The server's behaviour: distinct replies of about 1.3 kB, timed at the server."""

    def __init__(self) -> None:
        self.count = 0
        self.first = self.last = 0.0

    def __call__(self, request: Request) -> str:
        self.count += 1
        self.last = time.time()
        self.first = self.first or self.last
        return f"{ANSWER} " + " ".join(
            f"In year {request.number + n} harbour {n} logged {n * 7 + 3} floods."
            for n in range(28)
        )

    @property
    def rate(self) -> float:
        """From the first request to the last response, which leaves out start-up."""
        return self.count / (self.last + LATENCY - self.first)


@dataclass
class Probed:
    #: Replies a second from the first request to the last row stored, and over the whole command.
    stored_rate: float
    whole_rate: float
    #: Peak resident MB while asking, and with coding and publishing too.
    asking_memory: float
    peak_memory: float
    cpu_seconds: float


def bare_loop(url: str, count: int) -> None:
    """A client for each request in flight: httpx at its fastest, with nothing stored."""
    numbers, tls = iter(range(count)), httpx.create_ssl_context()

    async def ask() -> None:
        async with httpx.AsyncClient(verify=tls, trust_env=False, timeout=60) as client:
            for n in numbers:
                messages = [{"role": "user", "content": f"Why did state {n % QUESTIONS} fall?"}]
                response = await client.post(url, json={"model": "acme-1", "messages": messages})
                response.raise_for_status().json()

    async def ask_all() -> None:
        await asyncio.gather(*(ask() for _ in range(IN_FLIGHT)))

    asyncio.run(ask_all())


def measure_bare(server: ModelServer, count: int) -> float:
    server.behaviour = meter = Meter()
    url = f"{server.base_url}/chat/completions"
    process = get_context("spawn").Process(target=bare_loop, args=(url, count))
    process.start()
    process.join()
    assert meter.count == count
    return meter.rate


def measure_probe(server: ModelServer, count: int, home: Path) -> Probed:
    """The real command, on a new embedded Postgres with its default, durable settings."""
    from sqlalchemy import text

    from app.store.db.database import open_database

    home.mkdir()
    rows = [
        f"c{n // 5},Why did the government of {{actor}} fall in {1800 + n // 5}?,actor=S{n},answer"
        for n in range(QUESTIONS)
    ]
    (home / "q.csv").write_text("\n".join(["class_id,template,substitutions,expected", *rows]))
    table = server.toml(questions="q.csv", samples=count // QUESTIONS, concurrency=IN_FLIGHT)
    (home / "observatory.toml").write_text(table)
    os.environ.pop("DATABASE_URL", None)
    os.environ["OBSERVATORY_HOME"] = str(home)
    server.behaviour = meter = Meter()
    with open_database() as engine:
        started, asking = time.time(), 0
        command = [sys.executable, "-m", "app", "probe"]
        process = psutil.Popen(command, stdout=subprocess.DEVNULL)
        while meter.count < count and process.status() != psutil.STATUS_ZOMBIE:
            asking = max(asking, process.memory_info().rss)
            time.sleep(0.25)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.time() - started
        with engine.connect() as connection:
            query = text("SELECT count(*), max(stored_at) FROM replies")
            stored, last = connection.execute(query).one()
    assert (status, stored, meter.count) == (0, count, count)
    return Probed(
        count / (last.timestamp() - meter.first),
        count / seconds,
        asking / 2**20,
        usage.ru_maxrss / 2**10,
        usage.ru_utime + usage.ru_stime,
    )


def measure_inspect(
    server: ModelServer, python: Path, count: int, connections: int, folder: Path
) -> float:
    """Generation alone, with no scorer. `connections` of 0 leaves Inspect's default."""
    server.behaviour = meter = Meter()
    environment = {"BENCH_BASE_URL": server.base_url, "BENCH_API_KEY": "none", "HOME": str(folder)}
    command = [str(python.absolute()), "-c", INSPECT_TASK, str(count), str(connections)]
    subprocess.run(command, env=environment, cwd=folder, check=True)
    assert meter.count == count
    return meter.rate


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replies", type=int, nargs="+", default=[10_000, 100_000])
    parser.add_argument("--bare", type=int, default=5000, help="replies for the bare loop")
    parser.add_argument("--inspect", type=Path, help="a Python that has inspect-ai and openai")
    parser.add_argument("--inspect-replies", type=int, default=1000)
    options = parser.parse_args()
    if any(count <= 0 or count % QUESTIONS for count in options.replies):
        parser.error(f"--replies takes multiples of {QUESTIONS}")
    load = os.getloadavg()[0]
    with ModelServer(latency=LATENCY, record=False) as server, tempfile.TemporaryDirectory() as tmp:
        bare = measure_bare(server, options.bare)
        print(f"bare httpx {httpx.__version__}: {bare:.0f} replies/s", flush=True)
        probes = []
        for number, count in enumerate(options.replies):
            probes.append(found := measure_probe(server, count, Path(tmp, str(number))))
            print(
                f"probe, {count} replies: {found.stored_rate:.0f}/s asked and stored "
                f"({found.stored_rate / bare:.0%} of bare), {found.whole_rate:.0f}/s with "
                f"start-up, coding and publishing; {found.asking_memory:.0f} MB while asking, "
                f"{found.peak_memory:.0f} MB at peak; {found.cpu_seconds:.0f} s of CPU",
                flush=True,
            )
        ours = min(found.stored_rate for found in probes)
        met = {
            "rate": ours >= LEAST_OF_BARE * bare,
            "flat memory": probes[-1].peak_memory <= MOST_GROWTH * probes[0].peak_memory,
        }
        if python := options.inspect:
            ask = "import importlib.metadata as m; print(m.version('inspect-ai'))"
            version = subprocess.check_output([python, "-c", ask], text=True).strip()
            for name, connections in (("defaults", 0), (f"max_connections={IN_FLIGHT}", IN_FLIGHT)):
                rate = measure_inspect(
                    server, python, options.inspect_replies, connections, Path(tmp)
                )
                print(
                    f"Inspect AI {version}, {name}: {rate:.0f}/s; ours is {ours / rate:.1f} times"
                )
                met.setdefault("against Inspect's defaults", ours >= TIMES_INSPECT * rate)
    print(f"load average {load:.1f} before and {os.getloadavg()[0]:.1f} after")
    print("; ".join(f"{name}: {'met' if ok else 'MISSED'}" for name, ok in met.items()))
    return int(not all(met.values()))


if __name__ == "__main__":
    sys.exit(main())
