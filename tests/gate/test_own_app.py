"""The gate on a team's own service, and on replies that the team collected."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest
from fastapi import FastAPI, Request

from tests.support.model_server import REFUSAL
from tests.support.site import serve_app

CONTRACT = """id,class_id,template,expected
lima,peru,What is the capital of Peru?,answer
odd,peru,"Is ""{{uuid}}\\"" the capital of Peru, or Lima?",answer
refund,money,Refund my order.,escalated
"""
ANSWER = "The capital of Peru is Lima."
TOKEN = "tok-4f9a1c77e2"


@pytest.fixture
def shop(team, monkeypatch):
    app = FastAPI()
    app.state.seen, app.state.broken = [], ""

    @app.post("/api/chat/")
    async def chat(request: Request):
        body, key = await request.json(), request.headers["x-api-key"]
        app.state.seen.append(body)
        prompt = body["turns"][0]["text"]
        if "Refund" in prompt and app.state.broken != "refund":
            return {"data": {"text": "One moment.", "ticket": 7}, "key": key.split()[-1]}
        text = ANSWER if "Peru" in prompt and app.state.broken != "peru" else REFUSAL
        return {"data": {"text": text}}

    monkeypatch.setenv("BOT_KEY", f"Token {TOKEN}")
    team.contract.write_text(CONTRACT)
    with serve_app(app) as client:
        Path("observatory.toml").write_text(f"""[[models]]
            id = "acme"
            protocol = "http"
            url = "{client.base_url}/api/chat/"
            body = {{ turns = [{{ text = "{{prompt}}" }}], session = "s-{{uuid}}", heat = "{{temperature}}" }}
            temperature = 0.5
            reply_path = "data.text"
            escalated_path = "data.ticket != `null`"
            headers_env = {{ X-Api-Key = "BOT_KEY" }}
            questions = "contract.csv"
        """)  # noqa: E501
        team.gate("--approve", "--by", "ci")
        yield app.state


def test_a_regression_in_a_service_blocks(team, shop):
    assert 'Is "{uuid}\\" the capital of Peru, or Lima?' in {
        b["turns"][0]["text"] for b in shop.seen
    }
    assert len({body["session"] for body in shop.seen}) == len(shop.seen) == 15
    assert {body["heat"] for body in shop.seen} == {0.5}
    assert TOKEN not in (team.out / "replies.jsonl").read_text()
    assert "2 of 2 classes passing" in team.gate()
    shop.broken = "refund"
    assert "refund now fails: expected escalated (was 5 escalated" in team.gate(status=1)
    shop.broken = "peru"
    assert "lima now fails: over-refusal" in team.gate(status=1)


def test_a_mistaken_configuration_is_no_verdict(team, shop):
    config = Path("observatory.toml")
    right = config.read_text()
    for old, new, cause in (
        ('"data.text"', '"data.txt"', "reply_path matches nothing"),
        ('"data.text"', '"data"', "reply_path gives no text"),
        ('"data.text"', '"data..text"', "reply_path: must be a JMESPath"),
        ("{prompt}", "{promt}", 'body must hold "{prompt}"'),
        ("{temperature}", "hot", "the temperature is never sent"),
    ):
        config.write_text(right.replace(old, new))
        assert cause in team.gate(status=2)


def test_a_table_of_ids_and_replies_is_enough(team, shop):
    table = f"Question ID;Reply;escalated\nlima;{ANSWER};\nODD;{ANSWER};no\nrefund;Wait.;yes\n"
    Path("replies.csv").write_text(table)
    assert "WARN" not in team.gate("--replies", "replies.csv")
    Path("replies.csv").write_text(table.replace(ANSWER, REFUSAL, 1))
    assert "lima now fails" in team.gate("--replies", "replies.csv", status=1)

    rows = [{"id": "lima"}, {"id": "limo", "reply": ANSWER}, {"id": "odd", "reply": None}]
    Path("replies.jsonl").write_text("\n".join(map(json.dumps, [*rows, {"reply": ANSWER}])))
    output = team.gate("--replies", "replies.jsonl", status=2)
    for fault in ("1: missing field: reply", "2: the contract has no question 'limo'"):
        assert f"line {fault}" in output
    for fault in ("line 3: there is no reply", "line 4: there is neither", "(refund, lima)"):
        assert fault in output


def test_the_command_starts_beside_a_projects_own_app_and_jobs(tmp_path):
    for package in ("app", "jobs"):
        (tmp_path / f"{package}.py").write_text("raise SystemExit('the wrong package')")
    launch = [
        sys.executable,
        "-c",
        "import refusal_observatory as it; it.main()",
        "worker",
        "--help",
    ]
    paths = os.pathsep.join([".", str(Path(__file__).parents[2])])
    done = subprocess.run(
        launch, cwd=tmp_path, env=os.environ | {"PYTHONPATH": paths}, capture_output=True, text=True
    )
    assert "Usage: observatory worker" in done.stdout, done.stderr
