"""Chooses the project's own check where none is given, by trying the likely commands."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field

from experts.errors import UserError
from experts.sandbox.shell import CommandResult
from experts.text import clip
from navigator.config.settings import Settings
from navigator.tasks.check_results import failure
from navigator.workspace import own_checks

Try = Callable[[str], Awaitable[CommandResult | str]]  # gives the result, or why the command may not be run


@dataclass
class Choice:
    command: str | None = None  # None too for a project with no tests
    is_green: bool = True
    has_passes: bool = True  # in each part, some test passed
    tried: dict[str, CommandResult | str] = field(default_factory=dict)
    can_run: bool = True

    def what_was_tried(self) -> str:
        lines = []
        for command, ran in self.tried.items():
            if isinstance(ran, str):
                lines.append(f"- `{command}` was not run: {ran.rstrip('.')}.")
            else:
                output = clip(ran.output.strip(), 800).replace("\n", "\n    ")
                lines.append(f"- `{command}` {'passed' if ran.ok else failure(ran)}.\n    {output}".rstrip())
        return "\n".join(lines)


def is_given(settings: Settings) -> bool:
    """Also true if the user has turned the check off, with empty text."""
    return "verify" in settings.model_fields_set


async def choose(parts: list[list[str]], settings: Settings, attempt: Try) -> Choice:
    """`parts` is what `own_checks.find` gives. Each part that has tests needs a command that runs them."""
    if parts and settings.commands == "deny":
        return Choice(tried={commands[0]: "commands are turned off" for commands in parts}, can_run=False)
    choice, green, red = Choice(), list[str](), list[str]()
    for commands in parts:
        results = await _try_in_turn(commands, attempt, choice)
        working = {command: ran for command, ran in results.items() if _ran_tests(ran)}
        if working:
            best = max(working, key=lambda command: (working[command].ok, _passed(working[command])))
            (green if working[best].ok else red).append(best)
            choice.is_green &= working[best].ok
            choice.has_passes &= working[best].ok or bool(_passed(working[best]))
        elif not any(map(_found_no_tests, results.values())):
            choice.can_run = False
    if (green or red) and choice.can_run:
        choice.command = own_checks.joined(green, red)
    return choice


async def _try_in_turn(commands: list[str], attempt: Try, choice: Choice) -> dict[str, CommandResult]:
    results: dict[str, CommandResult] = {}
    for command in commands:
        # A suite in which some tests pass is simply red, unless the others wait for a build.
        if any(map(_passed, results.values())) and not own_checks.builds(command):
            continue
        try:
            ran = await attempt(command)
        except UserError as refusal:  # such as that no sandbox works
            ran = str(refusal)
        choice.tried[command] = ran
        if isinstance(ran, CommandResult):
            results[command] = ran
            if ran.timed_out or (ran.ok and _ran_tests(ran)):
                break
    return results


def may_be_flaky(ran: CommandResult) -> bool:
    """Whether it failed in a way that a second run could fix. A shell exits with 126 or 127 for a missing program."""
    return not (ran.ok or ran.timed_out or ran.obstacle or ran.exit_code in (126, 127) or _found_no_tests(ran))


def _passed(ran: CommandResult) -> int:
    return len(ran.tests.passed) if ran.tests else 0


def _found_no_tests(ran: CommandResult) -> bool:
    """pytest and unittest exit with 5 then."""
    tests = ran.tests
    return bool(tests and ran.exit_code in (0, 1, 5) and not (tests.passed or tests.failed or tests.unfinished))


def _ran_tests(ran: CommandResult) -> bool:
    if ran.ok:
        return not _found_no_tests(ran)
    return bool(ran.tests and ran.tests.failed) or bool(_passed(ran))
