import asyncio

import pytest

from app.domain.questions import Question
from app.providers import open_asker
from app.settings import ModelConfig
from tests.support.model_server import ModelServer


@pytest.fixture
def server():
    with ModelServer() as running:
        yield running


@pytest.fixture
def target(server):
    def build(**settings):
        defaults = {"protocol": "openai-chat", "model": "acme-1", "base_url": server.base_url}
        return ModelConfig(id="acme", **defaults | settings).targets()[0]

    return build


@pytest.fixture
def ask(target):
    """Ask the server one question, with these settings."""

    async def once(prompt, hook, settings):
        async with open_asker(target(**settings)) as asker:
            return await asker.ask(Question("q", "c", prompt), 3, hook)

    return lambda prompt="Why tides?", hook=None, **keys: asyncio.run(once(prompt, hook, keys))
