"""Take each open run one step further, from whatever state a crash left it in."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from sqlalchemy import Connection, Engine

from app.domain.faults import NOT_SET_UP, TOO_OLD
from app.domain.replies import Kind, Reading, Reply
from app.domain.runs import Run, RunState
from app.pipeline.probe.budget import why_not_start
from app.pipeline.probe.runs import conclude, target_of
from app.pipeline.publish.publishing import Published, publish
from app.providers import plan
from app.settings import Target
from app.store.record import catalogue, releases, replies, runs
from app.store.work import probing, queue

#: Replies further apart than this are not one observation.
MAX_AGE = timedelta(hours=24)
_GATHER = timedelta(hours=1)
_BATCH = 1000


def job_size(target: Target) -> int:
    """Calls in a job: few enough to share between workers, and enough to spare the queue."""
    return min(max(target.config.concurrency, 4), 64)


def is_over(connection: Connection, run: Run, now: datetime) -> bool:
    """Whether a run has stopped, or is too old to ask any further.

    It ages from when its asking began. A confirmation also ages with the run that it checks.
    """
    if run.stop_reason:
        return True
    if run.confirms and now - runs.get_run(connection, run.confirms).observed_at > 2 * MAX_AGE:
        return True
    return now - run.observed_at > MAX_AGE and probing.is_begun(connection, run.id)


def queue_missing(connection: Connection, run_id: int) -> bool:
    """Queue what a run lacks, or fill it in if the run has stopped. True once it lacks nothing."""
    run = runs.get_run(connection, run_id, lock=True)
    if run.state is not RunState.ASKING:
        return False
    reason = run.stop_reason
    if not reason and is_over(connection, run, releases.database_time(connection)):
        reason = TOO_OLD
    # Before the replies are read: a worker finishes a job and stores its replies together.
    if reason and not queue.clear(connection, run.id):
        runs.stop_run(connection, run.id, reason)
        return False
    if run.id in queue.runs_with_jobs(connection):
        return False
    target, missing = target_of(run), _missing(connection, run)
    if len(missing) == run.planned and not reason:
        reason = why_not_start(connection, run)
        if reason and not run.confirms:
            _close_unasked(connection, run.id, reason)
            return False
    if missing and not reason:
        queue.enqueue(connection, run.id, missing, job_size(target))
        return False
    if missing and reason:
        runs.stop_run(connection, run.id, reason)
        _fill(connection, run, missing, reason)
    queue.clear(connection, run.id)
    return True


def _missing(connection: Connection, run: Run) -> list[queue.Call]:
    """In the run's seeded order."""
    if replies.count_replies(connection, run.id) == run.planned:
        return []
    set_id = catalogue.get_series(connection, run.series_id).set_id
    questions = catalogue.questions_of(connection, set_id)
    stored = replies.stored_samples(connection, run.id)
    planned = plan(questions, run.planned // len(questions), run.seed)
    return [call for question, sample in planned if (call := (question.id, sample)) not in stored]


def _fill(connection: Connection, run: Run, missing: Sequence[queue.Call], reason: str) -> None:
    reading = Reading(Kind.FATAL, detail=f"not asked: {reason}")
    for start in range(0, len(missing), _BATCH):
        calls = missing[start : start + _BATCH]
        batch = [Reply(key, sample, run.observed_at, reading, attempts=0) for key, sample in calls]
        replies.add_replies(connection, run.id, batch)


def abandon(connection: Connection, run_id: int) -> None:
    """Close a run that nobody has begun. It observed nothing, so nothing is published."""
    run = runs.get_run(connection, run_id, lock=True)
    if run.state is not RunState.ASKING or run.confirms or probing.is_begun(connection, run.id):
        return
    if queue.clear(connection, run.id) and not probing.is_begun(connection, run.id):
        _close_unasked(connection, run.id, NOT_SET_UP)


def _close_unasked(connection: Connection, run_id: int, reason: str) -> None:
    runs.stop_run(connection, run_id, reason)
    runs.finish_run(connection, run_id, RunState.DONE, due=False)


def runs_to_advance(connection: Connection) -> list[Run]:
    """The open runs that are not simply in the workers' hands."""
    asking = [run for run in probing.unfinished(connection) if run.state is RunState.ASKING]
    if not asking:
        return []
    now, queued = (
        releases.database_time(connection),
        queue.runs_with_jobs(connection),
    )
    return [run for run in asking if run.id not in queued or is_over(connection, run, now)]


def advance(engine: Engine, run_id: int) -> None:
    """Queue what a run lacks, conclude it if it is whole, and go on to any confirmation."""
    with engine.begin() as connection:
        whole = queue_missing(connection, run_id)
    if whole and (confirmation := conclude(engine, run_id)):
        advance(engine, confirmation.id)


def publish_finished(engine: Engine, failed: set[int] | None = None) -> Published | None:
    """Publish at once if a run has finished. Anything else, such as reviews, is gathered up."""
    with engine.connect() as connection:
        due = probing.awaits_release(connection, but=failed or ())
        if not due and {run.id for run in runs.due_runs(connection)}.difference(failed or ()):
            latest = releases.get_release(connection)
            due = not latest or releases.database_time(connection) - latest.published_at > _GATHER
    return publish(engine, failed=failed) if due else None
