"""At the end of a plan, finds the task that broke an earlier task's check, and gives the check back to its role."""

from navigator.engine.job import Job
from navigator.engine.verify.commands import run_check
from navigator.store.ids import new_id
from navigator.store.queue.entry import Entry
from navigator.store.task import Task
from navigator.tasks.follow_ups import follow_up


async def repair_for(job: Job, owner: Task) -> Entry:
    """`owner` is the task whose check is red on the tip."""
    culprit = await _culprit(job, owner)
    goal = (
        f"Your work on {culprit.id} broke `{owner.entry.verify}`, the check of {owner.id}. Make it pass again, and "
        f"keep what both tasks were for.\n\n{owner.id}: {owner.goal}\n\n{culprit.id}: {culprit.goal}"
    )
    after = (owner.id, culprit.id)
    entry = follow_up(new_id("ROO#SUB"), job.task.plan_id, culprit.role, goal, job.route, {"after": after})
    entry.verify = owner.entry.verify
    return entry


async def _culprit(job: Job, owner: Task) -> Task:
    done = (task for task in job.run.board.plan(job.task.plan_id) if task.status == "done" and task.changes)
    later = sorted((task for task in done if task.end_time > owner.end_time), key=lambda task: task.end_time)
    for task in later[:-1]:
        if task.work and task.work.commit:
            async with job.run.services.worktrees.checkout(task.work.commit) as commit:
                if (await run_check(job, owner.entry.verify or "", commit)).fault:
                    return task
        elif set(task.changed_paths) & set(owner.changed_paths):
            return task  # in place, earlier states cannot be run
    return later[-1] if later else owner
