"""Security headers on every response."""

from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

#: For a static copy, whose forms may lead to the live site.
FILE_POLICY = "default-src 'self'; base-uri 'none'; object-src 'none'"
_POLICY = f"{FILE_POLICY}; form-action 'self'"
SECURITY = {
    "content-security-policy": f"{_POLICY}; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
}
#: For the pages that other sites may frame.
EMBEDDABLE = {"content-security-policy": _POLICY}


class SecurityHeaders:
    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def secured(message: Message) -> None:
            if message["type"] == "http.response.start":
                headers = MutableHeaders(scope=message)
                for name, value in SECURITY.items():
                    headers.setdefault(name, value)
                if scope["path"].startswith("/review"):
                    headers["cache-control"] = "no-store"
                elif scope["path"].startswith(("/api/", "/releases/", "/charts/", "/feed.xml")):
                    # Open data, which other sites' scripts may read. It takes no cookies.
                    headers["access-control-allow-origin"] = "*"
            await send(message)

        await self._app(scope, receive, secured)
