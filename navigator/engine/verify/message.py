"""What a task's commit says, before the hooks have seen it."""

from experts.text import some_of
from navigator.engine.job import Job
from navigator.engine.verify import claims
from navigator.store.queue.issues import without_closing_words
from navigator.workspace.message import commit_message


def draft_message(job: Job) -> str:
    task, description, proof = job.task, claims.description(job), job.task.attempt.proof
    checked = [f"Checked with: {check.command}{' (flaky)' if check.flaky else ''}" for check in task.checks]
    facts = [f"By {task.role}.", *(checked or ["No check ran."]), proof.note]
    if proof.finding == "tests-changed":
        facts.append(f"It passes only with the changes to {some_of(proof.files)}.")
    # Only the user's own goal may close an issue once the commit is pushed.
    goal, first = task.entry.goal, job.run.board.tasks.get(task.plan_id)
    if not (goal and first and goal == first.entry.goal):
        goal = without_closing_words(goal or description or task.id)
    body = map(without_closing_words, [description, "\n".join(filter(None, facts))])
    override = without_closing_words(claims.without_false_claims(job, job.report.commit_message or ""))
    return commit_message(goal, body, {"Rooroo-Evidence": task.evidence}, override)
