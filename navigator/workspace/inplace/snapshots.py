"""Finds what a command did to the user's folder, by comparing it with a snapshot from before."""

import json
import os
import re
import shutil
import time
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path

from experts import disk
from experts.errors import UserError
from experts.permissions.globs import matches
from navigator.workspace.git import files, objects
from navigator.workspace.git.files import Version, blob_name
from navigator.workspace.git.repo import Git, Repo, split
from navigator.workspace.isolation import is_cache, is_engine_path

_CLOCK_SLACK_NS = 10_000_000  # file times come from a coarser clock than ours


class GitSnapshots:
    """Snapshots every file that git does not ignore, into a private repository."""

    def __init__(self, repo: Repo, folder: Path, lock: int) -> None:
        self._repo, self._folder, self._lock = repo, folder / "git", lock
        self._tree: str | None = None

    def take(self) -> str:
        self._tree = None  # forces a write-tree, which checks that the objects still exist
        return f"{self._write_tree()} {time.time_ns() - _CLOCK_SLACK_NS}"

    def changed_since(self, name: str) -> dict[str, Version | None]:
        """The paths that differ from the snapshot that `take` named, each as it was then."""
        tree, _, taken = name.partition(" ")
        if not self._folder.exists() or (now := self._write_tree()) == tree:
            return {}
        if not self._git.succeeds("cat-file", "-e", tree):
            return {}  # the snapshot used objects that the user has since pruned
        edits = objects.edits(self._git.using(folder=self._repo.top), tree, now)
        versions = objects.load(self._git, (edit.old for edit in edits.values()))
        found = {p.removeprefix(self._repo.prefix): versions[e.old] for p, e in edits.items() if e.old in versions}
        if any(path.rpartition("/")[2] == ".gitignore" for path in found):
            # A file that only stopped being ignored is not the task's, and undo must not delete it.
            return {p: old for p, old in found.items() if old or (self._repo.root / p).lstat().st_ctime_ns > int(taken)}
        return found

    def _write_tree(self) -> str:
        try:
            return self._stage_all()
        except UserError:
            # The index may name objects that have gone: pruned by the user, or half removed by a killed run.
            (self._folder / "index").unlink(missing_ok=True)
            self._tree = None
            return self._stage_all()

    def _stage_all(self) -> str:
        git = self._git
        changed, new = objects.scan(git, "--exclude-standard")
        if not (self._folder / "index").exists():
            tracked_anyway = ("ls-files", "-z", "--cached", "--ignored", "--exclude-standard")
            new += split(self._repo.git.using(folder=self._repo.root).run(*tracked_anyway))
        new = [path for path in new if not (path.endswith("/") or is_engine_path(path) or is_cache(path))]
        paths = [path for path in changed + new if _readable(git.folder / path)]
        if paths or self._tree is None:
            objects.stage(git, paths)
            self._tree = git.line("write-tree")
        return self._tree

    @cached_property
    def _git(self) -> Git:
        repo, folder = self._repo, self._folder
        git = repo.private_git(folder, repo.top)
        (folder / "index.lock").unlink(missing_ok=True)
        if (repo.common_dir / "info/exclude").is_file():
            shutil.copyfile(repo.common_dir / "info/exclude", folder / "info/exclude")
        if "core.excludesfile" in repo.config:
            git = git.using(f"core.excludesFile={repo.config['core.excludesfile']}")
        return git.using(folder=repo.root, lock=self._lock)


class ProtectedSnapshots:
    """Outside git, snapshots only the --protect paths, since nothing says which other files matter."""

    def __init__(self, root: Path, folder: Path, globs: list[str]) -> None:
        self._root, self._folder, self._globs = root, folder / "protected", globs

    def take(self) -> str | None:
        if not self._globs:
            return None
        self._folder.mkdir(exist_ok=True)
        listing = {path: (version.mode, self._keep(version.data)) for path, version in self._watched(self._globs)}
        return self._keep(json.dumps([self._globs, listing]).encode())

    def changed_since(self, name: str) -> dict[str, Version | None]:
        if not (self._folder / name).exists():
            return {}
        globs, listing = json.loads((self._folder / name).read_bytes())
        now = {path: [version.mode, blob_name(version.data)] for path, version in self._watched(globs)}
        changed = {path: listing.get(path) for path in {*listing, *now} if listing.get(path) != now.get(path)}
        return {p: Version(old[0], (self._folder / old[1]).read_bytes()) if old else None for p, old in changed.items()}

    def _keep(self, data: bytes) -> str:
        name = blob_name(data)
        if not (self._folder / name).exists():
            disk.replace(self._folder / name, data)
        return name

    def _watched(self, globs: list[str]) -> Iterator[tuple[str, Version]]:
        for start in {_fixed_folder(glob) for glob in globs}:
            for parent, folders, names in os.walk(self._root / start):
                here = "" if Path(parent) == self._root else f"{Path(parent).relative_to(self._root).as_posix()}/"
                folders[:] = [name for name in folders if not is_engine_path(here + name) and not is_cache(name)]
                for path in (here + name for name in names if not is_cache(name)):
                    wanted = matches(tuple(globs), path) and _readable(self._root / path)
                    if wanted and (version := files.read(self._root, path)):
                        yield path, version


Snapshots = GitSnapshots | ProtectedSnapshots


def _fixed_folder(glob: str) -> str:
    """The folder that holds all of a glob's matches. A bare name may match at any depth."""
    return re.split(r"[*?\[\\!]", glob.strip("/"))[0].rpartition("/")[0]


def _readable(file: Path) -> bool:
    return os.access(file, os.R_OK) or files.mode_of(file) in (None, files.LINK)
