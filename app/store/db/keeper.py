"""The process that keeps the embedded Postgres running for as long as anything uses it.

Commands can be killed without a chance to clean up. The keeper outlives them, sees that their
locks are gone, and stops the server. It also restarts a server that dies.
"""

import os
import signal
import subprocess
import sys
import time
from pathlib import Path

from app.store.db.cluster import Cluster

_POLL_SECONDS = 0.5
#: Enough for the backends of a killed server to notice and let go of its shared memory.
_STARTS = 20


def _start(cluster: Cluster) -> subprocess.Popen[bytes]:
    settings = {
        "listen_addresses": "",
        "unix_socket_directories": cluster.socket_folder,
        "max_connections": 200,
        "jit": "off",
        # A failed statement would otherwise copy replies into the log.
        "log_min_error_statement": "panic",
        "log_checkpoints": "off",
    }
    options = (f"--{name}={value}" for name, value in settings.items())
    return cluster.spawn("postgres", "-D", str(cluster.data), *options)


def _keep(cluster: Cluster, keeper_lock: int) -> None:
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if cluster.is_listening():  # A server whose keeper was killed.
        cluster.spawn("pg_ctl", "stop", "-D", str(cluster.data), "-m", "fast").wait()
    server, starts = _start(cluster), 1

    def stop() -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        server.send_signal(signal.SIGINT)
        server.wait()
        cluster.remove_socket_folder()

    try:
        while starts <= _STARTS:
            time.sleep(_POLL_SECONDS)
            if server.poll() is not None:
                server, starts = _start(cluster), starts + 1
            elif starts > 1 and cluster.is_listening():
                starts = 1
            with cluster.turnstile():
                if cluster.is_unused():
                    stop()
                    os.close(keeper_lock)
                    return
    except SystemExit:
        pass
    stop()


if __name__ == "__main__":
    _keep(Cluster(Path(sys.argv[1])), int(sys.argv[2]))
