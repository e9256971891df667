"""Locates a repository's git folders, and makes the private one that each copy of a project gets."""

import os
import re
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from experts.paths import upwards
from experts.sandbox import folder_content, git_refs
from experts.sandbox.folder_content import Content, File, Link

_COPIED_FOLDERS = ("reftable", "info", "hooks")
_LEFT_OUT = ("objects", "lfs", "modules", "worktrees", "logs", "rebase-merge", "rebase-apply", "sequencer", "rooroo")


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
    stores = [git.common / "objects", *filter(None, [more_objects])]
    alternates = File(b"".join(os.fsencode(store) + b"\n" for store in stores))
    # The real config may be a submodule's or a bare repository's.
    config = re.sub(rb"(?im)^[ \t]*worktree\s*=.*$", b"", (git.common / "config").read_bytes())
    content: Content = {
        "objects": {"info": {"alternates": alternates}},
        "lfs": {},  # git-lfs finds the real objects through the alternates file
        "config": File(config + b"\n[core]\nbare = false\nsparseCheckout = false\n"),
        **git_refs.packed(git.common, (git.own / "HEAD").read_bytes()),
    }
    for entry in list(os.scandir(git.common)):
        if entry.name in _COPIED_FOLDERS and entry.is_dir():
            content[entry.name] = folder_content.read(entry.path, (".sample" if entry.name == "hooks" else ".lock",))
        elif entry.name not in _LEFT_OUT and entry.is_dir() and _has_entries(Path(entry)):
            content.setdefault(entry.name, Link(entry.path))
    for file in (git.common / "shallow", git.own / "HEAD", git.own / "index", *git.own.glob("sharedindex.*")):
        with suppress(FileNotFoundError):
            content[file.name] = folder_content.read_file(file)
    folder_content.write(target, content)


def _has_entries(folder: Path) -> bool:
    with suppress(OSError):
        return any(folder.iterdir())
    return False
