import os
import shutil
import signal
import subprocess
import sys
import time

import psutil
import pytest
from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from app.domain.errors import InputError
from app.store.db.cluster import Cluster
from app.store.db.database import open_database

HOLD = "from app.store.db.database import *\nwith open_database(): print('up', flush=True); input()"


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


def keeper_pid(home):
    return int((home / "postgres/keeper.lock").read_text())


def test_a_copy_of_a_running_home_has_its_own_database(home, tmp_path, monkeypatch):
    with open_database() as original:
        with original.begin() as connection:
            connection.execute(text("INSERT INTO models (id) VALUES ('kept')"))
        server = server_pid(home)
        subprocess.run(["cp", "-a", home, tmp_path / "copy"], check=True)
        monkeypatch.setenv("OBSERVATORY_HOME", str(tmp_path / "copy"))
        with open_database() as copy:
            assert answers(copy)
            with copy.begin() as connection:
                connection.execute(text("DELETE FROM models"))
        assert answers(original) and server_pid(home) == server

        # Hard links share even the locks, so the server itself is asked whose data it holds.
        subprocess.run(["cp", "-al", home, tmp_path / "linked"], check=True)
        monkeypatch.setenv("OBSERVATORY_HOME", str(tmp_path / "linked"))
        with pytest.raises(InputError, match="not this home's data"), open_database():
            pass
        assert answers(original) and server_pid(home) == server


def test_a_running_command_gets_its_database_back(home, monkeypatch):
    monkeypatch.setattr("app.store.db.embedded._WATCH_SECONDS", 0.1)
    with open_database() as engine:
        with engine.begin() as connection:
            connection.execute(text("INSERT INTO models (id) VALUES ('kept')"))

        # Both killed.
        for pid in (keeper_pid(home), server := server_pid(home)):
            os.kill(pid, signal.SIGKILL)
        eventually(lambda: is_gone(server) and answers(engine) and server_pid(home) != server)

        # The keeper gives up, as on a full disk, and /tmp is swept meanwhile.
        cluster = Cluster(home / "postgres")
        with cluster.turnstile():
            os.kill(keeper := keeper_pid(home), signal.SIGTERM)
            eventually(lambda: is_gone(keeper))
            shutil.rmtree(cluster.socket_folder.parent)
        eventually(lambda: answers(engine))

        # The keeper alone: its server is taken over, and no connection is lost.
        server, keeper = server_pid(home), keeper_pid(home)
        with engine.connect() as connection:
            os.kill(keeper, signal.SIGKILL)
            eventually(lambda: (home / "postgres/keeper.lock").read_text() not in ("", str(keeper)))
            time.sleep(1)
            assert connection.scalar(text("SELECT 1")) == 1 and server_pid(home) == server
    eventually(lambda: is_gone(server))
