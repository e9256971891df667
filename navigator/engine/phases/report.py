"""Phase 3: deal with the envelope. Done is a claim until it has been inspected, checked and landed."""

import textwrap
from contextlib import suppress

from experts.envelope import Envelope, Plan, Triage
from experts.errors import Mistake
from experts.permissions.access import Access
from experts.permissions.gate import Gate
from experts.secrets import mask
from experts.steps import Note, Step, this_turn
from experts.text import printable
from experts.tools.memory import Remember
from navigator.config.layout import write_text
from navigator.engine import protection
from navigator.engine.job import Job
from navigator.engine.phases.triage import offer_plan
from navigator.engine.verify import checks, claims
from navigator.machine import Event
from navigator.tasks import plans
from navigator.tasks.follow_ups import passed_to, plan_to_queue, successors
from navigator.workspace.isolation import CannotLand


async def ask(job: Job) -> Event:
    outcome = job.outcome
    assert isinstance(outcome, Envelope | Triage) and outcome.question
    if (question := await job.ask("question", outcome.question)) is None:
        return Event.PARKED
    job.task.envelope = None
    return job.relay(f"You asked: {question.text}\nThe user answered: {question.answer}")


async def inspect(job: Job) -> Event:
    task, tree = job.task, await job.tree()
    report = _envelope(job)
    if fault := claims.next_role_fault(job):
        return job.refuse(fault)
    leaves_chain = bool(task.relay) and passed_to(job.run.board, task, report) not in (None, *job.team.escalation)
    if (leaves_chain or isinstance(job.outcome, Plan)) and task.work and task.work.isolation == "worktree":
        # They would land with the plan or the hand-over, and no check has passed on them.
        await protection.take_back(job.run, task, tree, task.inherited, "the attempt that made those edits failed")
        task.inherited = []
    if faults := claims.faults(job, tree):
        return job.refuse(" ".join(faults))
    if leaves_chain:
        task.relay = []
    if task.relay:
        return job.reassign(task.relay.pop(0), f"{task.handover}\n\n{task.role} then reported: {report.message}")
    # --yes settles an open approval, never one that the user has answered.
    answered = any(asked.answer and asked.at == len(job.steps) for asked in task.questions if asked.kind == "approval")
    if _needs_approval(job) and (answered or not job.run.settings.yes):
        files = "".join(f"\n- {path}" for path in report.output_artifact_paths)
        text = f"{task.role} reports: {report.message}{files}\nDo you approve? (yes, or say what must change)"
        if (question := await job.ask("approval", text)) is None:
            return Event.PARKED
        if not question.agreed:
            again = "\nWhat you asked to remember is dropped. Repeat what still holds." * bool(_remembered(job))
            return job.relay(f"The user does not approve your result: {question.answer}{again}", rejects=True)
    if isinstance(job.outcome, Envelope) and job.route.plan:
        return await offer_plan(job, f"Send it back: set next_role to {job.team.planner}, and say what must change.")
    return Event.ACCEPTED


async def land(job: Job) -> Event:
    task, tree = job.task, await job.tree()
    assert task.work is not None
    try:
        async with job.run.landing:
            while True:
                base = task.work.base
                conflicts = await tree.catch_up()
                if moved := task.work.base != base:
                    task.changes = await tree.changes()
                if conflicts:
                    return _send_back_conflicts(job, conflicts, moved)
                commands, task.owed_checks = checks.due(job)
                if red := await checks.run_all(job, commands):
                    return job.refuse(red)
                if commands:
                    job.save()  # a crash after the commit must still know that it was checked
                if await tree.land(_commit_message(job)):
                    return Event.LANDED
    except Mistake as hook_failure:
        return job.refuse(str(hook_failure))
    except CannotLand as obstacle:
        await job.ask("landing", str(obstacle))
        return Event.PARKED


async def finish(job: Job) -> Event:
    run, task, outcome = job.run, job.task, job.outcome
    task.envelope = report = _envelope(job)
    is_brainstorm = task.role == job.team.brainstorm
    task.owed_entries = job.adopted if is_brainstorm else successors(run.board, task, outcome)
    task.children = [entry.task_id for entry in task.owed_entries]
    if plan := outcome if isinstance(outcome, Plan) else plan_to_queue(run.board, task, outcome):
        plans.write_out(run.board, task, plan)
    if job.route.stage:
        _start_kept_files(job, report)
    if not job.route.updates_memory:
        for remembered in _remembered(job):
            job.remember(remembered.kind, remembered.text)
        job.remember("done", report.message or task.goal)
    job.mark("done")
    commit = task.work.commit if task.work else None
    run.tell("TASK_DONE", task, message=report.message, verified=task.verified, commit=commit, queued=task.children)
    if task.children and (role := passed_to(run.board, task, report)):
        named = [name for name in job.role.triggers.get(role, ()) if name in report.message]
        trigger = next(iter(named or job.role.triggers.get(role, ())), None)
        run.tell("WORK_PASSED_ON", task, next_role=role, trigger=trigger)
    return Event.ENDED


async def fail(job: Job) -> Event:
    task, chain = job.task, job.team.escalation
    assert task.envelope is not None
    cause = "\n".join(filter(None, [task.envelope.message, task.envelope.error_details]))
    if chain and (task.role == chain[0] or task.relay) and task.escalations < len(chain) - 1:
        task.escalations += 1
        first, *task.relay = reversed(chain[: task.escalations + 1])
        task.envelope = None
        advice = f"It was escalated to {first}, and comes back down through {', '.join(task.relay)}."
        return job.reassign(first, f"{task.handover}\n\n{task.role} could not finish: {cause}\n{advice}".strip())
    job.remember("failed", task.envelope.message or cause)
    job.mark("failed")
    job.run.tell("TASK_FAILED", task, "error", message=task.envelope.message, details=task.envelope.error_details)
    return Event.ENDED


def _needs_approval(job: Job) -> bool:
    approval = job.route.stage.approval if job.route.stage else False
    if approval == "on-change":
        return any(change.kind != "added" for change in [*job.bank_edits.changes(), *job.task.changes])
    return approval


def _envelope(job: Job) -> Envelope:
    match outcome := job.outcome:
        case Envelope():
            return outcome
        case Plan():
            return Envelope(status="Done", message=f"Planned {len(outcome.tasks)} task(s). {outcome.summary}")
        case _:
            return Envelope(status="Done", message="Triaged and queued.")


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
    turn_start, stands = 0, True
    for step, following in zip(job.steps, job.steps[1:], strict=False):
        if step.kind == "briefing":
            turn_start = len(kept)
            stands = (step.turn or 1) > job.task.undone_turns
        elif step.kind == "call" and step.effect == "remember" and following.kind == "result" and not following.failed:
            kept += [Remember.model_validate(step.arguments)] if stands else []
        elif step.rejects if step.kind == "answer" else _is_failure(step):
            del kept[turn_start:]
    return kept


def _is_failure(step: Step) -> bool:
    return step.kind == "outcome" and (step.arguments or {}).get("status") == "Failed"


def _send_back_conflicts(job: Job, paths: list[str], are_new: bool) -> Event:
    listed = ", ".join(paths)
    # Being overtaken is no fault of the expert's, so it is not held against it, within reason.
    if not are_new or sum(step.kind == "note" for step in this_turn(job.steps)) >= 10:
        return job.refuse(f"Conflict markers remain in {listed}. Resolve them and report again.")
    text = (
        f"Other work has landed and conflicts with yours. There are now conflict markers in {listed}. "
        "Keep what both sides meant, remove the markers and report again."
    )
    job.record(Note(text=text))
    job.run.tell("CONFLICT_FOUND", job.task, "warning", paths=paths)
    return Event.REFUSED


def _commit_message(job: Job) -> str:
    task, report = job.task, _envelope(job).message
    goal = task.entry.goal or report or task.id
    subject = textwrap.shorten(goal.strip().splitlines()[0], 72, placeholder="...").removesuffix(".") or task.id
    checked = "\n".join(f"Checked with: {check.command}" for check in task.checks) or "No check ran."
    body = [goal if goal.removesuffix(".") != subject else "", report, f"By {task.role}.\n{checked}"]
    # Words from a model must not be able to pass for the trailer, or for the line that ends a commit message.
    text = "\n\n".join(filter(None, [subject, *body])).replace("Rooroo-Task:", "Rooroo task").replace("\n---", "\n ---")
    return f"{printable(mask(text))}\n\nRooroo-Task: {task.id}\n"
