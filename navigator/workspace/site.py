"""What the runner needs from the place where a task's edits go."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, Protocol

from pydantic import BaseModel

Isolation = Literal["inplace", "worktree"]


class Work(BaseModel):
    """A task's edits, as recorded in its state.json."""

    isolation: Isolation
    base: str | None = None  # the commit that the unlanded patch applies to
    commit: str | None = None  # recorded before the branch moves, so that a restart can tell whether it did
    landed: bool = False
    undone: bool = False


@dataclass(frozen=True)
class Change:
    path: str  # relative to the workspace
    kind: Literal["added", "modified", "deleted"]


class CannotLand(Exception):
    """The user's tree is in the way. The message says what to do; the task waits and the next run tries again."""


class Tree(Protocol):
    """One task's folder, from when it starts or resumes until it finishes or parks."""

    @property
    def folder(self) -> Path: ...

    async def changes(self) -> list[Change]:
        """All that this task has changed so far, shell edits included. Also saves that work in the task's folder."""

    async def catch_up(self) -> list[str]:
        """Put the work on top of the branch's tip. Returns the paths that hold conflict markers, old or new."""

    async def land(self, message: str) -> bool:
        """Land what `changes` last saw, as one commit. False if the tip has moved since `catch_up`."""

    async def restore(self, paths: list[str]) -> None:
        """Take back this task's changes to these paths."""

    async def close(self) -> None:
        """Save any unlanded work and give the folder back."""


class Site(Protocol):
    async def open(self, task_id: str, work: Work, save: Callable[[], None]) -> Tree:
        """Start or resume a task. `work` is changed in place, and `save` makes it durable."""

    async def close(self) -> None: ...
