from pathlib import Path

import pytest

from support import real_agents
from support.model_server import ModelServer


@pytest.fixture
def server():
    server = ModelServer()
    yield server
    server.close()


@pytest.fixture
def connect(server, monkeypatch):
    """Sets a real CLI up to talk to `server`."""

    def connect(name):
        for variable, value in real_agents.connect(name, Path.home(), server.url).items():
            monkeypatch.setenv(variable, value)

    return connect
