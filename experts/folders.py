"""Where rooroo keeps the user's own files."""

from pathlib import Path
from typing import Literal


def user_folder(kind: Literal["config", "state", "cache"]) -> Path:
    """rooroo's XDG folder of this kind, on macOS too. It may not exist yet."""
    from platformdirs.unix import Unix

    folder = Path(getattr(Unix("rooroo"), f"user_{kind}_dir"))
    # A container's user may have no home, and a relative path would point into the project.
    return Path("/nonexistent") / folder
