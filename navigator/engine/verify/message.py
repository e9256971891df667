"""What a task's commit says, before the hooks have seen it."""

from navigator.engine.job import Job
from navigator.workspace.message import commit_message


def draft_message(job: Job) -> str:
    task, description, proof = job.task, job.description, job.task.attempt.proof
    checked = [f"Checked with: {check.command}{' (flaky)' if check.flaky else ''}" for check in task.checks]
    facts = [f"By {task.role}.", *(checked or ["No check ran."]), proof.note]
    if proof.finding == "tests-changed":
        facts.append(f"It passes only with the changes to {', '.join(proof.files[:10])}.")
    goal, override = (
        task.entry.goal or description or task.id,
        job.without_false_claims(job.report.commit_message or ""),
    )
    return commit_message(
        goal, [description, "\n".join(filter(None, facts))], {"Rooroo-Evidence": task.evidence}, override
    )
