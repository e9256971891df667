"""Runs one check on one checkout."""

from dataclasses import replace

from experts.permissions.access import Access
from experts.text import some_of
from navigator.engine.context import RunContext
from navigator.engine.protection import Watch
from navigator.tasks.check_results import CheckRun, failure
from navigator.workspace.isolation import Checkout


async def execute(run: RunContext, command: str, access: Access, checkout: Checkout, again: bool) -> CheckRun:
    """`again` asks for a second run on the same files."""
    services = run.services
    if setup := await services.before_check(command, access):
        return CheckRun(setup, f"could not run, because `{run.settings.setup}` {failure(setup)}", started=False)
    watch = Watch(access)
    result = await services.executor.check(command, access, checkout, services.trust.knows(command), again)
    if tampered := watch.changed():
        return CheckRun(replace(result, tests=None), f"changed the protected {some_of(tampered)} as it ran")
    return CheckRun.of(command, result)
