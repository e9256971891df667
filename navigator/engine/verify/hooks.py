"""The gate that runs the repository's commit hooks."""

import time

from experts.errors import Mistake
from experts.secrets import mask
from experts.steps import Refusal
from experts.text import clip, some_of
from navigator.engine.job import Job
from navigator.engine.verify.commands import slow_gate
from navigator.engine.verify.message import draft_message
from navigator.engine.verify.verdicts import Edited, Pass, SendBack, Verdict, Wait
from navigator.workspace.isolation import Candidate, HookRefused


async def subject(job: Job, candidate: Candidate) -> str | None:
    has_hooks = (await job.tree()).has_hooks and bool(job.task.changes)
    return f"{candidate.tree} {len(job.steps)} {job.task.evidence}" if has_hooks else None


async def judge(job: Job, candidate: Candidate) -> Verdict:
    tree, started = await job.tree(), time.monotonic()
    try:
        async with slow_gate(job, "hooks"):
            message = await tree.run_hooks(draft_message(job))
    except HookRefused as refusal:
        job.leave_queue(red=True)
        return await _blame(job, refusal)
    except Mistake as mistake:
        return SendBack("hook", str(mistake))
    job.merge_queue.passed_in("hooks", time.monotonic() - started)
    if message is None:
        before = set(job.task.changed_paths)
        added = [change.path for change in await tree.changes() if change.path not in before]
        also = f", and to {some_of(added)}" if added else ""
        job.run.events.warn(f"The pre-commit hook staged changes to its work{also}. Checking again.", job.task)
        return Edited()
    job.task.attempt.commit_message = message
    return Pass()


async def final_message(job: Job, candidate: Candidate) -> str:
    return job.task.attempt.commit_message if await subject(job, candidate) else draft_message(job)


async def _blame(job: Job, refusal: HookRefused) -> Verdict:
    """A hook that says the same of the tip as of two tries by the expert is not refusing the task's work."""
    text = str(refusal)
    is_repeat = any(isinstance(step, Refusal) and step.text == clip(mask(text)) for step in job.steps)
    if refusal.hook != "pre-commit":
        refuses_all = is_repeat and refusal.obstacle is not None
    else:
        refuses_all = bool(is_repeat or refusal.obstacle) and await _said_of_the_tip(job) == refusal.output
    if not refuses_all and refusal.obstacle != "network":
        return SendBack("hook", text, "Fix what it reports, then report again.")
    why = f"The {refusal.hook} hook refuses commits here, whatever the task does. {refusal.advice}".strip()
    return Wait(f"{why}\n{clip(refusal.output, 600)}".strip(), refuses_all=f"{refusal.hook} {refusal.obstacle}")


async def _said_of_the_tip(job: Job) -> str | None:
    try:
        async with slow_gate(job, "hooks"):
            await job.run.services.worktrees.try_pre_commit()
    except HookRefused as refusal:
        return refusal.output
    return None
