"""Where alerts go: the JSON webhook, and chat or e-mail through Apprise.

Their addresses are secrets, so no name, payload or fault given here holds any part of one.
"""

import html
import logging
import os
import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol
from urllib.parse import unquote

import httpx

from app.settings import AlertsConfig
from app.store.work.deliveries import WEBHOOK

_TITLES = {
    "change": "Change",
    "version": "New version",
    "failed-run": "Failed run",
    "state": "Problem",
    "test": "Test",
}
_SECONDS = 30
#: Chat services read these as mentions and links, and a provider writes a version's name.
_INERT = str.maketrans({"<": "‹", ">": "›", "@": "@\u200b", "]": "]\u200b"})


class Receiver(Protocol):
    @property
    def name(self) -> str: ...

    def payload(self, event: Mapping[str, Any]) -> dict[str, Any]:
        """What is kept until it has been sent."""

    def send(self, payload: Mapping[str, Any]) -> str | None:
        """What went wrong, if anything did."""


@dataclass(frozen=True)
class Webhook:
    variable: str
    name: str = WEBHOOK

    def payload(self, event: Mapping[str, Any]) -> dict[str, Any]:
        # Chat services read <...> in `text` as links and mentions.
        return {**event, "text": html.escape(event["text"], quote=False)}

    def send(self, payload: Mapping[str, Any]) -> str | None:
        address = os.environ.get(self.variable, "").strip()
        if not address:
            return f"{self.variable} is not set"
        headers = {"Idempotency-Key": payload["id"]}
        try:
            with httpx.stream("POST", address, json=payload, headers=headers, timeout=10) as answer:
                return None if answer.is_success else f"HTTP {answer.status_code}"
        except (httpx.HTTPError, httpx.InvalidURL) as error:
            return type(error).__name__


@dataclass(frozen=True, repr=False)
class Channel:
    """One Apprise address."""

    name: str
    address: str

    def payload(self, event: Mapping[str, Any]) -> dict[str, Any]:
        title = ": ".join(filter(None, (_TITLES[event["type"]], event.get("model"))))
        # As HTML, since in plain text the link would be escaped for services that read Markdown.
        text, url = html.escape(event["text"].translate(_INERT)), html.escape(event["url"])
        body = f'<p>{text}</p><p><a href="{url}">{url}</a></p>'
        return {"title": title.translate(_INERT), "body": body, "trouble": "remedy" in event}

    def send(self, payload: Mapping[str, Any]) -> str | None:
        from apprise import Apprise, NotifyFormat, NotifyType

        with Apprise(self.address).notify(
            payload["body"],
            payload["title"],
            NotifyType.WARNING if payload["trouble"] else NotifyType.INFO,
            body_format=NotifyFormat.HTML,
            timeout=_SECONDS,
            log_level=logging.WARNING,
        ) as result:
            said = " ".join(entry.message for entry in result.logs())
            return None if result else self._masked(said) or "it failed or timed out"

    def _masked(self, text: str) -> str:
        pieces = re.split(r"[/:@?&=]", self.address.partition("://")[2])
        spellings = {form for piece in pieces for form in (piece, unquote(piece)) if len(form) > 2}
        for secret in sorted(spellings, key=len, reverse=True):
            text = text.replace(secret, "***")
        return text


def receivers_of(alerts: AlertsConfig) -> tuple[list[Receiver], tuple[str, ...]]:
    """Those that the configuration names, and what is wrong with any that cannot be used."""
    found: list[Receiver] = [Webhook(alerts.webhook_url_env)] if alerts.webhook_url_env else []
    if not (variable := alerts.apprise_url_env):
        return found, ()
    channels, problems = _channels(variable, os.environ.get(variable, "").strip())
    return [*found, *channels], problems


@cache
def _channels(variable: str, addresses: str) -> tuple[tuple[Channel, ...], tuple[str, ...]]:
    """Each is named by its service, so that a corrected address gets what is waiting for it."""
    if not addresses:
        return (), (f"{variable} is not set",)
    # Slow to import, and few commands send anything.
    from apprise import Apprise

    # Their lines can quote an address.
    logging.getLogger("apprise").propagate = False
    logging.getLogger("urllib3").setLevel(logging.ERROR)
    channels, problems, seen = [], [], Counter[str]()
    for place, address in enumerate(re.split(r"\s*[\s,]\s*(?=[A-Za-z0-9]+://)", addresses), 1):
        if (service := Apprise.instantiate(address)) is None:
            problems.append(f"address {place} in {variable} is not one that Apprise knows")
            continue
        name = str(service.service_name)
        seen[name] += 1
        channels.append(Channel(name if seen[name] == 1 else f"{name} {seen[name]}", address))
    return tuple(channels), tuple(problems)
