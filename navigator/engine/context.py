"""What all the jobs of one run share."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from navigator.config.settings import Settings
from navigator.engine.branches import Branches
from navigator.engine.merge_queue import MergeQueue
from navigator.engine.prompts import Prompts
from navigator.engine.services import Approve, Services
from navigator.engine.standing import Standing
from navigator.engine.stop import StopReason
from navigator.store.queue.entry import Entry
from navigator.store.task import Task
from navigator.tasks.board import Board
from navigator.tasks.check_results import CheckResults, CheckRun
from navigator.tasks.commands import Terms
from navigator.tasks.held import held_under
from navigator.tasks.intake import QueueFile
from navigator.tasks.proof import results
from navigator.workspace.isolation import IsolationKind, Owner


@dataclass
class RunRequest:
    """What to work on: new goals, a file's tasks, or with neither the workspace's queue."""

    goals: list[Entry] = field(default_factory=list)
    file: QueueFile | None = None
    batch: bool = False
    attended: bool = False  # a terminal puts its questions to the user
    terminal: Approve | None = None  # asks there about a command that belongs to no task
    serves: bool = False  # it is one of many, and the user can answer at any time
    queue_only: bool = False
    fail_fast: bool = False
    retry_failed: bool = False
    flags: dict[str, Any] = field(default_factory=dict)  # those that a later run needs to continue this one

    @property
    def asks(self) -> bool:
        return self.attended or self.serves

    @property
    def whole_queue(self) -> bool:
        return not self.goals and not self.file


@dataclass
class Baseline:
    """What the run found in the project before any task started."""

    default_check: str | None = None  # the project's own, for the tasks that were given none
    is_red_tolerated: bool = False  # that check alone, as if by --allow-red
    opened: dict[str, CheckRun] = field(default_factory=dict)  # the first result of the project's check
    green: set[str] = field(default_factory=set)  # the checks that passed then, or have since
    seconds: dict[str, float] = field(default_factory=dict)  # how long each of them took
    uncommitted: set[str] = field(default_factory=set)  # the user's files that new tasks do not get
    edited_folder: set[str] = field(default_factory=set)  # tasks whose edits may be among those


@dataclass
class RunContext:
    request: RunRequest
    settings: Settings
    board: Board
    standing: Standing
    services: Services
    isolation: IsolationKind

    def __post_init__(self) -> None:
        board, services, settings = self.board, self.services, self.settings
        self.layout, self.root, self.events = board.layout, board.layout.root, board.events
        self._terms = Terms(asks=self.request.asks, yes=settings.yes, queue_only=self.request.queue_only)
        self.baseline = Baseline()
        self.results = CheckResults()
        self.wake = asyncio.Event()  # makes the runner look for a task to start
        self.stop = StopReason()
        self.folders = services.isolations.of(self.isolation)  # for the tasks that start in this run
        self.jobs = min(settings.jobs, self.folders.most_jobs or settings.jobs)
        self.slots = asyncio.Semaphore(self.jobs)
        self.held = {task.id: task for task in board.tasks.values() if task.is_held}
        self.branches = Branches(board, services.repo, settings)
        # By the branch's name, or None for the checked-out one. They share what they learn of the gates' times.
        self.merge_queues: dict[str | None, MergeQueue] = defaultdict(
            lambda: MergeQueue(self.jobs, self.baseline.seconds)
        )
        self.check_slots = asyncio.Semaphore(settings.check_jobs or 1)  # raised once checks are known not to collide
        self.prompts = Prompts(self.root, settings, services.models, self.events)
        self.refused: dict[str, Task] = {}  # for each obstacle in the tasks' surroundings, the first task that met it

    def allows_red(self, command: str | None) -> bool:
        return self.settings.allow_red or (self.baseline.is_red_tolerated and command == self.baseline.default_check)

    def tolerates(self, command: str, ran: CheckRun) -> bool:
        """With --allow-red: whether a red check is no worse than at the start, as far as its results can be read."""
        start = self.baseline.opened.get(command)
        if not (self.allows_red(command) and start and start.fault):
            return False
        return not start.failures or (bool(ran.failures) and results.fails_only(ran.tests, start.failures))

    def terms(self, task: Task) -> Terms:
        return self.standing.guests.get(task.plan_id, self._terms)

    def held_under(self, task: Task) -> list[Task]:
        return held_under(self.board, task, self.held.values())

    async def update_held(self, tasks: Iterable[Task]) -> None:
        """Record which of them have reached the branch."""
        for task in tasks:
            if task.work:
                await self.services.isolations.find_landed(Owner(task.id, task.work, partial(self._save, task)))
            if not task.is_held:
                self.held.pop(task.id, None)

    def _save(self, task: Task) -> None:
        self.board.store.save(task)
