"""Makes a private copy look like the user's checkout for the length of one command.

The checkout's dependencies are *lent* to the copy: folders as overlays, or else as copies, and files as copies. Between
commands it holds none of them.
"""

import json
import os
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from experts.errors import CopyVanished
from experts.folders import user_folder
from experts.paths import is_in, upwards
from experts.permissions.path_guard import PathGuard
from experts.sandbox import choice, copies, git_folder, writes
from experts.sandbox.layers import Layers, Purpose
from experts.sandbox.untracked import LARGE_FILE, Untracked, folders_above, is_environment

__all__ = ["Abilities", "Overlay", "Purpose", "View", "record_origin", "setup_owner_file", "still_lent"]

_MOST_OVERLAYS = 100  # each is a mount. Past this number, small folders are copied


@dataclass(frozen=True)
class Abilities:
    """What the machine and the command policy allow."""

    sandbox: bool = False
    mounts: bool = False
    overlays: bool = False


@dataclass(frozen=True)
class Overlay:
    lower: list[Path]  # the last one is on top
    scratch: Path | None = None  # holds `upper` and `work`; None keeps writes in memory


@dataclass
class View:
    top: Path  # of the task's copy
    checkout: Path | None  # the user's folder that `top` stands for; a cluster worker has none
    git: git_folder.GitFolders | None  # the repository whose objects the copy reads
    can: Abilities
    has_uncommitted: bool = False  # the copy started from the user's files as they are, and not from a commit
    overlays: dict[Path, Overlay] = field(default_factory=dict)
    read_only: dict[Path, Path] = field(default_factory=dict)  # a place -> what to mount there
    originals: list[Path] = field(default_factory=list)  # the checkout's folders and large files that are lent

    @classmethod
    def of(cls, guard: PathGuard, can: Abilities) -> "View | None":
        """None for work in place."""
        if guard.folder == guard.home:
            return None
        for top in upwards(guard.folder)[:-1]:
            with suppress(FileNotFoundError):
                checkout, git_folders, has_uncommitted = json.loads(_origin_file(top).read_bytes())
                git = git_folder.GitFolders(*map(Path, git_folders)) if git_folders else None
                return cls(top, checkout and Path(checkout), git, can, has_uncommitted)
        raise CopyVanished(guard.folder)

    @cached_property
    def layers(self) -> Layers:
        return Layers(self.top)

    @cached_property
    def place(self) -> Path:
        """Where commands see the copy. Mounting it must not cover rooroo's cache or the copy itself."""
        needed = (self.top, user_folder("cache").resolve())
        if self.can.mounts and self.checkout and not any(is_in(path, self.checkout) for path in needed):
            return self.checkout
        return self.top

    @property
    def moved(self) -> tuple[Path, Path] | None:
        """The checkout's path and the one to use for it, if they differ."""
        return (self.checkout, self.top) if self.checkout and self.place != self.checkout else None

    def sources(
        self, guard: PathGuard, purpose: Purpose, found: Untracked, exposed: Sequence[Path] = ()
    ) -> dict[str, list[Path]]:
        """For each path to lend, where its content comes from: the checkout, then setup."""
        sources: dict[str, list[Path]] = {}
        is_alone = self.layers.is_set_up_alone
        withheld = self.layers.withheld() if purpose == "check" else set()
        if checkout := self.checkout:
            names = [] if is_alone and purpose == "setup" else found.to_lend
            if purpose == "expert" and not self.has_uncommitted:
                names += choice.named_in_briefing(guard, found.uncommitted, checkout, self.top)
            left_out = withheld | choice.outdated(found, checkout, self.top)
            if self.moved:  # a build tree records absolute paths, so at another path it would build the user's sources
                left_out.update(found.build_trees)
            for name in names:
                if name not in left_out and choice.may_lend(guard, checkout / name, self.top):
                    sources[name] = [checkout / name]
            for path in exposed:
                if checkout in path.parents:
                    sources[path.relative_to(checkout).as_posix()] = [path.resolve()]
        for name in self.layers.made_by_setup():
            if name not in withheld:
                below = [] if is_alone else sources.get(name, [])
                sources[name] = [*below, self.layers.upper(name, "setup")]
        return sources

    def open(self, guard: PathGuard, purpose: Purpose, found: Untracked, exposed: list[Path], undo: ExitStack) -> None:
        """Lend everything to the copy. `undo` takes it all out again."""
        task_id, layers = guard.access.owner, self.layers
        if purpose != "expert" and layers.belongs_to(task_id):  # this command may erase the traces
            self.discarded(guard, found)
        layers.start(task_id, purpose)
        if purpose == "check" and self.checkout and found.build_trees and not self.moved:
            _make_newer(self.top, than=[self.checkout / name for name in found.build_trees])
        to_lend = self.sources(guard, purpose, found, exposed)
        if purpose == "setup":
            there_before = {*copies.times(self.top), *(folder for name in to_lend for folder in folders_above(name))}
            undo.callback(writes.keep_what_setup_made, self.top, to_lend, there_before)
        elif purpose == "expert":
            undo.callback(writes.record_ignored, self.top, task_id, self.git is not None)
        layers.set_lent_now(name for name in to_lend if not os.path.lexists(self.top / name))
        undo.callback(layers.set_lent_now, [])
        for name, sources in sorted(to_lend.items()):
            self._lend(name, sources, purpose, undo, is_build_tree=name in found.build_trees)

    def discarded(self, guard: PathGuard, found: Untracked) -> list[str]:
        """The paths that the task's commands wrote, and that will not be kept."""
        task_id = guard.access.owner
        if self.layers.belongs_to(task_id):
            self.layers.add_written(task_id, writes.in_lent_paths(self.top, self.sources(guard, "expert", found)))
        return self.layers.written(task_id)

    def _lend(self, name: str, sources: list[Path], purpose: Purpose, undo: ExitStack, is_build_tree: bool) -> None:
        target, source = self.top / name, sources[-1]
        if not self._make_parents(name, undo) or target.is_symlink() or target.is_file():
            return  # the task has its own file there
        is_folder, is_ours = source.is_dir() and not source.is_symlink(), source.is_relative_to(self.layers.folder)
        if not is_folder and (target.exists() or not os.access(source, os.R_OK, follow_symlinks=False)):
            return
        if not is_ours and (is_folder or source.lstat().st_size > LARGE_FILE):
            self.originals.append(source)
        if is_folder and self.can.overlays and (is_ours or not self._has_too_many_overlays(source)):
            self._lend_overlay(name, sources, purpose, undo)
        elif is_ours or self._is_worth_copying(name, source, purpose):
            self._lend_copy(name, source, purpose, undo)
        elif not is_build_tree and not (target.exists() and any(target.iterdir())):
            self._lend_original(name, source, undo)

    def _has_too_many_overlays(self, source: Path) -> bool:
        return len(self.overlays) >= _MOST_OVERLAYS and not is_environment(source) and not copies.is_large(source)

    def _is_worth_copying(self, name: str, source: Path, purpose: Purpose) -> bool:
        """An environment always is: its links and import paths must lead to the private copy."""
        if os.path.lexists(self.layers.copy(name)) or source.is_symlink() or is_environment(source):
            return True
        if self.can.mounts and purpose != "setup" and source.lstat().st_size > LARGE_FILE:
            return False
        return not copies.is_large(source)

    def _make_parents(self, name: str, undo: ExitStack) -> bool:
        """False if the task has put a file or a symlink in the way."""
        for parent in reversed(list(folders_above(name))):
            folder = self.top / parent
            if folder.name == ".." or folder.is_symlink() or folder.is_file():
                return False
            self._make_folder(folder, undo)
        return True

    def _make_folder(self, folder: Path, undo: ExitStack) -> None:
        if not folder.exists():
            folder.mkdir()
            undo.callback(self._take_out, folder, Path.rmdir)

    def _clear_place(self, name: str, undo: ExitStack) -> None:
        """Move the copy's own folder, such as the empty one of a submodule, out of the way until the command ends."""
        if (self.top / name).exists():
            (self.top / name).rename(self.layers.aside(name))
            undo.callback(self._take_out, self.top / name, self.layers.aside(name).rename)

    def _take_out(self, target: Path, how: Callable[[Path], object]) -> None:
        if target.parent.resolve() == target.parent:  # the command may have replaced a parent with a symlink
            with suppress(OSError):
                how(target)

    def _lend_overlay(self, name: str, sources: list[Path], purpose: Purpose, undo: ExitStack) -> None:
        target, scratch = self.top / name, self.layers.scratch(name, purpose)
        self._make_folder(target, undo)
        for part in ("upper", "work"):
            (scratch / part).mkdir(parents=True, exist_ok=True)
        # The copy's own folder is on top: it holds what the task wrote there with its file tools.
        lower = [source for source in sources if source != scratch / "upper" and source.is_dir()]
        self.overlays[self.place / name] = Overlay([*lower, target], scratch)

    def _lend_original(self, name: str, source: Path, undo: ExitStack) -> None:
        target = self.top / name
        if not self.can.mounts:
            self._clear_place(name, undo)
            target.symlink_to(source)
            undo.callback(self._take_out, target, Path.unlink)
            return
        if source.is_dir():
            self._make_folder(target, undo)
        else:
            target.touch()
            undo.callback(self._take_out, target, Path.unlink)
        self.read_only[self.place / name] = source

    def _lend_copy(self, name: str, source: Path, purpose: Purpose, undo: ExitStack) -> None:
        target, copy, in_use = self.top / name, self.layers.copy(name), self.layers.in_use(name)
        is_tasks = purpose == "expert" and in_use.exists()
        if is_tasks and in_use.stat().st_size and not target.exists():
            return
        if not is_tasks or not os.path.lexists(copy):
            copies.mirror(source, copy, self.moved)
            for own in [own for own, modified in copies.times(target).items() if modified]:
                copies.put_into(copy, own, target / own)
        if not os.path.lexists(copy):
            return  # a socket or a pipe
        if purpose == "expert":
            in_use.write_text("")
        else:
            in_use.unlink(missing_ok=True)
        if copy.is_dir() and not copy.is_symlink() and (is_environment(target) or is_environment(copy)):
            copies.remove(copy / ".gitignore")
            (copy / ".gitignore").write_text("*\n")  # so that a command's `git add` passes it by

        def take_back(lent: Path) -> None:
            if os.path.lexists(lent):
                if lent.lstat().st_ctime_ns != lent_at:  # the next `mirror` cannot tell that from the renaming
                    os.utime(lent, follow_symlinks=False)
                lent.rename(copy)
            elif purpose == "expert":
                in_use.write_text("deleted")

        self._clear_place(name, undo)
        lent_at = copy.rename(target).lstat().st_ctime_ns
        undo.callback(self._take_out, target, take_back)


def record_origin(top: Path, checkout: Path | None, repository: Path | None, has_uncommitted: bool = False) -> None:
    """Say what the copy at `top` stands for: the user's folder, and the top of the repository that it came from."""
    git = git_folder.find(repository) if repository else None
    origin = [checkout, git and [git.top, git.own, git.common], has_uncommitted]
    _origin_file(top).write_text(json.dumps(origin, default=str))


def _origin_file(top: Path) -> Path:
    return top.with_name(f"{top.name}.origin")


def setup_owner_file(top: Path) -> Path:
    """Names the task whose own manifests `setup` has installed in this copy."""
    return Layers(top).setup_owner


def still_lent(top: Path) -> list[str]:
    """The paths that were lent to this copy when rooroo was killed."""
    return Layers(top).lent_now()


def _make_newer(top: Path, than: list[Path]) -> None:
    """Build tools compare times, and the user may have built since the task's files were written."""
    built = 0
    for folder in than:
        for path in (*folder.glob("*"), *folder.glob("*/*")):
            with suppress(OSError):
                built = max(built, path.lstat().st_mtime_ns)
    later = max(time.time_ns(), built + 1)
    for name, modified in copies.times(top).items():
        if 0 < modified <= built:
            os.utime(top / name, ns=(later, later), follow_symlinks=False)
