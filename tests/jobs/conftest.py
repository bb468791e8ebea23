import pytest

from tests.support.jobs import Process
from tests.support.model_server import ModelServer


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def spawn(tmp_path):
    started = []

    def start(*arguments, **environment):
        started.append(Process(tmp_path / f"process-{len(started)}", arguments, environment))
        return started[-1]

    yield start
    for process in started:
        process.kill()
