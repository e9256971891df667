"""Where rooroo keeps the user's own files."""

import os
from functools import lru_cache
from pathlib import Path
from typing import Literal


def user_folder(kind: Literal["config", "state", "cache"]) -> Path:
    """rooroo's XDG folder of this kind, on macOS too. It may not exist yet."""
    return _folder(kind, os.environ.get("HOME"), os.environ.get(f"XDG_{kind.upper()}_HOME"))


@lru_cache(maxsize=8)
def _folder(kind: str, *variables_that_decide: str | None) -> Path:
    from platformdirs.unix import Unix

    folder = Path(getattr(Unix("rooroo"), f"user_{kind}_dir"))
    # A container's user may have no home, and a relative path would point into the project.
    return Path("/nonexistent") / folder


def private_folder(kind: Literal["config", "state", "cache"]) -> Path:
    """The same folder, made if need be, and closed to other users: it holds copies of projects, and approvals."""
    folder = user_folder(kind)
    folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    found = folder.stat()
    if found.st_mode & 0o077 and found.st_uid == os.getuid():
        folder.chmod(0o700)
    return folder
