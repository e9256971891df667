"""The gate that has a second model read the change, with a fresh context and no way to edit."""

import hashlib
from functools import partial

from experts.steps import Refusal
from experts.text import as_sections, clip
from navigator.engine.verify.candidate import Candidate
from navigator.engine.verify.check_runner import CheckRunner
from navigator.engine.verify.verdicts import NeedsApproval, Pass, SendBack, Verdict
from navigator.store.transcript import rounds_since_user
from navigator.tasks.briefing import context_of

MAX_ROUNDS = 2
_DIFF_BYTES = 60_000


async def subject(candidate: Candidate) -> str | None:
    """The changed lines, without their places: a new base alone needs no new review."""
    if not (candidate.settings.review and candidate.task.changes):
        return None
    lines = (line for line in (await candidate.contents.patch()).splitlines() if line.startswith(("+", "-", "diff ")))
    return hashlib.sha256("\n".join(lines).encode(errors="replace")).hexdigest()


async def judge(candidate: Candidate, runner: CheckRunner) -> Verdict:
    key = f"{await subject(candidate)} {len(candidate.steps)}"
    with runner.busy("review"):
        report = await runner.ask_reviewer(key, partial(_briefing, candidate))
    if report.status == "Done":
        return Pass()
    findings = "\n".join(filter(None, [report.message, report.error_details, report.clarification_question]))
    if report.status == "Failed" and rounds_since_user(candidate.steps, "review") < MAX_ROUNDS:
        return SendBack("review", f"The reviewer objects: {findings}", "Deal with each point, and report again.")
    return NeedsApproval(
        f"The reviewer objects: {findings}\nLand it anyway? (yes, drop, or say what must change)", "review"
    )


async def _briefing(candidate: Candidate) -> str:
    task, proof = candidate.task, candidate.task.attempt.proof
    evidence = [f"{task.evidence}. {proof.note}", *(f"`{check.command}` {check.ending}." for check in task.checks)]
    evidence += proof.reasons
    if proof.signs:
        evidence += ["Object unless these lines would be right for any input, and outside the tests:", *proof.signs]
    earlier = [step.text for step in candidate.steps if isinstance(step, Refusal) and step.cause == "review"]
    sections = {
        "The user's answers": "\n".join(f"{asked.text} {asked.answer}" for asked in task.dialogue if asked.answer),
        "The expert's report": candidate.description,
        "Evidence": "\n".join(evidence),
        "What the last review found": "".join(earlier[-1:]),
        "The change": clip(await candidate.contents.patch(), _DIFF_BYTES),
    }
    return "\n\n".join(["Review the work on this task.", context_of(candidate.board, task), as_sections(sections)])
