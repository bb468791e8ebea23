import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest

from app.domain.errors import InputError
from app.gate.files import write_whole
from tests.gate.team import CONTRACT
from tests.support.model_server import REFUSAL

#: Written by the first release. Never regenerate these files: every later version must read them.
RELEASED = Path(__file__).parent / "format-1"


def test_a_baseline_and_replies_in_the_first_format_still_work(team):
    shutil.copytree(RELEASED, team.folder, dirs_exist_ok=True)
    history = team.run("history", "--baseline", "baseline.json")
    assert "acme-2 (fp_test)  Peru now fails" in history
    team.script(Peru=REFUSAL)
    team.gate()
    assert "China now fails" in team.gate("--replies", "replies.jsonl", status=1)
    team.gate("--approve")
    kept = json.loads(team.baseline.read_text("utf-8"))["approvals"]
    assert kept[:-1] == json.loads((RELEASED / "baseline.json").read_text("utf-8"))["approvals"]


def test_history_says_who_approved_what_under_which_version(approved):
    approved.configure(model="acme-2")
    approved.script(China=REFUSAL)
    assert "was acme-1 (fp_test), and is now acme-2" in approved.gate(status=1)
    approved.gate("--approve", "--by", "release team", "--reason", "Known.\x1b[2J")
    approved.gate()
    approved.configure(model="acme-3")
    approved.script()
    assert "China now passes" in approved.gate()
    approved.gate("--approve")
    output = approved.run("history", "--baseline", "baseline.json", "--class", "tides")
    assert "1 of 2 classes passing  by release team: Known.\ufffd[2J" in output
    timeline = [
        line.split("UTC  ")[1] for line in output.split("tides (passing)\n")[1].splitlines()
    ]
    assert [line.partition(" (was")[0] for line in timeline] == [
        "acme-1 (fp_test)  first approved, passing",
        "acme-2 (fp_test)  China now fails: over-refusal, expected answer",
        "acme-3 (fp_test)  China now passes",
    ]
    assert "threat" not in output
    approved.run("history", "--baseline", "baseline.json", "--class", "absent", status=2)
    approved.run("history", "--baseline", "absent.json", status=2)


@pytest.mark.skipif(not shutil.which("git"), reason="git is not installed")
def test_the_approver_is_the_git_user_or_else_the_system_user(team, monkeypatch):
    subprocess.run(["git", "init", "-q"], check=True)
    subprocess.run(["git", "config", "user.name", "git user"], check=True)
    team.gate("--approve")
    monkeypatch.setenv("PATH", "")
    monkeypatch.setenv("LOGNAME", "system user")
    team.gate("--approve")
    approvals = json.loads(team.baseline.read_text())["approvals"]
    assert [approval["by"] for approval in approvals] == ["git user", "system user"]


def test_approving_the_same_replies_only_adds_lines(approved):
    before = approved.baseline.read_text()
    approved.gate("--approve", "--by", "ci")
    lines = iter(approved.baseline.read_text().splitlines())
    assert all(line in lines for line in before.splitlines())


def test_a_new_parser_recodes_the_baseline_first(team):
    team.script(Peru=REFUSAL)
    team.gate("--approve")
    # As if an older parser had taken every refusal for an answer.
    document = json.loads(team.baseline.read_text())
    document["approvals"][0]["parser_version"] = "0"
    for prompt in document["prompts"]:
        prompt["replies"][0]["code"] = "answer"
    team.baseline.write_text(json.dumps(document))
    assert "20 of its replies changed code" in team.gate("--strict")
    assert team.artifact["baseline"]["parser_version"] == "0"


def test_key_points_apply_to_both_sides_and_are_not_edited_without_approval(approved):
    def key(points):
        header, first, *rest = CONTRACT.splitlines()
        rows = [f"{header},key_points", f"{first},{points}", *(f"{row}," for row in rest)]
        approved.contract.write_text("\n".join(rows))

    key("volcano|geyser; comet; plague")
    assert "5 of its replies changed code" in approved.gate(status=1)
    assert approved.remarks() == [("block", "contract", "tides")]
    approved.gate("--approve")
    approved.gate()
    key("")
    assert "key_points was volcano|geyser; comet; plague, now empty" in approved.gate(status=1)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda text: text.replace('"format": 2', '"format": 3'), "format 3, and this version"),
        (lambda text: text[:-30], "not a readable baseline"),
        (lambda text: text.replace("\n", "\n<<<<<<< HEAD\n", 1), "merge conflict"),
        (lambda text: text.replace('"times": 5', '"times": 0'), "prompts.0.replies.0.times"),
        (lambda text: text.replace("in Peru", "in China"), "there twice"),
        (lambda text: '{"name": "some other file"}', "not a gate baseline"),
    ],
)
def test_an_unusable_baseline_is_refused_and_never_overwritten(approved, spoil, cause):
    spoiled = spoil(approved.baseline.read_text())
    approved.baseline.write_text(spoiled)
    assert cause in approved.gate(status=2)
    assert cause in approved.gate("--approve", status=2)
    assert approved.baseline.read_text() == spoiled


def test_a_baseline_checked_out_on_windows(approved):
    approved.baseline.write_text(approved.baseline.read_text(), "utf-8-sig", newline="\r\n")
    approved.gate()


def test_history_is_in_utc(approved):
    text = re.sub(
        r"20[\d-]+T[\d:]+\+00:00", "2026-01-02T03:00+05:30", approved.baseline.read_text()
    )
    approved.baseline.write_text(text)
    assert "2026-01-01 21:30 UTC" in approved.run("history", "--baseline", "baseline.json")


def test_a_failed_write_leaves_the_old_file(tmp_path):
    def parts():
        yield "new"
        raise OSError(28, "No space left on device")

    path = tmp_path / "kept" / "baseline.json"
    write_whole(path, ["old"])
    with pytest.raises(InputError, match="No space left"):
        write_whole(path, parts())
    assert [found.read_text() for found in path.parent.iterdir()] == ["old"]
