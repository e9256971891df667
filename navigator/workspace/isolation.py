"""The interface between the engine and the folder where a task works."""

import hashlib
import os
from collections.abc import Awaitable, Callable, Collection
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from pydantic import BaseModel

from experts.errors import Mistake

IsolationKind = Literal["inplace", "worktree"]
LeftOut = dict[str, Literal["ignored", "refused"]]  # a path, and whether git ignores it or refuses its name

WORK_PATCH = "work.patch"  # unlanded work from a worktree
CHANGES_PATCH = "changes.patch"  # finished work, for people to read
EDITS_LOG = "edits.log"  # what a task did in place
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

    def discard(self, root: Path, task_id: str) -> "Work | None":
        """Forget work that was undone, in its task's folder too. Returns what a new attempt keeps: only its branch."""
        if self.isolation == "inplace":
            for name in (EDITS_LOG, CHANGES_PATCH):
                (task_folder(root, task_id) / name).unlink(missing_ok=True)
        return Work(isolation=self.isolation, branch=self.branch) if self.branch else None


@dataclass(frozen=True)
class Change:
    path: str  # relative to the workspace
    kind: Literal["added", "modified", "deleted"]

    @classmethod
    def between(cls, path: str, was_there: bool, is_there: bool) -> "Change":
        return cls(path, "added" if not was_there else "modified" if is_there else "deleted")


@dataclass(frozen=True)
class Candidate:
    """Work that the gates can judge."""

    folder: Path
    base: str | None  # a commit; None in place
    tree: str  # git's tree id; in place, a digest of the task's edits


class CannotLand(Exception):
    """Only the user can clear the way. The message says how; the task waits and the next run tries again."""


class HookRefused(Mistake):
    """`obstacle` is set if the sandbox seems to be the cause, and `advice` then tells the user what to change."""

    def __init__(self, hook: str, outcome: str, output: str, obstacle: str | None = None, advice: str = "") -> None:
        super().__init__(f"The repository's {hook} hook {outcome}.\n{output}")
        self.hook, self.output, self.obstacle, self.advice = hook, output, obstacle, advice


class TooLargeToCopy(Exception):
    """In place, `part` needs a copy of the project, and this one is past the size limit."""


class WorkDir(Protocol):
    """One task's folder, from when it starts or resumes until it finishes or parks.

    To land work: `catch_up`, `changes`, the checks, `drop_build_output`, `tidy`, `run_hooks`, `commit`.
    The defaults are for work in place, where nothing is merged or committed.
    """

    folder: Path
    has_hooks: bool
    left_out: LeftOut  # the expert's files that `changes` removed because they cannot land

    def note(self, path: Path) -> None:
        """Call before a file tool writes or deletes this path."""

    def note_command(self) -> None:
        """Call before the expert changes the folder in any other way. Do not call it for a check."""

    async def changes(self) -> list[Change]:
        """All that this task has changed so far, shell edits included. Also saves that work in the task's folder."""

    async def candidate(self) -> Candidate:
        """The work as `changes` last saw it."""

    async def patch(self) -> str:
        """The same work as a diff for reading: it leaves out the content of binary files."""

    async def original(self, path: str) -> bytes | None:
        """A changed file as it was before the task. None if the task added it."""

    async def catch_up(self, onto: str | None = None) -> list[str]:
        """Move the work onto the branch's tip, or onto another task's `snapshot`.

        A later call drops the other task's changes unless they have landed. Returns the paths that hold conflict
        markers, old or new.
        """
        return []

    async def settle(self) -> None:
        """The snapshot under the work has landed. Until this call, what gates edit on a snapshot is not saved."""

    async def merges_cleanly(self, onto: str | None) -> bool:
        """Whether `catch_up(onto)` would add no conflict."""
        return True

    async def conflict_hunks(self, path: str) -> str:
        """The marked conflicts in a path that `catch_up` returned."""
        return ""

    async def snapshot(self) -> str | None:
        """A commit, on no branch, that holds the work. None in place."""
        return None

    def part(self, paths: Collection[str]) -> AbstractAsyncContextManager[Candidate]:
        """Lend a folder that holds the base and only the changes to these paths.

        It may be the task's own folder, so run no other gate of this task meanwhile. Raises TooLargeToCopy.
        """

    async def drop_build_output(
        self, check: Callable[[Candidate], Awaitable[bool]], keep: Collection[str] = ()
    ) -> list[str]:
        """Call after the checks have passed. Removes from the work, and returns, the new files that they build."""
        return []

    async def tidy(self) -> None:
        """Call after the checks, to remove what they made or changed."""

    async def run_hooks(self, message: str) -> str | None:
        """Run the hooks that can refuse a commit. Raises HookRefused.

        Returns the message as they leave it, or None if they changed the work, which must then be checked again.
        """
        return message

    async def commit(self, message: str) -> bool:
        """Land the work as one commit, with the task's trailers. False if the tip has moved. Raises CannotLand."""

    async def restore(self, paths: list[str]) -> None:
        """Revert this task's changes to these paths."""

    async def close(self) -> None:
        """Save any unlanded work and release the folder."""


class Isolation(Protocol):
    async def open(self, task_id: str, work: Work, save: Callable[[], None]) -> WorkDir:
        """Start or resume a task. `work` is changed in place, and `save` makes it durable. Raises CannotLand."""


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
