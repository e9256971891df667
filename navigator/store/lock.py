"""The lock that allows only one run in a workspace."""

from collections.abc import Iterator
from contextlib import contextmanager

from experts.errors import UserError
from navigator import locks
from navigator.config.layout import Layout


@contextmanager
def sole_navigator(layout: Layout) -> Iterator[None]:
    with locks.held(layout.folder, wait=0.3) as lock:  # `navigator_is_running` holds it for an instant
        if lock is None:
            first = layout.navigator.read_text().strip() if layout.navigator.exists() else "just starting"
            raise UserError(
                f"Another rooroo ({first}) is working in {layout.root}. Wait for it or stop it; "
                "`rooroo add`, `answer`, `cancel` and `status` work beside it."
            )
        yield


def navigator_is_running(layout: Layout) -> bool:
    if not layout.folder.is_dir():
        return False
    with locks.held(layout.folder, wait=0, shared=True) as lock:
        return lock is None
