"""`observatory up` as a user runs it, and the set-up errors of every long-running command."""

import re
import signal
from importlib.resources import files

import httpx
import psutil
import pytest

from app.domain.errors import InputError
from app.pipeline.probe.tracking import checked_probes
from app.settings import load_settings
from app.store.db.cluster import Cluster
from app.store.work.status import read_status
from jobs.home import bundle_marker, write_default_config
from jobs.website import listen
from tests.support.cli import observatory
from tests.support.jobs import configure, count, one, table, until, write_questions


def test_up_probes_once_stops_everything_and_finds_its_data_again(home, server, spawn):
    write_questions(home)
    (home / "observatory.toml").write_text(table(server))
    first = spawn("up", "--port", 0)
    site = first.address()
    assert site.startswith("http://127.0.0.1:")
    until(lambda: "Published release 1" in first.stderr)
    published = httpx.get(f"{site}/releases/latest/rates.csv", follow_redirects=True, timeout=60)
    assert "acme" in published.text and "smollm2" not in published.text
    assert "already running" in observatory("up", "--port", 0, status=2).stderr
    assert httpx.get(f"{site}/healthz", timeout=60).status_code == 200
    family = psutil.Process(first.child.pid).children(recursive=True)
    assert any("postgres" in process.name() for process in family)
    first.stop(signal.SIGINT)
    assert not Cluster(home / "postgres").is_listening()
    until(lambda: not any(map(is_running, family)))

    second = spawn("up", "--port", site.rpartition(":")[2])
    assert httpx.get(f"{second.address()}/releases/1/rates.csv", timeout=60).text == published.text
    second.stop()
    assert server.count == 48


def is_running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_a_new_home_without_the_local_extra_has_the_bundled_record_and_advice(
    engine, database_url, home, spawn, tmp_path
):
    (tmp_path / "sitecustomize.py").write_text("import sys\nsys.modules['mistralrs'] = None\n")
    up = spawn("up", "--port", 0, DATABASE_URL=database_url, PYTHONPATH=str(tmp_path))
    site = up.address()
    until(lambda: count(engine, "notices") and not bundle_marker(home).exists())
    page = until(lambda: httpx.get(site, timeout=60).text)
    assert "pip install" in page and "under way" not in page
    with engine.connect() as connection:
        [waiting] = read_status(connection).open_runs
    up.stop()
    assert (waiting.model_id, waiting.stored) == ("smollm2-135m", 0)
    origins = "editions JOIN runs ON runs.id = run_id WHERE origin"
    assert count(engine, f"{origins} = 'probe'") == 0
    # The first live run must extend a bundled series, and not start one of its own.
    assert count(engine, f"{origins} = 'bundled' AND runs.series_id = '{waiting.series_id}'")


def test_the_bundled_record_is_owed_only_to_a_new_home_until_it_is_loaded(home):
    config = home / "observatory.toml"
    assert write_default_config(home, bundled=True)
    assert not write_default_config(home, bundled=True)
    assert bundle_marker(home).exists()
    write_default_config(home, bundled=False)
    assert not bundle_marker(home).exists()
    config.write_text("")
    assert not write_default_config(home, bundled=True)
    assert config.read_text() == "" and not bundle_marker(home).exists()


def test_the_default_configurations_examples_are_valid(home):
    text = files("jobs").joinpath("observatory.toml").read_text()
    (home / "observatory.toml").write_text(re.sub(r"(?m)^# (?=\[|\w+ = )", "", text))
    local, example = checked_probes(load_settings())
    assert local.question_set.name == "starter" and example.target.config.run_cap == 5


@pytest.mark.parametrize(
    ("command", "settings", "row", "words"),
    [
        ("up", {"sampels": 2}, "", ["observatory.toml", "number 1", "did you mean 'samples'"]),
        ("probe", {}, "\nc9,About {topic},,answer,x", ["trial.csv", "26", "topic"]),
        ("worker", {"extra_body": "none"}, "", ["observatory.toml", "extra_body"]),
        ("scheduler", {"service": "nonesuch"}, "", ["observatory.toml", "'acme'", "service"]),
    ],
)
def test_a_mistake_is_named_before_anything_starts(home, server, command, settings, row, words):
    write_questions(home)
    with (home / "trial.csv").open("a") as file:
        file.write(row)
    (home / "observatory.toml").write_text(table(server, **settings))
    result = observatory(command, *(["--port", 0] if command == "up" else []), status=2)
    assert all(word in result.stderr for word in words), result.stderr
    assert not (home / "postgres").exists()


def test_a_busy_port_is_named():
    with listen("127.0.0.1", 0) as busy, pytest.raises(InputError, match=r"in use.*--port"):
        listen("127.0.0.1", busy.getsockname()[1])


def test_serve_makes_a_set_private_at_once(engine, database_url, home, server, spawn):
    configure(engine, home, table(server))
    (home / "observatory.toml").write_text(table(server, private=True))
    serve = spawn("serve", "--port", 0, DATABASE_URL=database_url)
    serve.address()
    assert one(engine, "SELECT private FROM question_sets")
    serve.stop()
    assert server.count == 0
