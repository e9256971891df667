"""Phase 3: deal with the envelope. A report of Done is inspected and approved here, and lands through `landing`."""

from contextlib import suppress
from typing import Literal

from experts.envelope import Envelope, Plan, Triage
from experts.errors import Mistake
from experts.permissions.access import Access
from experts.permissions.gate import Gate
from experts.secrets import mask
from experts.steps import Answer, Briefing, Call, Ending, Note, ToolResult, this_turn
from experts.text import clip, quoted
from experts.tools.memory import Remember
from navigator.config.layout import write_text
from navigator.engine import protection
from navigator.engine.inbox import Inbox
from navigator.engine.job import Job
from navigator.engine.phases.triage import offer_plan
from navigator.engine.verify import claims
from navigator.machine import Event
from navigator.store.transcript import times_sent_back
from navigator.tasks import effects, events, plans
from navigator.tasks.follow_ups import next_steps


async def ask(job: Job) -> Literal[Event.ANSWERED, Event.PARKED]:
    outcome = job.outcome
    assert isinstance(outcome, Envelope | Triage) and outcome.question
    if (question := await job.ask("question", outcome.question)) is None:
        return Event.PARKED
    job.task.attempt.envelope = None
    return job.relay(f"You asked: {question.text}\nThe user answered: {question.answer}")


async def inspect(job: Job) -> Literal[Event.SOUND, Event.REFUSED, Event.REASSIGNED]:
    task, attempt, tree = job.task, job.task.attempt, await job.tree()
    if fault := claims.next_role_fault(job):
        return job.refuse(fault)
    leaves_chain = bool(attempt.relay) and job.next.next_role not in (None, *job.team.escalation)
    if (leaves_chain or isinstance(job.outcome, Plan)) and task.work and task.work.isolation == "worktree":
        # Drop the failed attempt's edits. Otherwise they would be committed unchecked, with the plan or the hand-over.
        await protection.take_back(job.run, task, tree, task.inherited, "the attempt that made those edits failed")
        task.inherited = []
    if faults := claims.faults(job, tree):
        return job.refuse(
            " ".join(fault.text for fault in faults), "claims", " ".join(fault.advice for fault in faults)
        )
    attempt.false_claims = sorted({*attempt.false_claims, *(unchanged := claims.unchanged_artifacts(job, tree))})
    if unchanged and not times_sent_back(job.steps, "unchanged-files"):
        text = f"It reports {', '.join(unchanged[:20])}, which it did not change."
        advice = (
            "Make those changes, or leave the files out. Your next report replaces this one: describe the whole work."
        )
        job.send_note(Note(text=f"{text}\n{advice}", cause="unchanged-files"))
        job.emit(events.ReportRefused(text))
        return Event.REFUSED
    if leaves_chain:
        attempt.relay = []
    if attempt.relay:
        handover = f"{task.handover}\n\n{task.role} then reported: {job.report.message}"
        return job.reassign(attempt.relay.pop(0), handover)
    return Event.SOUND


async def approve(job: Job) -> Literal[Event.APPROVED, Event.ANSWERED, Event.DROPPED, Event.PARKED]:
    """Get the user's approval where the team's pipeline asks for it."""
    task, report = job.task, job.report
    # --yes settles an open approval, never one that the user has answered.
    answered = any(asked.answer and asked.at == len(job.steps) for asked in task.questions if asked.kind == "approval")
    if _needs_approval(job) and (answered or not job.run.settings.yes):
        files = "".join(f"\n- {path}" for path in report.output_artifact_paths)
        text = f"{task.role} reports: {report.message}{files}\nDo you approve? (yes, drop, or say what must change)"
        if (question := await job.ask("approval", text)) is None:
            return Event.PARKED
        if (question.answer or "").lower().strip(" .!") == "drop":
            job.bank_edits.take_back()  # later tasks would take that text as approved
            return Event.DROPPED
        if not question.agreed:
            words = f"The user does not approve your result: {question.answer}"
            if _remembered(job):
                words += "\nWhat you asked to remember is dropped. Repeat what still holds."
            return job.relay(words, rejects=True)
    if isinstance(job.outcome, Envelope) and job.route.plan:
        how_to_change = f"Send it back: set next_role to {job.team.planner}, and say what must change."
        if (choice := await offer_plan(job, how_to_change)) is not Event.ACCEPTED:
            return choice
    return Event.APPROVED


async def finish(job: Job) -> Literal[Event.ENDED]:
    run, task, outcome, report = job.run, job.task, job.outcome, job.report
    artifacts = [path for path in report.output_artifact_paths if not claims.is_false(job, path)]
    task.attempt.envelope = report.model_copy(update={"output_artifact_paths": artifacts})
    task.attempt.description = job.description
    following = next_steps(run.board, task, outcome)  # made anew, since the user may have edited the plan
    is_idea = task.role == job.team.brainstorm and isinstance(outcome, Envelope)
    task.pending_entries = job.adopted if is_idea else following.entries + task.attempt.repairs
    task.children = [entry.task_id for entry in task.pending_entries]
    if plan := outcome if isinstance(outcome, Plan) else following.plan:
        plans.write_out(run.board, task, plan)
    if job.route.stage:
        _start_kept_files(job, report)
    if not task.updates_memory:
        for remembered in _remembered(job):
            job.remember(remembered.kind, remembered.text)
        job.remember("done", task.description or task.goal)
    job.mark("done")
    _credit_the_last_change(job)
    job.leave_queue()  # only now, so that the next in line finds this task done
    commit = task.work.commit if task.work else None
    job.emit(events.TaskDone(report.message, task.verified, commit, task.children, task.evidence))
    if Inbox(run.root, task.id, job.steps).take():
        run.events.warn(f"It had landed before your message came. Use `rooroo revise {quoted(task.id)}`.", task)
    if task.children:
        effects.list_queued(run.board, run.services.bank)
    if task.children and (role := following.next_role):
        triggers = job.role.triggers.get(role, ())
        named = [name for name in triggers if name in report.message]
        job.emit(events.WorkPassedOn(role, next(iter(named or triggers), None)))
    return Event.ENDED


async def escalate(job: Job) -> Literal[Event.REASSIGNED, Event.GIVEN_UP, Event.REFUSED, Event.PARKED]:
    """Pass a failed task up its team's chain of roles, and then to a stronger model."""
    if _failed_offline(job):
        return await _wait_for_the_network(job)
    if job.steps_used() >= job.run.settings.max_steps:
        return Event.GIVEN_UP
    task, attempt, chain = job.task, job.task.attempt, job.team.escalation
    failure = job.report
    cause = "\n".join(filter(None, [failure.message, failure.error_details]))
    handover = f"{task.handover}\n\n{task.role} could not finish: {cause}".strip()
    if chain and (task.role == chain[0] or attempt.relay) and attempt.escalations < len(chain) - 1:
        attempt.escalations += 1
        first, *attempt.relay = reversed(chain[: attempt.escalations + 1])
        attempt.envelope = None
        advice = f"It was escalated to {first}, and comes back down through {', '.join(attempt.relay)}."
        return job.reassign(first, f"{handover}\n{advice}", failure.message)
    stronger = job.run.settings.escalate_to
    if stronger and stronger != job.model:
        role = attempt.relay[-1] if attempt.relay else task.role
        attempt.model, attempt.relay, attempt.envelope = stronger, [], None
        return job.reassign(role, f"{clip(handover, 8000)}\nIts edits are still in place.", failure.message)
    return Event.GIVEN_UP


def _failed_offline(job: Job) -> bool:
    results = (step for step in reversed(this_turn(job.steps)) if isinstance(step, ToolResult | Note))
    last = next((step for step in results if isinstance(step, Note) or step.failed), None)
    return isinstance(last, ToolResult) and last.needs_network


async def _wait_for_the_network(job: Job) -> Literal[Event.REFUSED, Event.PARKED]:
    job.task.attempt.envelope = None
    if not job.run.settings.network:
        setting = "Allow it with `network = true` in .rooroo/config.toml, or download what it needs and retry the task."
        return await job.park(f"It needs the network, which the sandbox lacks. {setting} It said: {job.report.message}")
    job.send_note(Note(text="The network is now available. Try again."))
    return Event.REFUSED


async def fail(job: Job) -> Literal[Event.ENDED]:
    failure = job.task.envelope
    assert failure is not None
    job.remember("failed", failure.message or failure.error_details or "")
    job.mark("failed")
    job.emit(events.TaskFailed(failure.message, failure.error_details))
    return Event.ENDED


def _credit_the_last_change(job: Job) -> None:
    """A plan that ends in a review runs its deferred checks there, on the files that its last change left."""
    task, board = job.task, job.run.board
    if task.changes or not task.checks:
        return
    changers = [other for other in board.plan(task.plan_id) if other.status == "done" and other.changes]
    if last := max(changers, key=lambda other: other.ended_at or 0, default=None):
        last.attempt.checks += [check for check in task.checks if check.command in last.attempt.deferred_checks]
        board.store.save(last)


def _needs_approval(job: Job) -> bool:
    approval = job.route.stage.approval if job.route.stage else False
    if approval == "on-change":
        return any(change.kind != "added" for change in [*job.bank_edits.changes(), *job.task.changes])
    return approval


def _start_kept_files(job: Job, report: Envelope) -> None:
    """The later stages read these files, so one that the role has not written at least holds its report."""
    root, role = job.run.root, job.role
    gate = Gate(Access(role=role, folder=root, home=root, task_id=job.task.id, protect=list(job.route.protect)))
    for name in role.keeps:
        with suppress(Mistake):
            if not (path := gate.writable(name)).exists():
                origin = f"{role.slug} has not written this file yet. Its report on {job.task.id} was:"
                job.bank_edits.note(path)
                write_text(path, mask(f"# {path.stem}\n\n{origin}\n\n{report.message or 'Done.'}\n"))
    job.bank_edits.settle()


def _remembered(job: Job) -> list[Remember]:
    """What the expert asked to keep. Earlier turns count too, unless they failed, were rejected or were undone."""
    kept: list[Remember] = []
    turn_start, is_undone = 0, False
    for step, following in zip(job.steps, job.steps[1:], strict=False):
        match step:
            case Briefing():
                turn_start, is_undone = len(kept), step.turn <= job.task.undone_turns
            case Call(effect="remember") if isinstance(following, ToolResult) and not (following.failed or is_undone):
                kept.append(Remember.model_validate(step.arguments))
            case Answer(rejects=True) | Ending(arguments={"status": "Failed"}):
                del kept[turn_start:]
    return kept
