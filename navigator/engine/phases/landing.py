"""PREPARE, CHECK and COMMIT: line the work up in the merge queue, have the gates judge it, and land it."""

import asyncio
from functools import partial
from typing import Literal

from experts.errors import Mistake
from experts.steps import Note
from experts.text import clip, some_of
from navigator.engine.asking import ask, park
from navigator.engine.job import Job
from navigator.engine.merge_queue import MergeQueue, Place
from navigator.engine.phases import judging
from navigator.engine.verify.blame import blame
from navigator.engine.verify.candidate import Candidate
from navigator.engine.verify.check_runner import CheckRunner
from navigator.engine.verify.message import draft_message
from navigator.engine.verify.verdicts import Again, Edited, NeedsApproval, Pass, Red, SendBack, Verdict, Wait
from navigator.machine import Event
from navigator.store.transcript import ran_commands
from navigator.tasks.events import ConflictFound, TaskInterrupted
from navigator.workspace.isolation import WorkDir


async def prepare(job: Job) -> Literal[Event.PREPARED, Event.REFUSED]:
    """Take a place in the merge queue, and stack the work on all that is ahead of it."""
    tree, queue, task = await job.tree(), _queue(job), job.task
    job.at_close("queue", partial(_leave, job))
    await _note_discarded(job, tree)  # now, since the task may wait and land in a later run
    was_queued = queue.forget(task.id)  # if so, it may still be stacked on another task
    paths = set(task.changed_paths)
    if marked := [path for path in sorted(paths) if await tree.conflict_hunks(path)]:
        return await _refuse_markers(job, tree, marked)
    due = judging.due(job, tree)
    # Skip the queue if there is nothing to land or check, and the task cannot be the one that ends a plan.
    if not (was_queued or paths or due.all) and (job.next.entries or not due.deferred):
        return Event.PREPARED
    while True:
        async with queue.joining:
            changed, ahead, conflicts = queue.changed, queue.last, []
            if queue.has_room(task.id, paths):
                if ahead is None or await tree.merges_cleanly(ahead.snapshot):
                    conflicts = await _move(job, tree, ahead)
                    if not conflicts and await _join(job, tree, ahead):
                        return Event.PREPARED
                # A conflict with work that may never land is not worth resolving yet.
                elif not queue.overlaps(paths) and not await tree.merges_cleanly(None):
                    conflicts = await _move(job, tree, None)
            if conflicts:
                return await _send_back_conflicts(job, tree, conflicts)
        await queue.wait(changed)


async def check(
    job: Job,
) -> Literal[Event.PASSED, Event.STALE, Event.CHANGED, Event.REFUSED, Event.ANSWERED, Event.DROPPED, Event.PARKED]:
    tree, queue, place = await job.tree(), _queue(job), _place(job)
    candidate = await _freeze(job, tree, place)
    runner = judging.runner_for(job, tree, partial(queue.busy, place), draft_message(candidate))
    gate, verdict = await _run_gates(job, candidate, runner, place)
    if isinstance(verdict, Pass):
        return Event.PASSED
    if place:  # at once, so that those behind it start again while this is looked into
        queue.leave(place, red=isinstance(verdict, Red | SendBack))
    # Only what happens on a base that really lands is held against the task.
    if place and not await queue.base_lands(place):
        return Event.STALE
    if isinstance(verdict, Red):
        is_green = bool(place and place.ahead and verdict.command in place.ahead.checks)
        verdict = await blame(verdict, candidate, runner, is_green)
    if isinstance(verdict, Again | Pass | Red):
        return Event.STALE
    job.task.attempt.verdicts[gate] = verdict.findings
    before = set(job.task.changed_paths)
    await _move_to_the_tip(job, tree, verdict.tree)
    match verdict:
        case Edited():
            added = [path for path in job.task.changed_paths if path not in before]
            job.run.events.warn(verdict.text + (f" The work now holds {some_of(added)}." if added else ""), job.task)
            return Event.CHANGED
        case SendBack():
            return job.refuse(verdict.text, verdict.cause, verdict.advice)
        case Wait():
            return _wait(job, verdict)
        case NeedsApproval():
            if (question := ask(job, "approval", verdict.text, verdict.topic)) is None:
                return Event.PARKED
            if question.chosen == "drop":
                return Event.DROPPED
            if question.agreed:
                return Event.STALE
            return job.relay(f"The user was asked: {question.text}\nThey do not approve: {question.answer}")


async def commit(job: Job) -> Literal[Event.LANDED, Event.STALE, Event.CHANGED, Event.REFUSED]:
    run, task, tree, place = job.run, job.task, await job.tree(), _place(job)
    if place and not (await _queue(job).base_lands(place) and place.state == "queued"):
        return Event.STALE
    if job.deliver_messages():
        await _move_to_the_tip(job, tree)
        return Event.REFUSED
    task.changes = await tree.changes()
    if task.protected_changes:  # by a gate that was stopped half-way
        await _move_to_the_tip(job, tree)
        return Event.CHANGED
    candidate = await _freeze(job, tree, place)
    if await judging.next_gate(job, candidate):  # nothing lands that each gate has not passed, exactly as it is now
        return Event.STALE
    task.attempt.deferred_checks = [command for command in candidate.due.deferred if not task.passed(command)]
    if task.attempt.deferred_checks:
        job.save()  # first, so that a kill cannot leave the work landed and those checks forgotten
    held, hold = run.held_under(task), not all(map(task.passed, candidate.due.awaited))
    message = task.attempt.findings("hooks").commit_message or draft_message(candidate)
    try:
        async with run.standing.landing:
            if not await tree.commit(message, hold):
                return Event.STALE
    except Mistake as mistake:
        await _move_to_the_tip(job, tree)
        return job.refuse(str(mistake))
    run.baseline.green |= {check.command for check in task.checks}
    if hold:
        _queue(job).forget(task.id)  # those behind it were stacked on work that has not landed
    if task.is_held:
        run.held[task.id] = task
        red = some_of([f"`{command}`" for command in candidate.due.awaited if not task.passed(command)])
        run.events.warn(f"Its commit is held off your branch until {red} passes with the rest of its plan.", task)
    await run.update_held([] if hold else held)
    return Event.LANDED


def _queue(job: Job) -> MergeQueue:
    return job.run.merge_queues[job.task.branch.name if job.task.branch else None]


def _place(job: Job) -> Place | None:
    """Its latest, even if it has left the line: that still tells what the work is stacked on."""
    return _queue(job).places.get(job.task.id)


def _leave(job: Job) -> None:
    """As the job ends. Only then does the next in line go on, so it finds this task done."""
    queue, place = _queue(job), _place(job)
    if place and place.state == "queued" and job.task.work and job.task.work.landed:
        queue.landed(place)
    queue.forget(job.task.id)
    queue.give_up_turn(job.task.id)


async def _freeze(job: Job, tree: WorkDir, place: Place | None) -> Candidate:
    if place and place.ahead:
        return await judging.freeze(job, tree, _queue(job).ahead_of(place), place.ahead.checks)
    return await judging.freeze(job, tree)


async def _move(job: Job, tree: WorkDir, ahead: Place | None) -> list[str]:
    conflicts = await tree.catch_up(ahead.snapshot if ahead else None)
    job.task.changes = await tree.changes()
    return conflicts


async def _move_to_the_tip(job: Job, tree: WorkDir, edited: str | None = None) -> None:
    """Leave the queue once all that was ahead has landed, so that the next edits are saved against the branch."""
    place = _place(job)
    _queue(job).forget(job.task.id)
    await tree.settle()
    if edited:
        await tree.adopt(edited)
    if place and place.ahead and await tree.merges_cleanly(None):
        await tree.catch_up()
    job.task.changes = await tree.changes()


async def _join(job: Job, tree: WorkDir, ahead: Place | None) -> bool:
    place = Place(job.task.id, set(job.task.changed_paths), ahead)
    candidate = await _freeze(job, tree, place)
    place.checks = candidate.due.now
    # Alone in line and with no gate to wait for, it lands at once, and stacking on it would only cost time.
    if job.run.jobs > 1 and (ahead or await judging.next_gate(job, candidate)):
        place.snapshot = await tree.snapshot(draft_message(candidate))
    return _queue(job).join(place)


async def _run_gates(job: Job, candidate: Candidate, runner: CheckRunner, place: Place | None) -> tuple[str, Verdict]:
    """The gates are stopped as soon as their result can no longer matter."""
    if not (place and place.ahead):
        return await judging.run_gates(job, candidate, runner)
    running = asyncio.create_task(judging.run_gates(job, candidate, runner))
    watching = asyncio.create_task(place.base_is_gone.wait())
    try:
        await asyncio.wait([running, watching], return_when=asyncio.FIRST_COMPLETED)
    finally:
        watching.cancel()
        running.cancel()
        await asyncio.wait([running])
    return ("", Again()) if running.cancelled() else running.result()


async def _note_discarded(job: Job, tree: WorkDir) -> None:
    if (work := job.task.work) and ran_commands(job.steps):
        written = await job.run.services.shell.discarded(job.access(tree))
        work.discarded = sorted({*work.discarded, *written} - set(job.task.changed_paths))


def _wait(job: Job, verdict: Wait) -> Literal[Event.PARKED]:
    """The second task that its surroundings refuse in the same way stops the run, which would only pay for more."""
    run = job.run
    first = run.refused.setdefault(verdict.refuses_all, job.task) if verdict.refuses_all else job.task
    if first is job.task:
        return park(job, verdict.text)
    run.stop.set(2, f"{first.id} and {job.task.id} were refused in the same way, and stay pending. {verdict.text}")
    if first.status == "waiting":
        run.board.set_status(first, "pending", TaskInterrupted())
    return Event.PARKED


async def _refuse_markers(job: Job, tree: WorkDir, paths: list[str]) -> Literal[Event.REFUSED]:
    advice = f"Resolve them and report again.\n{await _hunks(job, tree, paths)}"
    return job.refuse(f"Conflict markers remain in {', '.join(paths)}.", "conflict", advice)


async def _send_back_conflicts(job: Job, tree: WorkDir, paths: list[str]) -> Literal[Event.REFUSED]:
    """Being overtaken is no fault of the expert's, so this is a note, which does not count as a refusal."""
    _queue(job).hold_turn(job.task.id, set(job.task.changed_paths))
    text = (
        f"The project has changed meanwhile, which conflicts with your work. There are now conflict markers in "
        f"{', '.join(paths)}. Keep what both sides meant, remove the markers and report again."
    )
    job.send_note(Note(text=f"{text}\n{await _hunks(job, tree, paths)}", cause="conflict"))
    job.emit(ConflictFound(paths))
    return Event.REFUSED


async def _hunks(job: Job, tree: WorkDir, paths: list[str]) -> str:
    guard = job.guard(tree)
    shown = [path for path in paths[:10] if not guard.hidden(path, False)]
    return clip("\n".join([f"\n{path}:\n{await tree.conflict_hunks(path)}" for path in shown]), 6000)
