"""Share one embedded Postgres between the commands of a home. The last to leave stops it."""

import fcntl
import logging
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psycopg
from sqlalchemy import URL

import app
from app.domain.errors import InputError
from app.store.db.cluster import ROLE, Cluster, try_lock

_WATCH_SECONDS = 2.0
_log = logging.getLogger(__name__)


@contextmanager
def embedded_postgres(home: Path) -> Iterator[URL]:
    """Start the home's server if need be, and give its address."""
    cluster = Cluster(home / "postgres")
    with ExitStack() as stack:
        try:
            cluster.folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            with cluster.turnstile():
                stack.callback(_stop_if_unused, cluster)
                fcntl.flock(stack.enter_context(cluster.lock_file("users")), fcntl.LOCK_SH)
                _start_keeper(cluster)
                host = str(cluster.socket_folder)
        except OSError as error:
            raise InputError(
                f"{home}: cannot hold the database ({error.strerror}); set OBSERVATORY_HOME"
            ) from None
        _await_server(cluster, host)
        stack.enter_context(_keeper_watched(cluster))
        yield URL.create("postgresql", ROLE, database="postgres", query=_address(host))


def _address(host: str) -> dict[str, str]:
    # The port is stated because it names the socket, and PGPORT would override a default.
    return {"host": host, "port": "5432"}


@contextmanager
def _keeper_watched(cluster: Cluster) -> Iterator[None]:
    """Replace a keeper that was killed, or that gave up, as it does while the disk is full."""
    leaving = threading.Event()

    def watch() -> None:
        while not leaving.wait(_WATCH_SECONDS):
            with suppress(OSError), cluster.turnstile():
                # Data that has vanished must not be replaced by an empty record.
                if cluster.data.exists() and _start_keeper(cluster):
                    _log.warning("Starting the embedded Postgres again; see %s", cluster.log)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        leaving.set()
        watcher.join()


def _start_keeper(cluster: Cluster) -> bool:
    """Start a keeper unless there is one, and say whether it did."""
    with cluster.lock_file("keeper") as lock, cluster.log.open("ab") as log:
        if not try_lock(lock):
            return False
        cluster.create()
        cluster.make_socket_folder()
        # Another project's `app`, in the working directory or on the path, must not come first.
        path = [str(Path(app.__file__).parents[1]), *filter(None, [os.environ.get("PYTHONPATH")])]
        module = [sys.executable, "-P", "-m", "app.store.db.keeper"]
        keeper = subprocess.Popen(
            [*module, cluster.folder, str(lock.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            env=os.environ | {"PYTHONPATH": os.pathsep.join(path)},
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
        threading.Thread(target=keeper.wait, daemon=True).start()
        lock.truncate(0)
        lock.write(str(keeper.pid))
    return True


def _await_server(cluster: Cluster, host: str) -> None:
    """Wait for as long as the keeper keeps trying: crash recovery has no fixed length."""
    while True:
        try:
            with psycopg.connect(host=host, port=5432, user=ROLE, dbname="postgres") as server:
                [(directory,)] = server.execute("SHOW data_directory").fetchall()
            break
        except psycopg.OperationalError:
            with cluster.turnstile(), cluster.lock_file("keeper") as lock:
                if try_lock(lock):
                    raise cluster.failure() from None
            time.sleep(0.05)
    if not cluster.holds(directory):
        raise InputError(
            f"the database server that {cluster.folder} points to holds {directory}, not this "
            "home's data. Stop the commands that were running when the home was moved or linked"
        )


def _stop_if_unused(cluster: Cluster) -> None:
    with cluster.turnstile(), cluster.lock_file("keeper") as lock:
        if cluster.is_unused() and not try_lock(lock):
            lock.seek(0)
            # A full disk can lose the pid. The keeper then leaves by itself.
            if pid := lock.read():
                os.kill(int(pid), signal.SIGTERM)
                fcntl.flock(lock, fcntl.LOCK_EX)
