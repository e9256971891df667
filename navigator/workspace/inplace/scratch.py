"""Copies the user's folder, so that a check can run on part of a task's work without touching the original."""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from experts.folders import user_folder
from navigator.workspace.git import files
from navigator.workspace.git.repo import Repo, split
from navigator.workspace.isolation import TooLargeToCopy, is_cache, workspace_key

MAX_FILES, MAX_MEGABYTES = 20_000, 500


def home(root: Path) -> Path:
    """The folder that holds this workspace's copies."""
    return user_folder("cache").resolve() / "parts" / workspace_key(root)


def copy(root: Path, repo: Repo | None, target: Path) -> Path:
    """Copy the project without its ignored files and installed dependencies. Returns the workspace's place in it."""
    top = repo.top if repo else root
    listed = split(repo.git.run("ls-files", "-z", "-co", "--exclude-standard")) if repo else _walk(root)
    paths: set[str] = set()
    size = 0
    for path in listed:
        wanted = not is_cache(path) and ".rooroo" not in path.split("/")
        if wanted and files.mode_of(top / path) and not files.blocker(top, path):
            paths.add(path)
            size += (top / path).lstat().st_size
        if len(paths) > MAX_FILES or size > MAX_MEGABYTES * 1_000_000:
            raise TooLargeToCopy(
                f"{top} holds more than {MAX_FILES:,} files or {MAX_MEGABYTES} MB, which is too much to copy. "
                "In git, --isolation worktree needs no copy."
            )
    folder = target / root.relative_to(top)
    folder.mkdir(parents=True)
    for path in paths:
        if (top / path).is_symlink() or os.access(top / path, os.R_OK):
            (target / path).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy2(top / path, target / path, follow_symlinks=False)
    return folder


def _walk(root: Path) -> Iterator[str]:
    for parent, folders, names in os.walk(root):
        links = [name for name in folders if Path(parent, name).is_symlink()]
        folders[:] = [name for name in folders if not _is_left_out(Path(parent, name))]
        yield from (Path(parent, name).relative_to(root).as_posix() for name in names + links)


def _is_left_out(folder: Path) -> bool:
    return folder.name in (".rooroo", ".git", "node_modules") or os.path.lexists(folder / "pyvenv.cfg")
