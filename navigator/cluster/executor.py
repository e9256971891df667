"""The executor that runs experts and checks on workers. All state and all commits stay with the navigator."""

import asyncio
import os
import re
from collections.abc import Callable
from contextlib import suppress

from experts.agent.expert import RunChecks
from experts.assignment import Assignment
from experts.envelope import Outcome
from experts.errors import RunError, UserError
from experts.models.budget import Budget
from experts.permissions.access import Access
from experts.permissions.path_guard import PathGuard
from experts.sandbox.shell import CommandResult
from experts.secrets import mask
from experts.steps import Step, outcome_of
from navigator.cluster import artifacts
from navigator.cluster.budget_shares import BudgetShare, BudgetShares
from navigator.cluster.checkpoint import CheckJob, Checkpoint, Code, digest
from navigator.cluster.dispatcher import Dispatcher
from navigator.cluster.sync import LocalCopy, without_folders
from navigator.config.layout import Layout
from navigator.store import transcript
from navigator.store.task_store import Tasks
from navigator.workspace.git.repo import Repo, in_thread
from navigator.workspace.isolation import Checkout, WorkDir, task_folder
from navigator.workspace.worktree.pool import Pool
from navigator.workspace.worktree.tree import PrivateCopy

CLEANUP_SECONDS = 20  # how long a cancellation, or the end of a run, waits for the server and the remote


class ClusterExecutor:
    def __init__(self, repo: Repo, dispatcher: Dispatcher, budget: Budget, jobs: int) -> None:
        self._repo, self._dispatcher, self._budget, self._jobs = repo, dispatcher, budget, jobs
        self._shares = BudgetShares(budget)
        self._permits: dict[str, bool] = {}
        self._withdrawals: dict[str, asyncio.Task[Checkpoint | None]] = {}

    async def prepare(self) -> str:
        await self._dispatcher.open()
        await self._discard_unwanted()
        return f"each worker's own, through Temporal at {self._dispatcher.address}"

    async def work(
        self,
        assignment: Assignment,
        tree: WorkDir,
        record: Callable[[Step], None],
        on_text: Callable[[str], None],
        run_check: RunChecks | None = None,
    ) -> Outcome:
        if outcome := outcome_of(assignment.steps[-1]):
            return outcome
        task_id = assignment.access.task_id
        if not (isinstance(tree, PrivateCopy) and tree.is_stored_in(self._repo)):
            raise _started_elsewhere(task_id)
        local = LocalCopy(self._repo, assignment, tree, record, self._dispatcher.notify)
        name, examiners = _name(task_id, f"{assignment.purpose}-{local.attempt}"), _name(task_id, "examiner-")
        if assignment.purpose == "examiner":  # it works beside the task's other jobs
            await self._discard_others(name, examiners)
        else:
            await self._discard_others(name, _name(task_id, ""), sparing=examiners)
        parts = self._jobs
        while (outcome := outcome_of(local.steps[-1])) is None:
            steps = len(local.steps)
            async with self._shares.reserve(parts) as share:
                checkpoint = await self._attempt(name, task_id, local, share)
            self._dispatcher.forget(name)
            if checkpoint is None or checkpoint.fault is None:
                continue
            if checkpoint.fault.kind != "BudgetReached":
                raise checkpoint.fault.error()
            if share.is_all_of(checkpoint.allowance):
                raise self._budget.exhausted()
            if len(local.steps) == steps:  # the share was too small for even one call
                parts = max(1, parts // 2)
        return outcome

    async def permits(self, command: str) -> bool:
        if command not in self._permits:
            name = _name("", f"question-{os.urandom(4).hex()}")
            question = Checkpoint(job=CheckJob(command=command))
            _, answer = await self._run_check_job(name, "A question about a check", question)
            self._permits[command] = bool(answer.permitted)
        return self._permits[command]

    async def check(
        self, command: str, access: Access, checkout: Checkout, approved: bool, again: bool = False
    ) -> CommandResult:
        if not checkout.folder.is_relative_to(Pool.of_worktrees(self._repo).folder):
            raise _started_elsewhere(access.task_id)
        code = await in_thread(Code.of, self._repo, checkout)
        record = task_folder(self._repo.root, access.task_id) / transcript.NAME
        is_for_a_task = record.exists()
        # A new report gets a new run, even on old code. No later run reuses a check that belongs to no task.
        version: object = record.stat().st_size if is_for_a_task and not again else os.urandom(8)
        await in_thread(_refuse_checkout_paths, self._repo, command, code.tree)
        name = _name(access.task_id, f"check-{digest(command, approved, code.tree, version)}")
        await self._discard_others(name, _name(access.task_id, "check-"))  # its review may still be running
        guard = PathGuard(access)
        sent = await in_thread(artifacts.gather, guard, command)
        job = CheckJob(command=command, access=without_folders(access), approved=approved)
        about = f"The check of {access.task_id}" if is_for_a_task else "The project's check"
        question = Checkpoint(job=job, code=code, sent=sent, artifacts=sent)
        try:
            checkpoint, answer = await self._run_check_job(name, about, question)
        except asyncio.CancelledError:  # nobody wants the result, so free the worker
            self._start_withdrawal(name)
            raise
        if answer.ran is None:
            raise RunError(
                f"The command policy of the worker {checkpoint.worker} does not let it run the check `{command}`. "
                "Give every worker the same --commands, and one that allows it."
            )
        if is_for_a_task:  # long output is kept in the task's folder
            await in_thread(artifacts.apply_changes, guard, checkpoint.sent, checkpoint.artifacts)
        return answer.ran

    def cancel(self, task_id: str) -> None:
        for name in self._jobs_under(_name(task_id, "")):
            self._start_withdrawal(name)

    async def close(self) -> None:
        if not self._dispatcher.is_open:
            return
        try:
            async with asyncio.timeout(CLEANUP_SECONDS):
                await asyncio.gather(*self._withdrawals.values())
                await self._discard_unwanted()
                await self._dispatcher.delete_finished()
        except (UserError, TimeoutError):
            self._dispatcher.notify("Some refs under refs/rooroo/ could not be deleted. The next run deletes them.")
        else:
            if count := sum(1 for checkpoint in self._dispatcher.jobs.values() if checkpoint and not checkpoint.ended):
                self._dispatcher.notify(f"{count} task(s) stay with the workers. Run the same command to reattach.")

    async def _attempt(self, name: str, task_id: str, local: LocalCopy, share: BudgetShare) -> Checkpoint | None:
        """Run the attempt until it ends or its share is used up. None if it had ended under an earlier run."""

        async def apply(latest: Checkpoint) -> None:
            share.record(latest)
            await local.apply(latest)

        checkpoint = await self._dispatcher.find(name)
        if checkpoint and not (local.is_continued_by(checkpoint) and share.covers(checkpoint.allowance)):
            checkpoint = await self._dispatcher.withdraw(name)
        if checkpoint:
            await local.apply(checkpoint)
        if outcome_of(local.steps[-1]):
            return None
        try:
            if checkpoint and not checkpoint.ended:
                share.record(checkpoint)
            else:
                checkpoint = await local.pack(share.allowance)
                share.record(checkpoint)
                await self._dispatcher.send(name, checkpoint, self._budget.seconds_left)
            checkpoint = await self._dispatcher.follow(name, task_id, apply)
            await apply(checkpoint)
        except asyncio.CancelledError:
            if local.is_review:  # the merge queue may no longer want it
                self._start_withdrawal(name)
            # Keep a withdrawn job's steps and free the rest of its share. Any other job runs on.
            if name in self._withdrawals and (last := await asyncio.shield(self._withdrawals[name])):
                await apply(last)
            raise
        return checkpoint

    async def _run_check_job(self, name: str, about: str, question: Checkpoint) -> tuple[Checkpoint, CheckJob]:
        checkpoint = await self._dispatcher.find(name)
        while True:
            if checkpoint and isinstance(checkpoint.job, CheckJob) and checkpoint.job.permitted is not None:
                self._dispatcher.forget(name)
                return checkpoint, checkpoint.job
            if checkpoint is None or checkpoint.ended:
                await self._dispatcher.send(name, question, None)
            checkpoint = await self._dispatcher.follow(name, about)
            if checkpoint.fault:
                self._dispatcher.forget(name)
                raise checkpoint.fault.error()

    async def _discard_others(self, name: str, prefix: str, sparing: str | None = None) -> None:
        """Before a task's next job, discard those that a crash or a cancellation has left."""
        for other in self._jobs_under(prefix):
            if sparing and other.startswith(sparing):
                continue
            if other in self._withdrawals:
                await asyncio.shield(self._withdrawals[other])
                del self._withdrawals[other]
            if other != name:
                await self._discard(other)

    def _start_withdrawal(self, name: str) -> None:
        if name in self._dispatcher.jobs and name not in self._withdrawals:
            self._withdrawals[name] = asyncio.create_task(self._withdraw(name))

    async def _withdraw(self, name: str) -> Checkpoint | None:
        with suppress(UserError, TimeoutError):
            async with asyncio.timeout(CLEANUP_SECONDS):
                return await self._dispatcher.withdraw(name)
        self._dispatcher.notify("A cancelled job could not be withdrawn from its worker yet. Its result is not used.")
        return None

    async def _discard(self, name: str) -> None:
        await self._dispatcher.withdraw(name)
        self._dispatcher.forget(name)

    async def _discard_unwanted(self) -> None:
        """Discard the jobs of all tasks that are neither pending nor running."""
        if not self._dispatcher.jobs:
            return
        tasks = await in_thread(Tasks(Layout(self._repo.root)).load_all)
        wanted = tuple(_name(task.id, "") for task in tasks if task.status in ("pending", "running"))
        unwanted = [name for name in self._dispatcher.jobs if not name.startswith(wanted)]
        await asyncio.gather(*map(self._discard, unwanted))
        if self._budget.seconds_left == 0:  # the next run continues from their checkpoints
            await asyncio.gather(*map(self._dispatcher.withdraw, self._dispatcher.jobs))

    def _jobs_under(self, prefix: str) -> list[str]:
        return [name for name in self._dispatcher.jobs if name.startswith(prefix)]


def _name(task_id: str, what: str) -> str:
    """A name that is a valid ref on any file system, and still readable in Temporal's lists."""
    return f"{re.sub(r'[^a-z0-9]+', '_', mask(task_id).lower())[-40:]}-{digest(task_id)}-{what}"


def _refuse_checkout_paths(repo: Repo, command: str, tree: str) -> None:
    """A worker does not know where the checkout is, and on the same machine it could run the code there."""
    pattern = rf"""(?<![\w./}}-]){re.escape(str(repo.top))}(?![\w.-])([^\s;&|<>()'":]*)"""
    for rest in re.findall(pattern, command):
        if repo.git.succeeds("cat-file", "-e", f"{tree}:{rest.strip('/')}"):
            raise UserError(
                f"The check `{command}` would run your checkout's code and not the task's: it names {repo.top}{rest}. "
                "Use a path relative to the workspace."
            )


def _started_elsewhere(task_id: str) -> UserError:
    return UserError(
        f"{task_id} was started on your folder, so it cannot move to a worker. Finish it without --temporal."
    )
