"""Phase 2: brief the expert and let it work."""

import time
from functools import partial
from typing import Literal

from experts.agent.conversation import Conversation
from experts.assignment import Assignment
from experts.envelope import Envelope, Handoff, Outcome, Plan, Triage
from experts.errors import ModelUnavailable, RequestRejected
from experts.roles.catalog import only_makes_the_change
from experts.secrets import mask
from experts.steps import Briefing, FreshContext, Note, this_turn
from experts.text import as_sections, some_of
from experts.tools.project_map import project_map
from navigator.config.layout import write_text
from navigator.engine import protection
from navigator.engine.asking import answered, ask, has_asked, park
from navigator.engine.consent import model_request
from navigator.engine.job import Job
from navigator.engine.phases import checking, claims
from navigator.engine.phases.examiner import examiner_of
from navigator.engine.phases.surroundings import limits_of_commands
from navigator.machine import Event, Phase
from navigator.store.transcript import model_calls, ran_commands
from navigator.tasks import events
from navigator.tasks.briefing import first_message
from navigator.tasks.due_checks import checked_before, distinct, handed_on
from navigator.tasks.messages import for_model
from navigator.tasks.plans import overview_path
from navigator.workspace.git.repo import Repo, in_thread


async def begin(job: Job) -> Literal[Event.TOPIC, Event.GOAL, Event.WORK, Event.LANDED, Event.GIVEN_UP, Event.PARKED]:
    task = job.task
    await job.run.branches.assign(task)
    if task.work:
        await job.tree()  # opening it also finds out whether a killed run's work has landed
        if task.work.landed or task.is_held:
            return Event.LANDED
    if unseen := await _unseen_edits(job):
        return park(job, f"It builds on uncommitted edits to {unseen}. Commit them and run again.")
    if blocked := _approve_model(job) or await _approve_checks(job):
        return blocked
    phase = working_phase(job)
    if phase is Phase.BRAINSTORM:
        return Event.TOPIC
    return Event.WORK if phase is Phase.DISPATCH else Event.GOAL


def working_phase(job: Job) -> Phase:
    """The phase in which the task's present role works."""
    if job.task.role == job.team.brainstorm:
        return Phase.BRAINSTORM
    return Phase.DISPATCH if job.role.finishes == ("report",) else Phase.TRIAGE


async def consult(
    job: Job,
) -> Literal[Event.CONTEXT_FULL, Event.PLANNED, Event.TRIAGED, Event.DONE, Event.ASKED, Event.FAILED]:
    task = job.task
    if working_phase(job) is Phase.DISPATCH:
        await checking.before_work(job, await job.tree())
    if not any(step.kind == "briefing" and step.turn == task.turn for step in job.steps):
        await _brief(job)
    outcome = await _work(job)
    # An open question is answered first, and a handoff passes the user's messages on by itself.
    while not isinstance(outcome, Handoff) and not has_asked(job) and job.deliver_messages():
        outcome = await _work(job)
    match outcome:
        case Handoff():
            return Event.CONTEXT_FULL
        case Plan():
            return Event.PLANNED
        case Triage():
            return Event.ASKED if outcome.route == "ambiguous" else Event.TRIAGED
        case Envelope(status="Done"):
            task.attempt.last_report = outcome.message
            return Event.DONE
        case _:
            assert isinstance(outcome, Envelope)  # only the examiner hands in tests
            task.attempt.envelope = outcome
            return Event.FAILED if outcome.status == "Failed" else Event.ASKED


async def _brief(job: Job) -> None:
    run, task, tree, bank = job.run, job.task, await job.tree(), job.run.services.bank
    memory = bank.select(task.goal, run.settings.memory_bytes) if bank.active else ""
    branch = task.branch.name if task.branch else await in_thread(_checked_out, run.services.repo)
    briefing = first_message(run.board, task, branch, memory, project_map(job.guard(tree)), await _surroundings(job))
    told = task.messages
    text = mask(f"{briefing}\n\n{for_model(told)}".strip())
    job.record(Briefing(role=task.role, turn=task.turn, text=text, told=len(told)))


def _checked_out(repo: Repo | None) -> str | None:
    head = repo.head() if repo else None
    return head.name if head and head.ref != "HEAD" else None


async def _work(job: Job) -> Outcome:
    """Let the expert work until it ends its turn, and find out what it has changed."""
    run, task, tree = job.run, job.task, await job.tree()
    prompt = await run.prompts.of(job.role, job.teammates, job.model)
    _tell_of_lost_edits(job)
    job.save_phase()
    assignment = Assignment(
        access=job.access(tree),
        system=prompt.text,
        rules=prompt.rules,
        steps=job.steps,
        goal=mask(task.goal),
        may_draft=task.stage is None and only_makes_the_change(job.role),
        model=job.model,
        steps_used=model_calls(job.steps, range(task.attempt.first_turn, task.turn)),
        max_steps=run.settings.max_steps,
        handoff_tokens=task.handoff_tokens or run.settings.handoff_tokens,
        has_memory=run.services.bank.active,
    )
    on_text = partial(run.events.listener.stream, task.id)
    run_check = partial(checking.run_for_expert, job, tree) if checking.has_checks(job) else None
    examiner_of(job, tree)  # from now on, it watches for the time to start
    await tree.begin_turn()
    try:
        outcome = await run.services.executor.work(assignment, tree, job.record, on_text, run_check)
    except ModelUnavailable as error:
        if job.model in (None, run.settings.model):
            raise
        raise RequestRejected(str(error)) from error  # the other tasks have another model
    task.changes = await tree.changes(claims.named_paths(job, tree, outcome))
    for name, copy in job.bank_edits.keep_lost_text().items():
        job.emit(events.BankFileRewritten(name, run.layout.relative(copy)))
    turn = this_turn(job.steps)
    is_by_agent = any(step.kind == "session" for step in turn)  # an agent's edits do not pass the file tools
    if is_by_agent or (not job.role.edits_freely and ran_commands(turn)):
        stray = claims.forbidden_changes(job, tree)
        await protection.take_back(run, task, tree, stray, f"{task.role} may not change that")
    return outcome


async def hand_off(job: Job) -> Literal[Event.HANDED_OFF, Event.PARKED]:
    run, task, handoff = job.run, job.task, job.outcome
    assert isinstance(handoff, Handoff)
    overflowed = job.steps[-1].kind == "outcome" and job.steps[-1].overflowed
    terms = run.terms(task)
    if answered(job, "handoff") or (run.settings.confirm_handoff and terms.asks and not terms.yes and not overflowed):
        text = f"Its context is large. So far: {handoff.status}\nContinue in a fresh context?"
        if (question := ask(job, "handoff", text)) is None:
            return Event.PARKED
        if not question.agreed:
            task.handoff_tokens = 2 * Conversation(this_turn(job.steps)).tokens
            job.record(Note(text="No handoff for now. Carry on."))
            return Event.HANDED_OFF
    plan = overview_path(run.layout, task.plan_id)
    sections = {
        "Plan": run.layout.relative(plan if plan.exists() else job.folder / "context.md"),
        "Status": handoff.status,
        "Remaining work": handoff.remaining,
        "Critical context": handoff.context,
        "Next step": handoff.next_step,
    }
    text = mask(f"# Handoff for {task.id}\n\n{as_sections(sections)}")
    # Named after the step, so that writing it again after a crash makes no second file.
    at = job.steps[-1].at
    name = f"handoff-{time.strftime('%Y%m%d-%H%M%S', time.localtime(at))}-{int(at % 1 * 1e6):06}.md"
    write_text(path := run.layout.plans / task.plan_id / name, text + "\n")
    job.record(FreshContext(text=text))
    job.emit(events.ContextHandedOff(run.layout.relative(path)))
    return Event.HANDED_OFF


async def _surroundings(job: Job) -> str:
    tree = await job.tree()
    facts = [tree.description, *await limits_of_commands(job.run.services, job.role, job.model)]
    facts += filter(None, [await checking.red_at_start(job, tree)])
    return " ".join(facts) if "edit" in job.role.groups else ""


def _tell_of_lost_edits(job: Job) -> None:
    work = job.task.work
    if work and work.lost is not None:
        which = f"those to {some_of(work.lost, 20)}" if work.lost else "perhaps all"
        text = f"Some of your earlier edits were lost when your work was interrupted: {which}."
        job.send_note(Note(text=f"{text} Look at the files, make those edits again, and report when all is there."))
        job.run.events.warn("Some of its edits were lost, and it is told to make them again.", job.task)
        work.lost = None
        job.save()


def _approve_model(job: Job) -> Literal[Event.PARKED] | None:
    """For an entry that was queued after the run asked for trust."""
    request = model_request(job.task)
    if request and not job.task.model and not job.run.services.trust.knows(request):
        if not job.run.settings.trust:
            return park(job, f"Its entry names the model {job.task.entry.model}. Run again with --trust.")
        job.run.services.trust.grant([request])
    return None


async def _approve_checks(job: Job) -> Literal[Event.PARKED, Event.GIVEN_UP] | None:
    """Ask for approval of each unapproved check that the task may have to pass. None if all of them can run."""
    services = job.run.services
    earlier = handed_on(job.run.board, job.task) + checked_before(job.run.board, job.task)
    for command in distinct([job.task.entry.verify, job.route.verify, *(task.entry.verify for task in earlier)]):
        while not await services.may_run(command):
            text = f"Its check has not been approved, and cannot run unasked here: `{command}`. Allow it? (yes or no)"
            if (question := ask(job, "check", text, topic=command, command=command)) is None:
                return Event.PARKED
            if not question.agreed:
                job.task.attempt.envelope = Envelope(status="Failed", message=f"Its check was not approved: {command}")
                return Event.GIVEN_UP
            if not services.trust.knows(command):  # that yes was given in another workspace
                question.answer = None
    return None


async def _unseen_edits(job: Job) -> str:
    """Files that earlier tasks changed in the user's folder, and that this task gets only once they are committed."""
    run, task = job.run, job.task
    if job.steps or not run.baseline.edited_folder:  # the usual case, which must not cost a walk through a long chain
        return ""
    earlier = run.board.family([*task.entry.dependencies, *task.after], with_dependencies_of=lambda other: True)
    paths = {path for other in earlier if other.id in run.baseline.edited_folder for path in other.changed_paths}
    isolation = run.services.isolations.of(task.work.isolation if task.work else run.isolation)
    return ", ".join(sorted(paths.intersection(await isolation.unseen()))[:10]) if paths else ""
