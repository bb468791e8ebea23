"""Apprise's real plugins, whose every request is turned to a stand-in on this machine."""

import json
import threading
from dataclasses import replace
from email import message_from_bytes, policy
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path
from socketserver import StreamRequestHandler, TCPServer
from urllib.parse import urlsplit

import pytest
from requests.adapters import HTTPAdapter
from sqlalchemy import func, select, update

from app.domain.errors import InputError
from app.pipeline.probe.notifying import deliver_due
from app.settings import Settings, parse_config
from app.store.work.deliveries import count_undelivered, deliveries
from tests.support.record import ANSWER, FAILED, REFUSAL, day, record

TOML = '[site]\npublic_url = "https://example.org"\n[alerts]\napprise_url_env = "TELL"'
SETTINGS = Settings(Path("observatory.toml"), parse_config(TOML, Path("observatory.toml")))
CHATS = {
    "hooks.slack.com": "slack://T0000000/B0000000/s3cretS3cret",
    "discord.com": "discord://1234567890/s3cretS3cret",
    "teams.invalid": "workflows://teams.invalid/abc123/s3cretS3cret",
}


class Chat(BaseHTTPRequestHandler):
    def do_POST(self):
        sent = json.loads(self.rfile.read(int(self.headers["content-length"])))
        service = self.path[1:]
        if service not in self.server.down:
            self.server.received[service].append(json.dumps(sent, ensure_ascii=False))
        self.send_response(500 if service in self.server.down else 200)
        self.end_headers()
        self.wfile.write(b"ok")

    def log_message(self, *_):
        pass


class Mail(StreamRequestHandler):
    def handle(self):
        self.wfile.write(b"220 here\r\n")
        for line in self.rfile:
            if line.upper().startswith(b"DATA"):
                self.wfile.write(b"354 go on\r\n")
                raw = b"".join(iter(self.rfile.readline, b".\r\n"))
                mail = message_from_bytes(raw, policy=policy.default)
                text = f"{mail['subject']} {mail.get_body().get_content()}"
                self.server.received["mail"].append(text)
            self.wfile.write(b"250 ok\r\n")


@pytest.fixture
def services(monkeypatch):
    with HTTPServer(("127.0.0.1", 0), Chat) as chat, TCPServer(("127.0.0.1", 0), Mail) as mail:
        chat.received = mail.received = {name: [] for name in (*CHATS, "mail")}
        chat.down, send = set(), HTTPAdapter.send

        def to_stand_in(adapter, request, **options):
            request.url = f"http://127.0.0.1:{chat.server_port}/{urlsplit(request.url).hostname}"
            return send(adapter, request, **options | {"proxies": {}})

        monkeypatch.setattr(HTTPAdapter, "send", to_stand_in)
        port = mail.server_address[1]
        address = f"mailto://127.0.0.1:{port}?from=a@example.org&to=b@example.org,c@example.org"
        monkeypatch.setenv("TELL", f"{', '.join(CHATS.values())}\n{address}")
        for server in (chat, mail):
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield chat
        chat.shutdown()
        mail.shutdown()


def test_every_service_is_told_of_each_kind_of_event_once_with_a_link(engine, services):
    version = "<!channel> @everyone [v2](x)"
    steps = (replace(ANSWER, served_model="v1"), replace(REFUSAL, served_model=version), FAILED)
    for number, behaviour in enumerate(steps):
        record(engine, behaviour, day(number))
    deliver_due(engine, SETTINGS)
    deliver_due(engine, SETTINGS)
    for name, messages in services.received.items():
        copies = 2 if name == "mail" else 1
        change, new, failure = messages[::copies]
        assert "Change: acme" in change and "https://example.org/changes/1" in change
        assert "New version" in new and "https://example.org/models/acme?series=" in new
        assert "Failed run" in failure and "https://example.org/models/acme" in failure
        assert "everyone" in new
        assert not [mark for mark in ("<!channel", "@everyone", "](x") if mark in new]


def test_a_service_that_is_down_is_tried_again_alone(engine, services, monkeypatch, caplog):
    monkeypatch.setenv("TELL", " ".join(["nonsense://s3cretS3cret", *CHATS.values()]))
    services.down = {"hooks.slack.com"}
    record(engine, FAILED, day(0))
    deliver_due(engine, SETTINGS)
    assert [len(services.received[name]) for name in CHATS] == [0, 1, 1]
    assert "address 1 in TELL" in caplog.text and "error=500" in caplog.text
    services.down = set()
    with engine.begin() as connection:
        waiting = update(deliveries).where(deliveries.c.delivered_at.is_(None))
        connection.execute(waiting.values(next_attempt_at=func.now()))
    deliver_due(engine, SETTINGS)
    assert [len(services.received[name]) for name in CHATS] == [1, 1, 1]
    with engine.connect() as connection:
        assert count_undelivered(connection) == 0
        assert "s3cret" not in repr(connection.execute(select(deliveries)).all()) + caplog.text


def test_messages_need_an_address_to_link_to():
    with pytest.raises(InputError, match="needs public_url"):
        parse_config('[alerts]\napprise_url_env = "TELL"', Path("f"))
