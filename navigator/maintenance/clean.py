"""Removes what a workspace no longer needs. States, briefings, artifacts and patches always stay."""

import time
from contextlib import nullcontext, suppress
from dataclasses import dataclass, field
from pathlib import Path

from navigator.config.settings import Settings
from navigator.memory.bank import Bank
from navigator.store.lock import EngineRunning, sole_engine
from navigator.store.task import Task
from navigator.tasks.applying import Workspace
from navigator.tasks.board import Board
from navigator.tasks.commands import Clean
from navigator.tasks.sending import send
from navigator.workspace import leftovers
from navigator.workspace.git.repo import in_thread
from navigator.workspace.isolation import WORK_PATCH


@dataclass
class Cleaned:
    transcripts: list[str] = field(default_factory=list)  # the ids of their tasks
    size: int = 0  # bytes
    too_young: int = 0
    notes: list[str] = field(default_factory=list)  # about worktrees


async def clean(board: Board, bank: Bank, age: float, dry_run: bool) -> Cleaned:
    """Only tasks that ended at least `age` seconds ago lose their transcripts. A running engine keeps its copies."""
    layout, cleaned = board.layout, Cleaned()
    # Worktrees go first: unlanded work is saved from them, and its task then keeps its transcript.
    with suppress(EngineRunning), sole_engine(layout) if layout.folder.is_dir() else nullcontext():
        cleaned.notes = await in_thread(_copies_left if dry_run else leftovers.remove_all, layout.root)
    needed = _needed(board.load())
    for task in board.tasks.values():
        files = [] if task.id in needed else board.store.records(task.id)
        if files and time.time() - (task.ended_at or time.time()) < age:
            cleaned.too_young += 1
        elif files:
            cleaned.transcripts.append(task.id)
            cleaned.size += sum(path.lstat().st_size for path in files)
    if cleaned.transcripts and not dry_run:
        await send(
            layout, lambda: Workspace(board.load(), bank, Settings.model_construct()), Clean(ids=cleaned.transcripts)
        )
    return cleaned


def _needed(board: Board) -> set[str]:
    """The tasks with something left to do, all of their plans, and what they build on."""
    open_tasks = [task for task in board.tasks.values() if _is_open(board, task)]
    plans = {task.plan_id for task in open_tasks}
    built_on = board.family(other for task in open_tasks for other in task.entry.dependencies)
    return {task.id for task in board.tasks.values() if task.plan_id in plans} | {task.id for task in built_on}


def _is_open(board: Board, task: Task) -> bool:
    has_unlanded_work = (board.store.folder(task.id) / WORK_PATCH).exists()
    return not task.finished or bool(task.pending_entries or task.pending_notes) or has_unlanded_work


def _copies_left(root: Path) -> list[str]:
    return [f"Would remove the copy {copy}, saving any unlanded work first." for copy in leftovers.copies(root)]
