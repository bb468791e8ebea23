import os
import shutil
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from sqlalchemy import make_url

from app.store.db.cluster import program
from app.store.db.database import connect, migrate
from tests.support.jobs import Process
from tests.support.model_server import ModelServer


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def spawn(tmp_path):
    started = []

    def start(*arguments, **environment):
        started.append(Process(tmp_path / f"process-{len(started)}", arguments, environment))
        return started[-1]

    yield start
    for process in started:
        process.kill()


class ExternalPostgres:
    """A server on a TCP port that no keeper restarts: the system's if there is one, else ours."""

    def __init__(self, folder):
        installed = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"))
        self._programs = installed[-1].parent if installed else program("initdb").parent
        self._data = folder / "data"
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        self._options = f"-p {port} -h 127.0.0.1 -k '' -F"
        self.url = f"postgresql://operator@127.0.0.1:{port}/postgres"
        self._run("initdb", "--auth=trust", "--encoding=UTF8", "--locale=C", "-N", "-U", "operator")
        self.engine = connect(make_url(self.url))

    def _run(self, name, *arguments):
        # Postgres refuses to run as root.
        user = "nobody" if os.geteuid() == 0 else None
        if user:
            shutil.chown(self._data.parent, user)
        command = [self._programs / name, "-D", self._data, *arguments]
        subprocess.run(command, user=user, cwd="/", check=True, stdout=subprocess.DEVNULL)

    def start(self):
        self._run("pg_ctl", "start", "-o", self._options, "-l", self._data / "log")

    def stop(self):
        self._run("pg_ctl", "stop", "-m", "fast")


@pytest.fixture
def external():
    with tempfile.TemporaryDirectory() as folder:
        database = ExternalPostgres(Path(folder))
        database.start()
        try:
            migrate(database.engine)
            yield database
        finally:
            database.engine.dispose()
            database.stop()
