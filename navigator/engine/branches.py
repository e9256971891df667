"""Chooses the branch that each task lands on, and the other branches that it needs."""

import hashlib
import re

from experts.errors import UserError
from navigator.config.settings import Settings
from navigator.store.ids import short
from navigator.store.task import Task
from navigator.tasks.board import Board
from navigator.workspace.git import commits
from navigator.workspace.git.destination import require_usable
from navigator.workspace.git.repo import Repo, in_thread
from navigator.workspace.isolation import HEADS, Branch, Work

ID = "{id}"


class Branches:
    def __init__(self, board: Board, repo: Repo | None, settings: Settings) -> None:
        self._board, self._repo, self._given = board, repo, settings.branch
        self._default = settings.branch or (f"rooroo/{ID}" if settings.pr else None)
        self.shared = self._given if self._given and ID not in self._given else None  # one branch for the whole run
        self._start: str | None = None  # None if no task of this run can have a branch
        if self._default:
            if repo is None:
                raise UserError(f"--branch and --pr need git. Run `git init` in {board.layout.root}.")
            if settings.isolation == "inplace":
                raise UserError("--branch and --pr leave your folder alone, so they need --isolation worktree.")
            require_usable(repo, self._default)  # git allows braces in a name
        if repo and (self._default or any(task.branch for task in board.tasks.values())):
            head = repo.head()
            self._start = head.commit if head.ref == "HEAD" else head.ref

    async def assign(self, task: Task) -> None:
        """Record the task's branch, if it gets one. Unlanded work keeps its branch unless the run names another."""
        work, recorded = task.work, task.branch
        if not (self._repo and self._start) or (recorded and self._given in (None, recorded.pattern)):
            return
        if task.in_place or (work and (work.landed or work.commit)):
            return
        board = self._board
        plan = [other for other in board.plan(task.plan_id) if other is not task]
        revised = board.among(reversed(task.after))
        if branch := await in_thread(self._choose, task, plan, revised, _needed(board, task)):
            task.work = work or Work(isolation="worktree")
            task.work.branch = branch

    def _choose(self, task: Task, plan: list[Task], revised: list[Task], needed: list[Task]) -> Branch | None:
        repo, start = self._repo, self._start
        assert repo and start
        merged = [other for other in needed if holds(repo, start, other)]
        unmerged = [(other, other.branch) for other in needed if other.branch and other not in merged]
        earlier = [other.branch for other in plan if other.branch]
        earlier += [other.branch for other in revised if other.branch and repo.resolve(other.branch.ref)]
        inherited = next((one for one in earlier if self._given in (None, one.pattern)), None)
        # A run without the flag must not build on a checkout that lacks the work it depends on.
        pattern = self._given or next((theirs.pattern for _, theirs in unmerged), self._default)
        if inherited:
            branch = inherited.model_copy(update={"builds_on": [], "joined": False})
        elif pattern:
            name = branch_name(pattern, task.plan_id)
            if pattern == ID and (name == "HEAD" or repo.resolve(HEADS + name)):  # a task may be called "main"
                name += f"-{_digest(task.plan_id)}"
            branch = Branch(name=name, pattern=pattern, start=start)
        else:
            return None
        sources = [branch.ref] if repo.resolve(branch.ref) else []
        for other, ref in [(one, theirs.ref) for one, theirs in unmerged] + [(one, start) for one in merged]:
            if not any(holds(repo, source, other) for source in sources):
                branch.builds_on.append(ref)
                sources.append(ref)
        if sources == [branch.start]:
            branch.builds_on = []
        return branch


def branch_name(pattern: str, task_id: str) -> str:
    """An id that git would refuse is simplified, and gets a suffix that keeps it apart from similar ids."""
    word = short(task_id)
    valid = re.sub(r"[^\w.-]+|\.\.+|^[.-]|\.(lock)?$", "_", word[:40])
    if valid != word:
        valid += f"-{_digest(task_id)}"
    return pattern.replace(ID, valid)


def _needed(board: Board, task: Task) -> list[Task]:
    """For each branch that holds work which this task depends on, the last such task. Latest first."""

    def has_commit(other: Task) -> bool:
        return bool(other.work and other.work.commit)

    # A task that made no commit may have no branch, so look at what it depended on.
    ids = [*task.entry.dependencies, *task.after]
    earlier = board.family(ids, with_dependencies_of=lambda other: other.status == "done" and not has_commit(other))
    found = [other for other in earlier if other.status == "done" and has_commit(other)]
    last: dict[str, Task] = {}
    for other in sorted(found, key=lambda other: -other.end_time):
        last.setdefault(other.branch.name if other.branch else "", other)
    return list(last.values())


def holds(repo: Repo, ref: str, task: Task) -> bool:
    """Whether the task's commit, or a rebased copy of it, is in the history of `ref`."""
    return bool(task.work and task.work.commit and commits.find(repo, task.id, task.work, b"", ref))


def _digest(task_id: str) -> str:
    return hashlib.sha256(task_id.encode(errors="replace")).hexdigest()[:6]
