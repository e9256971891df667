"""Locks on a file or a folder. The system frees one when its last holder dies, so none is removed by hand."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

PATIENCE = 10.0  # seconds: long enough for the git command of a killed run to end


def take(path: Path, wait: float | None, shared: bool = False) -> int | None:
    """A descriptor that holds the lock until it is closed, here and in each child process that inherits it.

    Returns None if the lock is still busy after `wait` seconds; with None, waits for ever. A path whose name ends in
    "lock" is created as a file. Any other is a folder that must exist, and locking it leaves no file behind.
    """
    if path.name.endswith("lock"):
        path.parent.mkdir(parents=True, exist_ok=True)
        lock = os.open(path, os.O_RDWR | os.O_CREAT, 0o666)
    else:
        lock = os.open(path, os.O_RDONLY)
    mode = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
    deadline = time.monotonic() + (wait or 0)
    try:
        while True:
            try:
                fcntl.flock(lock, mode if wait is None else mode | fcntl.LOCK_NB)
                return os.dup(lock)
            except BlockingIOError:
                if time.monotonic() >= deadline:
                    return None
                time.sleep(0.01)
    finally:
        os.close(lock)


@contextmanager
def held(path: Path, wait: float | None = None, shared: bool = False) -> Iterator[int | None]:
    """`take`, for the length of a `with` block."""
    lock = take(path, wait, shared)
    try:
        yield lock
    finally:
        if lock is not None:
            os.close(lock)
