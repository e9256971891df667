"""Gives a sandboxed command a folder for the caches of package managers and compilers.

A check runs a task's code, which could leave a false result there. So only landed code fills the checks' cache. Any
other check starts from it, and what it writes is discarded.
"""

import hashlib
import os
from contextlib import suppress
from pathlib import Path

from experts.folders import private_folder, user_folder
from experts.permissions.path_guard import PathGuard
from experts.sandbox import copies
from experts.sandbox.confinement import Confinement
from experts.sandbox.view import Abilities, Overlay, Purpose, View

_CACHES = ("PIP_CACHE_DIR", "UV_CACHE_DIR", "npm_config_cache", "YARN_CACHE_FOLDER", "GOCACHE", "CCACHE_DIR")
_IN_PROJECT = ("RUFF_CACHE_DIR", "MYPY_CACHE_DIR", "CARGO_TARGET_DIR", "COVERAGE_FILE")


def download_cache(home: Path) -> Path:
    """Holds all the caches of a workspace."""
    return user_folder("cache") / "sandbox" / hashlib.sha256(os.fsencode(home)).hexdigest()[:16]


def variables(folder: Path, edits: bool) -> dict[str, str]:
    """A command that cannot edit the project also keeps there what it would write in the project."""
    return {name: f"{folder}/{name.lower()}" for name in _CACHES + (() if edits else _IN_PROJECT)}


def lend(
    box: Confinement, guard: PathGuard, view: View | None, can: Abilities, private: Path, purpose: Purpose, edits: bool
) -> None:
    """`private` lasts as long as the command."""
    access = guard.access
    # An examiner has its own, so that no author finds compiled tests.
    users = "checks" if purpose != "expert" else "examiners" if access.is_blind else "experts"
    with suppress(OSError):  # with a read-only home folder, tools do without a cache
        private_folder("cache")
        cache = download_cache(guard.home) / users
        cache.mkdir(parents=True, exist_ok=True)
        shared = folder = cache.resolve()
        if purpose == "expert" or access.fills_cache:
            box.writable.append(shared)
        elif not any(shared.iterdir()):
            (folder := private / "cache").mkdir()
            box.writable.append(folder)
        elif can.overlays:
            box.overlays[shared] = Overlay([shared])
        else:
            folder = view.layers.folder / "cache" if view else shared.with_name("in-place")
            copies.mirror(shared, folder, (shared, folder))
            box.writable.append(folder)
            box.readable.append(shared)  # what `setup` has installed may link to it
        box.env |= variables(folder, edits)
