"""Chooses how a run's tasks get their folders, and starts each way when it is first needed."""

import shutil
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from functools import cached_property
from pathlib import Path

from experts.errors import RunError, UserError
from experts.sandbox.shell import Shell
from navigator.config.settings import Settings
from navigator.workspace.folder import to_folder
from navigator.workspace.folder.copies import Copies
from navigator.workspace.folder.in_place import InPlace
from navigator.workspace.git.repo import Repo
from navigator.workspace.isolation import EDITS_LOG, Isolation, IsolationKind, Owner, WorkDir, task_folder
from navigator.workspace.worktree.isolation import Worktrees, reconcile
from navigator.workspace.worktree.slots import SetUp


def choose(settings: Settings, is_batch: bool, root: Path, repo: Repo | None) -> IsolationKind:
    if not shutil.which("git"):
        raise UserError(
            "rooroo needs git to keep a task's work apart from yours, also outside a repository. Install it."
        )
    wants_commits = is_batch or settings.jobs > 1 or settings.temporal or settings.branch or settings.pr
    kind = settings.isolation or ("worktree" if repo and wants_commits else "copy")
    if kind == "worktree" and not repo:
        raise UserError(f"--isolation worktree needs git, and {root} is not in a repository. Run `git init` there.")
    if settings.temporal and kind != "worktree":
        raise UserError(
            "--temporal moves work through git worktrees. Run it in a repository, with --isolation worktree."
        )
    if repo and (settings.branch or settings.pr) and kind != "worktree":
        raise UserError("--branch and --pr leave your folder alone, so they need --isolation worktree.")
    return kind


class Isolations:
    """A task stays with the isolation that it started in, so one run may need all three."""

    def __init__(
        self,
        root: Path,
        repo: Repo | None,
        shell: Shell,
        set_up: SetUp | None,
        notify: Callable[[str], None],
        signoff: bool = False,
        tampered: Callable[[], Mapping[str, list[str]]] = dict,
    ) -> None:
        self._root, self._repo, self._shell, self._set_up = root, repo, shell, set_up
        self._notify, self._signoff, self._tampered = notify, signoff, tampered
        self._started = AsyncExitStack()

    def of(self, kind: IsolationKind) -> Isolation:
        if kind == "worktree":
            return self._worktrees
        return self._copies if kind == "copy" else self._in_place

    async def open(self, owner: Owner) -> WorkDir:
        work = owner.work
        if not work.base and (task_folder(self._root, owner.id) / EDITS_LOG).exists():
            work.isolation = "inplace"  # a kill can come between the first edit there and the next save
        elif not work.base and any(not held.applied for held in owner.held().values()):
            work.isolation = "worktree"  # the user's folder lacks that work, and it lands only with a commit
        return await self.of(work.isolation).open(owner)

    async def recover(self) -> None:
        """Finish or take back a landing that a killed run left half done."""
        if self._repo and self._worktrees.has_leftovers:
            await self._worktrees.recover()
        if to_folder.is_writing(self._root):
            await self._copies.recover()

    async def find_landed(self, owner: Owner) -> None:
        """Update held work, which lands with a later task's."""
        if self._repo:
            await reconcile(self._repo, owner.id, owner.work, owner.save)

    async def close(self) -> None:
        await self._started.aclose()

    @cached_property
    def _worktrees(self) -> Worktrees:
        if self._repo is None:
            raise RunError(f"Worktrees need git, and {self._root} is not in a repository. Run `git init` there.")
        worktrees = Worktrees(self._repo, self._shell, self._set_up, self._notify, self._signoff)
        self._started.push_async_callback(worktrees.close)
        return worktrees

    @cached_property
    def _copies(self) -> Copies:
        copies = Copies(self._root, self._repo, self._set_up)
        self._started.push_async_callback(copies.close)
        return copies

    @cached_property
    def _in_place(self) -> InPlace:
        return InPlace(self._copies, self._shell, self._tampered)
