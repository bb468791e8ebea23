"""Announce each event to each receiver, at least once."""

import logging
from datetime import timedelta
from functools import cache
from urllib.parse import quote

from sqlalchemy import Connection, Engine

from app.pipeline.probe.events import news_for
from app.pipeline.probe.receivers import Receiver, receivers_of
from app.settings import Settings
from app.store.work import deliveries
from app.store.work.status import Role, read_status

#: From half a minute, doubling: about a day and a half in all.
_RETRIES = [timedelta(seconds=30 * 2**attempt) for attempt in range(12)]

_log = logging.getLogger(__name__)


def deliver_due(engine: Engine, settings: Settings) -> None:
    """Queue what is new and send what is due. A receiver that fails holds up no other."""
    receivers, problems = receivers_of(settings.config.alerts)
    for problem in problems:
        _warn_once(problem)
    for receiver in receivers:
        with engine.begin() as connection:
            _queue_news(connection, receiver, settings.config.site.public_url or "")
        while _send_next(engine, receiver):
            pass


@cache
def _warn_once(problem: str) -> None:
    _log.error("Alerts will be missed: %s", problem)


def _queue_news(connection: Connection, receiver: Receiver, site: str) -> None:
    events = news_for(connection, receiver.name)
    for_people = events and receiver.name != deliveries.WEBHOOK
    # With no scheduler the site may be a static copy, and that has no status page.
    by_cron = for_people and not read_status(connection).alive(Role.SCHEDULER)
    for event in events:
        path = event["url"]
        if by_cron and path == "/status":
            path = f"/models/{quote(event['model'])}"
        payload = receiver.payload(event | {"url": site + path})
        deliveries.add_delivery(connection, event["id"], receiver.name, payload)


def _send_next(engine: Engine, receiver: Receiver) -> bool:
    """Whether to go on. After a fault, the rest would most likely wait out the same timeout."""
    with engine.begin() as connection:
        delivery = deliveries.claim_delivery(connection, receiver.name)
        if delivery is None:
            return False
        fault = receiver.send(delivery.payload)
        again = fault is not None and delivery.attempts < len(_RETRIES)
        retry_in = _RETRIES[delivery.attempts] if again else None
        deliveries.record_attempt(
            connection, delivery.event, delivered=fault is None, retry_in=retry_in
        )
    if fault:
        _log.warning("%s: %s not delivered: %s", receiver.name, delivery.event, fault)
    return fault is None
