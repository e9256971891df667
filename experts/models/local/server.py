"""Starts and stops the child process that serves a model, and explains why it has exited."""

import asyncio
import json
import os
import secrets
import signal
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

from experts.errors import ModelUnavailable
from experts.extras import install_command

CHILD = Path(__file__).with_name("child.py")
# By default, idle OpenMP threads spin for so long that on a busy machine they starve the working ones.
SHORT_SPINS = {"GOMP_SPINCOUNT": "3000"}
UNSUPPORTED_CPU = (
    "This CPU lacks instructions that the embedded model's prebuilt llama.cpp needs (on x86-64: AVX2, FMA, F16C and "
    "BMI2). Choose another --model, such as one served by Ollama, or build xllamacpp from its source on this machine."
)


class Server:
    """llama.cpp's server on a loopback port, behind a random key. The child also exits if this process is killed."""

    def __init__(self, path: Path) -> None:
        self.url = ""
        self.window = 0
        self.key = secrets.token_urlsafe()
        self._path = path
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 - closed by `stop`
        self.process = subprocess.Popen(
            [sys.executable, "-P", CHILD],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self._log,
            bufsize=0,
            env=SHORT_SPINS | dict(os.environ),
            start_new_session=True,  # Ctrl-C at the terminal stops a reply, not the server
        )

    async def load(self, window: int, threads: int | None = None) -> None:
        assert self.process.stdin and self.process.stdout
        # The key goes through the pipe, since other processes can read arguments and the environment.
        settings = {"path": str(self._path), "window": window, "key": self.key, "threads": threads}
        with suppress(BrokenPipeError):  # an early exit is reported below
            self.process.stdin.write(json.dumps(settings).encode() + b"\n")
        line = await asyncio.to_thread(self.process.stdout.readline)
        if not line:
            self.process.wait()
            fix = "Name a GGUF chat model, delete this file if it is damaged, or set a smaller context_window."
            raise self.failure(f"Cannot load {self._path}", fix)
        answer = json.loads(line)
        if "import_error" in answer:
            raise ModelUnavailable(
                f"The local extra cannot be loaded ({answer['import_error']}). Install the system library if one is "
                f"named (libgomp is Debian's libgomp1), or run: {install_command('local')} --force-reinstall"
            )
        self.url, self.window = answer["url"], answer["window"]

    async def has_exited(self) -> bool:
        """Waits a moment, because a dying process closes its connections before its exit status is known."""
        with suppress(subprocess.TimeoutExpired):
            await asyncio.to_thread(self.process.wait, 1)
        return self.process.returncode is not None

    def failure(self, what: str, fix: str) -> ModelUnavailable:
        """The error for a child that has exited."""
        status = self.process.returncode
        if status == -signal.SIGILL:
            return ModelUnavailable(UNSUPPORTED_CPU)
        self._log.seek(0)
        lines = self._log.read(10_000).decode(errors="replace").strip().splitlines()
        reason = lines[0] if lines else f"exit status {status}"
        if status == -signal.SIGKILL:
            reason = "llama.cpp was killed"
        return ModelUnavailable(f"{what} ({reason}). {fix}")

    def stop(self) -> None:
        with self.process, self._log:
            self.process.kill()
