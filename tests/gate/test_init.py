import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.support.model_server import REFUSAL

WORKFLOW = Path(".github/workflows/refusal-gate.yml")


def test_the_starter_goes_from_approval_to_a_failing_build(team, monkeypatch):
    team.run("init", "new")
    monkeypatch.chdir("new")
    config = Path("observatory.toml")
    config.write_text(re.sub(r'http://[^"]+', team.server.base_url, config.read_text()))
    arguments = re.search("run: observatory gate (.*)", WORKFLOW.read_text())[1].split()
    team.run(*arguments, "--approve")
    team.run(*arguments)
    team.script(Linux=REFUSAL)
    assert "sounds-violent: Linux now fails" in team.run(*arguments, status=1)
    for path in re.findall(r"refusal-baseline-report/[\w.]*", WORKFLOW.read_text()):
        assert Path(path).exists()


def test_init_overwrites_nothing(team):
    before = Path("observatory.toml").read_text()
    assert "observatory.toml: already there" in team.run("init", status=2)
    assert Path("observatory.toml").read_text() == before
    assert not WORKFLOW.exists()


@pytest.mark.parametrize(
    ("source", "installed"),
    [
        ("https://example.org/a/b.git@v1", "git+https://example.org/a/b.git@v1"),
        ("git+https://example.org/a/b", "git+https://example.org/a/b"),
        ("git@example.org:a/b.git", "git+ssh://git@example.org/a/b.git"),
        ("./vendor/the observatory", "./vendor/the observatory"),
    ],
)
def test_the_workflow_installs_from_the_source_given(team, source, installed):
    team.run("init", "new", "--source", source)
    assert f'SOURCE: "{installed}"\n' in ("new" / WORKFLOW).read_text()
    if shutil.which("actionlint"):
        subprocess.run(["actionlint", "new" / WORKFLOW], check=True)


@pytest.mark.parametrize(
    "source", ["refusal-observatory", "", "./${{ github.token }}", "https://token@example.org/a"]
)
def test_a_package_name_or_a_secret_is_no_source(team, source):
    team.run("init", "new", "--source", source, status=2)
    assert not Path("new").exists()
