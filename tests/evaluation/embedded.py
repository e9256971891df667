"""Serves the embedded model for a whole evaluation, so that every task and agent meets the same server."""

import asyncio
import threading
from collections.abc import Iterator
from contextlib import contextmanager

from experts.models.local.engine import WINDOW
from experts.models.local.server import Server

MODEL = "openai/embedded"
FLAGS = ["--tool-calls", "constrained"]


@contextmanager
def serve(name: str) -> Iterator[dict[str, str]]:
    """Yields the environment variables that lead `MODEL` to the server."""
    from experts.models.local.weights import Weights

    server = Server(Weights(print, None, threading.Event()).find(name.removeprefix("local").removeprefix("/")))
    try:
        asyncio.run(server.load(WINDOW))
        yield {
            "OPENAI_BASE_URL": f"{server.url}/v1",
            "OPENAI_API_BASE": f"{server.url}/v1",
            "OPENAI_API_KEY": server.key,
        }
    finally:
        server.stop()
