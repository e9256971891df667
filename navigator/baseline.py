"""The project's check outside any task: before a batch, and for a plan that ended with no task to run it."""

from experts.errors import UserError
from experts.tools.shell import Ran
from experts.tools.tool import clip
from navigator.run import Run, failure
from navigator.store.task import Task


async def require_green(run: Run, tasks: list[Task]) -> None:
    """A check that is red from the start would fail every task of the night."""
    if not (command := run.settings.verify) or any(_is_midway(run, task) for task in tasks):
        return
    ran = await _check(run, command)
    if ran.ok:
        return
    if not run.settings.allow_red:
        raise UserError(
            f"The project's check `{command}` {failure(ran)} before any work. Fix that, or leave the check out "
            f"with --allow-red.\n{clip(ran.output, 2000)}".strip()
        )
    run.skip_project_check = True
    run.warn(f"`{command}` is red from the start, so --allow-red leaves it out. Only tasks' own checks will run.")


async def check_cut_plans(run: Run, tasks: list[Task]) -> None:
    """A plan's last task runs the project's check. If that task was cancelled, nobody has."""
    command = run.settings.verify
    if not command or run.skip_project_check:
        return
    for plan_id in {task.entry.plan_id for task in tasks if task.entry.plan_id and task.status == "cancelled"}:
        plan = list(run.board.plan(plan_id))
        has_work = any(task.status == "done" and task.changes for task in plan)
        if has_work and all(task.finished and not task.passed(command) for task in plan):
            if not (ran := await _check(run, command)).ok:
                run.halt(
                    1, f"The plan {plan_id} was cut short, and the check `{command}` {failure(ran)} on what is done."
                )
            return


def _is_midway(run: Run, task: Task) -> bool:
    """Half-done work in the folder, or half a plan on the branch, may be red with good reason."""
    if task.changes and task.work and task.work.isolation == "inplace":
        return True
    if task.started_at and task.status == "pending" and task.work and task.work.isolation == "inplace":
        return True
    earlier = run.board.family(task.entry.dependencies or (task.entry.route.after if task.entry.route else ()))
    return any(other.status == "done" and other.changes and other.plan_id == task.plan_id for other in earlier)


async def _check(run: Run, command: str) -> Ran:
    run.tell("CHECK_STARTED", command=command)
    if run.isolation == "inplace":
        ran = await run.executor.check(command, run.own_access(run.root), None, approved=True)
    else:
        async with run.worktrees.scratch() as folder:
            ran = await run.executor.check(command, run.own_access(folder), None, approved=True)
    run.tell("CHECK_PASSED" if ran.ok else "CHECK_FAILED", command=command)
    return ran
