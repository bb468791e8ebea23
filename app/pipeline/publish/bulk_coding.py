"""Code many runs on every core, with the codes that `code_run` would give them."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future
from itertools import islice
from typing import NamedTuple

from sqlalchemy import Connection

from app.coding import code_reply
from app.domain.codes import Coding
from app.pipeline.publish import cores
from app.pipeline.publish.coding import Parser, code_run, keyed_for
from app.store.record import codes, replies

#: For fewer replies than this, starting the other processes takes longer than it saves.
WORTH_SHARING = 2000
_REPLIES_A_TASK = 125
#: Enough that no core waits while a batch is fetched, or a finished run is used.
_TASKS_AHEAD = 6 * cores.CORES


class _Task(NamedTuple):
    run_id: int
    parser: Parser
    reply_ids: list[int]
    #: None marks the end of the run.
    coded: Future[list[Coding]] | None


def code_runs(connection: Connection, jobs: Sequence[tuple[int, Parser]]) -> Iterator[int]:
    """Give each run's id, in order, once it is coded. The caller may then end the transaction."""
    jobs = [(run_id, keyed_for(connection, run_id, parser)) for run_id, parser in jobs]
    shared = cores.CORES > 1 and all(parser.read is code_reply for _, parser in jobs)
    if (
        shared
        and replies.count_replies(connection, *(run_id for run_id, _ in jobs)) >= WORTH_SHARING
    ):
        pool = cores.new_pool()
        try:
            yield from _shared_out(connection, jobs, pool)
        finally:
            pool.shutdown(cancel_futures=True)
    else:
        for run_id, parser in jobs:
            code_run(connection, run_id, parser)
            yield run_id


def _shared_out(
    connection: Connection, jobs: Iterable[tuple[int, Parser]], pool: Executor
) -> Iterator[int]:
    tasks = _tasks(connection, jobs, pool)
    ahead = deque(islice(tasks, _TASKS_AHEAD))
    while ahead:
        run_id, parser, reply_ids, coded = ahead.popleft()
        ahead.extend(islice(tasks, 1))
        if coded:
            stamped = map(parser.stamp, coded.result())
            codes.add_codes(connection, dict(zip(reply_ids, stamped, strict=True)))
        else:
            # For what is left: replies whose text was erased, and texts that have to be.
            code_run(connection, run_id, parser)
            yield run_id


def _tasks(
    connection: Connection, jobs: Iterable[tuple[int, Parser]], pool: Executor
) -> Iterator[_Task]:
    for run_id, parser in jobs:
        for batch in codes.codable_replies(connection, run_id, uncoded_by=parser.version):
            for start in range(0, len(batch), _REPLIES_A_TASK):
                part = {
                    reply.reply_id: (parser.with_points(reply.question), reply.reading)
                    for reply in batch[start : start + _REPLIES_A_TASK]
                    if reply.reading
                }
                yield _Task(run_id, parser, [*part], pool.submit(cores.code_all, [*part.values()]))
        yield _Task(run_id, parser, [], None)
