"""Locks that the kernel frees when their holder dies, so that none is ever removed by hand."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from experts.errors import UserError
from navigator.config.layout import Layout


@contextmanager
def locked(folder: Path, mode: int = fcntl.LOCK_EX) -> Iterator[None]:
    # Locking the folder itself leaves no file behind, so a command that refuses its input changes nothing.
    handle = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(handle, mode)
        yield
    finally:
        os.close(handle)


@contextmanager
def sole_navigator(layout: Layout) -> Iterator[None]:
    handle = os.open(layout.folder, os.O_RDONLY)
    try:
        for _ in range(30):  # `navigator_is_running` holds the lock for an instant
            with suppress(BlockingIOError):
                fcntl.flock(handle, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.01)
        else:
            first = layout.navigator.read_text().strip() if layout.navigator.exists() else "just starting"
            raise UserError(
                f"Another rooroo ({first}) is working in {layout.root}. Wait for it or stop it; "
                "`rooroo add`, `answer`, `cancel` and `status` work beside it."
            )
        yield
    finally:
        os.close(handle)


def navigator_is_running(layout: Layout) -> bool:
    try:
        with locked(layout.folder, fcntl.LOCK_SH | fcntl.LOCK_NB):
            return False
    except BlockingIOError:
        return True
    except FileNotFoundError:
        return False
