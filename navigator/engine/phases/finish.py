"""Phase 3, once the work has landed: record the result, and queue what follows from it."""

from contextlib import suppress
from typing import Literal

from experts.envelope import Envelope, Plan
from experts.errors import Mistake
from experts.permissions.access import Access
from experts.permissions.path_guard import PathGuard
from experts.secrets import mask
from experts.text import quoted, some_of
from navigator.config.layout import write_text
from navigator.engine.job import Job
from navigator.engine.phases import brainstorm, claims
from navigator.machine import Event
from navigator.store.task import VERIFIED
from navigator.tasks import effects, events, plans
from navigator.tasks.follow_ups import next_steps
from navigator.tasks.messages import Inbox
from navigator.tasks.reports import remembered


async def finish(job: Job) -> Literal[Event.ENDED]:
    run, task, outcome, report = job.run, job.task, job.outcome, job.report
    artifacts = [path for path in report.output_artifact_paths if not claims.is_false(job, path)]
    task.attempt.envelope = report.model_copy(update={"output_artifact_paths": artifacts})
    task.attempt.description = claims.description(job)
    following = next_steps(run.board, task, outcome)  # made anew, since the user may have edited the plan
    if task.role == job.team.brainstorm and isinstance(outcome, Envelope):
        task.pending_entries = brainstorm.adopted(job)
    else:
        task.pending_entries = following.entries + task.attempt.findings("checks").repairs
    task.attempt.results = {}
    if task.work and (newer := task.work.saved_meanwhile) and task.checks:
        task.attempt.proof.note = f"Its checks passed, but you have saved {some_of(newer)} since they last ran."
    task.children = [entry.task_id for entry in task.pending_entries]
    if plan := outcome if isinstance(outcome, Plan) else following.plan:
        plans.write_out(run.board, task, plan)
    if job.route.stage:
        _start_kept_files(job, report)
    if not task.updates_memory:
        for fact in remembered(job.steps, task.undone_turns):
            job.remember(fact.kind, fact.text)
        job.remember("done", task.description or task.goal)
    run.board.note_done(task)  # first, since the writes that follow the change of status can fail
    verified = task.evidence in VERIFIED
    job.mark("done", events.TaskDone(report.message, verified, task.landed_commit, task.children, task.evidence))
    _credit_the_last_change(job)
    if Inbox(task.messages, job.steps).take():
        run.events.warn(f"It had landed before your message came. Use `rooroo revise {quoted(task.id)}`.", task)
    if task.children:
        effects.list_queued(run.board, run.services.bank)
    if task.children and (role := following.next_role):
        triggers = job.role.triggers.get(role, ())
        named = [name for name in triggers if name in report.message]
        job.emit(events.WorkPassedOn(role, next(iter(named or triggers), None)))
    return Event.ENDED


def _credit_the_last_change(job: Job) -> None:
    """A plan that ends in a review runs its deferred checks there, on the files that its last change left."""
    task, board = job.task, job.run.board
    if task.changes or not task.checks:
        return
    changers = [other for other in board.plan(task.plan_id) if other.status == "done" and other.changes]
    if last := max(changers, key=lambda other: other.end_time, default=None):
        last.attempt.passed_later += [check for check in task.checks if check.command in last.attempt.deferred_checks]
        board.store.save(last)


def _start_kept_files(job: Job, report: Envelope) -> None:
    """The later stages read these files, so one that the role has not written at least holds its report."""
    root, role = job.run.root, job.role
    guard = PathGuard(Access(role=role, folder=root, home=root, task_id=job.task.id, protect=list(job.route.protect)))
    for name in role.keeps:
        with suppress(Mistake):
            if not (path := guard.writable(name)).exists():
                origin = f"{role.slug} has not written this file yet. Its report on {job.task.id} was:"
                job.bank_edits.note(path)
                write_text(path, mask(f"# {path.stem}\n\n{origin}\n\n{report.message or 'Done.'}\n"))
    job.bank_edits.settle()
