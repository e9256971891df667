"""PREPARE, CHECK and COMMIT: make a candidate of the work, pass it through the gates, and land it."""

import asyncio
from typing import Literal

from experts.errors import Mistake
from experts.steps import Note
from experts.text import clip, some_of
from navigator.engine import protection
from navigator.engine.asking import ask_user, park
from navigator.engine.job import Job
from navigator.engine.merge_queue import Place
from navigator.engine.verify import checks, gates, hooks
from navigator.engine.verify.verdicts import Edited, NeedsApproval, Pass, SendBack, Stale, Verdict, Wait
from navigator.machine import Event
from navigator.tasks.events import ConflictFound
from navigator.workspace.isolation import CannotLand


async def prepare(job: Job) -> Literal[Event.PREPARED, Event.REFUSED]:
    """Take a place in the merge queue, and stack the work on all that is ahead of it."""
    tree, queue = await job.tree(), job.merge_queue
    job.leave_queue()
    was_queued, job.place = job.place is not None, None  # if so, it may still be stacked on another task
    paths = set(job.task.changed_paths)
    if marked := [path for path in sorted(paths) if await tree.conflict_hunks(path)]:
        return await _refuse_markers(job, marked)
    due = checks.due(job)
    # Skip the queue if there is nothing to land or check, and the task cannot be the one that ends a plan.
    if not (was_queued or paths or due.all) and (job.next.entries or not due.deferred):
        return Event.PREPARED
    while True:
        async with queue.joining:
            changed, ahead, conflicts = queue.changed, queue.last, []
            if queue.has_room(job.task.id, paths):
                if ahead is None or await tree.merges_cleanly(ahead.snapshot):
                    conflicts = await _move(job, ahead)
                    if not conflicts and await _join(job, ahead):
                        return Event.PREPARED
                # A conflict with work that may never land is not worth resolving yet.
                elif not queue.overlaps(paths) and not await tree.merges_cleanly(None):
                    conflicts = await _move(job, None)
            if conflicts:
                return await _send_back_conflicts(job, conflicts)
        await queue.wait(changed)


async def check(
    job: Job,
) -> Literal[Event.PASSED, Event.STALE, Event.CHANGED, Event.REFUSED, Event.ANSWERED, Event.PARKED]:
    verdict = await _run_gates(job)
    if isinstance(verdict, Pass):
        return Event.PASSED
    job.leave_queue(red=isinstance(verdict, SendBack))
    # Only what happens on a base that really lands is held against the task.
    if isinstance(verdict, Stale) or (job.place and not await job.merge_queue.base_lands(job.place)):
        return Event.STALE
    await _move_to_the_tip(job)
    match verdict:
        case Edited():
            return Event.CHANGED
        case SendBack():
            return job.refuse(verdict.text, verdict.cause, verdict.advice)
        case Wait():
            return await _wait(job, verdict)
        case NeedsApproval():
            if (question := await ask_user(job, "approval", verdict.text)) is None:
                return Event.PARKED
            if question.agreed:
                return Event.STALE
            return job.relay(f"The user was asked: {question.text}\nThey do not approve: {question.answer}")


async def commit(job: Job) -> Literal[Event.LANDED, Event.STALE, Event.CHANGED, Event.REFUSED, Event.PARKED]:
    run, task, tree = job.run, job.task, await job.tree()
    if job.place and not (await job.merge_queue.base_lands(job.place) and job.place.state == "queued"):
        return Event.STALE
    if job.deliver_messages():
        await _move_to_the_tip(job)
        return Event.REFUSED
    task.changes = await tree.changes()
    if protection.changed_by(task):  # by a gate that was stopped half-way
        await _move_to_the_tip(job)
        return Event.CHANGED
    candidate = await tree.candidate()
    if await gates.next_gate(job, candidate):  # nothing lands that each gate has not passed, exactly as it is now
        return Event.STALE
    task.attempt.deferred_checks = checks.due(job).deferred
    try:
        if not await tree.commit(await hooks.final_message(job, candidate)):
            return Event.STALE
    except Mistake as mistake:
        await _move_to_the_tip(job)
        return job.refuse(str(mistake))
    except CannotLand as obstacle:
        return await park(job, str(obstacle))
    passed = {check.command for check in task.checks}
    job.merge_queue.green_on_tip = passed if task.changes else job.merge_queue.green_on_tip | passed
    run.baseline.green |= passed
    if tree.left_out and not task.checks:
        run.events.warn(f"Git ignores {some_of(tree.left_out)}, so that did not land.", task)
    return Event.LANDED


async def _move(job: Job, ahead: Place | None) -> list[str]:
    tree = await job.tree()
    conflicts = await tree.catch_up(ahead.snapshot if ahead else None)
    job.task.changes = await tree.changes()
    return conflicts


async def _move_to_the_tip(job: Job) -> None:
    """Leave the queue once all that was ahead has landed, so that the next edits are saved against the branch."""
    tree = await job.tree()
    job.leave_queue()
    if job.place and job.place.ahead:
        await tree.settle()
        if await tree.merges_cleanly(None):
            await tree.catch_up()
    job.place, job.task.changes = None, await tree.changes()


async def _join(job: Job, ahead: Place | None) -> bool:
    tree = await job.tree()
    job.place = place = Place(job.task.id, set(job.task.changed_paths), ahead)
    place.checks = checks.due(job).now
    # Alone in line and with no gate to wait for, it lands at once, and stacking on it would only cost time.
    if job.run.jobs > 1 and (ahead or await gates.next_gate(job, await tree.candidate())):
        place.snapshot = await tree.snapshot()
    if not job.merge_queue.join(place):
        job.place = None
    return job.place is not None


async def _run_gates(job: Job) -> Verdict:
    """The gates are stopped as soon as their result can no longer matter."""
    candidate = await (await job.tree()).candidate()
    if not (job.place and job.place.ahead):
        return await gates.run_gates(job, candidate)
    running = asyncio.create_task(gates.run_gates(job, candidate))
    watching = asyncio.create_task(job.place.base_is_gone.wait())
    try:
        await asyncio.wait([running, watching], return_when=asyncio.FIRST_COMPLETED)
    finally:
        watching.cancel()
        running.cancel()
        await asyncio.wait([running])
    return Stale() if running.cancelled() else running.result()


async def _wait(job: Job, verdict: Wait) -> Literal[Event.PARKED]:
    """The second task that its surroundings refuse in the same way stops the run, which would only pay for more."""
    run = job.run
    first = run.refused.setdefault(verdict.refuses_all, job.task) if verdict.refuses_all else job.task
    if first is job.task:
        return await park(job, verdict.text)
    run.stop.set(2, f"{first.id} and {job.task.id} were refused in the same way, and stay pending. {verdict.text}")
    if first.status == "waiting":
        first.become("pending")
        run.board.store.save(first)
    return Event.PARKED


async def _refuse_markers(job: Job, paths: list[str]) -> Literal[Event.REFUSED]:
    advice = f"Resolve them and report again.\n{await _hunks(job, paths)}"
    return job.refuse(f"Conflict markers remain in {', '.join(paths)}.", "conflict", advice)


async def _send_back_conflicts(job: Job, paths: list[str]) -> Literal[Event.REFUSED]:
    """Being overtaken is no fault of the expert's, so this is a note, which does not count as a refusal."""
    job.merge_queue.hold_turn(job.task.id, set(job.task.changed_paths))
    text = (
        f"Other work has landed and conflicts with yours. There are now conflict markers in {', '.join(paths)}. "
        "Keep what both sides meant, remove the markers and report again."
    )
    job.send_note(Note(text=f"{text}\n{await _hunks(job, paths)}", cause="conflict"))
    job.emit(ConflictFound(paths))
    return Event.REFUSED


async def _hunks(job: Job, paths: list[str]) -> str:
    tree = await job.tree()
    guard = job.guard(tree)
    shown = [path for path in paths[:10] if not guard.hidden(path, False)]
    return clip("\n".join([f"\n{path}:\n{await tree.conflict_hunks(path)}" for path in shown]), 6000)
