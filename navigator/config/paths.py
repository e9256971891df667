"""Finds the workspace."""

import os
from pathlib import Path

from experts.errors import UserError


def find_root(start: Path, override: Path | None = None) -> Path:
    """The nearest folder upward that has .rooroo/, else the git root, else the start."""
    # os.path's checks return False for a folder without search permission; pathlib's raise.
    if override is not None:
        chosen = start / os.path.expanduser(override)  # noqa: PTH111
        if not os.path.isdir(chosen):  # noqa: PTH112
            raise UserError(f"--workspace {override} is not a folder. Name one that exists.")
        return chosen.resolve()
    start = start.resolve()
    home = Path(os.path.expanduser("~")).resolve()  # noqa: PTH111
    for folder in (start, *start.parents):
        # A ~/.rooroo or a dotfiles repository must not make the whole home folder every project's workspace.
        if folder == home and folder != start:
            break
        if os.path.isdir(folder / ".rooroo") or os.path.exists(folder / ".git"):  # noqa: PTH110, PTH112
            return folder
    return start
