import os
import shutil
import socket
import subprocess
import time
from contextlib import contextmanager

import pytest
from sqlalchemy import make_url, text

from app.domain.errors import InputError
from app.store.db.cluster import _unprivileged
from app.store.db.database import open_database

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.defpath}:/usr/sbin:/usr/local/bin")
pytestmark = pytest.mark.skipif(not PGBOUNCER, reason="PgBouncer is not installed")


@contextmanager
def pooler(folder, database_url, settings):
    url = make_url(database_url)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    (folder / "pgbouncer.ini").write_text(
        "[databases]\n"
        f"record = host={url.query['host']} dbname={url.database} user={url.username}\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
        f"auth_type = any\n{settings}\n"
    )
    command = [*_unprivileged(), PGBOUNCER, "-q", folder / "pgbouncer.ini"]
    with subprocess.Popen(command) as process:
        try:
            while process.poll() is None:
                with socket.socket() as probe:
                    if not probe.connect_ex(("127.0.0.1", port)):
                        break
                time.sleep(0.02)
            yield f"postgresql://anyone@127.0.0.1:{port}/record"
        finally:
            process.kill()


@pytest.mark.parametrize(
    "more", ["", "default_pool_size = 1", "server_round_robin = 1\nmin_pool_size = 5"]
)
def test_a_transaction_pooler_is_refused_at_the_start(home, database_url, monkeypatch, more):
    with pooler(home, database_url, f"pool_mode = transaction\n{more}") as address:
        monkeypatch.setenv("DATABASE_URL", address)
        with pytest.raises(InputError, match="transaction pooler"), open_database():
            pass


def test_a_session_pooler_will_do(home, database_url, monkeypatch):
    with pooler(home, database_url, "pool_mode = session") as address:
        monkeypatch.setenv("DATABASE_URL", address)
        with open_database() as engine, engine.connect() as connection:
            assert connection.scalar(text("SELECT count(*) FROM releases")) == 0
