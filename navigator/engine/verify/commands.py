"""Runs one check command for a task: on its candidate, or on a part of its changes."""

import time
from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass

from experts.errors import UserError
from experts.sandbox.shell import CommandResult
from experts.text import some_of
from navigator.engine.job import Job
from navigator.engine.protection import Watch
from navigator.engine.setup import failure
from navigator.tasks.events import CheckCompared, CheckFailed, CheckPassed, CheckStarted
from navigator.workspace.isolation import Candidate, TooLargeToCopy


@dataclass(frozen=True)
class CheckRun:
    result: CommandResult
    fault: str | None  # how it failed, in words that can follow the command; None if it passed
    started: bool = True  # False if `setup` failed first


async def run_check(job: Job, command: str, candidate: Candidate) -> CheckRun:
    async with slow_gate(job, command):
        job.emit(CheckStarted(command))
        ran = await _run(job, command, candidate)
    job.emit(CheckFailed(command) if ran.fault else CheckPassed(command))
    return ran


async def run_on_part(job: Job, command: str, paths: Collection[str], what: str) -> CheckRun | None:
    """Run it on the base with only these of the task's changes, which `what` says in words. None if it cannot be."""
    try:
        async with (await job.tree()).part(paths) as part, slow_gate(job, command):
            job.emit(CheckCompared(command, what))
            return await _run(job, command, part)
    except TooLargeToCopy:
        return None
    except UserError:
        if job.task.in_place:  # in a copy, the check would test the user's folder
            return None
        raise


@asynccontextmanager
async def slow_gate(job: Job, what: str) -> AsyncIterator[None]:
    """Take one of the run's `check_jobs`, and let the merge queue overtake the task if this hangs."""
    async with job.run.check_slots:
        with job.merge_queue.busy(job.place, what):
            yield


async def _run(job: Job, command: str, candidate: Candidate) -> CheckRun:
    services, started = job.run.services, time.monotonic()
    access = job.access(await job.tree()).model_copy(update={"folder": candidate.folder})
    if setup := await services.before_check(command, access):
        return CheckRun(setup, f"could not run, because `{job.run.settings.setup}` {failure(setup)}", started=False)
    watch = Watch(access)
    try:
        result = await services.executor.check(command, access, candidate, services.trust.knows(command))
    finally:
        tampered = watch.put_back(job.run, job.task)
    if tampered:
        return CheckRun(result, f"changed the protected {some_of(tampered)} as it ran")
    if not result.ok:
        return CheckRun(result, failure(result))
    job.merge_queue.passed_in(command, time.monotonic() - started)
    return CheckRun(result, None)
