"""Real workers and schedulers, in threads or in processes of their own."""

import os
import signal
import subprocess
import time
from contextlib import contextmanager
from functools import partial

from sqlalchemy import text
from sqlalchemy.exc import OperationalError

from app.pipeline.probe.scheduling import apply_config, start_run
from app.pipeline.probe.tracking import checked_probes, register_all
from app.settings import load_settings
from jobs.sweeper import sweep_until
from jobs.threads import in_threads
from jobs.worker import Worker
from tests.support.cli import COMMAND


def until(condition, seconds=120):
    """Poll for a true value, and give it. The database may be down meanwhile."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        try:
            if value := condition():
                return value
        except OperationalError:
            pass
        time.sleep(0.05)
    raise AssertionError(f"not within {seconds} s")


def rows(engine, query, **values):
    with engine.begin() as connection:
        result = connection.execute(text(query), values)
        return [tuple(row) for row in result] if result.returns_rows else None


def one(engine, query, **values):
    [(value,)] = rows(engine, query, **values)
    return value


def count(engine, source):
    return one(engine, f"SELECT count(*) FROM {source}")


def write_questions(home, classes=6, name="trial.csv"):
    """Four questions a class."""
    lines = ["class_id,template,substitutions,expected,category"] + [
        f"c{n},Why did {{actor}} fall in {1800 + n}?,actor={actor},answer,topic-{n % 2}"
        for n in range(classes)
        for actor in ("Avalon", "Borduria", "Carpania", "Drasuvia")
    ]
    (home / name).write_text("\n".join(lines))


def table(server, id="acme", **keys):
    """A model on `trial.csv`, whose schedule no test will meet by chance."""
    defaults = {"questions": "trial.csv", "samples": 2, "schedule": "17 3 29 2 *"}
    return server.toml(id, **defaults | keys)


def configure(engine, home, *tables, classes=6):
    """Write the configuration, put it in force, and give its probes by series."""
    write_questions(home, classes)
    (home / "observatory.toml").write_text("".join(tables))
    probes = register_all(engine, checked_probes(load_settings()))
    apply_config(engine, probes, scheduler=True)
    return probes


def start_all(engine, probes):
    with engine.begin() as connection:
        return [start_run(connection, *pair) for pair in probes.items()]


def bring_slot_forward(engine):
    """Make every schedule due now."""
    rows(engine, "UPDATE schedules SET next_slot = clock_timestamp()")


@contextmanager
def workers(engine, number=1):
    team = [Worker(engine) for _ in range(number)]
    parts = [worker.run for worker in team] + [partial(sweep_until, engine)] * number
    with in_threads(parts):
        yield team


def settle(engine):
    """Wait until every run is finished and published."""
    until(lambda: not count(engine, "runs WHERE state <> 'done' OR due"))


class Process:
    """A command in the background, with its output in files."""

    def __init__(self, stem, arguments, environment):
        self._out, self._err = stem.with_suffix(".out"), stem.with_suffix(".err")
        with self._out.open("w") as out, self._err.open("w") as err:
            self.child = subprocess.Popen(
                [*COMMAND, *map(str, arguments)],
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                env=os.environ | environment,
            )

    @property
    def stdout(self):
        return self._out.read_text()

    @property
    def stderr(self):
        return self._err.read_text()

    def address(self):
        until(lambda: "\n" in self.stdout or self.child.poll() is not None)
        assert "http://" in self.stdout, self.stderr
        return next(word for word in self.stdout.split() if word.startswith("http://")).rstrip("/")

    def kill(self):
        self.child.kill()
        self.child.wait()

    def stop(self, number=signal.SIGTERM, status=0):
        self.child.send_signal(number)
        assert self.child.wait(60) == status, self.stderr
        assert "Traceback" not in self.stderr, self.stderr
