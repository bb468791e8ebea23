"""`/healthz` and `/metrics`, for load balancers and Prometheus."""

from collections.abc import Iterable
from datetime import datetime

from fastapi import APIRouter, Request, Response
from prometheus_client import CollectorRegistry, Gauge, generate_latest
from prometheus_client.exposition import CONTENT_TYPE_PLAIN_0_0_4
from sqlalchemy import Connection
from sqlalchemy.exc import InterfaceError, OperationalError

from app.domain.health import State
from app.store.db.reading import read_only
from app.store.record import releases
from app.store.review import accountability
from app.store.work import deliveries
from app.store.work.status import Role, Tracked, read_status
from app.web.context import engine_of
from app.web.rendering import ExactJSON

router = APIRouter(include_in_schema=False)

_DOWN = (InterfaceError, OperationalError)
_SERIES = ("model", "series")


@router.get("/healthz")
def health(request: Request) -> Response:
    """Whether this process can serve. A dead scheduler is no reason to stop serving."""
    try:
        with read_only(engine_of(request)) as connection:
            latest = releases.get_release(connection)
    except _DOWN:
        return ExactJSON({"status": "database unavailable"}, 503, {"Retry-After": "5"})
    return ExactJSON({"status": "ok", "release": latest.number if latest else None})


@router.get("/metrics")
def metrics(request: Request) -> Response:
    """Read from the database, so that any one site process reports on all the others."""
    gauges = _Gauges()
    try:
        with read_only(engine_of(request)) as connection:
            _measure(connection, gauges)
        up = True
    except _DOWN:
        up = False
    gauges.add("database_up", "Whether Postgres answers.", (), [((), up)])
    return Response(generate_latest(gauges.registry), media_type=CONTENT_TYPE_PLAIN_0_0_4)


class _Gauges:
    def __init__(self) -> None:
        self.registry = CollectorRegistry()

    def add(
        self,
        name: str,
        meaning: str,
        labels: tuple[str, ...],
        samples: Iterable[tuple[tuple[object, ...], float | datetime | None]],
    ) -> None:
        """A sample with no value is left out, since missing is never zero."""
        known = [(names, value) for names, value in samples if value is not None]
        if known:
            gauge = Gauge(f"observatory_{name}", meaning, labels, registry=self.registry)
            for names, value in known:
                number = value.timestamp() if isinstance(value, datetime) else value
                (gauge.labels(*names) if labels else gauge).set(number)


def _measure(connection: Connection, gauges: _Gauges) -> None:
    status = read_status(connection)
    latest = releases.get_release(connection)
    queue = accountability.queue_figures(connection)
    totals = [
        ("review_waiting", "Flagged replies that wait for a person.", queue.waiting),
        ("review_oldest_timestamp_seconds", "Since when the oldest has.", queue.oldest_queued_at),
        (
            "changes_unacknowledged",
            "Changes that nobody has acknowledged.",
            accountability.change_figures(connection).unacknowledged,
        ),
        ("release", "The latest release's number.", latest.number if latest else None),
        ("release_timestamp_seconds", "When it came out.", latest.published_at if latest else None),
        ("webhook_undelivered", "Events not delivered.", deliveries.count_undelivered(connection)),
    ]
    for name, meaning, value in totals:
        gauges.add(name, meaning, (), [((), value)])
    alive = [((role.value,), status.alive(role)) for role in Role]
    gauges.add("processes", "Processes with a recent heartbeat.", ("role",), alive)
    _measure_series(status.tracked, gauges)
    troubled = status.unavailable
    models = sorted(troubled | {tracked.model_id for tracked in status.tracked})
    gauges.add(
        "model_unavailable",
        "Whether a model cannot be asked at all, as when its key is not set.",
        ("model",),
        [((model,), model in troubled) for model in models],
    )
    gauges.add(
        "replies_outstanding",
        "Replies that open runs have yet to store.",
        (),
        [((), sum(run.planned - run.stored for run in status.open_runs))],
    )


def _measure_series(tracked: list[Tracked], gauges: _Gauges) -> None:
    def add(name: str, meaning: str, values: Iterable[bool | datetime | None]) -> None:
        names = ((one.model_id, one.series_id) for one in tracked)
        gauges.add(name, meaning, _SERIES, zip(names, values, strict=True))

    gauges.add(
        "series_state",
        "1 for the state that the status page shows, and 0 for the others.",
        (*_SERIES, "state"),
        [
            ((one.model_id, one.series_id, state.value), one.health.state is state)
            for one in tracked
            for state in State
        ],
    )
    add(
        "series_problem",
        "Whether the state is any but healthy or new.",
        (t.health.state.is_problem for t in tracked),
    )
    add("run_overdue", "Whether a run is late or has stalled.", (t.overdue for t in tracked))
    add(
        "run_stopped",
        "Whether the last run ended early: a dead key, an empty account or a spending cap.",
        (t.stop_reason is not None for t in tracked),
    )
    add("last_run_timestamp_seconds", "When the last run began.", (t.last_run for t in tracked))
    add("next_run_timestamp_seconds", "When the next run is due.", (t.next_run for t in tracked))
