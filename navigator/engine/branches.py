"""Chooses the branch that each task lands on, and the other branches that it needs."""

import asyncio
import hashlib
import re
from contextlib import suppress

from experts.errors import UserError
from experts.text import quoted
from navigator.config.settings import Settings
from navigator.engine.bases import Bases
from navigator.store.ids import short
from navigator.store.task import Task
from navigator.tasks.board import Board
from navigator.workspace.git import commits, history, objects
from navigator.workspace.git.destination import NamedBranch, require_usable
from navigator.workspace.git.repo import Head, Repo, in_thread
from navigator.workspace.isolation import HEADS, Branch, CannotLand, Work

ID = "{id}"
DEFAULT_PATTERN = f"rooroo/{ID}"


class Branches:
    def __init__(self, board: Board, repo: Repo | None, settings: Settings) -> None:
        self._board, self._repo, self._given = board, repo, settings.branch
        self.default = settings.branch or (DEFAULT_PATTERN if settings.pr else None)
        self.shared = self._given if self._given and ID not in self._given else None  # one branch for the whole run
        self._start: str | None = None  # None if no task of this run can have a branch
        if self.default:
            if repo is None:
                raise UserError(f"--branch and --pr need git. Run `git init` in {board.layout.root}.")
            require_usable(repo, self.default)  # git allows braces in a name
            if unknown := re.search(r"\{(?!id\})\w*\}", self.default):
                raise UserError(f"The branch {self.default} has {unknown[0]}, but only {ID} is filled in. Write {ID}.")
        if repo and (self.default or any(task.branch for task in board.tasks.values())):
            head = repo.head()
            self._start = head.commit if head.ref == "HEAD" else head.ref
        self._bases = Bases(repo, self._start) if repo and self._start else None
        self._renewing = asyncio.Lock()
        if repo and self._start and self.shared:  # now, so that the opening check sees today's code
            with suppress(CannotLand):  # its first task meets the same obstacle, and waits
                _renew(repo, self.shared, self._starts_of(self.shared))

    async def assign(self, task: Task) -> None:
        """Record the task's branch, if it gets one. Raises CannotLand if that lacks work which the task depends on.

        Unlanded work keeps its branch unless the run names another.
        """
        repo, board, work, recorded = self._repo, self._board, task.work, task.branch
        if not repo or (work and (work.landed or work.commit)):
            return
        if recorded and self._given in (None, recorded.pattern):
            return
        needed, branch = _needed(board, task), None
        if self._start and not (work and work.goes_to_folder):
            plan = [other for other in board.plan(task.plan_id) if other is not task]
            branch = await in_thread(self._choose, task, plan, board.among(reversed(task.after)), needed)
        if needed:
            await in_thread(_require, repo, needed, branch)
        if branch:
            if starts := self._starts_of(branch.name):
                async with self._renewing:
                    branch.builds_on += await in_thread(_renew, repo, branch.name, starts)
            task.work = work or Work(isolation="worktree")
            task.work.branch = branch

    def _starts_of(self, name: str) -> set[str]:
        """Where the work that has landed on a branch started from."""
        landed = (task.branch for task in self._board.tasks.values() if task.landed_commit)
        return {branch.start for branch in landed if branch and branch.name == name}

    def _choose(self, task: Task, plan: list[Task], revised: list[Task], needed: list[Task]) -> Branch | None:
        repo, start, bases = self._repo, self._start, self._bases
        assert repo and start and bases
        unmerged = [other.branch for other in bases.unmerged(needed) if other.branch]
        earlier = [other.branch for other in plan if other.branch]
        earlier += [other.branch for other in revised if other.branch and repo.resolve(other.branch.ref)]
        inherited = next((one for one in earlier if self._given in (None, one.pattern)), None)
        # A run without the flag must not build on a checkout that lacks the work it depends on.
        pattern = self._given or next((theirs.pattern for theirs in unmerged), self.default)
        if inherited:
            branch = inherited.model_copy(update={"builds_on": [], "joined": False})
        elif pattern:
            name = branch_name(pattern, task.plan_id)
            if pattern == ID and (name == "HEAD" or repo.resolve(HEADS + name)):  # a task may be called "main"
                name += f"-{_digest(task.plan_id)}"
            branch = Branch(name=name, pattern=pattern, start=start)
        else:
            return None
        branch.builds_on = bases.of(branch, needed)
        return branch


def _renew(repo: Repo, name: str, starts: set[str]) -> list[str]:
    """If all of a branch has been merged or squashed into where it started, move it on to today's code there.

    Returns the remote's copy of the branch if somebody else has added to it, since new work must build on that.
    """
    ref, remote = HEADS + name, history.push_remote(repo)
    tip = repo.resolve(ref)
    if not (tip and starts) or history.is_trunk(repo, name, remote):
        return []
    pushed = history.remote_copy(repo, ref, remote)
    for start in sorted(starts - {ref}):
        upstream = history.remote_copy(
            repo, start, repo.config.get(f"branch.{start.removeprefix(HEADS)}.remote", remote)
        )
        moved = (
            one for one in map(repo.resolve, filter(None, [start, upstream])) if one and not repo.contains(one, tip)
        )
        if today := next((one for one in moved if history.is_merged(repo, tip, one)), None):
            if pushed and not repo.contains(pushed, today) and not repo.contains(tip, today):
                # The old commits stay as a parent, or the next push would have to be forced.
                today = commits.make_signed(repo, repo.tree_of(today), [today, tip], f"Start {name} again")
            NamedBranch(repo, name).advance(Head(ref, tip), today, objects.edits(repo.git, tip, today))
            break
    return (
        [pushed]
        if pushed and not repo.contains(pushed, ref) and _shares_work(repo, tip, pushed, starts - {ref})
        else []
    )


def _shares_work(repo: Repo, tip: str, pushed: str, starts: set[str]) -> bool:
    """False for somebody else's branch that only has the same name."""
    return any(repo.contains(commit, pushed) for commit in history.messages(repo, tip, starts))


def _require(repo: Repo, needed: list[Task], branch: Branch | None) -> None:
    """Work that landed on whatever was checked out has no branch to merge, so it must be there already."""
    sources = [branch.ref, *branch.builds_on] if branch else ["HEAD"]
    if branch and not repo.resolve(branch.ref) and not branch.builds_on:
        sources = [branch.start]
    for other in needed:
        commit = other.landed_commit
        if other.branch or not commit or any(holds(repo, source, other) for source in sources):
            continue
        if repo.resolve(commit):  # in another clone, nothing can be told from it
            holders = repo.git.line("for-each-ref", "--format=%(refname:short)", "--contains", commit, HEADS).split()
            advice = f"`git switch {quoted(holders[0])}`" if holders else f"`git cherry-pick {commit[:12]}`"
            where = branch.name if branch else repo.head().name
            raise CannotLand(f"It depends on {other.id}, whose work is not on {where}. Run {advice}, then run again.")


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
    ids += _revisions(board, ids)
    earlier = board.family(ids, with_dependencies_of=lambda other: other.status == "done" and not has_commit(other))
    found = [other for other in earlier if other.status == "done" and has_commit(other)]
    last: dict[str, Task] = {}
    for other in sorted(found, key=lambda other: -other.end_time):
        last.setdefault(other.branch.name if other.branch else "", other)
    return list(last.values())


def _revisions(board: Board, ids: list[str]) -> list[str]:
    """The tasks that revised these, or anything that these depend on."""
    revisions = [task for task in board.tasks.values() if task.after and task.plan_id == task.id] if ids else []
    if not revisions:  # the usual case, which must not cost a walk through a long chain
        return []
    earlier = {other.id for other in board.family(ids, with_dependencies_of=lambda other: True)}
    return [task.id for task in revisions if earlier.intersection(task.after)]


def holds(repo: Repo, ref: str, task: Task) -> bool:
    return task.work is not None and commits.is_in(repo, task.id, task.work, ref)


def _digest(task_id: str) -> str:
    return hashlib.sha256(task_id.encode(errors="replace")).hexdigest()[:6]
