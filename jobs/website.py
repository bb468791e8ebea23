"""The site's web server."""

import asyncio
import errno
import socket
import threading

import uvicorn
from fastapi import FastAPI

from app.domain.errors import InputError

_POLL_SECONDS = 0.1


def listen(host: str, port: int) -> socket.socket:
    """Take the port before anything slow starts. Early visitors then wait, and are not refused."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family, backlog=2048)
    except (OSError, TypeError) as error:
        if getattr(error, "errno", None) == errno.EADDRINUSE:
            raise InputError(f"port {port} is in use; choose another with --port") from None
        raise InputError(f"cannot listen on --host {host} --port {port}: {error}") from None
    # Connections inherit it. asyncio sets it only where the socket names its protocol.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def address_of(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    return f"http://[{host}]:{port}/" if ":" in host else f"http://{host}:{port}/"


def serve_until(site: FastAPI, listener: socket.socket, stop: threading.Event) -> None:
    config = uvicorn.Config(
        site,
        lifespan="on",
        log_config=None,
        log_level="warning",
        access_log=False,
        server_header=False,
        timeout_graceful_shutdown=3,
    )
    server = uvicorn.Server(config)

    async def serve() -> None:
        serving = asyncio.create_task(server.serve([listener]))
        while not (stop.is_set() or serving.done()):
            await asyncio.sleep(_POLL_SECONDS)
        server.should_exit = True
        await serving

    with asyncio.Runner(loop_factory=config.get_loop_factory()) as runner:
        runner.run(serve())
