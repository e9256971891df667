"""Runs one job on a worker, and pushes a checkpoint before each model call, command and MCP call."""

import logging
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from experts import turn
from experts.agent.expert import Equipment
from experts.assignment import Assignment
from experts.envelope import Envelope
from experts.errors import BudgetReached, Mistake, ModelUnavailable, RequestRejected, UserError
from experts.models.protocol import Json
from experts.permissions.access import Access, CommandPolicy
from experts.permissions.path_guard import PathGuard
from experts.sandbox.shell import CommandResult, Shell
from experts.secrets import mask
from experts.steps import Step, outcome_of
from experts.text import some_of
from experts.tools.tool import Result, StopWork, Tool
from navigator.cluster import artifacts
from navigator.cluster.checkpoint import CheckJob, Checkpoint, Code, Fault
from navigator.cluster.git_remote import SharedRemote
from navigator.cluster.retry import RetryUnreachable, Unreachable
from navigator.cluster.sync import without_secrets
from navigator.cluster.worker.budget import AttemptBudget, SharedModels
from navigator.cluster.worker.clone import Clone, WorkerSlot
from navigator.cluster.workflow import JobRef
from navigator.config.settings import Settings
from navigator.engine.protection import Watch
from navigator.engine.setup import Setup
from navigator.memory.bank import Bank
from navigator.store.debug_log import bind_task
from navigator.workspace.git import commits, objects, redaction
from navigator.workspace.git.repo import in_thread

log = logging.getLogger(__name__)

_FAULTS = (UserError, ModelUnavailable, RequestRejected, BudgetReached)


class RefMoved(StopWork):
    """The job's ref has moved: another worker has it, or the navigator has withdrawn it."""


class RefMissing(Exception):
    """The job's ref is not on this worker's remote."""


@dataclass(frozen=True)
class WorkerContext:
    """What all the jobs of one worker share."""

    name: str
    clone: Clone
    remote: SharedRemote
    retry: RetryUnreachable
    models: SharedModels
    settings: Settings
    shell: Shell  # for checks
    mcp_tools: Callable[[str], Awaitable[list[Tool]]]
    notify: Callable[[str], None]


class WorkerAttempt:
    def __init__(self, worker: WorkerContext, job_ref: JobRef, number: int) -> None:
        self._worker, self._job_ref, self._number = worker, job_ref, number
        self._pushed: Checkpoint | None = None  # what the remote has
        self._changes: dict[str, Any] = {"worker_number": number, "worker": worker.name}  # for the next push

    @property
    def commit(self) -> str:
        return self._pushed.commit if self._pushed else ""

    async def run(self) -> str:
        checkpoint = await self._take_over()
        if checkpoint.ended:
            return checkpoint.commit
        if checkpoint.job.access:
            bind_task(checkpoint.job.access.task_id)
        try:
            if isinstance(checkpoint.job, CheckJob):
                await self._check(checkpoint.job, checkpoint)
            else:
                await self._work(checkpoint.job, checkpoint)
        except Unreachable:
            raise
        except _FAULTS as error:
            log.info("job stopped", exc_info=True)
            kind = next(kind for kind in _FAULTS if isinstance(error, kind))
            message = mask(f"On the worker {self._worker.name}: {error}")
            self._changes["fault"] = Fault.model_validate({"kind": kind.__name__, "message": message})
        await self._push(ended=True)
        return self.commit

    async def _take_over(self) -> Checkpoint:
        """Fetch the job. A later worker also pushes at once, so that the one before it cannot push again."""
        worker, remote, ref = self._worker, self._worker.remote, self._job_ref.ref
        while True:
            is_first = self._number == 1
            commit = self._job_ref.commit if is_first else (await worker.retry(remote.refs, ref)).get(ref)
            if not commit or not await worker.retry(remote.fetch, ref):
                raise RefMissing(f"{worker.name} finds no {ref} on {remote.shown}. Give it the navigator's --remote.")
            checkpoint = self._pushed = await in_thread(Checkpoint.load, worker.clone.git, commit)
            if checkpoint.dispatch != self._job_ref.dispatch or checkpoint.worker_number > self._number:
                raise RefMoved
            if is_first or checkpoint.ended:
                return checkpoint
            with suppress(RefMoved):  # the previous worker pushed first, so try again
                await self._push()
                return checkpoint

    async def _push(self, **more: object) -> None:
        worker, old = self._worker, self._pushed
        assert old
        new = await in_thread(old.model_copy(update=self._changes | more).store, worker.clone.git, old)
        if await worker.retry(worker.remote.move, {self._job_ref.ref: (old.commit, new.commit)}):
            raise RefMoved
        self._pushed = new

    async def _check(self, check: CheckJob, checkpoint: Checkpoint) -> None:
        shell = self._worker.shell
        permitted = (check.approved and shell.policy.commands != "deny") or await shell.permits(check.command)
        ran: CommandResult | None = None
        if permitted and check.access and checkpoint.code:
            self._worker.notify(f"[{check.access.task_id}] checking: {check.command}")
            async with self._worker.clone.borrow(checkpoint.code) as slot:
                guard = await _write_artifacts(slot, check.access, checkpoint)
                try:
                    ran = await self._before_check(slot, checkpoint.code, check.command, guard.access)
                    watch = Watch(guard.access)
                    ran = ran or await shell.run(check.command, guard.access, approved=True, read_tests=True)
                    if tampered := watch.changed():
                        ran = CommandResult(1, f"{ran.output}\nIt changed the protected {some_of(tampered)} as it ran.")
                except Mistake as mistake:
                    raise UserError(f"The check cannot run. {mistake}") from None
                self._changes["artifacts"] = await in_thread(artifacts.gather_on_worker, guard, checkpoint.artifacts)
        self._changes["job"] = check.model_copy(update={"permitted": permitted, "ran": ran})

    async def _before_check(self, slot: WorkerSlot, code: Code, command: str, access: Access) -> CommandResult | None:
        setup = Setup(self._worker.shell, self._worker.settings.setup, slot.workspace)
        if code.landed and self._worker.settings.setup:
            # Setup gets the network for the manifests of HEAD, so HEAD must not be unlanded work while it runs.
            await in_thread(slot.set_head, code.landed, code.landed)
        failed = await setup.before_check(command, access)
        is_changed = code.tree != await in_thread(slot.repo.tree_of, code.base)
        commit = (
            await in_thread(commits.make, slot.repo, code.tree, [code.base], access.task_id) if is_changed else None
        )
        await in_thread(slot.set_head, commit or code.base, None, code.ref)
        return failed

    async def _work(self, assignment: Assignment, checkpoint: Checkpoint) -> None:
        code, worker = checkpoint.code, self._worker
        assert code
        steps, is_dirty = list(assignment.steps), False
        worker.notify(f"[{assignment.access.task_id}] {assignment.access.role.slug} starts")

        def record(step: Step) -> None:
            nonlocal is_dirty
            steps.append(without_secrets(step))
            if step.kind == "result" and step.edited:
                is_dirty = True
            if step.kind == "call" and step.effect == "edit":
                with suppress(Mistake):
                    _note(slot, guard, step.path)

        async def collect_changes(read_tree: Callable[[], str]) -> None:
            nonlocal is_dirty
            if is_dirty:
                tree = await in_thread(lambda: redaction.masked_tree(slot.git, code.base, read_tree()))
                self._changes["code"] = code.model_copy(update={"tree": tree})
                self._changes["artifacts"] = await in_thread(artifacts.gather_on_worker, guard, checkpoint.artifacts)
            self._changes["job"] = assignment.model_copy(update={"steps": list(steps)})
            self._changes["allowance"] = budget.allowance
            is_dirty = False

        async def push() -> None:
            await collect_changes(slot.peek)
            await self._push()

        async with worker.clone.borrow(code) as slot:
            guard = await _write_artifacts(slot, assignment.access, checkpoint)
            budget = AttemptBudget(checkpoint.allowance, push)
            equipment = Equipment(
                await worker.models.charged_to(budget),
                _CheckpointingShell(worker.settings, push),
                Bank(guard.home, worker.notify).search,
                partial(_checkpointing_tools, worker.mcp_tools, push),
            )
            try:
                await turn.work(assignment.model_copy(update={"access": guard.access}), equipment, record)
            finally:
                is_dirty = True
                outcome = outcome_of(steps[-1])
                named = outcome.output_artifact_paths if isinstance(outcome, Envelope) else []
                await collect_changes(partial(slot.capture, named))


class _CheckpointingShell(Shell):
    """Pushes the call before its command starts, so that a worker that takes over does not run it again."""

    def __init__(self, policy: CommandPolicy, push: Callable[[], Awaitable[None]]) -> None:
        super().__init__(policy)
        self._push = push

    async def run(self, command: str, access: Access, **options: Any) -> CommandResult:
        await self._push()
        if not (await self.abilities()).mounts:  # lending then moves files in the copy, which a push must not see
            options.pop("session", None)
        return await super().run(command, access, **options)


async def _checkpointing_tools(
    offer: Callable[[str], Awaitable[list[Tool]]], push: Callable[[], Awaitable[None]], task_id: str
) -> list[Tool]:
    async def run(tool: Tool, arguments: Json) -> Result:
        await push()
        return await tool.run(arguments)

    return [replace(tool, run=partial(run, tool)) for tool in await offer(task_id)]


async def _write_artifacts(slot: WorkerSlot, access: Access, checkpoint: Checkpoint) -> PathGuard:
    guard = PathGuard(access.model_copy(update={"folder": slot.folder, "home": slot.workspace}))
    await in_thread(artifacts.write_out, guard, checkpoint.artifacts)
    return guard


def _note(slot: WorkerSlot, guard: PathGuard, path: str) -> None:
    """Count a file that a file tool writes as work, even if git ignores it."""
    if (file := guard.writable(path)).is_relative_to(slot.top):
        name = file.relative_to(slot.top).as_posix()
        if not objects.below(name, slot.submodules()):
            slot.note(name)
