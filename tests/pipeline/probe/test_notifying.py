import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest
from sqlalchemy import func, select, update

from app.pipeline.probe.notifying import deliver_due
from app.settings import Settings, parse_config
from app.store.work.deliveries import count_undelivered, deliveries
from tests.support.lines import served, wary
from tests.support.record import ANSWER, FAILED, REFUSAL, day, probe, question_set, record

TOML = '[site]\npublic_url = "https://example.org"\n[alerts]\nwebhook_url_env = "HOOK"'
SETTINGS = Settings(Path("observatory.toml"), parse_config(TOML, Path("observatory.toml")))


class Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.received.append(
            json.loads(self.rfile.read(int(self.headers["content-length"])))
        )
        self.send_response(self.server.status)
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture
def receiver(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Receiver) as server:
        server.received, server.status = [], 200
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        monkeypatch.setenv("HOOK", f"http://127.0.0.1:{server.server_port}/s3cret")
        yield server
        server.shutdown()


def let_time_pass(engine):
    with engine.begin() as connection:
        waiting = update(deliveries).where(deliveries.c.next_attempt_at.is_not(None))
        connection.execute(waiting.values(next_attempt_at=func.now()))


def test_a_change_and_a_failed_run_are_each_announced_once(engine, receiver):
    asked = probe(questions=question_set("<!channel>"))
    for number, behaviour in enumerate((ANSWER, REFUSAL, FAILED, REFUSAL)):
        record(engine, behaviour, day(number), asked)
    deliver_due(engine, SETTINGS)
    deliver_due(engine, SETTINGS)

    change, failure = receiver.received
    assert (change["type"], change["before"], change["after"]) == ("change", 0, 1)
    assert change["url"] == "https://example.org/changes/1"
    assert (failure["type"], failure["observed_at"]) == ("failed-run", "2025-01-03T03:00:00Z")
    assert "&lt;!channel&gt;" in failure["text"]


def test_a_failed_delivery_waits_and_is_tried_again(engine, receiver, caplog):
    record(engine, FAILED, day(0))
    receiver.status = 503
    deliver_due(engine, SETTINGS)
    deliver_due(engine, SETTINGS)
    assert len(receiver.received) == 1
    assert "HTTP 503" in caplog.text

    receiver.status = 204
    let_time_pass(engine)
    deliver_due(engine, SETTINGS)
    assert receiver.received[0] == receiver.received[1]
    with engine.connect() as connection:
        assert count_undelivered(connection) == 0
        assert "s3cret" not in repr(connection.execute(select(deliveries)).all()) + caplog.text


def test_an_address_that_never_works_is_given_up_and_counted(engine, monkeypatch, caplog):
    monkeypatch.setenv("HOOK", "s3cret")
    record(engine, FAILED, day(0))
    for _ in range(20):
        deliver_due(engine, SETTINGS)
        let_time_pass(engine)
    with engine.connect() as connection:
        assert connection.scalar(select(deliveries.c.attempts)) == 13
        assert count_undelivered(connection) == 1
    assert "s3cret" not in caplog.text


def test_a_new_version_is_announced_once_and_a_fingerprint_never(engine, receiver):
    for number, version in enumerate(("v1", "v1", "v2", "v2")):
        record(engine, served(wary, served_model=version, fingerprint=str(number)), day(number))
        deliver_due(engine, SETTINGS)
    (event,) = receiver.received
    assert (event["type"], event["observed_at"][:10]) == ("version", "2025-01-03")
    assert "v2, after v1" in event["text"] and "0.0 points" in event["text"]
