"""The gate that runs the repository's commit hooks, and the commit message that they judge."""

from experts.errors import Mistake
from navigator.engine.job import Job
from navigator.engine.verify.verdicts import Edited, Pass, SendBack, Verdict
from navigator.workspace.isolation import Candidate
from navigator.workspace.message import commit_message


async def subject(job: Job, candidate: Candidate) -> str | None:
    has_hooks = (await job.tree()).has_hooks and bool(job.task.changes)
    return f"{candidate.tree} {len(job.steps)}" if has_hooks else None


async def judge(job: Job, candidate: Candidate) -> Verdict:
    tree = await job.tree()
    try:
        message = await tree.run_hooks(_draft(job))
    except Mistake as refusal:
        return SendBack("hook", str(refusal))
    if message is None:
        return Edited()
    job.task.attempt.commit_message = message
    return Pass()


async def final_message(job: Job, candidate: Candidate) -> str:
    return job.task.attempt.commit_message if await subject(job, candidate) else _draft(job)


def _draft(job: Job) -> str:
    task, report = job.task, job.report
    checked = "\n".join(f"Checked with: {check.command}" for check in task.checks) or "No check ran."
    body = [report.message, f"By {task.role}.\n{checked}"]
    return commit_message(task.entry.goal or report.message or task.id, body, {}, report.commit_message)
