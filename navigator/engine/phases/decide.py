"""Phase 4: the user's decision after a task has ended."""

from typing import Literal

from experts.text import clip
from navigator.engine.asking import waiting_for_user
from navigator.engine.job import Job
from navigator.machine import Event
from navigator.tasks import events
from navigator.tasks.actions import reopen


async def offer_choices(job: Job) -> Literal[Event.ENDED, Event.REASSIGNED]:
    run, task = job.run, job.task
    if task.status == "failed" and run.request.fail_fast:
        run.stop.set(1, "--fail-fast stopped the run.")
    if run.user is None or run.stop:
        return Event.ENDED
    if task.status == "failed":
        return await _after_failure(job)
    if not task.entry.auto_proceed_plan and not all(other.finished for other in run.board.tasks.values()):
        async with waiting_for_user(job):
            if await run.user.choose(task.id, "Done. Go on with the rest?", ["proceed", "stop"]) == "stop":
                run.stop.set(3, "You stopped the run.")
    return Event.ENDED


async def cancel(job: Job) -> Literal[Event.ENDED]:
    job.remember("cancelled", job.task.goal)
    job.mark("cancelled")
    job.emit(events.TaskCancelled())
    return Event.ENDED


async def _after_failure(job: Job) -> Literal[Event.ENDED, Event.REASSIGNED]:
    run, task = job.run, job.task
    assert run.user is not None and task.envelope is not None
    text = [
        f"Failed: {task.message}",
        clip(task.envelope.error_details or "", 1200).strip(),
        "Retry it with a hint, have it planned anew, skip it, or stop the run?",
    ]
    async with waiting_for_user(job):
        choice = await run.user.choose(task.id, "\n".join(filter(None, text)), ["retry", "replan", "skip", "stop"])
        hint = await run.user.ask(task.id, "Any hint?") if choice in ("retry", "replan") else None
    if choice == "stop":
        run.stop.set(1, "You stopped the run.")
    if choice in ("skip", "stop"):
        return Event.ENDED
    reopen(run.board, task, hint)
    if choice == "replan":  # its dependents then wait for the new plan's tasks
        task.role = job.team.planner
    job.mark("running")
    job.emit(events.TaskRetried(hint))
    return Event.REASSIGNED
