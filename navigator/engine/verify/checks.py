"""The gate that runs the checks which are due, and finds out whose fault a red one is."""

from experts.permissions.path_guard import BANK, STATE
from experts.text import clip, quoted, some_of
from navigator.engine.job import Job
from navigator.engine.verify.commands import CheckRun, run_check, run_on_part
from navigator.engine.verify.repairs import repair_for
from navigator.engine.verify.verdicts import Edited, Pass, SendBack, Stale, Verdict, Wait
from navigator.store.task import Check, Task
from navigator.store.transcript import ran_commands
from navigator.tasks.due_checks import Due, distinct, due_checks
from navigator.workspace.isolation import Candidate


def due(job: Job) -> Due:
    landing_first = job.merge_queue.ahead_of(job.place) if job.place else []
    checks = due_checks(job.run.board, job.task, job.outcome, bool(job.next.entries), landing_first)
    if job.run.settings.proof == "require" and job.task.changes and job.role.edits_freely:
        checks.now, checks.deferred = distinct(checks.now + checks.deferred), []  # each task needs its own proof
    return checks


async def subject(job: Job, candidate: Candidate) -> str | None:
    # A check may also read the task's artifacts, so each new report gets a new run.
    commands = due(job).all
    return f"{candidate.tree} {len(job.steps)} {sorted(commands)}" if commands else None


async def judge(job: Job, candidate: Candidate) -> Verdict:
    attempt, tree, checks = job.task.attempt, await job.tree(), due(job)
    attempt.checks, attempt.repairs = [], []
    for command in checks.all:
        try:
            ran = await run_check(job, command, candidate)
            _record(job, command, candidate, ran)
            if not ran.fault and await _drop_build_output(job, command):
                return Edited()
        finally:
            await tree.tidy()
        if ran.fault and (verdict := await _blame(job, command, ran, checks)):
            return verdict
    return Pass()


def is_green_on_base(job: Job, command: str) -> bool:
    """Whether that is known without running it."""
    ahead = job.place.ahead if job.place else None
    return command in (ahead.checks if ahead else job.merge_queue.green_on_tip)


def _record(job: Job, command: str, candidate: Candidate, ran: CheckRun) -> None:
    attempt, key = job.task.attempt, f"{candidate.tree} {command}"
    if ran.fault and ran.started and not ran.result.obstacle:
        attempt.red[key] = len(job.steps)
    # An artifact, or in place a command, can change the result, and leave the tree as it was.
    since = job.steps[attempt.red.get(key, len(job.steps)) :]
    edited = (step.path for step in since if step.kind == "call" and step.effect == "edit")
    is_changed = any(f"{STATE}/" in path or f"{BANK}/" in path for path in edited)
    is_changed |= candidate.base is None and ran_commands(since)
    flaky = not ran.fault and key in attempt.red and not is_changed
    attempt.checks.append(
        Check(command=command, passed=not ran.fault, output=clip(ran.result.output, 8000), flaky=flaky)
    )
    if flaky:
        job.run.events.warn(f"The check `{command}` is flaky: it failed and then passed on the same files.", job.task)


async def _drop_build_output(job: Job, command: str) -> bool:
    async def passes(candidate: Candidate) -> bool:
        return not (await run_check(job, command, candidate)).fault

    built = await (await job.tree()).drop_build_output(passes, job.report.output_artifact_paths)
    if built:
        job.run.events.notify(f"{job.task.id}: left out {some_of(built)}, which `{command}` builds.")
    return bool(built)


async def _blame(job: Job, command: str, ran: CheckRun, checks: Due) -> Verdict | None:
    """What follows from a red check. None if an earlier task of the plan broke it, so that this one may go on."""
    job.leave_queue(red=True)  # at once, so that those behind it start again while this is looked into
    if job.place and not await job.merge_queue.base_lands(job.place):
        return Stale()
    if ran.result.obstacle == "network":
        text = f"The check `{command}` needs the network. {ran.result.advice}"
        return Wait(text, refuses_all=f"network {command}" if command == job.route.verify else None)
    owner = checks.rechecks.get(command)
    if (owner or _was_green(job, command)) and (on_base := await _red_on_base(job, command)):
        if owner:
            job.task.attempt.checks.pop()
            if checks.ends_plan:
                job.task.attempt.repairs.append(await repair_for(job, owner))
            return None
        job.task.attempt.red_on_tip.add(command)
        text = f"The check `{command}` {on_base.fault} without this task's changes too, so the task is not at fault."
        advice = on_base.result.advice or "Fix the project, or finish the plan that is half done, and run again."
        obstacle = on_base.result.obstacle
        return Wait(f"{text} {advice}", refuses_all=f"{obstacle} {command}" if obstacle else None)
    whose = f", which {quoted(owner.id)} passed earlier in this plan," if owner else ""
    text = f"The check `{command}`{whose} {ran.fault}.\n{clip(ran.result.output, 12_000).rstrip()}"
    return SendBack("check", text, await _advice(job))


def _was_green(job: Job, command: str) -> bool:
    """Whether the task could count on this check. If it was red from the start, turning it green is the job."""
    run, task = job.run, job.task
    if command != job.route.verify or command == task.entry.verify:
        return False

    def has_deferred_it(other: Task) -> bool:
        return other.status == "done" and bool(other.changes) and command in other.attempt.deferred_checks

    if any(map(has_deferred_it, run.board.plan(task.plan_id))):
        return False
    if command in task.attempt.red_on_tip or command in run.baseline.green:
        return True
    plans = {other.plan_id for other in run.board.tasks.values() if has_deferred_it(other)}
    return any(not other.finished for plan_id in plans for other in run.board.plan(plan_id))


async def _red_on_base(job: Job, command: str) -> CheckRun | None:
    if job.place and job.place.ahead and command in job.place.ahead.checks:
        return None
    ran = await run_on_part(job, command, [], "without its changes")
    return ran if ran and ran.fault else None


async def _advice(job: Job) -> str:
    advice = "" if job.task.changes else "You have changed no file yet. "
    if ignored := list((await job.tree()).left_out):
        advice += f"Git ignores {some_of(ignored)}, so the check did not see that, and it would not land. "
    advice += "Fix the cause in the project's files, not the check, and then report again."
    if not job.role.edits_freely:
        advice += " If you may not change them, pass the work on with next_role."
    return advice
