"""Which checks a task must pass, and running them."""

from collections.abc import Iterable

from experts.envelope import Envelope, Plan
from experts.text import clip
from navigator.engine.context import failure
from navigator.engine.job import Job
from navigator.engine.protection import Watch
from navigator.machine import Event
from navigator.store.task import Check, Task
from navigator.tasks.follow_ups import successors


async def approve(job: Job) -> Event | None:
    """Make sure that each check which may fall to this task can run. None if so."""
    inherited = [task.entry.verify for task in _handed_on(job)]
    for command in _distinct([job.task.entry.verify, job.route.verify, *inherited]):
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


def due(job: Job) -> tuple[list[str], list[str]]:
    """The checks that must pass now, and those that are left to the end of the plan."""
    task, board = job.task, job.run.board
    if task.role == job.team.brainstorm:  # an idea does not have to make the project's check pass
        return _distinct([task.entry.verify]), []
    passes_on = bool(successors(board, task, job.outcome))
    # A planner, or a role that may not touch the code, cannot make a check pass: the work that it passes on must.
    excused = passes_on and (isinstance(job.outcome, Plan) or not job.role.edits_freely)
    now: list[str | None] = []
    later: list[str | None] = []
    (later if excused else now).append(task.entry.verify)
    if not passes_on:
        now += [other.entry.verify for other in _handed_on(job) if _is_last(task, board.family([other.id]))]
    if job.route.pipeline in (None, "goal"):
        in_the_middle = excused or (passes_on and task.entry.plan_id) or not _is_last(task, board.plan(task.plan_id))
        (later if in_the_middle else now).append(job.route.verify)
    return _distinct(now), _distinct(later)


async def run_all(job: Job, commands: list[str]) -> str | None:
    """What to tell the expert if a check is red."""
    task, tree = job.task, await job.tree()
    task.checks = []
    for command in commands:
        job.run.tell("CHECK_STARTED", task, command=command)
        watch = Watch(access := job.access(tree))
        ran = await job.run.executor.check(command, access, tree, job.run.trust.knows(command))
        tampered = watch.put_back(job.run, task)
        await tree.tidy()
        task.checks.append(Check(command=command, passed=ran.ok and not tampered, output=clip(ran.output, 8000)))
        if task.checks[-1].passed:
            job.run.tell("CHECK_PASSED", task, command=command)
            continue
        job.run.tell("CHECK_FAILED", task, "warning", command=command)
        fault = f"changed the protected {', '.join(tampered[:10])} as it ran" if tampered else failure(ran)
        advice = "" if task.changes else "You have changed no file yet. "
        advice += "Fix the cause in the project's files, not the check, and then report again."
        advice += "" if job.role.edits_freely else " If you may not change them, pass the work on with next_role."
        return f"The check `{command}` {fault}.\n{clip(ran.output, 12_000).rstrip()}\n{advice}"
    return None


def _handed_on(job: Job) -> list[Task]:
    """Earlier tasks on this route whose own check was left to their successors."""
    earlier = filter(None, map(job.run.board.tasks.get, job.route.after))
    return [task for task in earlier if task.entry.verify and not task.passed(task.entry.verify)]


def _distinct(commands: list[str | None]) -> list[str]:
    return [command for command in dict.fromkeys(commands) if command]


def _is_last(task: Task, group: Iterable[Task]) -> bool:
    return all(other is task or other.finished for other in group)
