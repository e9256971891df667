"""Checks outside any task: before a batch, and for a plan that ended with no task to run them."""

from collections import defaultdict

from experts.errors import UserError
from experts.sandbox.shell import CommandResult
from experts.text import clip
from navigator.engine.context import RunContext
from navigator.engine.services import failure
from navigator.store.task import Check, Task
from navigator.store.transcript import read_steps
from navigator.tasks.events import CheckFailed, CheckPassed, CheckStarted


async def require_green(run: RunContext, tasks: list[Task]) -> None:
    """A check that is red from the start would fail every task of the night."""
    command, allow_red = run.settings.verify, run.settings.allow_red
    if not command or (not allow_red and any(_is_midway(run, task) for task in tasks)):
        return
    if (ran := await _check(run, command, run.isolation == "inplace")).ok:
        return
    if not allow_red:
        raise UserError(
            f"The project's check `{command}` {failure(ran)} before any work. Fix that, or leave the check out "
            f"with --allow-red.\n{clip(ran.output, 2000)}".strip()
        )
    run.baseline.left_out_check = command
    run.events.warn(
        f"`{command}` is red from the start, so --allow-red leaves it out. Only tasks' own checks will run."
    )


async def run_deferred_checks(run: RunContext, tasks: list[Task]) -> None:
    """A plan's last task runs the checks that the others left to it. If it was cancelled or withdrawn, nobody has."""
    deferred: dict[tuple[str, str], list[Task]] = defaultdict(list)
    for task in tasks:
        for command in task.attempt.deferred_checks if task.status == "done" else ():
            deferred[task.plan_id, command].append(task)
    for (plan_id, command), deferrers in deferred.items():
        plan, last = list(run.board.plan(plan_id)), max(deferrers, key=lambda task: task.ended_at or 0)
        if not all(task.finished for task in plan) or not any(task.status == "done" and task.changes for task in plan):
            continue
        if any(task.passed(command) and (task.ended_at or 0) >= (last.ended_at or 0) for task in plan):
            continue
        if command == run.baseline.left_out_check or not (
            run.services.trust.knows(command) or await run.services.executor.permits(command)
        ):
            run.events.warn(f"The plan {plan_id} was cut short, and its check `{command}` has not run.")
            continue
        ran = await _check(run, command, any(task.work and task.work.isolation == "inplace" for task in plan))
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
    if task.work and task.work.isolation == "inplace":
        # After a kill, only the transcript knows of its edits.
        steps = read_steps(run.board.store.folder(task.id))
        if task.changes or any(step.kind == "process" or (step.kind == "result" and step.edited) for step in steps):
            return True
    earlier = run.board.family(task.entry.dependencies or (task.entry.route.after if task.entry.route else ()))
    return any(other.status == "done" and other.changes and other.plan_id == task.plan_id for other in earlier)


async def _check(run: RunContext, command: str, in_place: bool) -> CommandResult:
    run.events.emit(CheckStarted(command))
    approved = run.services.trust.knows(command)
    async with run.services.budget.until_deadline():
        if in_place:
            ran = await run.services.executor.check(command, run.services.own_access(run.root), None, approved)
        else:
            async with run.services.worktrees.scratch() as folder:
                ran = await run.services.executor.check(command, run.services.own_access(folder), None, approved)
    run.events.emit(CheckPassed(command) if ran.ok else CheckFailed(command))
    return ran
