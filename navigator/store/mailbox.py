"""Carries a request from any process to the engine, and the reply back, in one file under .rooroo/commands/.

A file, since no expert can write there, while it could connect to a socket. The sender holds the file's lock, so a
request whose sender has gone, or that came with a clone, is never acted on. Whoever deletes the file owns the request:
the engine to act on it, or the sender to withdraw it. The reply is appended to the deleted file, which both hold open.
"""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

_SUFFIX = ".command"


class Message:
    """The file holds the request as one line, and later the reply as another."""

    def __init__(self, path: Path, flags: int = 0) -> None:
        self._path = path
        self._file = os.fdopen(os.open(path, os.O_RDWR | os.O_APPEND | os.O_NOFOLLOW | flags, 0o600), "r+b")

    @classmethod
    def post(cls, folder: Path, request: bytes) -> "Message":
        folder.mkdir(exist_ok=True)
        message = cls(folder / f"{time.time_ns()}-{os.urandom(4).hex()}{_SUFFIX}", os.O_CREAT | os.O_EXCL)
        fcntl.flock(message._file, fcntl.LOCK_EX)
        message.write(request)
        return message

    def write(self, line: bytes) -> None:
        self._file.write(line + b"\n")
        self._file.flush()

    def lines(self) -> list[bytes]:
        """Those that are whole."""
        self._file.seek(0)
        return self._file.read().split(b"\n")[:-1]

    def take(self) -> bool:
        """False if the other side was first."""
        try:
            self._path.unlink()
        except FileNotFoundError:
            return False
        return True

    @property
    def has_sender(self) -> bool:
        try:
            fcntl.flock(self._file, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
        return False

    def close(self) -> None:
        with suppress(OSError):
            self._file.close()


def collect(folder: Path) -> Iterator[Message]:
    """Take the messages that wait, oldest first."""
    try:
        names = os.listdir(folder)  # noqa: PTH208 - an idle engine does this ten times a second
    except OSError:
        return
    for name in sorted(name for name in names if name.endswith(_SUFFIX)):
        with suppress(OSError):
            message = Message(folder / name)
            if message.lines() and message.take() and message.has_sender:
                yield message
            else:
                message.close()
