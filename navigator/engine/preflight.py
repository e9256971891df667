"""Checks outside any task: before a batch, and for a plan that ended with no task to run them."""

import time
from collections import defaultdict
from contextlib import AsyncExitStack

from experts.errors import UserError
from experts.sandbox.shell import CommandResult, own_access
from experts.text import clip
from navigator.engine.context import RunContext
from navigator.engine.setup import failure
from navigator.store.task import Check, Task
from navigator.store.transcript import read_steps
from navigator.tasks.due_checks import distinct
from navigator.tasks.events import CheckFailed, CheckPassed, CheckStarted
from navigator.workspace.isolation import HookRefused
from navigator.workspace.worktree.environment import differences


async def require_green(run: RunContext, tasks: list[Task]) -> None:
    """Before anything is spent, try what every task will meet. Raises UserError for what would fail them all."""
    if run.isolation == "worktree":
        await _require_sound_checks(run, tasks)
    if not run.request.batch:
        return
    if run.isolation == "worktree":
        await _try_committing(run)
    await _try_check(run, tasks)


def hook_failure(refusal: HookRefused) -> str:
    said = f"The pre-commit hook fails in a new worktree, with nothing staged. {refusal.advice}".strip()
    return f"{said}\n{clip(refusal.output, 2000)}".strip()


async def _require_sound_checks(run: RunContext, tasks: list[Task]) -> None:
    commands = distinct([run.settings.verify, *(task.entry.verify for task in tasks)])
    if not commands or run.settings.temporal:
        return
    async with run.services.budget.until_deadline(), run.services.worktrees.checkout() as tip:
        # The answer depends on little but the environment, so a long queue is sampled. Each check is asked again later.
        for command in commands[:20]:
            if problem := await run.services.shell.unsound(command, own_access(tip.folder, run.root)):
                raise UserError(problem)


async def _try_committing(run: RunContext) -> None:
    if problem := await run.services.worktrees.signing_problem():
        raise UserError(problem)
    try:
        async with run.services.budget.until_deadline():
            await run.services.worktrees.try_pre_commit()
    except HookRefused as refusal:
        if refusal.obstacle:
            raise UserError(hook_failure(refusal)) from None
        run.events.warn(hook_failure(refusal))  # it may only want something to commit


async def _try_check(run: RunContext, tasks: list[Task]) -> None:
    command, allow_red = run.settings.verify, run.settings.allow_red
    if not command or (not allow_red and any(_is_midway(run, task) for task in tasks)):
        return
    ran = await _check(run, command, run.isolation == "inplace", run.branches.shared)
    if ran.ok:
        run.baseline.green.add(command)
    elif allow_red:
        run.baseline.left_out_check = command
        warning = f"`{command}` is red from the start, so --allow-red leaves it out. Only tasks' own checks will run."
        run.events.warn(f"{warning} {ran.advice}".strip())
    else:
        lines = [
            f"The project's check `{command}` {failure(ran)} before any work. "
            "Fix that, or leave the check out with --allow-red.",
            clip(ran.output, 2000).strip(),
        ]
        if not run.settings.temporal:
            lines.append(await differences(run.services.shell, run.root, run.isolation, run.baseline.uncommitted))
        raise UserError("\n".join(filter(None, lines)))


async def run_deferred_checks(run: RunContext, tasks: list[Task]) -> None:
    """A plan's last task runs the checks that the others left to it. If it was cancelled or withdrawn, nobody has."""
    deferred: dict[tuple[str, str], list[Task]] = defaultdict(list)
    for task in tasks:
        if task.status == "done":
            for command in task.attempt.deferred_checks:
                deferred[task.plan_id, command].append(task)
    for (plan_id, command), deferrers in deferred.items():
        plan, last = list(run.board.plan(plan_id)), max(deferrers, key=lambda task: task.end_time)
        if not all(task.finished for task in plan) or not any(task.status == "done" and task.changes for task in plan):
            continue
        if any(task.passed(command) and task.end_time >= last.end_time for task in plan):
            continue
        if command == run.baseline.left_out_check or not await run.services.may_run(command):
            run.events.warn(f"The plan {plan_id} was cut short, and its check `{command}` has not run.")
            continue
        in_place = any(task.in_place for task in plan)
        ran = await _check(run, command, in_place, last.branch.name if last.branch else None)
        if not ran.ok:
            advice = f"Fix that, retry its cancelled tasks, or undo its finished ones, such as {last.id}."
            run.stop.set(
                1, f"The plan {plan_id} was cut short, and `{command}` {failure(ran)} on what is done. {advice}"
            )
            return
        last.attempt.checks.append(Check(command=command, passed=True, output=clip(ran.output, 8000)))
        run.board.store.save(last)


def _is_midway(run: RunContext, task: Task) -> bool:
    """Half-done work in the folder, or half a plan on the branch, may be red with good reason."""
    if task.in_place:
        # After a kill, only the transcript knows of its edits.
        steps = read_steps(run.board.store.folder(task.id))
        if task.changes or any(step.kind == "process" or (step.kind == "result" and step.edited) for step in steps):
            return True
    earlier = run.board.family(task.entry.dependencies or task.after)
    return any(other.status == "done" and other.changes and other.plan_id == task.plan_id for other in earlier)


async def _check(run: RunContext, command: str, in_place: bool, branch: str | None) -> CommandResult:
    services = run.services
    async with services.budget.until_deadline(), AsyncExitStack() as stack:
        tip = None if in_place else await stack.enter_async_context(services.worktrees.checkout(branch=branch))
        access = own_access(tip.folder if tip else run.root, run.root)
        failed_setup = await services.before_check(command, access)
        run.events.emit(CheckStarted(command))
        start = time.monotonic()
        ran = failed_setup or await services.executor.check(command, access, None, services.trust.knows(command))
        run.baseline.seconds[command] = time.monotonic() - start
    run.events.emit(CheckPassed(command) if ran.ok else CheckFailed(command))
    return ran
