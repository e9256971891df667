"""All that a gate may have done: checks on a task's work or on parts of it, hooks, and a second model's turn."""

import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import AbstractContextManager, asynccontextmanager, nullcontext
from dataclasses import dataclass, replace
from typing import Protocol

from experts.envelope import Envelope
from experts.permissions.access import Access
from experts.permissions.path_guard import BANK, STATE
from experts.sandbox.shell import CommandResult
from experts.steps import Step
from navigator.engine.context import RunContext
from navigator.engine.verify.execution import execute
from navigator.store.exam import Test
from navigator.store.task import Ran, Task
from navigator.store.transcript import ran_commands
from navigator.tasks import events
from navigator.tasks.check_results import CheckRun
from navigator.tasks.proof import results
from navigator.workspace.git import files
from navigator.workspace.git.files import Version
from navigator.workspace.isolation import Checkout, Files, HookResult, WorkDir

_MOST_KEPT = 24  # results, for each task
# Has the team's reviewer work on a briefing. A turn that was cut short under the same key goes on.
AskReviewer = Callable[[str, Callable[[], Awaitable[str]]], Awaitable[Envelope]]


class Examining(Protocol):
    """A task's examiner and judge."""

    def watch(self, step: Step) -> None: ...

    async def tests(self) -> tuple[list[Test], dict[str, Version], str]: ...

    async def ask_judge(self, test: Test) -> Envelope: ...

    def save(self) -> None: ...

    async def close(self) -> None: ...


@dataclass
class CheckRunner:
    """It keeps each result by the tree's id in `run.results`, and in `task.attempt.results` to outlast a crash."""

    run: RunContext
    task: Task
    steps: list[Step]
    work: WorkDir
    access: Access
    ask_reviewer: AskReviewer
    busy: Callable[[str], AbstractContextManager[object]] = nullcontext  # around each slow step
    message: str = ""  # of the commit that checks see
    examiner: Examining | None = None

    async def tree_id(self, only: Collection[str]) -> str:
        return await self.work.tree_id(only)

    async def known(self, command: str, only: Collection[str] | None = None) -> CheckRun | None:
        """Its result on that tree, unless the expert has since done anything that could matter."""
        ran = self.run.results.get(tree := await self.work.tree_id(only), command)
        if ran and (only is not None or self._is_fresh(command, ran)):
            return ran
        saved = self.task.attempt.results.get(f"{tree} {command}")
        if ran or not (saved and saved.check.passed and saved.check.tests is None):
            return None
        since = self.steps[saved.at :]
        if _edited_artifacts(since) or ran_commands(since):
            return None
        return CheckRun(CommandResult(0, saved.check.output), None, flaky=saved.check.flaky, is_whole=True)

    async def check(self, command: str) -> CheckRun:
        """Run it on all the work, and judge that by the rules for a task."""
        ran, task = await self._on_tree(command, None, ""), self.task
        assert ran
        if command != task.project_check or command == task.entry.verify:
            return replace(ran, fault="ran no test") if not ran.fault and results.ran_no_test(ran.tests) else ran
        if ran.fault and self.run.tolerates(command, ran):
            base = await self.compare(command, [], "without its changes")
            # What has passed since the start must stay green.
            if base and base.fault and (not base.failures or results.fails_only(ran.tests, base.failures)):
                return replace(ran, fault=None, tolerated=ran.failures if base.failures else [])
        return ran

    async def compare(self, command: str, only: Collection[str], what: str, again: bool = False) -> CheckRun | None:
        """Run it on the base with only these of the changes, which `what` says in words. None if it cannot be."""
        return await self._on_tree(command, only, what, again)

    async def confirm(self, command: str, only: Collection[str], what: str) -> CheckRun | None:
        """Like `compare`, but a failure needs a second one."""
        ran = await self.compare(command, only, what)
        return await self.compare(command, only, what, again=True) if ran and ran.started and ran.fault else ran

    async def fails_on_base_now(self, command: str) -> bool:
        """Of a check that has passed there. It can fail only if something outside the project has changed."""
        if not await self.run.services.shares_state():
            return False
        async with self.work.checkout([], command, self.message) as base:
            return bool(base and (await self._run(command, base, "once more without its changes", again=True)).fault)

    async def check_commit(self, command: str, commit: str) -> CheckRun:
        """Run it on what an earlier task has landed."""
        async with self.run.services.isolations.of("worktree").checkout(commit) as checkout:
            return await self._run(command, checkout, "")

    async def run_unseen(self, command: str, only: Collection[str] | None, tests: Files, name: str) -> CheckRun | None:
        """Run one of the examiner's commands, if it can be. Only its `name` reaches what the author can read."""
        if not await self.run.services.may_run(command):
            return None
        blind = replace(self, access=self.access.model_copy(update={"is_blind": True}))
        async with self.work.checkout(only, command, self.message, tests) as checkout, self._slow(name):
            what = "with its changes" if only is None else "without its changes"
            self.run.events.emit(events.CheckCompared(name, what), self.task)
            ran = await blind._execute(command, checkout, again=False) if checkout else None
        return ran if ran and ran.started else None

    async def hooks(self, message: str, take_staged: bool) -> HookResult:
        """Raises HookRefused."""
        async with self._slow("hooks") as passed:
            result = await self.work.run_hooks(message, take_staged)
            passed()
        return result

    async def pre_commit_on_base(self) -> None:
        """Raises HookRefused."""
        async with self._slow("hooks"):
            await self.work.try_pre_commit()

    async def _on_tree(
        self, command: str, only: Collection[str] | None, what: str, again: bool = False
    ) -> CheckRun | None:
        tree = await self.work.tree_id(only)
        async with self.run.results.turn(tree, command):
            known = await self.known(command, only)
            if known and (known.confirmed or not again):
                return known
            async with self.work.checkout(only, command, self.message) as checkout:
                if checkout is None:
                    return None
                ran = await self._run(command, checkout, what, again)
                if only is None:
                    ran = replace(ran, is_whole=True, maybe_built=self.work.maybe_built())
                else:
                    left_out = set(self.task.changed_paths).difference(only)
                    ran = replace(ran, made={path for path in left_out if files.mode_of(checkout.folder / path)})
            earlier = self.run.results.get(tree, command)
            ran = replace(ran, confirmed=bool(ran.fault and (again or (earlier and earlier.fault))))
            if only is None:
                ran = self._save(f"{tree} {command}", command, ran)
            self.run.results.keep(tree, command, ran)
        return ran

    def _save(self, key: str, command: str, ran: CheckRun) -> CheckRun:
        saved = self.task.attempt.results
        earlier = saved.pop(key, None)
        if earlier and not ran.fault and not _edited_artifacts(self.steps[earlier.at :]):
            ran = replace(ran, flaky=earlier.check.flaky or not earlier.check.passed)
        if ran.flaky:
            text = f"The check `{command}` is flaky: it failed and then passed on the same files."
            self.run.events.warn(text, self.task)
        if ran.started and not ran.result.obstacle:
            saved[key] = Ran(at=len(self.steps), check=ran.as_check(command))
            for old in list(saved)[:-_MOST_KEPT]:
                del saved[old]
        return ran

    def _is_fresh(self, command: str, ran: CheckRun) -> bool:
        """Whether a result on the tree of the whole work stands for a run now."""
        since = [step for step in self.steps if step.at > ran.at]
        if _edited_artifacts(since) or (self.task.changes and not ran.is_whole and not ran.made):
            return False
        # One failure decides nothing, so work that was sent back gets a second run.
        if ran.fault and not (ran.failures and self.run.tolerates(command, ran) and not self.task.changes):
            is_this_tasks = ran.is_whole and bool(self.steps) and ran.at > self.steps[0].at
            reopening = ("answer", "briefing") if ran.confirmed else ("answer", "briefing", "refusal")
            return is_this_tasks and not ran_commands(since) and not any(step.kind in reopening for step in since)
        # Commands can write artifacts too, and in place whatever git ignores.
        is_private = bool(self.task.changes) and not (self.task.work and self.task.work.is_in_folder)
        return is_private or not ran_commands(since)

    async def _run(self, command: str, checkout: Checkout, what: str, again: bool = False) -> CheckRun:
        emit = self.run.events.emit
        async with self._slow(command) as passed:
            emit(events.CheckCompared(command, what) if what else events.CheckStarted(command), self.task)
            ran = await self._execute(command, checkout, again)
            if not ran.fault:
                passed()
        if not what:
            emit(events.CheckFailed(command) if ran.fault else events.CheckPassed(command), self.task)
        return ran

    async def _execute(self, command: str, checkout: Checkout, again: bool) -> CheckRun:
        access = self.access.model_copy(update={"folder": checkout.folder})
        return await execute(self.run, command, access, checkout, again)

    @asynccontextmanager
    async def _slow(self, what: str) -> AsyncIterator[Callable[[], None]]:
        """Take one of the run's `check_jobs`. Yields a function that notes how long a pass has taken."""
        seconds = self.run.baseline.seconds
        async with self.run.check_slots:
            started = time.monotonic()
            with self.busy(what):
                yield lambda: seconds.update({what: max(time.monotonic() - started, seconds.get(what, 0))})


def _edited_artifacts(steps: list[Step]) -> bool:
    """A check may read those too, and they are in no tree."""
    edited = (step.path for step in steps if step.kind == "call" and step.effect == "edit")
    return any(f"{STATE}/" in path or f"{BANK}/" in path for path in edited)
