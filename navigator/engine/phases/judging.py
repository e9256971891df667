"""Freezes a job's work as a candidate, passes it through the gates, and keeps what they find."""

from collections.abc import Callable, Collection
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial

from experts.permissions.walk import Walk
from experts.roles.catalog import may_change_code
from navigator.engine.asking import answered
from navigator.engine.job import Job
from navigator.engine.phases import claims
from navigator.engine.phases.examiner import examiner_of
from navigator.engine.phases.reviewer import ask_reviewer
from navigator.engine.verify.candidate import Candidate
from navigator.engine.verify.check_runner import CheckRunner
from navigator.engine.verify.gates import GATES, Gate
from navigator.engine.verify.verdicts import NeedsApproval, Pass, Verdict
from navigator.tasks.due_checks import Due, distinct, due_checks
from navigator.workspace.isolation import WorkDir


def due(job: Job, tree: WorkDir, ahead: Collection[str] = ()) -> Due:
    """`ahead` are the tasks that will land before this one."""
    task = job.task
    checks = due_checks(job.run.board, task, job.outcome, bool(job.next.entries), ahead)
    if job.run.settings.proof == "require" and task.changes and may_change_code(job.role):
        checks.now, checks.deferred = distinct(checks.now + checks.deferred), []  # each task needs its own proof
    if tree.can_hold:
        own = task.project_check if task.project_check in checks.deferred else None
        checks.awaited = distinct([own, *(other.project_check for other in job.run.held_under(task))])
        checks.tried = [command for command in checks.awaited if task.changes and command not in checks.all]
    return checks


async def freeze(job: Job, tree: WorkDir, ahead: Collection[str] = (), green: Collection[str] = ()) -> Candidate:
    """`green` are the checks that the work of `ahead` must pass."""
    run, report = job.run, job.report
    message = claims.without_false_claims(job, report.commit_message or "")
    checks = due(job, tree, ahead)
    if not ahead and (checks.all or checks.deferred):
        green = run.results.passed_on(await tree.tree_id([]))
    elif run.allows_red(job.task.project_check):  # the work ahead may leave them red
        green = [command for command in green if command != job.task.project_check]
    return Candidate(
        tree=await tree.tree_id(),
        contents=tree,
        file_names=lambda: (found.name for found in Walk(job.guard(tree), ".", 20_000)),
        task=job.task.model_copy(deep=True),
        role=job.role,
        steps=list(job.steps),
        report=report.model_copy(update={"commit_message": message}),
        description=claims.description(job),
        passes_on=bool(job.next.entries),
        due=checks,
        green_on_base=frozenset(green),
        green_at_start=frozenset(run.baseline.green),
        has_hooks=tree.has_hooks,
        settings=run.settings,
        board=run.board,
    )


def runner_for(
    job: Job, tree: WorkDir, busy: Callable[[str], AbstractContextManager[object]] = nullcontext, message: str = ""
) -> CheckRunner:
    reviewer = partial(ask_reviewer, job, tree)
    examiner = examiner_of(job, tree)
    return CheckRunner(job.run, job.task, job.steps, tree, job.access(tree), reviewer, busy, message, examiner)


async def next_gate(job: Job, candidate: Candidate) -> tuple[Gate, str] | None:
    """The first gate that has not passed this candidate, with its subject. None means that the work may land."""
    for gate in GATES:
        subject = await gate.subject(candidate)
        if subject is None:  # so what it found of an earlier candidate says nothing of this one
            for task in (job.task, candidate.task):
                task.attempt.verdicts.pop(gate.name, None)
        elif job.task.attempt.findings(gate.name).passed != subject:
            return gate, subject
    return None


async def run_gates(job: Job, candidate: Candidate, runner: CheckRunner) -> tuple[str, Verdict]:
    """The first verdict that is no pass, with its gate's name. Each pass is saved, so that nothing repeats it."""
    verdicts = job.task.attempt.verdicts
    while due := await next_gate(job, candidate):
        gate, subject = due
        job.save_phase()
        if gate.name in verdicts:
            verdicts[gate.name].passed = None
        verdict = await gate.judge(candidate, runner)
        question = answered(job, "approval", verdict.topic) if isinstance(verdict, NeedsApproval) else None
        if not isinstance(verdict, Pass) and not (question and question.agreed):
            return gate.name, verdict
        verdicts[gate.name] = verdict.findings.model_copy(update={"passed": subject})
        job.save()
        candidate = replace(candidate, task=job.task.model_copy(deep=True))
    return "", Pass()
