"""Where experts and checks run: in this process, unless a cluster stands in."""

from collections.abc import Callable
from dataclasses import replace
from typing import Protocol

from experts import turn
from experts.acp.agents import Agents
from experts.agent.expert import Equipment, RunChecks
from experts.assignment import Assignment
from experts.envelope import Outcome
from experts.models.options import is_agent
from experts.permissions.access import Access
from experts.sandbox.shell import CommandResult, Surroundings
from experts.steps import Step
from navigator.tasks.messages import Inbox
from navigator.workspace.isolation import Checkout, WorkDir


def default_check_jobs(around: Surroundings, jobs: int) -> int:
    """Checks could collide on a port or a database. Only bubblewrap gives each its own network."""
    return jobs if around.own_ports and not around.network else 1


class Executor(Protocol):
    async def prepare(self) -> str:
        """Called once, first. Fails if no work could be done. Returns a phrase that names the model."""

    async def work(
        self,
        assignment: Assignment,
        tree: WorkDir,
        record: Callable[[Step], None],
        on_text: Callable[[str], None],
        run_check: RunChecks | None = None,
    ) -> Outcome:
        """When this returns, the expert's edits are in the tree and each of its steps has been recorded."""

    async def permits(self, command: str) -> bool:
        """Whether a check that the user has not approved may run."""

    async def check(
        self, command: str, access: Access, checkout: Checkout, approved: bool, again: bool = False
    ) -> CommandResult:
        """Run a check on the checkout, which is in `access.folder`. `again` asks for a second run on the same files."""

    def cancel(self, task_id: str) -> None:
        """The user has cancelled the task: stop whatever still runs for it elsewhere."""

    async def close(self) -> None: ...


class LocalExecutor:
    def __init__(self, equipment: Equipment, agents: Agents, messages_of: Callable[[str], list[str]]) -> None:
        """`messages_of` gives a task's own list, which grows as the user tells it more."""
        self._equipment, self._agents, self._messages_of = equipment, agents, messages_of

    async def prepare(self) -> str:
        self._agents.check()
        # litellm loads during `setup` or the opening check. Any earlier, it would slow the steps that start them.
        self._equipment.shell.on_command = self._equipment.models.warm
        return await self._equipment.models.prepare(confirm=False)

    async def work(
        self,
        assignment: Assignment,
        tree: WorkDir,
        record: Callable[[Step], None],
        on_text: Callable[[str], None],
        run_check: RunChecks | None = None,
    ) -> Outcome:
        access, equipment = assignment.access, replace(self._equipment, run_check=run_check)
        inbox = Inbox(self._messages_of(access.task_id), assignment.steps)
        model = self._equipment.models.name_for(access.role.slug, assignment.model)
        if is_agent(model):
            return await self._agents.work(model, assignment, equipment, record, on_text, inbox.take)
        return await turn.work(assignment, equipment, record, on_text, inbox.take)

    async def permits(self, command: str) -> bool:
        return await self._equipment.shell.permits(command)

    async def check(
        self, command: str, access: Access, checkout: Checkout, approved: bool, again: bool = False
    ) -> CommandResult:
        # The navigator runs only checks that are approved or permitted, and a role's limits do not bind them.
        return await self._equipment.shell.run(command, access, approved=True, read_tests=True)

    def cancel(self, task_id: str) -> None:
        """Its job's cancellation has already ended everything."""

    async def close(self) -> None:
        """The equipment belongs to the run."""
