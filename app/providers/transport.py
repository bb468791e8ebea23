"""One HTTP exchange: bounded in time and size, and never redirected."""

import asyncio
import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from ipaddress import ip_address
from typing import Any

import httpx

from app.domain.faults import TIMED_OUT, UNREACHABLE

#: The largest response that is read. A reply of 128,000 tokens is well under it.
MAX_RESPONSE_BYTES = 8 * 2**20
_CONNECT_SECONDS = 20
_KEEP_ALIVE_SECONDS = 60
#: macOS has its own name for the first.
_KEEP_ALIVE_OPTIONS = ("TCP_KEEPIDLE", "TCP_KEEPALIVE", "TCP_KEEPINTVL")


@dataclass(frozen=True, slots=True)
class Response:
    """What came back. `failure` is our own words for why it is not whole."""

    status: int | None = None
    headers: Mapping[str, str] = field(default_factory=dict)
    body: bytes = b""
    failure: str = ""


@cache
def _tls() -> ssl.SSLContext:
    return httpx.create_ssl_context()


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def _keep_alive(event: str, facts: dict[str, Any]) -> None:
    """Or a NAT may drop the silent wait for a long answer, and keep the quick refusals.

    It is a trace hook because httpx ignores proxy variables once it is given socket options.
    """
    if event.endswith("connect_tcp.complete"):
        opened = facts["return_value"].get_extra_info("socket")
        opened.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
        for name in _KEEP_ALIVE_OPTIONS:
            if hasattr(socket, name):
                opened.setsockopt(socket.IPPROTO_TCP, getattr(socket, name), _KEEP_ALIVE_SECONDS)


class Endpoint:
    """An address, and a client for each request in flight.

    httpx scans its whole pool on every request, so one large pool is slow where many are not.
    """

    def __init__(self, url: str, headers: Mapping[str, str], timeout: float) -> None:
        self._url = httpx.URL(url)
        self._headers = httpx.Headers(
            {
                "accept": "application/json",
                "accept-encoding": "identity",
                "content-type": "application/json",
                "user-agent": "refusal-observatory",
                **headers,
            }
        )
        self._timeout = timeout
        limits = httpx.Timeout(None, connect=_CONNECT_SECONDS).as_dict()
        self._extensions = {"timeout": limits, "trace": _keep_alive}
        self._clients: list[httpx.AsyncClient] = []
        self._idle = [self._new_client()]

    def _new_client(self) -> httpx.AsyncClient:
        # A proxy named in the environment cannot reach this machine's own ports.
        client = httpx.AsyncClient(verify=_tls(), trust_env=not _is_loopback(self._url.host))
        self._clients.append(client)
        return client

    async def send(self, payload: bytes | None) -> Response:
        """POST the payload, or GET without one."""
        request = httpx.Request(
            "GET" if payload is None else "POST",
            self._url,
            headers=self._headers,
            content=payload,
            extensions=self._extensions,
        )
        client = self._idle.pop() if self._idle else self._new_client()
        response: httpx.Response | None = None
        body = bytearray()
        failure = ""
        try:
            # httpx's timeouts restart with every byte, so a trickle would never end.
            async with asyncio.timeout(self._timeout):
                response = await client.send(request, stream=True)
                async for chunk in response.aiter_bytes():
                    body += chunk
                    if len(body) > MAX_RESPONSE_BYTES:
                        failure = f"the response is larger than {MAX_RESPONSE_BYTES >> 20} MiB"
                        body.clear()
                        break
        except TimeoutError:
            failure = f"{TIMED_OUT} {self._timeout:g} s"
        except (httpx.ConnectError, httpx.ConnectTimeout, httpx.ProxyError) as error:
            untrusted = "CERTIFICATE_VERIFY_FAILED" in str(error)
            failure = UNREACHABLE + (": its certificate is not trusted" if untrusted else "")
        except (httpx.HTTPError, httpx.InvalidURL, OSError):
            failure = "the connection broke before the response was whole"
        finally:
            if response is not None:
                await response.aclose()
            self._idle.append(client)
        if response is None:
            return Response(failure=failure)
        return Response(response.status_code, response.headers, bytes(body), failure)

    async def close(self) -> None:
        for client in self._clients:
            await client.aclose()
