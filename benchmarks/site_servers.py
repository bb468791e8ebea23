"""The servers that the site's benchmark measures, and how it compares them."""

import socket
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from os import environ
from statistics import median

import httpx
import psutil
from fastapi import FastAPI, Request, Response
from fastapi.responses import FileResponse
from sqlalchemy import Engine, make_url, text

from app.settings import load_settings
from app.store.db.database import connect
from app.web.site import create_site
from tests.support.postgres import engine_for

_MODEL = "model-003"
_ROUNDS = 7


def site_app() -> FastAPI:
    return create_site(connect(make_url(environ["DATABASE_URL"])), load_settings())


def bare_app() -> FastAPI:
    """Gives back the bytes that were last put, or the file `$FILE`, as cheaply as FastAPI can."""
    app, held = FastAPI(), [b""]

    @app.get("/")
    async def get() -> Response:
        return Response(held[0])

    @app.put("/")
    async def put(request: Request) -> None:
        held[0] = await request.body()

    @app.get("/file")
    async def file() -> Response:
        return FileResponse(environ["FILE"])

    return app


@dataclass(frozen=True)
class Served:
    client: httpx.Client
    process: psutil.Process


@dataclass(frozen=True)
class Record(Served):
    engine: Engine

    def one(self, query: str) -> object:
        with self.engine.begin() as connection:
            return connection.scalar(text(query))

    def forget(self) -> None:
        self.one("SELECT pg_notify('public_record', '')")

    def path(self, template: str) -> str:
        series = self.one(f"SELECT id FROM series WHERE model_id = '{_MODEL}'")
        newest = f"WHERE series_id = '{series}' ORDER BY observed_at DESC, id LIMIT 1"
        run = self.one(f"SELECT run_id FROM rates {newest}")
        return template.format(
            model=_MODEL,
            series=series,
            run=run,
            rate=f"{self.one(f'SELECT id FROM rates {newest}')}-declined",
            reply=self.one(f"SELECT min(id) FROM replies WHERE run_id = {run}"),
            change=self.one("SELECT max(id) FROM changes"),
        )


@contextmanager
def serving(factory: str, **variables: str) -> Iterator[Served]:
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [sys.executable, "-m", "uvicorn", f"benchmarks.site_servers:{factory}", "--factory"]
    command += ["--port", str(port), "--log-level", "warning", "--loop", "asyncio"]
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", timeout=120, trust_env=False)
    client.headers["accept-encoding"] = "identity"
    with subprocess.Popen(command, env=environ | variables) as process, client:
        try:
            while process.poll() is None:
                try:
                    client.get("/")
                    break
                except httpx.ConnectError:
                    time.sleep(0.2)
            yield Served(client, psutil.Process(process.pid))
        finally:
            process.terminate()


def paired(first: Callable[[], float], second: Callable[[], float]) -> tuple[float, float]:
    """Medians of measurements taken in turn, so that other load falls on both alike."""
    pairs = [(first(), second()) for _ in range(_ROUNDS)]
    return median(pair[0] for pair in pairs), median(pair[1] for pair in pairs)


def seconds(action: Callable[[], object]) -> float:
    start = time.perf_counter()
    action()
    return time.perf_counter() - start


def row(label: str, base: float, measured: float, holds: Callable[[float], bool]) -> None:
    ratio = measured / base
    verdict = "" if holds(ratio) else "  MISSED"
    print(f"  {label:58}{base:9.1f}{measured:9.1f}{ratio:7.2f}{verdict}", flush=True)


@contextmanager
def served_record(url: str, home: str) -> Iterator[Record]:
    with (
        engine_for(url) as engine,
        serving("site_app", DATABASE_URL=url, OBSERVATORY_HOME=home) as s,
    ):
        yield Record(s.client, s.process, engine)
