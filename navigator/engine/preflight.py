"""Before any work, tries what every task will meet."""

import asyncio

from experts.errors import UserError
from experts.sandbox.shell import CommandResult, own_access
from experts.text import clip
from navigator.engine.context import RunContext
from navigator.engine.verify import opening
from navigator.engine.verify.tip import check_tip, confirm_red, try_once
from navigator.store.task import Task
from navigator.store.transcript import read_steps
from navigator.tasks import default_check
from navigator.tasks.due_checks import distinct
from navigator.workspace import own_checks
from navigator.workspace.isolation import CannotLand, HookRefused
from navigator.workspace.worktree.environment import differences


async def require_green(run: RunContext, tasks: list[Task]) -> None:
    """Before anything is spent, try what every task will meet. Raises UserError for what would fail them all."""
    await _require_sound_checks(run, tasks)
    if run.request.batch:
        await _try_committing(run)
    choice = default_check.Choice()
    if not (default_check.is_given(run.settings) or all(task.updates_memory for task in tasks)):
        choice = await _choose_check(run, tasks)
    if run.request.batch or run.baseline.default_check:
        await _try_check(run, tasks, choice)


def hook_failure(refusal: HookRefused) -> str:
    said = f"The pre-commit hook fails in a new worktree, with nothing staged. {refusal.advice}".strip()
    return f"{said}\n{clip(refusal.output, 2000)}".strip()


async def _require_sound_checks(run: RunContext, tasks: list[Task]) -> None:
    commands = distinct([run.settings.verify, *(task.entry.verify for task in tasks)])
    if not commands or run.settings.temporal:
        return
    for command in commands:
        await run.services.shell.require_consent(command)
    async with run.services.budget.until_deadline(), run.folders.checkout(command=commands[0]) as tip:
        # The answer depends on little but the environment, so a long queue is sampled. Each check is asked again later.
        for command in commands[:20]:
            if problem := await run.services.shell.unsound(command, own_access(tip.folder, run.root)):
                raise UserError(problem)


async def _try_committing(run: RunContext) -> None:
    try:
        async with run.services.budget.until_deadline():
            await run.folders.try_committing(run.branches.default)
    except CannotLand as problem:
        raise UserError(str(problem)) from None
    except HookRefused as refusal:
        if refusal.obstacle:
            raise UserError(hook_failure(refusal)) from None
        run.events.warn(hook_failure(refusal))  # it may only want something to commit


async def _choose_check(run: RunContext, tasks: list[Task]) -> default_check.Choice:
    async def attempt(command: str) -> CommandResult:
        return (await try_once(run, command)).result

    async def attempt_again(command: str) -> CommandResult | str:
        first = choice.tried.get(command) or await attempt(command)
        if isinstance(first, str) or not default_check.may_be_flaky(first):
            return first
        return (await confirm_red(run, command, run.folders, run.branches.default)).result

    parts = await asyncio.to_thread(own_checks.find, run.root)
    choice = await default_check.choose(parts, run.settings, attempt)
    if choice.can_run and not choice.command:
        return choice
    if not choice.command:  # one failure must not cost the run its check
        choice = await default_check.choose(parts, run.settings, attempt_again)
    have_checks = all(_has_another_check(task, choice.command) for task in tasks)
    is_too_slow = any(not isinstance(ran, str) and ran.timed_out for ran in choice.tried.values())
    if choice.command and not (have_checks and is_too_slow):
        run.baseline.default_check = choice.command
        # The tests that fail may be the very ones that the tasks are to fix. The others must still not break.
        run.baseline.is_red_tolerated = have_checks and not choice.is_green
        run.services.trust.grant([choice.command])
        run.events.notify(f"The check is the project's own, `{choice.command}`. --verify sets another.")
        return choice
    problem = "The project's own check cannot run"
    if run.request.batch and not have_checks:
        lines = [f'{problem}. Name one with --verify, or do without with --verify "". Tried:', choice.what_was_tried()]
        raise UserError("\n".join([*lines, await _differences(run)]).strip())
    effect = "only the tasks' own checks will run" if have_checks else "this work will not be verified"
    run.events.warn(f"{problem}, so {effect}. {_tried(choice)} `rooroo doctor` shows why.")
    return choice


def _has_another_check(task: Task, default: str | None) -> bool:
    """A plan that began under the default check may be meant to turn that green."""
    kept = task.entry.route.verify if task.entry.route else None
    if kept and kept == default:
        return bool(task.entry.verify) and not task.entry.plan_id
    return bool(kept or task.entry.verify)


def _tried(choice: default_check.Choice) -> str:
    return f"Tried {', '.join(f'`{command}`' for command in choice.tried)}."


async def _try_check(run: RunContext, tasks: list[Task], choice: default_check.Choice) -> None:
    command = run.settings.verify or run.baseline.default_check
    allow_red = run.allows_red(command)
    if not command or (not allow_red and any(_is_midway(run, task) for task in tasks)):
        return None
    has_failed_once = command == choice.command and not choice.is_green
    ran = await (confirm_red if has_failed_once else check_tip)(run, command, run.folders, run.branches.default)
    # A goal that `run` began may be the very work that turns it green.
    has_begun = any(task.work and task.work.goes_to_folder and task.project_check == command for task in tasks)
    if not ran.fault or allow_red or has_begun or not run.request.batch:
        return opening.note(run, command, ran)
    chosen = f"No check was given. {_tried(choice)} --verify names another." if choice.tried else ""
    raise UserError("\n".join(filter(None, [opening.refusal(command, ran), chosen, await _differences(run)])).strip())


async def _differences(run: RunContext) -> str:
    if run.settings.temporal:
        return ""
    return await differences(run.services.shell, run.root, run.isolation, run.baseline.uncommitted)


def _is_midway(run: RunContext, task: Task) -> bool:
    """Half-done work in the folder, or half a plan on the branch, may be red with good reason."""
    if task.work and task.work.is_in_folder:
        # After a kill, only the transcript knows of its edits.
        steps = read_steps(run.board.store.folder(task.id))
        if task.changes or any(step.kind == "process" or (step.kind == "result" and step.edited) for step in steps):
            return True
    earlier = run.board.family(task.entry.dependencies or task.after)
    landed = (other for other in earlier if other.status == "done" and other.changes and not other.is_held)
    return any(other.plan_id == task.plan_id for other in landed)
