import os
import signal
import subprocess
import sys
import time

import psutil
import pytest
from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from app.domain.errors import InputError
from app.store.db.database import open_database

HOLD = "from app.store.database import *\nwith open_database(): print('up', flush=True); input()"


def server_pid(home):
    return int((home / "postgres/data/postmaster.pid").read_text().split()[0])


def is_gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def eventually(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.1)


def answers(engine):
    try:
        with engine.connect() as connection:
            return connection.scalar(text("SELECT id FROM models")) == "kept"
    except OperationalError:
        return False


def test_the_server_lives_exactly_as_long_as_its_users(home):
    home.chmod(0o700)
    with open_database() as engine:
        with engine.begin() as connection:
            connection.execute(text("INSERT INTO models (id) VALUES ('kept')"))
        first = server_pid(home)
        with open_database():
            assert server_pid(home) == first
        assert answers(engine)

        os.kill(first, signal.SIGKILL)
        eventually(lambda: is_gone(first) and answers(engine))
        second, socket_folder = server_pid(home), engine.url.query["host"]
        assert second != first
    assert is_gone(second)
    assert not os.path.exists(socket_folder)  # noqa: PTH110
    assert home.stat().st_mode & 0o777 == 0o700

    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", HOLD], **pipes) as user:
        assert user.stdout.readline() == b"up\n"
        with open_database() as engine:
            assert answers(engine)
        third = server_pid(home)
        user.kill()
    eventually(lambda: is_gone(third))


def test_a_home_that_cannot_be_made_is_named(home, monkeypatch):
    (home / "file").touch()
    monkeypatch.setenv("OBSERVATORY_HOME", str(home / "file"))
    with pytest.raises(InputError, match="set OBSERVATORY_HOME"), open_database():
        pass
