"""Where the workspace is, and where rooroo keeps the user's own files."""

import os
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

from experts.errors import UserError

_XDG_DEFAULTS = {"config": ".config", "state": ".local/state", "cache": ".cache"}


def find_root(start: Path, override: Path | None = None) -> Path:
    """The nearest folder upward that has .rooroo/, else the git root, else the start."""
    # os.path's tests answer False for a folder that may not be searched, where pathlib's raise.
    if override is not None:
        chosen = start / os.path.expanduser(override)  # noqa: PTH111
        if not os.path.isdir(chosen):  # noqa: PTH112
            raise UserError(f"--workspace {override} is not a folder. Name one that exists.")
        return chosen.resolve()
    start = start.resolve()
    home = _home().resolve()
    for folder in (start, *start.parents):
        # A ~/.rooroo or a dotfiles repository must not make the whole home folder every project's workspace.
        if folder == home and folder != start:
            break
        if os.path.isdir(folder / ".rooroo") or os.path.exists(folder / ".git"):  # noqa: PTH110, PTH112
            return folder
    return start


def user_folder(kind: Literal["config", "state", "cache"], environ: Mapping[str, str] = os.environ) -> Path:
    """rooroo's XDG folder of this kind. It may not exist yet."""
    base = Path(environ.get(f"XDG_{kind.upper()}_HOME", ""))
    # The specification says to ignore a relative path, which would also point into the project.
    return (base if base.is_absolute() else _home(environ) / _XDG_DEFAULTS[kind]) / "rooroo"


def _home(environ: Mapping[str, str] = os.environ) -> Path:
    home = Path(environ.get("HOME") or os.path.expanduser("~"))  # noqa: PTH111
    return home if home.is_absolute() else Path("/nonexistent")  # a container's user may have no home at all
