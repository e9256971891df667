"""Takes snapshots of the user's folder as it is, into a repository of our own in the cache."""

import os
import threading
import time
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

from experts.errors import RunError, StopRun, UserError
from experts.folders import user_folder
from experts.permissions.credentials import is_credential
from experts.permissions.path_guard import PathGuard
from experts.sandbox.copies import remove
from experts.sandbox.shell import own_access
from experts.sandbox.untracked import LARGE_FILE, is_environment
from experts.secrets import is_secret_file
from navigator import locks
from navigator.workspace.git import files, objects
from navigator.workspace.git.objects import Blob
from navigator.workspace.git.repo import Git, Head, Repo, create_store, environment, join, split
from navigator.workspace.isolation import WORK_PATCH, is_cache, is_engine_path, workspace_key

MOST_FILES, MOST_MEGABYTES = 100_000, 2_000  # that git does not track
KEPT_DAYS = 30
_WORKSPACE = "workspace"  # beside a store, the file that holds its workspace's path
_UNTRACKED = ("--others", "--exclude-standard", "-xnode_modules/", "-x__pycache__/", "-x.rooroo/")


class TooLargeToCopy(RunError):
    pass


class Store:
    """It reads the objects of the user's repository, if there is one, and never writes there. Its methods block."""

    def __init__(self, root: Path, origin: Repo | None) -> None:
        self.origin, self.home = origin, home_of(root)
        top, git_dir = origin.top if origin else root.resolve(), self.home / "git"
        git = origin.git if origin else Git(top, environment())
        if origin:
            quoted = "".join(f"\\{byte:03o}" for byte in os.fsencode(origin.common_dir / "objects"))
            git = git.using(GIT_ALTERNATE_OBJECT_DIRECTORIES=f'"{quoted}"')
        if origin and "core.excludesfile" in origin.config:
            git = git.using(f"core.excludesFile={origin.config['core.excludesfile']}")
        git = git.using("core.fsyncMethod=batch", GIT_DIR=git_dir, GIT_WORK_TREE=top)
        self.repo = Repo(root.resolve(), top, git_dir, git_dir, git)
        self.empty_folders: list[str] = []  # at the latest snapshot, by git's paths
        self._using_index = threading.Lock()
        self._latest: tuple[str, Head] | None = None  # the user's HEAD, and the snapshot on it

    def create(self) -> None:
        """Also after somebody has emptied the cache."""
        git_dir, origin = self.repo.git_dir, self.origin
        if not (git_dir / "HEAD").exists():
            self.home.mkdir(parents=True, exist_ok=True, mode=0o700)
            (self.home / ".gitignore").write_text("*\n")  # the cache may be inside the project
            (self.home / _WORKSPACE).write_bytes(os.fsencode(self.repo.root))
            create_store(git_dir, origin.object_format if origin else "sha1")
            self._latest = None
        if origin:
            excludes = files.read(origin.common_dir, "info/exclude")
            (git_dir / "info/exclude").write_bytes(excludes.data if excludes else b"")

    def snapshot(self) -> Head:
        """A commit of the folder, on top of the user's HEAD and under its name. Raises TooLargeToCopy."""
        with self._using_index:
            self.create()
            head = self.origin.head() if self.origin else Head("HEAD", None)
            try:
                return self._snapshot(head)
            except StopRun:
                raise
            except UserError:  # a kill has left a lock, or the user has pruned objects that the index names
                self.forget()
                return self._snapshot(head)

    def forget(self) -> None:
        """Have the next snapshot read every file again."""
        self._latest = None
        for name in ("index", "index.lock"):
            (self.repo.git_dir / name).unlink(missing_ok=True)

    def with_files(self, commit: str, paths: Collection[str]) -> str:
        """The commit, plus those of the user's files that it lacks: ignored ones, and those in other repositories."""
        git, top = self.repo.git, self.repo.top
        is_hidden = self._hider()
        wanted = [path for path in paths if files.mode_of(top / path) and not is_hidden(path)]
        # A name with a line break cannot be asked for. It is taken to be there, as it is unless git ignores it.
        lacking = [path for path in wanted if "\n" not in path and not git.find(f"{commit}:{path}")]
        versions = {path: version for path in lacking if (version := files.read(top, path))}
        if not versions:
            return commit
        return objects.fixed_commit(git, objects.tree_with_versions(git, commit, versions), commit, "Ignored files")

    def _snapshot(self, head: Head) -> Head:
        git = self.repo.git
        wanted, as_staged = self._listing()
        self.empty_folders = self._empty_beside(wanted, as_staged)
        listed = split(git.run("ls-files", "-z", "-t", "--cached", "--modified"))
        have, changed = {item[2:] for item in listed}, [item[2:] for item in listed if item[0] == "C"]
        gone = have - wanted - as_staged.keys()
        fresh = [path for path in [*changed, *(wanted - have)] if path in wanted]
        fresh = [path for path in fresh if path in have or files.mode_of(self.repo.top / path)]
        state = f"{head} {sorted(as_staged.items())}"
        latest = self._latest[1] if self._latest and self._latest[0] == state and not (gone or fresh) else None
        if latest and git.find(f"{latest.commit}^{{tree}}"):
            return latest
        self._latest = None
        if gone or as_staged:
            like = "0" * (40 if self.repo.object_format == "sha1" else 64)
            objects.put(git, {**dict.fromkeys(gone), **as_staged}, like)
        objects.stage(git, (path for path in fresh if _is_readable(self.repo.top / path)))
        tree = git.line("write-tree")
        commit = head.commit if tree == head.tree else objects.fixed_commit(git, tree, head.commit, "Uncommitted files")
        self._latest = state, Head(head.ref, commit, tree)
        return self._latest[1]

    def _listing(self) -> tuple[set[str], dict[str, Blob | None]]:
        """The files to read, and the entries to take from the user's index: submodules, and the engine's own files."""
        git = self.origin.git if self.origin else self.repo.git.using(GIT_INDEX_FILE=self.repo.git_dir / "no-index")
        tracked, untracked, as_staged = set(), [], dict[str, Blob | None]()
        for item in split(git.run("ls-files", "-z", "-t", "--stage", *_UNTRACKED)):
            if item[0] == "?":
                untracked.append(item[2:])
                continue
            about, _, path = item.partition("\t")
            if about[2:8] == files.SUBMODULE or self._is_engines(path):
                as_staged[path] = Blob(*about.split()[1:3])
            else:
                tracked.add(path)
        return tracked.union(self._to_copy(untracked)), as_staged

    def _to_copy(self, untracked: Iterable[str]) -> list[str]:
        """What is left out here is either hidden from the task, or lent to it."""
        top, is_hidden, kept, size = self.repo.top, self._hider(), [], 0

        @cache
        def is_installed(folder: str) -> bool:
            return bool(folder) and (is_installed(folder.rpartition("/")[0]) or is_environment(top / folder))

        for path in untracked:
            if path.endswith("/") or is_cache(path) or self._is_engines(path) or is_installed(path.rpartition("/")[0]):
                continue
            with suppress(FileNotFoundError):
                if (length := os.lstat(f"{top}/{path}").st_size) <= LARGE_FILE and not is_hidden(path):
                    kept.append(path)
                    size += length
            if len(kept) > MOST_FILES or size > MOST_MEGABYTES * 1_000_000:
                raise TooLargeToCopy(
                    f"{top} holds more than {MOST_FILES:,} files or {MOST_MEGABYTES:,} MB that git does not track, "
                    "which is too much to copy. List data and output in .gitignore, or run rooroo in a smaller folder."
                )
        return kept

    def _empty_beside(self, paths: Iterable[str], as_staged: Collection[str]) -> list[str]:
        """The empty folders among these files, apart from those that git ignores."""
        top, known = self.repo.top, {""}
        for path in paths:
            while (path := path[: path.rfind("/", 0, -1) + 1]) not in known:  # its folder, with the slash
                known.add(path)
        others = (path for folder in known for path in _maybe_empty(top, folder))
        others = (path for path in others if path.endswith("/") or not (f"{path}/" in known or path in as_staged))
        empty = {path: found for path in others if not self._is_engines(path) and (found := _if_empty(top, path))}
        asked = join(f"./{path}" for path in empty)
        ignored = split(self.repo.git.attempt("check-ignore", "-z", "--stdin", feed=asked).stdout) if empty else []
        return sorted(folder for path in empty.keys() - {name[2:] for name in ignored} for folder in empty[path])

    def _is_engines(self, path: str) -> bool:
        return path.startswith(self.repo.prefix) and is_engine_path(path.removeprefix(self.repo.prefix))

    def _hider(self) -> Callable[[str], bool]:
        """Whether a file is kept from experts, by git's path."""
        guard, prefix = PathGuard(own_access(self.repo.root, self.repo.root)), self.repo.prefix

        def is_hidden(path: str) -> bool:
            if path.startswith(prefix):
                return guard.hidden(path.removeprefix(prefix), False) is not None
            return is_secret_file(path.rpartition("/")[2]) or is_credential(path)

        return is_hidden


def home_of(root: Path) -> Path:
    """The folder in the cache that holds a workspace's store and its copies."""
    return user_folder("cache").resolve() / "copies" / workspace_key(root.resolve())


def has_unlanded_work(root: Path) -> bool:
    """If so, the workspace's store must stay: it holds the bases that such work is merged from."""
    return any((root / ".rooroo/tasks").glob(f"*/{WORK_PATCH}"))


def remove_old() -> None:
    """Stores only grow, and their workspaces may be gone. One that is still wanted is made again."""
    for made in (user_folder("cache") / "copies").glob("*/git/HEAD"):
        home = made.parents[1]
        with suppress(OSError):
            if time.time() - made.stat().st_mtime > KEPT_DAYS * 86_400 and not _is_needed(home):
                with locks.held(home / "git/rooroo" / f"{home.name}.flock", 0) as lock:
                    if lock is not None:
                        remove(home)


def _is_needed(home: Path) -> bool:
    root = files.read(home, _WORKSPACE)
    return any(home.glob("slots/*/claim.json")) or bool(root and has_unlanded_work(Path(os.fsdecode(root.data))))


def _if_empty(top: Path, path: str) -> list[str]:
    """The folder and those in it, unless any of them holds a file."""
    found = []
    for folder, inner, names in os.walk(top / path):
        if names or any(Path(folder, name).is_symlink() for name in inner):
            return []
        found.append(Path(folder).relative_to(top).as_posix())
    return found


def _maybe_empty(top: Path, folder: str) -> list[str]:
    """The folders in this one. Or itself, with its slash, if the user has deleted all that it held."""
    with suppress(OSError), os.scandir(top / folder) as listing:
        entries = list(listing)
        inside = [folder + e.name for e in entries if e.is_dir(follow_symlinks=False) and e.name != ".git"]
        return inside if entries or not folder else [folder]
    return []


def _is_readable(file: Path) -> bool:
    return os.access(file, os.R_OK) or files.mode_of(file) in (None, files.LINK)
