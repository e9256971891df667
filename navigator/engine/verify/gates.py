"""The gates that work must pass before it lands, in order. A new gate is a module like these and a row in GATES."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from navigator.engine.asking import answered
from navigator.engine.job import Job
from navigator.engine.verify import checks, hooks, proof, review
from navigator.engine.verify.verdicts import NeedsApproval, Pass, Verdict
from navigator.store.task import Attempt
from navigator.workspace.isolation import Candidate


@dataclass(frozen=True)
class Gate:
    name: str
    # Names all that the verdict depends on, usually starting with the tree id. None if there is nothing to judge.
    subject: Callable[[Job, Candidate], Awaitable[str | None]]
    judge: Callable[[Job, Candidate], Awaitable[Verdict]]
    findings: tuple[str, ...] = ()  # the fields of `Attempt` that it fills in


GATES = (
    Gate("checks", checks.subject, checks.judge, ("checks", "repairs")),
    Gate("proof", proof.subject, proof.judge, ("proof",)),
    Gate("hooks", hooks.subject, hooks.judge),
    Gate("review", review.subject, review.judge),
)


async def next_gate(job: Job, candidate: Candidate) -> tuple[Gate, str] | None:
    """The first gate that has not passed this candidate, with its subject. None means that the work may land."""
    attempt = job.task.attempt
    for gate in GATES:
        subject = await gate.subject(job, candidate)
        if subject is None:  # so what it found of an earlier candidate says nothing of this one
            attempt.verdicts.pop(gate.name, None)
            for name in gate.findings:
                setattr(attempt, name, Attempt.model_fields[name].get_default(call_default_factory=True))
        elif attempt.verdicts.get(gate.name) != subject:
            return gate, subject
    return None


async def run_gates(job: Job, candidate: Candidate) -> Verdict:
    """Each pass is saved, so that neither a crash nor a second round on the same tree repeats it."""
    while due := await next_gate(job, candidate):
        gate, subject = due
        job.save_phase()
        job.task.attempt.verdicts.pop(gate.name, None)
        verdict = await gate.judge(job, candidate)
        question = answered(job, verdict.text) if isinstance(verdict, NeedsApproval) else None
        if not isinstance(verdict, Pass) and not (question and question.agreed):
            return verdict
        job.task.attempt.verdicts[gate.name] = subject
        job.save()
    return Pass()
