"""Serves the embedded model for a whole evaluation, and measures its work in CPU time, which no load changes."""

import asyncio
import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from experts.models.local.engine import WINDOW
from experts.models.local.server import Server

MODEL = "openai/embedded"
FLAGS = ["--tool-calls", "constrained"]


@contextmanager
def serve(name: str) -> Iterator[Server]:
    from experts.models.local.weights import Weights

    server = Server(Weights(print, None, threading.Event()).find(name.removeprefix("local").removeprefix("/")))
    try:
        asyncio.run(server.load(WINDOW, threads=1))  # threads that wait for each other spend CPU time on it
        yield server
    finally:
        server.stop()


def variables_for(server: Server) -> dict[str, str]:
    """They lead `MODEL` to the server."""
    return {"OPENAI_BASE_URL": f"{server.url}/v1", "OPENAI_API_BASE": f"{server.url}/v1", "OPENAI_API_KEY": server.key}


def cpu_seconds(server: Server) -> float:
    fields = Path(f"/proc/{server.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def wait_until_idle(server: Server) -> None:
    """A cancelled request runs to the end of its batch, which the next task must not pay for."""
    before = -1.0
    while (now := cpu_seconds(server)) > before + 0.02:
        before = now
        time.sleep(1)
