"""Wait while the database is down, and say so once."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from sqlalchemy import Pool, event
from sqlalchemy.exc import DBAPIError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeoutError

#: Between attempts to reach the database. Well under `heartbeats.RECONNECT`.
RETRY_SECONDS = 0.25
_log = logging.getLogger(__name__)
_connections_made = 0


@event.listens_for(Pool, "checkout")
def _count_connection(*_: object) -> None:
    global _connections_made
    _connections_made += 1


class Outages:
    """One part's view of the database. Two attempts at once may repeat a line of the log."""

    def __init__(self, part: str) -> None:
        self._part = part
        self._down = False
        self._failures = 0

    @contextmanager
    def tolerated(self) -> Iterator[None]:
        """Swallow an error that waiting can mend. The rest of the block is then skipped."""
        failures, connections = self._failures, _connections_made
        try:
            yield
        except (DBAPIError, PoolTimeoutError) as error:
            passing = isinstance(error, OperationalError | PoolTimeoutError)
            if not (passing or getattr(error, "connection_invalidated", False)):
                raise
            if not self._down:
                cause = str(getattr(error, "orig", error)).strip().partition("\n")[0]
                _log.warning("The %s is waiting for the database: %s", self._part, cause)
            self._down = True
            self._failures += 1
        else:
            # A block can end well without trying the database, or after an inner one failed.
            if self._down and failures == self._failures and connections != _connections_made:
                _log.info("The %s has the database again", self._part)
                self._down = False
