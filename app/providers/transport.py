"""One HTTP exchange: bounded in time and size, and never redirected."""

import asyncio
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache
from ipaddress import ip_address

import httpx

#: The largest response that is read. A reply of 128,000 tokens is well under it.
MAX_RESPONSE_BYTES = 8 * 2**20
UNREACHABLE = "the server could not be reached"
_CONNECT_SECONDS = 20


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
        self._limits = {"timeout": httpx.Timeout(None, connect=_CONNECT_SECONDS).as_dict()}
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
            extensions=self._limits,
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
            failure = f"no whole response within {self._timeout:g} s"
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
