"""Locates a repository's git folders, and makes the private one that each copy of a project gets."""

import os
import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from experts.paths import upwards
from experts.sandbox import git_refs

_COPIED_FOLDERS = ("reftable", "info", "hooks")
_LEFT_OUT = ("objects", "lfs", "modules", "worktrees", "logs", "rebase-merge", "rebase-apply", "sequencer", "rooroo")
_ALTERNATES = "objects/info/alternates"


@dataclass(frozen=True)
class GitFolders:
    top: Path  # the folder that holds .git
    own: Path  # holds HEAD and the index
    common: Path  # holds what all worktrees share


def top_of(start: Path) -> Path:
    """The nearest folder that holds a .git, or else `start`."""
    return next((folder for folder in upwards(start) if os.path.lexists(folder / ".git")), start)


def find(start: Path) -> GitFolders | None:
    top = top_of(start)
    if not os.path.lexists(top / ".git"):
        return None
    own = common = top / ".git"
    with suppress(OSError, ValueError):
        if own.is_file():
            own = common = top / own.read_text().removeprefix("gitdir:").strip()
            common = own / (own / "commondir").read_text().strip()
    return GitFolders(top, Path(os.path.realpath(own)), Path(os.path.realpath(common)))


def create(git: GitFolders, target: Path, more_objects: Path | None = None) -> None:
    """Make `target` a git folder with the same HEAD, index and refs, which reads its objects from the real one."""
    (target / "objects/info").mkdir(parents=True)
    (target / "lfs").mkdir()  # git-lfs finds the real objects through the alternates file
    stores = [git.common / "objects", *filter(None, [more_objects])]
    (target / _ALTERNATES).write_bytes(b"".join(os.fsencode(store) + b"\n" for store in stores))
    for entry in git.common.iterdir():
        if entry.name == "refs":
            git_refs.copy(git.common, target, (git.own / "HEAD").read_bytes())
        elif entry.name == "shallow":
            shutil.copyfile(entry, target / entry.name)
        elif entry.name in _COPIED_FOLDERS and entry.is_dir():
            copy(entry, target / entry.name)
        elif entry.name not in _LEFT_OUT and entry.is_dir() and _has_entries(entry):
            (target / entry.name).symlink_to(entry)
    for file in (git.own / "HEAD", git.own / "index", *git.own.glob("sharedindex.*")):
        with suppress(FileNotFoundError):
            shutil.copy2(file, target / file.name)
    # The real config may be a submodule's or a bare repository's.
    config = re.sub(rb"(?im)^\s*worktree\s*=.*$", b"", (git.common / "config").read_bytes())
    (target / "config").write_bytes(config + b"\n[core]\nbare = false\nsparseCheckout = false\n")


def copy(source: Path, target: Path) -> None:
    """Copy a git folder, or a folder of one, without locks and sample hooks."""
    entries, skipped = list(os.scandir(source)), ".sample" if source.name == "hooks" else ".lock"
    target.mkdir()
    for entry in entries:
        with suppress(FileNotFoundError, PermissionError):  # another git may be deleting it
            if entry.is_dir(follow_symlinks=False):
                copy(Path(entry), target / entry.name)
            elif not entry.name.endswith(skipped):
                shutil.copy2(entry, target / entry.name, follow_symlinks=False)


def _has_entries(folder: Path) -> bool:
    with suppress(OSError):
        return any(folder.iterdir())
    return False
