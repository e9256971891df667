"""Runs a check that belongs to no task, on the project as it stands."""

import time
from dataclasses import replace

from experts.sandbox.shell import own_access
from navigator.engine.context import RunContext
from navigator.engine.verify.execution import execute
from navigator.tasks.check_results import CheckRun
from navigator.tasks.events import CheckFailed, CheckPassed, CheckStarted
from navigator.workspace.isolation import Isolation


async def check_tip(
    run: RunContext, command: str, folders: Isolation, branch: str | None = None, commit: str | None = None
) -> CheckRun:
    """One failure decides nothing, so a red one is run again."""
    ran = await _check(run, command, folders, branch, commit, again=False)
    if ran.fault and ran.started and not ran.confirmed:
        return await confirm_red(run, command, folders, branch, commit)
    return ran


async def confirm_red(
    run: RunContext, command: str, folders: Isolation, branch: str | None = None, commit: str | None = None
) -> CheckRun:
    """The second run of a check that has failed once on these files."""
    ran = await _check(run, command, folders, branch, commit, again=True)
    if not ran.fault:
        run.events.warn(f"The check `{command}` is flaky: it failed and then passed on the same files.")
    return ran


async def try_once(run: RunContext, command: str) -> CheckRun:
    """For a command that may not be the right one."""
    return await _check(run, command, run.folders, run.branches.default, None, again=False, is_projects=True)


async def _check(
    run: RunContext,
    command: str,
    folders: Isolation,
    branch: str | None,
    commit: str | None,
    again: bool,
    is_projects: bool = False,
) -> CheckRun:
    async with run.services.budget.until_deadline(), folders.checkout(commit, branch=branch, command=command) as tip:
        if not again and (known := run.results.get(tip.tree, command)):
            return known
        run.events.emit(CheckStarted(command))
        start = time.monotonic()
        is_users = is_projects or run.services.trust.knows(command)  # and not one that only a planner has seen
        ran = await execute(run, command, own_access(tip.folder, run.root, fills_cache=is_users), tip, again)
        ran = replace(ran, confirmed=again and ran.started and bool(ran.fault))
        run.baseline.seconds[command] = time.monotonic() - start
    run.results.keep(tip.tree, command, ran)
    run.events.emit(CheckFailed(command) if ran.fault else CheckPassed(command))
    return ran
