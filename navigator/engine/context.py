"""What all the jobs of one invocation share."""

import asyncio
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, Protocol

from experts.agent.loop import Equipment
from experts.agent.prompt import system_prompt
from experts.errors import BudgetReached, ModelUnavailable, UserError, explain
from experts.models.budget import Budget
from experts.models.registry import Models
from experts.permissions.access import Access
from experts.roles.role import Role
from experts.roles.rules import rules_for
from experts.roles.team import Team
from experts.sandbox.shell import CommandResult, Shell
from experts.text import clip
from navigator.config.settings import Settings
from navigator.config.trust import Trust
from navigator.engine.executor import Executor, LocalExecutor
from navigator.engine.interfaces import User
from navigator.memory.bank import Bank
from navigator.store.activity import Activity, Event
from navigator.store.task import Task
from navigator.tasks.board import Board
from navigator.workspace.git.repo import Repo
from navigator.workspace.inplace.tree import InPlace
from navigator.workspace.isolation import Isolation, IsolationKind

if TYPE_CHECKING:
    from experts.tools.mcp.tools import Connections
    from navigator.workspace.worktree.isolation import Worktrees

STOPPING = (ModelUnavailable, BudgetReached, UserError, OSError)  # these end the run, not just one task


class Listener(Protocol):
    """Whoever shows the run as it happens."""

    def show(self, event: Event) -> None: ...

    def stream(self, task_id: str, text: str) -> None:
        """A piece of a model's reply; empty while the next reply is awaited. It is not logged."""


@dataclass
class Stop:
    """Why no more tasks start."""

    exit_code: int
    reason: str


@dataclass
class Run:
    settings: Settings
    board: Board
    user: User | None
    listener: Listener
    isolation: IsolationKind = "inplace"
    queue_only: bool = False
    fail_fast: bool = False
    left_out_check: str | None = None  # the project's, if it was red from the start and --allow-red is given
    uncommitted: set[str] = field(default_factory=set)  # at the start of a run in worktrees
    edited_in_place: set[str] = field(default_factory=set)  # tasks whose edits may still be uncommitted
    mcp: "Connections | None" = None
    stop: Stop | None = None
    landing: asyncio.Lock = field(default_factory=asyncio.Lock)
    in_place: asyncio.Lock = field(default_factory=asyncio.Lock)  # snapshots cannot tell two tasks' edits apart
    wake: asyncio.Event = field(default_factory=asyncio.Event)

    def __post_init__(self) -> None:
        settings, self.layout, self.root = self.settings, self.board.layout, self.board.layout.root
        self.activity = Activity(self.layout.activity)
        self.trust = Trust(self.root)
        self.repo = Repo.find(self.root)
        self.bank = Bank(self.root, self.warn)
        self.budget = Budget(settings.max_tokens, settings.max_usd, settings.deadline)
        self.models = Models(settings, self.budget, self.notify, self._loading)
        self._loaded = ("", 0)
        self.shell = Shell(settings, self.user.approve if self.user else None)
        self._prompts: dict[tuple[str, str], str] = {}

    @cached_property
    def jobs(self) -> int:
        return 1 if self.repo and self.isolation == "inplace" else self.settings.jobs

    @cached_property
    def slots(self) -> asyncio.Semaphore:
        return asyncio.Semaphore(self.jobs)

    @cached_property
    def executor(self) -> Executor:
        if self.settings.temporal:
            from navigator.cluster.connect import cluster_executor

            return cluster_executor(self.settings, self.root, self.budget, self.notify)
        return LocalExecutor(Equipment(self.models, self.shell, self.bank.search, self.mcp.tools if self.mcp else None))

    def tell(
        self,
        event_type: str,
        task: Task | None = None,
        severity: Literal["info", "warning", "error"] = "info",
        **details: Any,
    ) -> None:
        who = {"task_id": task.id, "agent": task.role} if task else {}
        self.listener.show(self.activity.write(event_type, severity=severity, **who, **details))

    def notify(self, message: str) -> None:
        self.tell("NOTICE", message=message)

    def warn(self, message: str) -> None:
        self.tell("WARNING", severity="warning", message=message)

    def _loading(self, label: str, done: int, total: int | None) -> None:
        if (now := (label, 100 * done // total if total else 0)) != self._loaded:
            self._loaded = now
            self.tell("MODEL_LOADING", label=label, percent=now[1], size=total)

    def halt(self, exit_code: int, reason: str) -> None:
        """Start nothing more. Of several reasons, the one with the weightier exit code is kept."""
        order = (130, 143, 2, 5, 4, 1, 3)
        if self.stop is None or order.index(exit_code) < order.index(self.stop.exit_code):
            self.stop = Stop(exit_code, reason)
        self.wake.set()

    def halt_for(self, error: BaseException) -> None:
        if isinstance(error, ModelUnavailable | BudgetReached):
            self.halt(5 if isinstance(error, ModelUnavailable) else 4, str(error))
        else:
            self.halt(2, explain(error))

    def teammates(self, role: Role, team: Team) -> list[Role]:
        return [mate for mate in self.board.catalog.members(team) if mate.slug != role.slug]

    def prompt(self, role: Role, team: Team) -> str:
        """The same bytes for the whole run, which lets providers cache them."""
        if (key := (role.slug, team.name)) not in self._prompts:
            self._prompts[key] = system_prompt(role, self.teammates(role, team), rules_for(self.root, role))
        return self._prompts[key]

    def site(self, isolation: IsolationKind) -> Isolation:
        return self.worktrees if isolation == "worktree" else self._folder

    @cached_property
    def _folder(self) -> InPlace:
        routes = (task.entry.route for task in self.board.tasks.values() if task.entry.route and not task.finished)
        protect = dict.fromkeys([*(glob for route in routes for glob in route.protect), *self.settings.protect])
        return InPlace(self.root, self.repo, list(protect))

    @cached_property
    def worktrees(self) -> "Worktrees":
        from navigator.workspace.worktree.isolation import Worktrees

        if self.repo is None:
            raise UserError(f"Worktrees need git, and {self.root} is not in a repository. Run `git init` there.")
        set_up = self._set_up if self.settings.setup else None
        return Worktrees(self.root, self.repo, set_up, self.notify, self._confine)

    def own_access(self, folder: Path) -> Access:
        """For the user's commands that belong to no task."""
        role = Role(slug="rooroo-navigator", name="Navigator", prompt="", groups=("read", "edit", "command"))
        return Access(role=role, folder=folder, home=self.root, task_id=".run")

    async def _confine(self, argv: list[str], folder: Path) -> list[str] | None:
        return await self.shell.confined(argv, self.own_access(folder))

    async def _set_up(self, folder: Path) -> None:
        ran = await self.shell.run(self.settings.setup or "", self.own_access(folder), approved=True, network=True)
        if not ran.ok:
            raise UserError(
                f"The setup command `{self.settings.setup}` {failure(ran)} in a new worktree. "
                f"Fix `setup` in the config.\n{clip(ran.output, 2000)}"
            )

    async def close(self) -> None:
        for name in ("executor", "_folder", "worktrees"):
            if name in self.__dict__:  # only what this run has opened
                await self.__dict__[name].close()
        if self.mcp:
            await self.mcp.close()
        await self.models.close()


def failure(ran: CommandResult) -> str:
    return "timed out" if ran.timed_out else f"exited with {ran.exit_code}"
