"""Announce changes, failed runs and series in trouble to the webhook, at least once each."""

import html
import logging
import os
from dataclasses import asdict
from datetime import timedelta
from typing import Any
from urllib.parse import quote

import httpx
from sqlalchemy import Connection, Engine

from app.domain.changes import Change
from app.domain.faults import NOT_SET_UP
from app.domain.health import State, health_after
from app.domain.runs import Run, Series
from app.formats.release.manifest import timestamp
from app.formats.words.quoted import qualified
from app.formats.words.wording import change_sentence, harmless, version_title
from app.settings import Settings
from app.store.published.versions import NewVersion
from app.store.record import catalogue, releases
from app.store.work import deliveries
from app.store.work.status import Tracked, read_status, result_of

#: Older events are not announced, so that turning the webhook on does not replay the history.
_NEWS = timedelta(days=3)
#: From half a minute, doubling: about a day and a half in all.
_RETRIES = [timedelta(seconds=30 * 2**attempt) for attempt in range(12)]

_log = logging.getLogger(__name__)


def deliver_due(engine: Engine, settings: Settings) -> None:
    """Queue what is new and send what is due. A receiver that fails raises nothing."""
    variable = settings.config.alerts.webhook_url_env
    if variable is None:
        return
    with engine.begin() as connection:
        _queue_news(connection, settings.config.site.public_url)
    while True:
        with engine.begin() as connection:
            delivery = deliveries.claim_delivery(connection)
            if delivery is None:
                return
            fault = _send(variable, delivery)
            again = fault is not None and delivery.attempts < len(_RETRIES)
            retry_in = _RETRIES[delivery.attempts] if again else None
            deliveries.record_attempt(
                connection, delivery.event, delivered=fault is None, retry_in=retry_in
            )
        if fault:
            _log.warning("webhook: %s not delivered: %s", delivery.event, fault)
            # The rest would most likely wait out the same timeout.
            return


def _send(variable: str, delivery: deliveries.Delivery) -> str | None:
    """What went wrong, in words that leave out the address."""
    address = os.environ.get(variable, "").strip()
    if not address:
        return f"{variable} is not set"
    headers = {"Idempotency-Key": delivery.event}
    try:
        with httpx.stream(
            "POST", address, json=delivery.payload, headers=headers, timeout=10
        ) as response:
            return None if response.is_success else f"HTTP {response.status_code}"
    except (httpx.HTTPError, httpx.InvalidURL) as error:
        return type(error).__name__


def _queue_news(connection: Connection, site: str | None) -> None:
    since = releases.database_time(connection) - _NEWS
    events = [
        *(
            _change(change, catalogue.get_series(connection, change.series_id))
            for change in deliveries.unannounced_changes(connection, since)
        ),
        *map(_version, deliveries.unannounced_versions(connection, since)),
        *(_failure(connection, run) for run in deliveries.unannounced_failures(connection, since)),
        *(_state(series) for series in read_status(connection).tracked if _is_news(series)),
    ]
    for event in events:
        payload = {key: harmless(v) if isinstance(v, str) else v for key, v in event.items()}
        # Chat services read <...> in `text` as links and mentions.
        payload["text"] = html.escape(payload["text"], quote=False)
        payload["url"] = (site or "") + payload["url"]
        deliveries.add_delivery(connection, payload["id"], payload)


def _change(change: Change, series: Series) -> dict[str, Any]:
    shift = change.finding.headline
    confirmed = change.confirmed_by is not None
    sentence = change_sentence(qualified(change.model_id, series), change.finding)
    return {
        "id": f"{deliveries.CHANGE}{change.id}",
        "type": "change",
        "text": sentence if confirmed else f"Unconfirmed: {sentence}",
        "url": f"/changes/{change.id}",
        "model": change.model_id,
        "question_set": change.set_name,
        "observed_at": timestamp(change.observed_at),
        "category": shift.category,
        "outcome": shift.outcome,
        "before": shift.before,
        "after": shift.after,
        "confirmed": confirmed,
    }


def _version(version: NewVersion) -> dict[str, Any]:
    return {
        "id": f"{deliveries.VERSION}{version.id}",
        "type": "version",
        "text": f"{version_title(version.model_id, version.at)}. {version.text}",
        "url": f"/models/{quote(version.model_id)}?series={version.series_id}",
        "model": version.model_id,
        "question_set": version.set_name,
        "observed_at": timestamp(version.at),
    }


def _failure(connection: Connection, run: Run) -> dict[str, Any]:
    series = catalogue.get_series(connection, run.series_id)
    health = health_after(result_of(connection, run.id))
    kind = "run" if run.confirms is None else "confirmation run"
    return {
        "id": f"{deliveries.FAILED_RUN}{run.id}",
        "type": "failed-run",
        "text": f"A {kind} of {series.model_id} on {series.set_name} failed. "
        f"{health.reason} {health.remedy}",
        "url": "/status",
        "model": series.model_id,
        "question_set": series.set_name,
        "observed_at": timestamp(run.observed_at),
        **asdict(health),
    }


def _is_news(series: Tracked) -> bool:
    """A state that a finished run left has been announced with that run."""
    state = series.health.state
    abandoned = state is State.UNAVAILABLE and series.stop_reason == NOT_SET_UP
    left_by_run = abandoned or state in (State.STOPPED, State.OUTAGE, State.NO_RATE)
    return state.is_problem and not left_by_run


def _state(series: Tracked) -> dict[str, Any]:
    """Its id makes it one event for each state between two runs."""
    health = series.health
    return {
        "id": f"{deliveries.STATE}{series.series_id}-{series.last_run_id or 0}-{health.state}",
        "type": "state",
        "text": f"{series.label}: {health.state.label}. {health.reason} {health.remedy}",
        "url": "/status",
        "model": series.model_id,
        "question_set": series.set_name,
        **asdict(health),
    }
