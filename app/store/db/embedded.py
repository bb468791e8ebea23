"""Share one embedded Postgres between the commands of a home. The last to leave stops it."""

import fcntl
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

import psycopg
from sqlalchemy import URL

from app.domain.errors import InputError
from app.store.db.cluster import ROLE, Cluster, try_lock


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
        yield URL.create("postgresql", ROLE, database="postgres", query=_address(host))


def _address(host: str) -> dict[str, str]:
    # The port is stated because it names the socket, and PGPORT would override a default.
    return {"host": host, "port": "5432"}


def _start_keeper(cluster: Cluster) -> None:
    with cluster.lock_file("keeper") as lock, cluster.log.open("ab") as log:
        if not try_lock(lock):
            return
        cluster.create()
        cluster.make_socket_folder()
        # -P, or a folder called `app` in the working directory would be imported instead.
        module = [sys.executable, "-P", "-m", "app.store.db.keeper"]
        keeper = subprocess.Popen(
            [*module, cluster.folder, str(lock.fileno())],
            stdin=subprocess.DEVNULL,
            stdout=log,
            stderr=log,
            pass_fds=[lock.fileno()],
            start_new_session=True,
        )
        lock.truncate(0)
        lock.write(str(keeper.pid))
    threading.Thread(target=keeper.wait, daemon=True).start()


def _await_server(cluster: Cluster, host: str) -> None:
    """Wait for as long as the keeper keeps trying: crash recovery has no fixed length."""
    while True:
        try:
            psycopg.connect(host=host, port=5432, user=ROLE, dbname="postgres").close()
            return
        except psycopg.OperationalError:
            with cluster.turnstile(), cluster.lock_file("keeper") as lock:
                if try_lock(lock):
                    raise cluster.failure() from None
            time.sleep(0.05)


def _stop_if_unused(cluster: Cluster) -> None:
    with cluster.turnstile(), cluster.lock_file("keeper") as lock:
        if cluster.is_unused() and not try_lock(lock):
            lock.seek(0)
            os.kill(int(lock.read()), signal.SIGTERM)
            fcntl.flock(lock, fcntl.LOCK_EX)
