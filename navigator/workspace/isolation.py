"""What the runner needs from the place where a task's edits go."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from pydantic import BaseModel

IsolationKind = Literal["inplace", "worktree"]

WORK_PATCH = "work.patch"  # unlanded work from a worktree
CHANGES_PATCH = "changes.patch"  # finished work, for people to read
EDITS_LOG = "edits.log"  # what a task did in place


class Work(BaseModel):
    """A task's edits, as recorded in its state.json."""

    isolation: IsolationKind
    base: str | None = None  # the commit that the unlanded patch applies to
    commit: str | None = None  # recorded before the branch moves, so that a restart can tell whether it did
    revert: str | None = None  # the commit that undoes it, recorded in the same way
    landed: bool = False
    undone: bool = False


@dataclass(frozen=True)
class Change:
    path: str  # relative to the workspace
    kind: Literal["added", "modified", "deleted"]

    @classmethod
    def between(cls, path: str, was_there: bool, is_there: bool) -> "Change":
        return cls(path, "added" if not was_there else "modified" if is_there else "deleted")


class CannotLand(Exception):
    """The user's tree is in the way. The message says what to do; the task waits and the next run tries again."""


class WorkDir(Protocol):
    """One task's folder, from when it starts or resumes until it finishes or parks."""

    @property
    def folder(self) -> Path: ...

    def note(self, path: Path) -> None:
        """Call before a file tool writes or deletes this path."""

    def note_command(self) -> None:
        """Call before anything else of the expert's may change the folder. A check is not the expert's."""

    async def changes(self) -> list[Change]:
        """All that this task has changed so far, shell edits included. Also saves that work in the task's folder."""

    async def catch_up(self) -> list[str]:
        """Put the work on top of the branch's tip. Returns the paths that hold conflict markers, old or new."""

    async def tidy(self) -> None:
        """Call after the checks: what they did since `changes` is no part of the work."""

    async def land(self, message: str) -> bool:
        """Land what `changes` last saw, as one commit. False if the tip has moved since `catch_up`."""

    async def restore(self, paths: list[str]) -> None:
        """Take back this task's changes to these paths."""

    async def close(self) -> None:
        """Save any unlanded work and give the folder back."""


class Isolation(Protocol):
    async def open(self, task_id: str, work: Work, save: Callable[[], None]) -> WorkDir:
        """Start or resume a task. `work` is changed in place, and `save` makes it durable."""

    async def close(self) -> None: ...


def task_folder(root: Path, task_id: str) -> Path:
    return root / ".rooroo" / "tasks" / task_id


_ENGINE_FOLDERS = {".rooroo", "memory-bank"}
_CACHES = {"__pycache__", ".pytest_cache", ".mypy_cache", ".ruff_cache", ".hypothesis", ".tox", ".nox", ".nyc_output"}


def is_engine_path(path: str) -> bool:
    """Whether this workspace path always means the main workspace's, and so stays out of patches and commits."""
    return path.partition("/")[0] in _ENGINE_FOLDERS


def is_cache(path: str) -> bool:
    """Whether an untracked path is only the trace of running something."""
    parts = path.split("/")
    return parts[-1] == ".coverage" or path.endswith(".rooroo-draft") or not _CACHES.isdisjoint(parts)
