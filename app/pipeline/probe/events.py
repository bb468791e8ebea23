"""What is worth announcing: changes, new versions, failed runs and series in trouble."""

from dataclasses import asdict
from datetime import timedelta
from typing import Any
from urllib.parse import quote

from sqlalchemy import Connection

from app.domain.changes import Change
from app.domain.faults import NOT_SET_UP
from app.domain.health import State, health_after
from app.domain.runs import Run, Series
from app.formats.release.manifest import timestamp
from app.formats.words.quoted import qualified
from app.formats.words.wording import change_sentence, harmless, version_title
from app.store.published.versions import NewVersion
from app.store.record import catalogue, releases
from app.store.work import deliveries
from app.store.work.status import Tracked, read_status, result_of

#: Older events are not announced, so that adding a receiver does not replay the history.
_NEWS = timedelta(days=3)


def news_for(connection: Connection, receiver: str) -> list[dict[str, Any]]:
    """Events with the webhook's fields, in plain text, and with a path for a `url`.

    A state is among them for as long as it holds. Anything else is until it has been queued.
    """
    since = releases.database_time(connection) - _NEWS
    events = [
        *(
            _change(change, catalogue.get_series(connection, change.series_id))
            for change in deliveries.unannounced_changes(connection, since, receiver)
        ),
        *map(_version, deliveries.unannounced_versions(connection, since, receiver)),
        *(
            _failure(connection, run)
            for run in deliveries.unannounced_failures(connection, since, receiver)
        ),
        *(_state(series) for series in read_status(connection).tracked if _is_news(series)),
    ]
    return [
        {key: harmless(value) if isinstance(value, str) else value for key, value in event.items()}
        for event in events
    ]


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
