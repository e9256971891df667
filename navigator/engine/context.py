"""What all the jobs of one run share."""

import asyncio
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any

from navigator.config.settings import Settings
from navigator.engine.branches import Branches
from navigator.engine.emitter import Events
from navigator.engine.interfaces import User
from navigator.engine.merge_queue import MergeQueue
from navigator.engine.services import Services
from navigator.engine.stop import StopReason
from navigator.store.queue.entry import Entry
from navigator.store.task import Task
from navigator.tasks.board import Board
from navigator.tasks.intake import QueueFile
from navigator.workspace.isolation import IsolationKind


@dataclass
class RunRequest:
    """What to work on: new goals, a file's tasks, or with neither the workspace's queue."""

    goals: list[Entry] = field(default_factory=list)
    file: QueueFile | None = None
    batch: bool = False
    queue_only: bool = False
    fail_fast: bool = False
    retry_failed: bool = False
    flags: dict[str, Any] = field(default_factory=dict)  # those that a later run needs to continue this one

    @property
    def whole_queue(self) -> bool:
        return not self.goals and not self.file


@dataclass
class Baseline:
    """What the run found in the project before any task started."""

    left_out_check: str | None = None  # the project's, if it was red and --allow-red is given
    green: set[str] = field(default_factory=set)  # the checks that passed then, or have since
    seconds: dict[str, float] = field(default_factory=dict)  # how long each of them took
    uncommitted: set[str] = field(default_factory=set)  # files that worktrees cannot see
    edited_in_place: set[str] = field(default_factory=set)  # tasks whose edits may be among those


@dataclass
class RunContext:
    request: RunRequest
    settings: Settings
    board: Board
    user: User | None
    events: Events
    services: Services
    isolation: IsolationKind

    def __post_init__(self) -> None:
        board, services, settings = self.board, self.services, self.settings
        self.layout, self.root = board.layout, board.layout.root
        self.baseline = Baseline()
        self.wake = asyncio.Event()  # makes the runner look for a task to start
        self.stop = StopReason()
        self.jobs = 1 if services.repo and self.isolation == "inplace" else settings.jobs
        self.slots = asyncio.Semaphore(self.jobs)
        self.in_place = asyncio.Lock()  # in one git checkout, two tasks' edits cannot be told apart
        self.branches = Branches(board, services.repo, settings)
        # By the branch's name, or None for the checked-out one. They share what they learn of the gates' times.
        self.merge_queues: dict[str | None, MergeQueue] = defaultdict(
            lambda: MergeQueue(self.jobs, self.baseline.seconds)
        )
        self.check_slots = asyncio.Semaphore(settings.check_jobs or 1)  # raised once checks are known not to collide
        self.prompts: dict[tuple[str, str], str] = {}  # by role and team: the same bytes let providers cache them
        self.refused: dict[str, Task] = {}  # for each obstacle in the tasks' surroundings, the first task that met it
