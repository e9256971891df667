"""The interface between the engine and the folder where a task works."""

import hashlib
import os
from collections.abc import Callable, Collection, Mapping
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from pydantic import BaseModel

from experts.errors import Mistake
from navigator.workspace.version import Version

IsolationKind = Literal["copy", "inplace", "worktree"]
Files = Mapping[str, Version | None]  # by their paths in the workspace
NO_FILES: Files = {}

WORK_PATCH = "work.patch"  # unlanded work from a private copy
CHANGES_PATCH = "changes.patch"  # finished work, for people to read
EDITS_LOG = "edits.log"  # what a task did to the user's folder
APPLIED_LOG = "applied.log"  # what `rooroo apply` did to it
HEADS = "refs/heads/"


class Branch(BaseModel):
    """Where a task lands, if that is not simply the checked-out branch."""

    name: str
    pattern: str  # the `branch` setting that gave this name
    start: str  # what was checked out then: a ref, or a commit for a detached HEAD
    builds_on: list[str] = []  # the refs with work that the task needs and this branch lacked
    joined: bool = False  # those have been merged in

    @property
    def ref(self) -> str:
        return HEADS + self.name


class Work(BaseModel):
    """A task's edits, as recorded in its state.json."""

    isolation: IsolationKind
    branch: Branch | None = None
    base: str | None = None  # the commit that the unlanded patch applies to
    commit: str | None = None  # recorded before the branch moves, so that a restart can tell whether it did
    revert: str | None = None  # the commit that undoes it, recorded in the same way
    landed: bool = False
    undone: bool = False
    identity: str | None = None  # random, and written in the commit, because task ids are not unique across workspaces
    has_patch: bool = False  # so that a deleted patch is noticed
    lost: list[str] | None = None  # edits are gone, to these paths at least; the engine tells the expert and clears it
    held_message: str | None = None  # of its commit, which waits until the project's check passes on the plan's work
    begun_in: str | None = None  # the git operation, such as a merge, that was under way when its copy was taken
    saved_meanwhile: list[str] = []  # the user's files that were newer, when it landed, than its checks had seen
    applied: bool = False  # `rooroo apply` has put it in the user's folder
    discarded: list[str] = []  # what its commands wrote that was not kept

    @property
    def is_held(self) -> bool:
        return self.held_message is not None and not (self.landed or self.undone)

    @property
    def goes_to_folder(self) -> bool:
        """Whether these edits end in the user's folder, with no commit."""
        return self.isolation != "worktree" or self.applied

    @property
    def is_in_folder(self) -> bool:
        """Whether they are there now."""
        has_arrived = self.isolation == "inplace" or self.applied or (self.isolation == "copy" and self.landed)
        return has_arrived and not self.undone

    def discard(self, root: Path, task_id: str) -> "Work | None":
        """Forget work that was undone, in its task's folder too. Returns what a new attempt keeps: only its branch."""
        logs = (EDITS_LOG, APPLIED_LOG)
        for name in logs if self.isolation == "worktree" else (*logs, CHANGES_PATCH):
            (task_folder(root, task_id) / name).unlink(missing_ok=True)
        return Work(isolation=self.isolation, branch=self.branch) if self.branch else None


@dataclass(frozen=True)
class Owner:
    """The task that a working folder is opened for."""

    id: str
    work: Work  # changed in place
    save: Callable[[], None]  # makes that durable
    held: Callable[[], Mapping[str, Work]] = dict  # the held work that it builds on, by task id, oldest first


@dataclass(frozen=True)
class Change:
    path: str  # relative to the workspace
    kind: Literal["added", "modified", "deleted"]

    @classmethod
    def between(cls, path: str, was_there: bool, is_there: bool) -> "Change":
        return cls(path, "added" if not was_there else "modified" if is_there else "deleted")


@dataclass(frozen=True)
class Checkout:
    """A folder that holds one tree, for a check to run in."""

    folder: Path
    base: str  # the commit that the work was made on
    tree: str
    ref: str = "HEAD"  # the branch that it is checked out as


@dataclass(frozen=True)
class LeftOut:
    """Why something that the expert made is not part of the work."""

    reason: Literal["ignored", "by-product", "refused"]
    detail: str = ""


@dataclass(frozen=True)
class HookResult:
    message: str
    tree: str | None = None  # the work with what pre-commit staged, which must be checked again


class CannotLand(Exception):
    """Only the user can clear the way. The message says how; the task waits and the next run tries again."""


class HookRefused(Mistake):
    """`obstacle` is set if the sandbox seems to be the cause, and `advice` then tells the user what to change."""

    def __init__(self, hook: str, outcome: str, output: str, obstacle: str | None = None, advice: str = "") -> None:
        super().__init__(f"The repository's {hook} hook {outcome}.\n{output}")
        self.hook, self.output, self.obstacle, self.advice = hook, output, obstacle, advice
        self.tree: str | None = None  # the work with the hook's own fixes


class WorkDir(Protocol):
    """One task's folder, from when it starts or resumes until it finishes or parks.

    The defaults are for work in the user's own folder, where nothing is merged or committed.
    """

    folder: Path
    description: str  # one sentence for the expert
    has_hooks: bool
    can_hold: bool  # whether `commit` can keep finished work back
    left_out: dict[str, LeftOut]  # what the latest `changes` removed

    async def begin_turn(self) -> None:
        """Call before the expert works."""

    def note_read(self) -> None:
        """Call before a tool reads. Like the other notes, it raises CopyVanished."""

    def note(self, path: Path) -> None:
        """Call before a file tool writes or deletes this path."""

    def note_command(self) -> None:
        """Call before the expert changes the folder in any other way. Do not call it for a check."""

    def note_result(self) -> None:
        """Call when the tool has ended."""

    async def changes(self, named: Collection[str] = ()) -> list[Change]:
        """Save all that the task has changed so far, and list it. `named` are the paths that its report names."""

    async def tree_id(self, only: Collection[str] | None = None) -> str:
        """Names the work as `changes` last saw it, or the base with only the changes to these paths."""

    async def patch(self) -> str:
        """The work as a diff for reading: it leaves out the content of binary files."""

    async def versions(self, path: str) -> tuple[bytes | None, bytes | None]:
        """A changed file before and after the task. None where it does not exist."""

    async def catch_up(self, onto: str | None = None) -> list[str]:
        """Move the work onto its destination as that is now, or onto another task's `snapshot`.

        A later call drops the other task's changes unless they have landed. Returns the paths that hold conflict
        markers, old or new.
        """
        return []

    async def settle(self) -> None:
        """The snapshot under the work has landed, so save the work against it."""

    async def merges_cleanly(self, onto: str | None) -> bool:
        """Whether `catch_up(onto)` would add no conflict."""
        return True

    async def conflict_hunks(self, path: str) -> str:
        """The marked conflicts in a path that `catch_up` returned."""
        return ""

    async def snapshot(self, message: str = "") -> str | None:
        """A commit, on no branch, that holds the work."""
        return None

    def checkout(
        self, only: Collection[str] | None = None, command: str = "", message: str = "", extra: Files = NO_FILES
    ) -> AbstractAsyncContextManager[Checkout | None]:
        """Lend the tree that `tree_id` names as a commit with this message. What is written there is thrown away.

        `extra` are laid over it. None if `command` cannot be run on that part. It may be the task's own folder, so use
        one at a time.
        """

    async def copy_of_base(self, owner: Owner) -> "WorkDir":
        """Another private copy, of the project without this task's work. What is done there never lands."""

    def maybe_built(self) -> list[set[str]]:
        """In a checkout of all the work, after a check: groups of new files that may be its build output."""
        return []

    async def run_hooks(self, message: str, take_staged: bool = True) -> HookResult:
        """Run the hooks that can refuse a commit. Raises HookRefused."""
        return HookResult(message)

    async def try_pre_commit(self) -> None:
        """Run that hook on the base, with nothing staged. Raises HookRefused."""

    async def adopt(self, tree: str) -> None:
        """Make the work equal to a tree that a gate or a worker has made of it."""

    async def restore(self, paths: list[str]) -> bool:
        """Revert this task's changes to these paths. False if they stay, since they may be the user's."""
        return False

    async def commit(self, message: str, hold: bool = False) -> bool:
        """Land the work, or with `hold` keep it back. False if the destination has moved. Raises CannotLand."""

    async def close(self) -> None:
        """Save any unlanded work and release the folder."""


class Isolation(Protocol):
    """One way of giving tasks their folders."""

    most_jobs: int | None

    async def open(self, owner: Owner) -> WorkDir:
        """Start or resume a task. Raises CannotLand."""

    def checkout(
        self, commit: str | None = None, branch: str | None = None, command: str = ""
    ) -> AbstractAsyncContextManager[Checkout]:
        """Lend a commit of a task's, or else what a new task would start from."""

    async def unseen(self) -> list[str]:
        """The user's uncommitted files that its tasks do not get."""
        return []

    async def try_committing(self, branch: str | None = None) -> None:
        """Raises CannotLand or HookRefused if even an empty commit would be refused."""

    async def close(self) -> None: ...


def task_folder(root: Path, task_id: str) -> Path:
    return root / ".rooroo" / "tasks" / task_id


def workspace_key(root: Path) -> str:
    """Names a workspace's folders in the user's cache."""
    return "rooroo-" + hashlib.sha256(os.fsencode(root)).hexdigest()[:12]


_ENGINE_FOLDERS = {".rooroo", "memory-bank"}
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".nyc_output"}


def is_engine_path(path: str) -> bool:
    """Whether the path is in a folder that the engine manages, and so stays out of patches and commits."""
    return path.partition("/")[0] in _ENGINE_FOLDERS


def is_cache(path: str) -> bool:
    """Whether an untracked path is a cache or temporary file that some tool left."""
    parts = path.split("/")
    return parts[-1] == ".coverage" or path.endswith(".rooroo-draft") or not _CACHES.isdisjoint(parts)
