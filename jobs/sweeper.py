"""Beside every worker: queue, conclude and publish whatever is ready for it."""

import logging
import threading
import time
from collections.abc import Callable
from functools import partial

from sqlalchemy import Engine

from app.pipeline.probe.advancing import advance, publish_finished, runs_to_advance
from jobs.outages import Outages

_SWEEP_SECONDS = 0.5
_AFTER_FAULT_SECONDS = 60.0
_log = logging.getLogger(__name__)


def sweep_until(engine: Engine, stop: threading.Event) -> None:
    """A fault in one run is logged and tried again later. It holds up no other."""
    outages = Outages("sweep")
    resting: dict[str, float] = {}

    def attempt(step: str, work: Callable[[], object]) -> None:
        if stop.is_set() or time.monotonic() < resting.get(step, 0):
            return
        try:
            with outages.tolerated():
                work()
        except Exception:
            _log.exception("Could not %s", step)
            resting[step] = time.monotonic() + _AFTER_FAULT_SECONDS

    failed: set[int] = set()
    retry_at = 0.0

    def publish() -> None:
        nonlocal retry_at
        if time.monotonic() >= retry_at:
            failed.clear()
        had_failed = bool(failed)
        published = publish_finished(engine, failed)
        if not had_failed:
            retry_at = time.monotonic() + _AFTER_FAULT_SECONDS
        if published:
            _log.info("Published release %d", published.release.number)

    while not stop.wait(_SWEEP_SECONDS):
        with outages.tolerated():
            with engine.connect() as connection:
                ready = runs_to_advance(connection)
            for run in ready:
                attempt(f"advance run {run.id}", partial(advance, engine, run.id))
            attempt("publish", publish)
