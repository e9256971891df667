"""What follows from the first run of the project's check, before any work."""

import re

from experts.text import clip
from navigator.engine.context import RunContext
from navigator.tasks.check_results import CheckRun

# Where the failing tests are named, their errors say more than their stacks.
_STACK = re.compile(r'^(?:Traceback .*|  File ".*(?:\n    .*)*| +at .*:\d+\)?|[-=_]{20,})\n', re.M)


def note(run: RunContext, command: str, ran: CheckRun) -> None:
    """Keep the result, and tell the user of a red one that the run goes on with."""
    run.baseline.opened[command] = ran
    if not ran.fault:
        run.baseline.green.add(command)
        return
    if not run.allows_red(command):
        rule = "It must pass before work lands. To tolerate what fails now, give --allow-red."
    elif ran.failures:
        rule = "Exactly these are tolerated, each until it passes."
        if ran.tests and not ran.tests.passed:
            rule += " No test passes now, so until one does, the check guards nothing."
    else:
        rule = "No failing test can be read from it, so it guards the work only once it has passed."
    start = f"`{command}` is red from the start: it {ran.fault}."
    advice = ran.result.advice
    if settings := run.services.shell.lacking(run.root, command):
        advice = "If it passes in your terminal, add to .rooroo/config.toml:\n  " + "\n  ".join(settings)
    run.events.warn(" ".join(filter(None, [start, ran.failing, rule, advice])))


def refusal(command: str, ran: CheckRun) -> str:
    """Why a batch does not start."""
    fix = "Fix that, or tolerate exactly these with --allow-red." if ran.failures else "Fix that, or give --allow-red."
    text = " ".join(filter(None, [f"The project's check `{command}` {ran.fault} before any work.", ran.failing, fix]))
    output = _STACK.sub("", ran.result.output) if ran.failing else ran.result.output
    return f"{text}\n{clip(output, 2000).strip()}".strip()
