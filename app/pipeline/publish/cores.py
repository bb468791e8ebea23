"""Run the parser in other processes. They import this module, so it imports little."""

import os
import signal
from collections.abc import Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context, parent_process
from threading import Thread

from app.coding import code_reply
from app.domain.codes import Coding
from app.domain.questions import Question
from app.domain.replies import Reading

#: One process fetches and stores for all of them, and cannot keep more than this many busy.
CORES = min(os.cpu_count() or 1, 8)


def new_pool() -> ProcessPoolExecutor:
    """Its processes start at the first task. Forked ones would share the database's sockets."""
    return ProcessPoolExecutor(CORES, get_context("spawn"), initializer=_follow_parent)


def code_all(replies: Sequence[tuple[Question, Reading]]) -> list[Coding]:
    return [code_reply(*reply) for reply in replies]


def _follow_parent() -> None:
    """Leave Ctrl-C to the parent, and end with it however it ends."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)

    def end_with_parent() -> None:
        if parent := parent_process():
            parent.join()
            os._exit(1)

    Thread(target=end_with_parent, daemon=True).start()
