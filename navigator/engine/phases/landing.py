"""The end of phase 3: prepare a candidate, pass it through the gates, and commit it."""

from typing import Literal

from experts.errors import Mistake
from experts.steps import Note
from navigator.engine.job import Job
from navigator.engine.verify import checks, gates, hooks
from navigator.engine.verify.verdicts import Edited, Pass, SendBack
from navigator.machine import Event
from navigator.tasks.events import ConflictFound
from navigator.workspace.isolation import CannotLand


async def prepare(job: Job) -> Literal[Event.PREPARED, Event.REFUSED]:
    """Put the work on top of the tip."""
    tree = await job.tree()
    await job.start_landing()
    before = await tree.candidate()
    conflicts = await tree.catch_up()
    job.task.changes, job.candidate = await tree.changes(), await tree.candidate()
    if conflicts:
        job.stop_landing()
        return _send_back_conflicts(job, conflicts, are_new=job.candidate.base != before.base)
    return Event.PREPARED


async def check(job: Job) -> Literal[Event.PASSED, Event.REFUSED, Event.CHANGED]:
    assert job.candidate
    verdict = await gates.run_gates(job, job.candidate)
    if isinstance(verdict, Pass):
        return Event.PASSED
    job.stop_landing()
    job.task.changes = await (await job.tree()).changes()
    match verdict:
        case SendBack():
            return job.refuse(verdict.text, verdict.cause)
        case Edited():
            return Event.CHANGED


async def commit(job: Job) -> Literal[Event.LANDED, Event.STALE, Event.REFUSED, Event.PARKED]:
    attempt, tree = job.task.attempt, await job.tree()
    candidate = await tree.candidate()
    if await gates.next_gate(job, candidate):  # nothing lands that a gate has not passed, exactly as it is now
        return Event.STALE
    due = checks.due(job)
    attempt.checks = attempt.checks if due.now else []
    attempt.deferred_checks = due.deferred
    try:
        landed = await tree.commit(await hooks.final_message(job, candidate))
    except Mistake as mistake:
        job.stop_landing()
        return job.refuse(str(mistake))
    except CannotLand as obstacle:
        return await job.park(str(obstacle))
    return Event.LANDED if landed else Event.STALE


def _send_back_conflicts(job: Job, paths: list[str], are_new: bool) -> Literal[Event.REFUSED]:
    listed = ", ".join(paths)
    if not are_new:
        return job.refuse(f"Conflict markers remain in {listed}.\nResolve them and report again.", "conflict")
    # Being overtaken is no fault of the expert's, so this is a note and does not count as a refusal.
    text = (
        f"Other work has landed and conflicts with yours. There are now conflict markers in {listed}. "
        "Keep what both sides meant, remove the markers and report again."
    )
    job.record(Note(text=text, cause="conflict"))
    job.emit(ConflictFound(paths))
    return Event.REFUSED
