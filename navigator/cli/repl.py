"""The interactive prompt, which takes goals and commands between runs."""

import asyncio
import hashlib
import os
import re
import shlex
import signal
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from experts.errors import UserError, explain
from experts.folders import user_folder
from experts.models.budget import Budget
from experts.models.registry import Models
from experts.roles.catalog import Catalog
from navigator.cli.ask.keyboard import CtrlC, forget_typing, read_line, screen
from navigator.cli.display.output import has_keyboard, note, short
from navigator.cli.display.summary import tally
from navigator.cli.launch import RunRequest, brainstorm_order, goal_order, launch
from navigator.cli.options import Invocation
from navigator.tasks.summary import Summary

HELP = """\
Type a goal, or:
  proceed                        work the queue
  status, log                    see how things stand
  show ID, diff ID               look at a task
  answer ID TEXT                 answer its question
  retry ID, cancel ID, undo ID   try it again, drop it, take it back
  brainstorm TOPIC               think an idea through
  UMB                            update the memory bank
  switch to ROLE mode            give goals to one role; "auto" ends that
  rooroo ...                     any other command, as in a shell
  quit                           leave; so does Ctrl-D"""
_SWITCH = re.compile(r"switch\s+to\s+(?:the\s+)?([\w-]+(?: [\w-]+)?)\s+mode[.!]?", re.I)
_ABOUT_A_TASK = ("show", "diff", "answer", "retry", "cancel", "undo", "log")
_ALONE = ("status", "log", "check", "doctor", "report", "clean", "init")
_WORDS = ("proceed", "brainstorm", "help", "quit", "UMB", *_ABOUT_A_TASK, *_ALONE)


def converse(call: Invocation) -> int:
    if not has_keyboard():
        raise UserError('The prompt needs a terminal. Use `rooroo run "goal"` or `rooroo batch`; see `rooroo --help`.')
    call.context.meta["at_prompt"] = True
    prompt = _Prompt(call)
    settings = call.config.settings
    with suppress(UserError):  # the first run says what is wrong with the model
        Models(settings, Budget(), note).warm()  # a slow import overlaps the user's typing
    prompt.greet()
    while True:
        _leave_on_signals()
        try:
            line = prompt.read()
            if line is None or line.lower() in ("quit", "exit"):
                return 0
            if line and prompt.handle(line) == 143:
                return 143
        except (CtrlC, KeyboardInterrupt):
            note("Type `quit` or press Ctrl-D to leave.", screen())
        except (UserError, OSError) as error:
            note(f"rooroo: {explain(error)}", screen())


def _leave_on_signals() -> None:
    """Exit cleanly on a signal. Each run restores the default handlers, which leave the terminal in raw mode."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            signal.signal(number, lambda *_: sys.exit(143))


class _Prompt:
    def __init__(self, call: Invocation) -> None:
        self.call = call
        self.role: str | None = None

    def greet(self) -> None:
        note(f"rooroo in {self.call.root}", screen())
        with suppress(UserError):
            board = self.call.board()
            if unfinished := [task for task in board.tasks.values() if not task.finished]:
                note(f"Unfinished: {tally(Summary(unfinished, board.blocked()))}. `proceed` carries on.", screen())
        note("Type a goal, or `help`.", screen())

    def read(self) -> str | None:
        ids = []
        with suppress(UserError, OSError):
            ids = [short(task_id) for task_id in self.call.board().tasks]
        line = asyncio.run(
            read_line(f"{self.role or 'rooroo'}> ", words=[*_WORDS, *ids], history=_history(self.call.root))
        )
        self.call = Invocation(self.call.flags, self.call.context)  # the config may have been edited meanwhile
        return line

    def handle(self, line: str) -> int:
        call, (word, _, rest) = self.call, line.partition(" ")
        word, rest = word.lower(), rest.strip()
        if word == "rooroo" and self._is_command(rest.partition(" ")[0]):
            return self._command(*_words(rest))
        if switch := _SWITCH.fullmatch(line):
            self._switch_to(switch[1])
        elif not rest and word in ("help", "?"):
            note(HELP, screen())
        elif not rest and word in ("proceed", "resume", "continue"):
            return self._launch(RunRequest)
        elif word == "brainstorm":
            return self._launch(lambda: brainstorm_order(call, rest))
        elif word == "answer" and self._is_about_a_task(word, rest):
            task_id, _, text = rest.partition(" ")
            return self._command(word, "--", *filter(None, [task_id, _unquoted(text.strip())]))
        elif self._is_about_a_task(word, rest) or self._stands_alone(word, rest):
            return self._command(word, *_words(rest))
        elif line.lower().rstrip(".") == "analyze project":
            return self._launch(lambda: goal_order(call, "Analyze the project.", self.role, pipeline="analyze"))
        else:
            return self._launch(lambda: goal_order(call, line, self.role))
        return 0

    def _switch_to(self, name: str) -> None:
        catalog = Catalog(self.call.root)
        team = catalog.team(self.call.config.settings.team)
        self.role = None if name.lower() == "auto" else catalog.role(name, team).slug
        note(f"Goals now go to {self.role or 'triage'}.", screen())

    def _is_about_a_task(self, word: str, rest: str) -> bool:
        """A line such as "show a spinner while loading" is a goal, though it starts like a command."""
        part, _, more = rest.partition(" ")
        if word not in _ABOUT_A_TASK:
            return False
        if word == "answer" and more:
            waiting = (task.id.lower() for task in self.call.board().tasks.values() if task.question)
            return any(part.lower() in task_id for task_id in waiting)
        return not more or more.lstrip().startswith("-")

    def _stands_alone(self, word: str, rest: str) -> bool:
        return self._is_command(word) if rest.startswith("--") else not rest and word in _ALONE

    def _is_command(self, name: str) -> bool:
        return name in self.call.context.command.commands or name in ("--help", "-h")  # type: ignore[attr-defined]

    def _launch(self, make_request: Callable[[], RunRequest]) -> int:
        try:
            return launch(self.call, make_request)
        finally:
            forget_typing()  # a "yes" for a question that never came must not become the next goal

    def _command(self, *words: str) -> int:
        """Run one of rooroo's commands, with the flags that the prompt was started with."""
        group, shared = self.call.context.command, {**self.call.flags, "workspace": str(self.call.root)}
        try:
            with group.make_context("rooroo", list(words), obj=shared) as context:
                context.meta["at_prompt"] = True
                return int(group.invoke(context) or 0)
        except Exception as error:
            if hasattr(error, "format_message"):  # typer's own usage errors
                raise UserError(error.format_message()) from None
            if not hasattr(error, "exit_code"):  # --help ends with such an exception
                raise
            return 0


def _history(root: Path) -> Path:
    """The history file. It is outside the project, so that opening the prompt creates nothing there."""
    folder = user_folder("state") / "history"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return folder / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]


def _unquoted(text: str) -> str:
    return text[1:-1] if re.fullmatch(r"\"[^\"]*\"|'[^']*'", text) else text


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UserError(f"{error}. Check the quotes.") from None
