import os

import pytest

from experts.models import retries
from tests.experts.models.servers import Client, Server, dead_address


@pytest.fixture
def nowhere():
    with dead_address() as holder:
        yield f"http://127.0.0.1:{holder.getsockname()[1]}"


@pytest.fixture
def server(monkeypatch, nowhere):
    """Also clears away the machine's keys, proxies and Ollama, and shortens the back-off."""
    for name in list(os.environ):
        if name.upper().endswith(("_API_KEY", "_AUTH_TOKEN", "_PROXY", "_API_BASE", "_BASE_URL")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("OLLAMA_HOST", nowhere)
    monkeypatch.setattr(retries, "FIRST_WAIT", 0.005)
    monkeypatch.setattr(retries, "FIRST_CONTACT_SECONDS", 0.05)
    server = Server()
    yield server
    server.stop()


@pytest.fixture
def direct(server):
    return Client(model="openai/scripted", api_base=f"{server.url}/v1", retry_seconds=5)
