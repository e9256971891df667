"""The gate that has a second model read the change, with a fresh context and no way to edit."""

import hashlib
import time
from contextlib import AsyncExitStack, suppress
from functools import partial

from experts.agent.prompt import system_prompt
from experts.assignment import Assignment
from experts.envelope import Envelope, Handoff
from experts.roles.rules import rules_for
from experts.secrets import mask
from experts.steps import Briefing, FreshContext, Refusal, Step
from experts.text import clip
from navigator.engine.job import Job
from navigator.engine.verify import claims
from navigator.engine.verify.verdicts import NeedsApproval, Pass, SendBack, Verdict
from navigator.store.transcript import REVIEW, append_step, read_steps
from navigator.tasks.briefing import context_of
from navigator.tasks.events import ReviewStarted
from navigator.workspace.isolation import Candidate, TooLargeToCopy

MAX_ROUNDS = 2
_DIFF_BYTES = 60_000


async def subject(job: Job, candidate: Candidate) -> str | None:
    """The changed lines, without their places: a new base alone needs no new review."""
    if not (job.run.settings.review and job.task.changes):
        return None
    lines = (line for line in (await (await job.tree()).patch()).splitlines() if line.startswith(("+", "-", "diff ")))
    return hashlib.sha256("\n".join(lines).encode(errors="replace")).hexdigest()


async def judge(job: Job, candidate: Candidate) -> Verdict:
    started = time.monotonic()
    with job.merge_queue.busy(job.place, "review"):
        report = await _review(job, f"{await subject(job, candidate)} {len(job.steps)}")
    job.merge_queue.seconds["review"] = time.monotonic() - started
    if report.status == "Done":
        return Pass()
    findings = "\n".join(filter(None, [report.message, report.error_details, report.clarification_question]))
    if report.status == "Failed" and _rounds(job.steps) < MAX_ROUNDS:
        return SendBack("review", f"The reviewer objects: {findings}", "Deal with each point, and report again.")
    return NeedsApproval(f"The reviewer objects: {findings}\nLand it anyway? (yes, or say what must change)")


def _rounds(steps: list[Step]) -> int:
    """Since the user last spoke, or the turn began."""
    rounds = 0
    for step in steps:
        if step.kind in ("briefing", "answer"):
            rounds = 0
        elif isinstance(step, Refusal) and step.cause == "review":
            rounds += 1
    return rounds


async def _review(job: Job, key: str) -> Envelope:
    """Each review is a turn in the task's second transcript, so an interrupted one continues."""
    run, task, tree = job.run, job.task, await job.tree()
    role = run.board.catalog.role(job.team.reviewer, job.team)
    steps = read_steps(job.folder, REVIEW, repair=True)

    def record(step: Step) -> None:
        append_step(job.folder, step, REVIEW)
        steps.append(step)
        job.announce(step, role.slug)

    if task.reviews[-1:] != [key]:
        task.reviews.append(key)
        job.save()
    if not any(step.kind == "briefing" and step.turn == len(task.reviews) for step in steps):
        record(Briefing(role=role.slug, turn=len(task.reviews), text=mask(await _briefing(job))))
    job.emit(ReviewStarted(role.slug))
    async with AsyncExitStack() as held:
        folder, allowed = tree.folder, {"read"}
        with suppress(TooLargeToCopy):  # it may run commands only where their edits are thrown away
            folder = (await held.enter_async_context(tree.part(task.changed_paths))).folder
            allowed.add("command")
        groups = tuple(group for group in role.groups if group in allowed)
        role = role.model_copy(update={"groups": groups, "owns": (), "updates_memory": False, "finishes": ("report",)})
        while True:
            assignment = Assignment(
                access=job.access(tree).model_copy(update={"role": role, "folder": folder, "others": []}),
                system=system_prompt(role, [], rules_for(run.root, role)),
                steps=steps,
                is_review=True,
                max_steps=run.settings.max_steps,
                handoff_tokens=run.settings.handoff_tokens,
            )
            outcome = await run.services.executor.work(
                assignment, tree, record, partial(run.events.listener.stream, task.id)
            )
            if isinstance(outcome, Envelope):
                return outcome
            assert isinstance(outcome, Handoff)
            record(FreshContext(text=f"So far: {outcome.status}\n{outcome.context}\nStill to do: {outcome.remaining}"))


async def _briefing(job: Job) -> str:
    task, proof = job.task, job.task.attempt.proof
    evidence = [f"{task.evidence}. {proof.note}", *(f"`{check.command}` passed." for check in task.checks)]
    if proof.finding == "tests-changed":
        evidence.append(f"`{proof.command}` passes only because of the changes to {', '.join(proof.files)}.")
    earlier = [step.text for step in job.steps if isinstance(step, Refusal) and step.cause == "review"]
    sections = {
        "The user's answers": "\n".join(f"{asked.text} {asked.answer}" for asked in task.questions if asked.answer),
        "The expert's report": claims.description(job),
        "Evidence": "\n".join(evidence),
        "What the last review found": "".join(earlier[-1:]),
        "The change": clip(await (await job.tree()).patch(), _DIFF_BYTES),
    }
    parts = (f"## {heading}\n\n{text}" for heading, text in sections.items() if text)
    return "\n\n".join(["Review the work on this task.", context_of(job.run.board, task), *parts])
