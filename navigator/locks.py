"""Locks that the system frees when their last holder dies."""

import fcntl
import os
import time
from pathlib import Path

PATIENCE = 10.0  # seconds: long enough for the git command of a killed run to end


def take(path: Path, wait: float) -> int | None:
    """A descriptor that holds the lock until it is closed, here and in each child that inherits it; None if busy."""
    path.parent.mkdir(parents=True, exist_ok=True)
    lock = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    deadline = time.monotonic() + wait
    while True:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return lock
        except BlockingIOError:
            if time.monotonic() >= deadline:
                os.close(lock)
                return None
            time.sleep(0.01)
