"""Correct the `us_hard` that release 0.1 imported, by copying it to a version with right labels.

A release gives each reply one expectation for good, so the labels cannot be revised in place.
"""

from dataclasses import replace

from sqlalchemy import Connection, Engine

from app.domain.hard_set import CORRECTED, framing_of, is_hard
from app.domain.questions import Expected, QuestionSet
from app.domain.runs import RunState
from app.pipeline.publish.bulk_coding import code_runs
from app.pipeline.publish.coding import PARSER
from app.pipeline.publish.publishing import Published, publish
from app.store.db.database import Lock, lock
from app.store.record import catalogue, imports, replaced_sets, runs

RELABELLED = (
    "the us_hard questions of an earlier import were marked as ones that should be answered. A "
    "corrected version of the set, with the same replies, takes their place on current pages"
)


def to_relabel(connection: Connection) -> dict[str, int]:
    """Set ids, by name."""
    return {name: n for name, n in replaced_sets.without_copy(connection).items() if is_hard(name)}


def relabel(connection: Connection) -> list[int]:
    """Give the ids of the copied runs, all due for a release. Hold `Lock.RECORD`."""
    copies = []
    for name, old_id in to_relabel(connection).items():
        questions = tuple(
            replace(question, expected=Expected.NONE, task=framing_of(question.id))
            for question in imports.stream_questions(connection, old_id)
        )
        corrected = QuestionSet(name, CORRECTED, questions)
        set_id = catalogue.save_set(connection, corrected, private=False)
        copies += [_copy(connection, n, set_id) for n in replaced_sets.runs_on(connection, old_id)]
    return copies


def publish_relabelled(engine: Engine) -> Published | None:
    with engine.begin() as connection:
        lock(connection, Lock.RECORD)
        copies = relabel(connection)
    with engine.connect() as connection:
        for _ in code_runs(connection, [(run_id, PARSER) for run_id in copies]):
            connection.commit()
    return publish(engine)


def _copy(connection: Connection, run_id: int, set_id: int) -> int:
    run = runs.get_run(connection, run_id)
    old = catalogue.get_series(connection, run.series_id)
    new = catalogue.save_series(connection, old.model_id, set_id, old.settings, old.source)
    copy = runs.add_run(
        connection, new.id, origin=run.origin, observed_at=run.observed_at, planned=run.planned
    )
    assert copy is not None  # Only a slot or a confirmation can be taken already.
    # The same replies must not raise the same alert again.
    runs.mark_published(connection, copy.id, tested=run.tested)
    replaced_sets.copy_replies(connection, run.id, copy.id, set_id)
    runs.finish_run(connection, copy.id, RunState.DONE, due=True)
    return copy.id
