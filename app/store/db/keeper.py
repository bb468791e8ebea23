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
    cluster.make_socket_folder()
    cluster.drop_copied_pid()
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
    # A server whose keeper was killed is taken over as it is, since commands may be using it.
    server = None if cluster.is_listening() else _start(cluster)
    starts = 1

    def stop() -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        if server:
            server.send_signal(signal.SIGINT)
            server.wait()
        elif cluster.is_listening():
            cluster.spawn("pg_ctl", "stop", "-D", str(cluster.data), "-m", "fast").wait()
        # Commands that still run will start another keeper, and need the same address.
        if cluster.is_unused():
            cluster.remove_socket_folder()

    try:
        while starts <= _STARTS:
            time.sleep(_POLL_SECONDS)
            alive = server.poll() is None if server else cluster.is_listening()
            if not alive:
                server, starts = _start(cluster), starts + 1
            elif starts > 1 and cluster.is_listening():
                starts = 1
            elif server and not cluster.socket_folder.exists():  # Swept from /tmp.
                server.send_signal(signal.SIGINT)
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
