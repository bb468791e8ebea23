"""Load the bundled record, so that a new home's first page is not empty."""

from sqlalchemy import Engine

from app.archives.bundle import bundled_runs
from app.domain.runs import Origin, RunState
from app.pipeline.probe.runs import Probe, open_run, register
from app.pipeline.publish.publishing import Published, publish
from app.store.db.database import Lock, lock
from app.store.record import imports, replies, runs


def load_bundled(engine: Engine) -> Published | None:
    """Store and publish the bundled runs that are not there yet, under their true dates.

    They join the series that live runs with the same settings extend. Safe to repeat.
    """
    with engine.begin() as connection:
        lock(connection, Lock.RECORD)
        for bundled in bundled_runs():
            probe, asked_at = Probe(bundled.target, bundled.question_set), bundled.observed_at
            if imports.has_bundled_run(connection, register(connection, probe).id, asked_at):
                continue
            run = open_run(connection, probe, origin=Origin.BUNDLED, observed_at=asked_at)
            assert run is not None  # Only a slot can be taken already.
            replies.add_replies(connection, run.id, bundled.replies)
            runs.finish_run(connection, run.id, RunState.DONE, due=True)
    return publish(engine)
