"""One pooled copy of the project: putting a tree into its folder, and reading the folder back as a tree."""

import json
import os
from collections.abc import Callable, Collection, Iterable
from pathlib import Path

from experts import disk
from experts.errors import CopyVanished
from experts.sandbox import folder_content, git_folder, stand_ins
from experts.sandbox.copies import remove
from experts.sandbox.view import setup_owner_file
from navigator.workspace.git import files, objects
from navigator.workspace.git.files import Version
from navigator.workspace.git.repo import BYTE_FOR_BYTE, Repo, join, split
from navigator.workspace.isolation import LeftOut, is_cache, is_engine_path
from navigator.workspace.worktree import by_products
from navigator.workspace.worktree.as_committed import as_committed


class Slot:
    """A copy in the pool. `repo` stores its trees, and `origin` is the repository that its own git shows, if any.

    An expert may change the copy's .git, so nothing here relies on it. Our own index and records are in `home`, beside
    the copy, where sandboxed commands cannot write.
    """

    def __init__(
        self, repo: Repo, origin: Repo | None, home: Path, lock: int, empty_folders: Callable[[], list[str]] = list
    ) -> None:
        """`empty_folders` gives those that the user has, which no tree can hold."""
        self.repo, self.origin, self.home, self._empty_folders = repo, origin, home, empty_folders
        self.top = home / home.name
        stand_ins.put_back(self.top)  # a command may have been running when rooroo was killed
        self.folder = self.top / repo.prefix
        self.claim_file = home / "claim.json"
        self._index, self._stores_head = home / "index", repo.git_dir / "HEAD"
        settings = [*objects.PLAIN_INDEX]
        # Files stay as the expert wrote them, and commits still get the line endings that the user's would.
        settings += ["core.autocrlf=input"] if repo.enabled("core.autocrlf", False) else []
        self.git = repo.git.using(
            *settings,
            folder=self.top,
            lock=lock,
            GIT_DIR=repo.git_dir,  # a filter such as git-crypt looks for its key there
            GIT_WORK_TREE=self.top,
            GIT_INDEX_FILE=self._index,
        )
        self._tree: str | None = None  # what our index holds, if known
        self._touched: set[str] | None = None  # the only paths that can differ from it, until a command may have run
        self._empty: list[str] = []  # the empty folders that were made last
        self._submodules: tuple[Version | None, set[str]] = None, set()  # .gitmodules, and the paths in it
        self.left_out: dict[str, LeftOut] = {}  # what the last capture removed
        self.not_stored: dict[str, Version | None] = {}  # the content of those that git cannot store
        self._made: set[str] = set()  # by `setup`; a folder's name ends in a slash
        self._adjusted: dict[str, tuple[Version | None, Version | None]] = {}  # tracked files, before and after it
        if (home / "setup.json").exists():
            made, adjusted = json.loads((home / "setup.json").read_bytes())
            self._made = set(made)
            self._adjusted = {p: (files.read(home / "before", p), files.read(home / "after", p)) for p in adjusted}

    def record_setup(self) -> None:
        """Remember what the `setup` command made or changed, so that it is never taken for a task's work."""
        changed, new = objects.scan(self.git, "--exclude-standard")
        ignored = self.git.run("ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory")
        made = {*new, *split(ignored)}
        changed = [path for path in changed if not (self.top / path).is_dir()]  # not submodules
        after = {path: files.read(self.top, path) for path in changed}
        self._restore(changed)
        self._adjusted = {path: (files.read(self.top, path), after[path]) for path in changed}
        files.write(self.home / "before", {path: pair[0] for path, pair in self._adjusted.items() if pair[0]})
        files.write(self.home / "after", {path: version for path, version in after.items() if version})
        self._adjust()
        self._made |= made - _parents(made)
        (self.home / "setup.json").write_text(json.dumps([sorted(self._made), changed]))

    @property
    def is_whole(self) -> bool:
        """False if somebody has emptied the cache. What is missing then is no deletion by the task."""
        return self.top.is_dir() and self._index.exists() and self._stores_head.exists()

    def require_whole(self) -> None:
        if not self.is_whole:
            raise CopyVanished(self.top)

    @property
    def is_reusable(self) -> bool:
        """False once `setup` has installed what one task's own manifests ask for."""
        return self.is_whole and not setup_owner_file(self.top).exists()

    @property
    def is_plain(self) -> bool:
        """Whether it holds nothing that a checkout would not replace, so that a later run can start from it."""
        return self.is_whole and not any((self.home / name).exists() for name in ("setup.json", "noted"))

    def claim(self, task_id: str, base: str) -> None:
        """Mark the worktree as one that may hold this task's unsaved edits."""
        disk.replace(self.claim_file, json.dumps([task_id, base]).encode(), sync=False)

    def expect(self, path: str | None = None) -> None:
        """A file tool is about to change this path. With none, anything may change."""
        if path is None:
            self._touched = None
        elif self._touched is not None:
            self._touched.add(path)

    def note(self, path: str) -> None:
        """Record that a file tool writes this path, which makes it part of the work even if git ignores it."""
        disk.append(self.home / "noted", join([path]), sync=False)

    def check_out(self, tree: str) -> None:
        """Make the folder equal to `tree`, which is a tree's id and not a commit's."""
        if self._tree:
            self.require_whole()
        else:
            self._touched = None if self.top.exists() else set()  # a new folder needs no sweeping
            self.top.mkdir(exist_ok=True)
            if self.origin:  # this marks the top of the copy, until `show_origin` fills it
                remove(self.top / ".git")
                (self.top / ".git").mkdir()
        if tree != self._tree or not all((self.top / path).is_dir() for path in self.submodules()):
            self._tree = None
            self.git.run("read-tree", "--reset", "-u", tree)
        self.sweep()
        self._adjust()
        self._tree = tree

    def check_out_commit(self, commit: str, ref: str = "HEAD") -> str:
        """Also show commands a clean status at this commit. Returns its tree."""
        tree = self.repo.tree_of(commit)
        self.check_out(tree)
        self.set_head(commit, ref=ref)
        return tree

    def empty_submodules(self) -> None:
        """Remove what an earlier task wrote into submodules that are not checked out."""
        for path in self.filled_submodules():
            remove(self.top / path)
            (self.top / path).mkdir()

    def show_origin(self) -> None:
        """Give the folder a new git folder of its own, with the user's HEAD and index, for commands to run there."""
        self.expect()
        if origin := self.origin:
            store = None if origin is self.repo else self.repo.common_dir / "objects"
            real = git_folder.GitFolders(origin.top, origin.git_dir, origin.common_dir)
            git_folder.create(real, self.top / ".git", store)
        else:
            remove(self.top / ".git")

    def set_head(self, commit: str, staged: str | None = None, ref: str = "HEAD") -> None:
        """Like `show_origin`, with this branch at this commit. The index holds `staged`, or else the same as ours."""
        self.show_origin()
        if self.origin is None:
            return
        private = self.top / ".git"
        folder_content.write_file(private / "index", folder_content.read_file(self._index))
        if self.origin is not self.repo:  # the commit holds the files as they are on disk
            if converted := as_committed(self.repo, self.origin, self.git, commit, self.home):
                commit = converted
            else:
                files.write(private, {"info/attributes": Version(files.PLAIN, BYTE_FOR_BYTE.encode())})
        git = self.git.using(GIT_DIR=private, GIT_INDEX_FILE=private / "index")
        if (private / "reftable").exists():
            git.run("update-ref", "--no-deref", ref, commit)
            if ref != "HEAD":
                git.run("symbolic-ref", "HEAD", ref)
        else:  # two processes fewer
            for name, text in {"HEAD": f"ref: {ref}\n", ref: f"{commit}\n"}.items():
                files.make_room(private / name)
                folder_content.write_file(private / name, folder_content.File(os.fsencode(text)))
        if staged:
            git.run("read-tree", "--reset", "-i", staged)

    def capture(self, named: Collection[str] = ()) -> str:
        """Store the folder as a tree. Whatever cannot land is reverted, so that no check passes because of it.

        A by-product of a command is kept only if it is at or below one of the workspace's paths in `named`.
        """
        self.require_whole()
        changed, new = self._scan()
        if nested := [path for path in new if path.endswith("/")]:
            for path in nested:  # a nested repository's files land as plain files
                remove(self.top / path / ".git")
            return self.capture(named)
        noted = self._noted()
        new = [path for path in dict.fromkeys([*new, *noted]) if self.can_land(path) and not is_cache(path)]
        unwanted = by_products.among(self.top, new, {*noted, *(self.repo.prefix + name for name in named)})
        work = [*filter(self.can_land, changed), *(path for path in new if path not in unwanted)]
        unfit = by_products.too_large(self.top, work)
        if work or self._tree is None:
            self._tree = None
            unfit |= objects.stage_what_fits(self.git, [path for path in work if path not in unfit])
            self._tree = self.git.line("write-tree")
        if self._touched:
            self._touched -= self._tracked(path for path in work if path not in unfit)
        self.not_stored = {
            path: files.read(self.top, path) for path in unfit if not by_products.too_large(self.top, [path])
        }
        (self.home / "noted").unlink(missing_ok=True)
        # git skips a path whose name it refuses, and reports success. The sweep finds such a path still untracked.
        present = [path for path in work if files.mode_of(self.top / path)]
        removed = self.sweep()
        unfit = {path: "git refuses its name" for path in present if not files.mode_of(self.top / path)} | unfit
        explained = {*unfit, *unwanted, *_parents([*unfit, *unwanted])}
        self.left_out = {path: LeftOut("ignored") for path in removed if path not in explained}
        self.left_out |= dict.fromkeys(unwanted.values(), LeftOut("by-product"))
        self.left_out |= {path: LeftOut("refused", why) for path, why in unfit.items()}
        self.require_whole()
        return self._tree

    def sweep(self, keep_edits: bool = False) -> list[str]:
        """Revert all that was done since the last capture or checkout, to ignored files too, except by `setup`.

        Returns the removed paths that held something, apart from caches.
        """
        self.require_whole()
        changed, strays = self._differences()
        notable = [path for path in strays if self.can_land(path) and _holds_data(self.top, path)]
        has_links = any((self.top / path).is_symlink() for path in strays)
        for path in strays:
            if path.endswith("/"):
                remove(self.top / path)
            else:
                files.delete(self.top, path, keep=self.folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        if has_links:  # one may have stood for a tracked folder, whose files git then found through it
            changed, _ = self._differences()
        if not keep_edits:
            self._restore(self._edited(changed))
            self._touched = set()
        self._make_empty_folders()
        return notable

    def _make_empty_folders(self) -> None:
        self._empty = self._empty_folders()
        for path in self._empty:
            if not (files.mode_of(self.top / path) or files.blocker(self.top, path)):
                (self.top / path).mkdir(parents=True, exist_ok=True)

    def _differences(self) -> tuple[list[str], list[str]]:
        """The edited paths and the untracked ones, ignored or not, apart from what `setup` did."""
        if self._touched == set() and self._empty == self._empty_folders():
            return [], []
        changed, new = objects.scan(self.git, "--directory")
        return [path for path in changed if not self._as_set_up(path)], self._not_from_setup(new, _parents(self._made))

    def _not_from_setup(self, paths: list[str], mixed_folders: set[str]) -> list[str]:
        found = []
        for path in paths:
            if self._made_by_setup(path):
                continue
            if path in mixed_folders:
                with os.scandir(self.top / path) as entries:
                    inside = [path + e.name + ("/" if e.is_dir(follow_symlinks=False) else "") for e in entries]
                found += self._not_from_setup(inside, mixed_folders)
            else:
                found.append(path)
        return found

    def _edited(self, changed: Iterable[str]) -> list[str]:
        submodules = self.submodules()
        return [path for path in changed if path not in submodules and not self._as_set_up(path)]

    def _scan(self) -> tuple[list[str], list[str]]:
        """The edited paths, and the new ones that git does not ignore. Those may leave out what is noted."""
        self.folder.mkdir(parents=True, exist_ok=True)
        tracked = self._tracked(self._touched or ())
        if self._touched is not None and self._touched <= {*tracked, *self._noted()}:
            return self._edited(sorted(tracked)), []
        changed, new = objects.scan(self.git, "--exclude-standard")
        return self._edited(changed), [path for path in new if not self._made_by_setup(path)]

    def _tracked(self, paths: Iterable[str]) -> set[str]:
        """Those that are regular files here, and that our index is known to hold."""
        regular = (files.PLAIN, files.EXECUTABLE)
        present = (path for path in paths if self._tree and files.mode_of(self.top / path) in regular)
        return {path for path in present if self.repo.git.find(f"{self._tree}:{path}")}

    def submodules(self) -> set[str]:
        declared = files.read(self.top, ".gitmodules")
        if declared is None:
            return set()
        if declared != self._submodules[0]:
            query = ("config", "-z", "--file", "-", "--get-regexp", r"^submodule\..*\.path$")
            listing = split(self.git.attempt(*query, feed=declared.data).stdout)
            self._submodules = declared, {item.partition("\n")[2] for item in listing}
        return self._submodules[1]

    def filled_submodules(self) -> list[str]:
        """The submodules that are not checked out but hold files. git does not see those files."""
        return sorted(filter(self._is_filled_submodule, self.submodules()))

    def _is_filled_submodule(self, path: str) -> bool:
        folder = self.top / path
        is_inside = folder.resolve() == folder and folder.is_relative_to(self.top)
        if not is_inside or (folder / ".git").exists() or not files.obstacle(self.top, path, ()):
            return False
        return self.git.run("ls-files", "--stage", "--", f":(literal){path}").startswith(files.SUBMODULE.encode())

    def _noted(self) -> list[str]:
        notes = self.home / "noted"
        paths = split(notes.read_bytes()) if notes.exists() else []
        there = (path for path in paths if self.can_land(path) and files.mode_of(self.top / path))
        return [path for path in there if not self._made_by_setup(path) and not self._as_set_up(path)]

    def can_land(self, path: str) -> bool:
        return path.startswith(self.repo.prefix) and not is_engine_path(path.removeprefix(self.repo.prefix))

    def _made_by_setup(self, path: str) -> bool:
        return path in self._made or not self._made.isdisjoint(_parents([path]))

    def _as_set_up(self, path: str) -> bool:
        return path in self._adjusted and files.read(self.top, path) == self._adjusted[path][1]

    def _adjust(self) -> None:
        """Repeat the changes that `setup` made to tracked files, where the task has not edited them."""
        pristine = {
            path: after for path, (before, after) in self._adjusted.items() if files.read(self.top, path) == before
        }
        files.write(self.top, pristine)

    def _restore(self, paths: list[str]) -> None:
        if paths:
            self.git.run("checkout-index", "--force", "-u", "-z", "--stdin", feed=join(paths))
            self._adjust()


def _parents(paths: Iterable[str]) -> set[str]:
    """The folders that hold these paths, each with a slash at its end."""
    return {f"{folder}/" for path in paths for folder in files.folders_above(path)}


def _holds_data(top: Path, path: str) -> bool:
    """False for caches, and for the empty files and folders that a sandbox leaves where it has mounted something."""
    inside = (top / path).rglob("*") if path.endswith("/") else [top / path]
    return any(files.mode_of(f) and f.lstat().st_size and not is_cache(f.relative_to(top).as_posix()) for f in inside)
