"""A workspace's two locks: one for its engine, and one for whoever may change its tasks."""

from collections.abc import Iterator
from contextlib import contextmanager

from experts.errors import UserError
from navigator import locks
from navigator.config.layout import Layout


class EngineRunning(UserError):
    """Another process is the workspace's engine."""


@contextmanager
def sole_engine(layout: Layout) -> Iterator[None]:
    """The engine is also the only writer, for as long as it runs."""
    with locks.held(layout.folder, wait=0.3) as lock:  # `engine_is_running` holds it for an instant
        if lock is None:
            raise EngineRunning(
                f"Another rooroo ({holder_of(layout)}) is working in {layout.root}. Wait for it or stop it, or give it "
                "work with `rooroo run` or `rooroo add`."
            )
        layout.tasks.mkdir(exist_ok=True)
        with locks.held(layout.tasks):  # a command holds it only briefly
            yield


@contextmanager
def sole_writer(layout: Layout) -> Iterator[bool]:
    """Never waits: False if another process may change the tasks."""
    if not layout.folder.is_dir():  # no task yet, and the queue has its own lock
        yield True
        return
    layout.tasks.mkdir(exist_ok=True)
    with locks.held(layout.tasks, wait=0) as lock:
        yield lock is not None


def engine_is_running(layout: Layout) -> bool:
    if not layout.folder.is_dir():
        return False
    with locks.held(layout.folder, wait=0, shared=True) as lock:
        return lock is None


def holder_of(layout: Layout) -> str:
    return layout.navigator.read_text().strip() if layout.navigator.exists() else "just starting"
