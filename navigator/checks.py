"""Which checks a task must pass, and running them."""

from collections.abc import Iterable

from experts.envelope import Envelope, Plan
from experts.tools.tool import clip
from navigator.job import Job
from navigator.machine import Event
from navigator.run import failure
from navigator.store.task import Check, Task
from navigator.succession import successors


async def approve(job: Job) -> Event | None:
    """Make sure that each check which may fall to this task can run. None if so."""
    inherited = [task.entry.verify for task in _handed_on(job)]
    for command in filter(None, dict.fromkeys([job.task.entry.verify, job.route.verify, *inherited])):
        while not job.run.trust.knows(command) and not await job.run.executor.permits(command):
            text = f"Its check has not been approved, and cannot run unasked here: `{command}`. Allow it? (yes or no)"
            if (question := await job.ask("check", text, command)) is None:
                return Event.PARKED
            if not question.agreed:
                job.task.envelope = Envelope(status="Failed", message=f"Its check was not approved: {command}")
                return Event.FAILED
            if not job.run.trust.knows(command):  # that yes was given in another workspace
                question.answer = None
    return None


def due(job: Job) -> list[str]:
    """The task's own check, and at the end of a plan the project's and those that were handed on."""
    task, board = job.task, job.run.board
    passes_on = bool(successors(board, task, job.outcome))
    # A planner, or a role that may not touch the code, cannot make a check pass: the work that it passes on must.
    excused = passes_on and (isinstance(job.outcome, Plan) or not job.role.edits_freely)
    commands = [] if excused else [task.entry.verify]
    if not passes_on:
        commands += [other.entry.verify for other in _handed_on(job) if _is_last(task, board.family([other.id]))]
    in_the_middle = excused or (passes_on and task.entry.plan_id) or not _is_last(task, board.plan(task.plan_id))
    if not in_the_middle and not job.run.skip_project_check and job.route.pipeline in (None, "goal"):
        commands.append(job.route.verify)
    return list(filter(None, dict.fromkeys(commands)))


async def run_all(job: Job, commands: list[str]) -> str | None:
    """What to tell the expert if a check is red."""
    task, tree = job.task, await job.tree()
    task.checks = []
    for command in commands:
        job.run.tell("CHECK_STARTED", task, command=command)
        ran = await job.run.executor.check(command, job.access(tree), tree, job.run.trust.knows(command))
        await tree.tidy()
        task.checks.append(Check(command=command, passed=ran.ok, output=clip(ran.output, 8000)))
        job.run.tell(
            "CHECK_PASSED" if ran.ok else "CHECK_FAILED", task, "info" if ran.ok else "warning", command=command
        )
        if not ran.ok:
            advice = "Fix the cause and report again" if job.role.edits_freely else "Pass the work on with next_role"
            return f"The check `{command}` {failure(ran)}.\n{clip(ran.output, 12_000)}\n{advice}, or report Failed."
    return None


def _handed_on(job: Job) -> list[Task]:
    """Earlier tasks on this route whose own check was left to their successors."""
    earlier = filter(None, map(job.run.board.tasks.get, job.route.after))
    return [task for task in earlier if task.entry.verify and not task.passed(task.entry.verify)]


def _is_last(task: Task, group: Iterable[Task]) -> bool:
    return all(other is task or other.finished for other in group)
