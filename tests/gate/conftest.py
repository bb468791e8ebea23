import pytest

from tests.gate.team import Team, well_behaved
from tests.support.model_server import ModelServer


@pytest.fixture
def team(tmp_path, monkeypatch, capsys):
    """A repository with a contract, whose model keeps to it."""
    folder = tmp_path / "team repo"
    folder.mkdir()
    monkeypatch.chdir(folder)
    with ModelServer(well_behaved) as server:
        yield Team(folder, server, monkeypatch, capsys)


@pytest.fixture
def approved(team):
    team.gate("--approve", "--by", "ci")
    return team
