"""The gate that runs the checks which are due."""

from experts.text import clip
from navigator.engine.job import Job
from navigator.engine.protection import Watch
from navigator.engine.services import failure
from navigator.engine.verify.verdicts import Pass, SendBack, Verdict
from navigator.store.task import Check
from navigator.tasks.due_checks import Due, due_checks
from navigator.tasks.events import CheckFailed, CheckPassed, CheckStarted
from navigator.workspace.isolation import Candidate


def due(job: Job) -> Due:
    return due_checks(job.run.board, job.task, job.outcome, passes_on=bool(job.next.entries))


async def subject(job: Job, candidate: Candidate) -> str | None:
    # A check may also read the task's artifacts, so each new report gets a new run.
    commands = due(job).now
    return f"{candidate.tree} {len(job.steps)} {commands}" if commands else None


async def judge(job: Job, candidate: Candidate) -> Verdict:
    task, tree, services = job.task, await job.tree(), job.run.services
    task.attempt.checks = []
    for command in due(job).now:
        job.emit(CheckStarted(command))
        watch = Watch(access := job.access(tree))
        ran = await services.executor.check(command, access, candidate, services.trust.knows(command))
        tampered = watch.put_back(job.run, task)
        await tree.tidy()
        task.checks.append(Check(command=command, passed=ran.ok and not tampered, output=clip(ran.output, 8000)))
        if task.checks[-1].passed:
            job.emit(CheckPassed(command))
            continue
        job.emit(CheckFailed(command))
        fault = f"changed the protected {', '.join(tampered[:10])} as it ran" if tampered else failure(ran)
        return SendBack("check", f"The check `{command}` {fault}.\n{clip(ran.output, 12_000).rstrip()}\n{_advice(job)}")
    return Pass()


def _advice(job: Job) -> str:
    advice = "" if job.task.changes else "You have changed no file yet. "
    advice += "Fix the cause in the project's files, not the check, and then report again."
    if not job.role.edits_freely:
        advice += " If you may not change them, pass the work on with next_role."
    return advice
