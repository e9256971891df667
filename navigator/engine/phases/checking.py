"""Checks outside the gates: before an expert starts, and when it asks for them."""

from dataclasses import replace

from experts.envelope import Envelope
from experts.text import clip
from experts.tools.tool import Result
from navigator.engine.job import Job
from navigator.engine.phases import judging
from navigator.engine.verify import opening
from navigator.engine.verify.tip import check_tip
from navigator.tasks.check_results import CheckRun
from navigator.tasks.due_checks import distinct, due_checks
from navigator.tasks.proof import results
from navigator.workspace.isolation import WorkDir


async def before_work(job: Job, tree: WorkDir) -> None:
    """Run what can only be known now, or what the expert should be told. A batch has run the project's check."""
    run, task, runner = job.run, job.task, judging.runner_for(job, tree)
    command, has_proof = task.project_check, run.settings.proof != "off"
    allows_red = run.allows_red(command)
    if command and job.role.must_edit and command not in run.baseline.opened and (has_proof or allows_red):
        on_base = replace(runner, access=runner.access.model_copy(update={"fills_cache": True}))
        ran = await on_base.confirm(command, [], "before the work")
        if ran and command not in run.baseline.opened:
            opening.note(run, command, ran)
    if command and allows_red and (start := run.baseline.opened.get(command)) and start.fault:
        run.baseline.opened[command] = await _before_its_plan(job, command) or start
    if task.attempt.red_before is not None or not has_proof:
        return
    task.attempt.red_before = []
    if not (own := task.entry.verify):
        return
    if not job.role.edits_freely:  # its artifacts are in no tree, so only now can the check be tried without them
        ran = await runner.confirm(own, [], "before the work")
        if ran and ran.started and ran.fault:
            task.attempt.red_before.append(own)
        return
    shares_state = not run.settings.temporal and await run.services.shares_state()  # workers do not say
    if shares_state and not run.results.passed_on(await tree.tree_id([])):
        await runner.compare(own, [], "before the work")  # later, what the work leaves in a database could fail it


async def red_at_start(job: Job, tree: WorkDir) -> str:
    """For the briefing."""
    command = job.task.project_check
    if not (command and job.role.must_edit and (start := job.run.baseline.opened.get(command)) and start.fault):
        return ""
    ran = job.run.results.get(await tree.tree_id([]), command) or start
    if not ran.fault:
        return ""
    text = f"The project's check `{command}` is already red before your work: it {ran.fault}. {ran.failing}".strip()
    if job.run.allows_red(command) and command != job.task.entry.verify:
        return f"{text} That is tolerated, so leave it unless it is your goal. Make nothing else fail."
    return f"{text} It must pass before the work can land."


def has_checks(job: Job) -> bool:
    return "edit" in job.role.groups and bool(job.task.entry.verify or (job.task.project_check and job.role.must_edit))


async def run_for_expert(job: Job, tree: WorkDir) -> Result:
    """The tool `run_check`. The results are kept, so the gate does not run them again on the same files."""
    task, told = job.task, list[str]()
    task.changes = await tree.changes()
    due = due_checks(job.run.board, task, Envelope(status="Done", message="Done."), passes_on=False)
    try:
        for command in distinct([*due.all, *due.deferred]):
            ran = await judging.runner_for(job, tree).check(command)
            if ran.fault:
                later = " It may stay red until the end of the plan." if command not in due.all else ""
                told.append(f"`{command}` {ran.fault}. {ran.failing}{later}\n{clip(ran.result.output, 12_000)}")
                return Result("\n".join(told), failed=True)
            if ran.tolerated is not None:
                told.append(f"`{command}` is only as red as it was, which is tolerated. {ran.failing}")
            else:
                told.append(f"`{command}` {'ran no test' if results.ran_no_test(ran.tests) else 'passed'}.")
    finally:
        await tree.begin_turn()
    return Result("\n".join(told) or "No check is due for this task.")


async def _before_its_plan(job: Job, command: str) -> CheckRun | None:
    """What half a plan has broken in an earlier run was not red from the start."""
    run = job.run
    done = (task for task in run.board.plan(job.task.plan_id) if task.status == "done" and task.changes)
    first = min(done, key=lambda task: task.end_time, default=None)
    if first is None or first.end_time > run.baseline.opened[command].at:
        return None
    if commit := first.landed_commit:
        return await check_tip(run, command, run.services.isolations.of("worktree"), commit=f"{commit}^")
    return await check_tip(run, command, run.folders) if first.is_held else None
