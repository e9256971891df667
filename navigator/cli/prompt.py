"""The navigator's standing prompt: phase 4, between runs."""

import re
import shlex
import sys

from prompt_toolkit import PromptSession
from prompt_toolkit.history import FileHistory

from experts.errors import UserError
from experts.models.budget import Budget
from experts.models.pool import Models
from experts.roles.catalog import Catalog
from navigator.cli.launch import Order, brainstorm_order, goal_order, launch
from navigator.cli.options import Invocation
from navigator.cli.output import complain, note
from navigator.store.layout import Layout

HELP = """\
Type a goal, or:
  proceed                   work the queue
  status, log               see how things stand
  show ID, diff ID          look at a task
  answer ID TEXT            answer its question
  retry ID, cancel ID, undo ID
  brainstorm TOPIC          think an idea through
  UMB                       update the memory bank
  switch to ROLE mode       give the next goals to one role; "switch to auto mode" ends that
  quit"""
_SWITCH = re.compile(r"switch\s+to\s+(?:the\s+)?(.+?)\s+mode[.!]?", re.I)
_ABOUT_A_TASK = ("show", "diff", "answer", "retry", "cancel", "undo")


def converse(call: Invocation) -> int:
    if sys.stdin is None or not sys.stdin.isatty():
        raise UserError('The prompt needs a terminal. Use `rooroo run "goal"` or `rooroo batch`; see `rooroo --help`.')
    layout, settings = Layout(call.root), call.config.settings
    Models(settings, Budget(), note).warm()  # a slow import overlaps the user's typing
    layout.create()
    session: PromptSession[str] = PromptSession(history=FileHistory(layout.folder / "history"))
    note(f"rooroo in {call.root}. Type a goal, or `help`.")
    prompt = _Prompt(call)
    while True:
        try:
            line = session.prompt(f"{prompt.role or 'rooroo'}> ").strip()
            if line.lower() in ("quit", "exit") or (line and prompt.obey(line) == 143):
                return 0 if line.lower() in ("quit", "exit") else 143
        except KeyboardInterrupt:
            note("Type `quit` or press Ctrl-D to leave.")
        except EOFError:
            return 0
        except UserError as error:
            complain(str(error))


class _Prompt:
    def __init__(self, call: Invocation) -> None:
        self.call = call
        self.role: str | None = None

    def obey(self, line: str) -> int:
        call, (word, _, rest) = self.call, line.partition(" ")
        word, rest = word.lower(), rest.strip()
        if switch := _SWITCH.fullmatch(line):
            catalog = Catalog(call.root)
            team = catalog.team(call.config.settings.team)
            self.role = None if switch[1].lower() == "auto" else catalog.role(switch[1], team).slug
            note(f"Goals now go to {self.role or 'triage'}.")
        elif not rest and word in ("help", "?"):
            note(HELP)
        elif not rest and word in ("proceed", "resume", "continue"):
            return launch(call, Order)
        elif not rest and word in ("status", "log"):
            self._command(word)
        elif word == "brainstorm" and rest:
            return launch(call, lambda: brainstorm_order(call, rest))
        elif word in _ABOUT_A_TASK and self._is_about_a_task(word, rest):
            task_id, _, text = rest.partition(" ")
            self._command(word, task_id, *(["--", text.strip()] if word == "answer" else _words(text)))
        elif line.lower().rstrip(".") == "analyze project":
            return launch(call, lambda: goal_order(call, "Analyze the project.", self.role, pipeline="analyze"))
        else:
            return launch(call, lambda: goal_order(call, line, self.role))
        return 0

    def _is_about_a_task(self, word: str, rest: str) -> bool:
        """ "Show a spinner while loading" is a goal, though it starts like a command."""
        part, _, more = rest.partition(" ")
        if not more or more.lstrip().startswith("--"):
            return True
        waiting = (task.id for task in self.call.board().tasks.values() if task.question)
        return word == "answer" and any(part.lower() in task_id.lower() for task_id in waiting)

    def _command(self, name: str, *arguments: str) -> None:
        group = self.call.context.command
        try:
            group.main(
                ["--workspace", str(self.call.root), name, *filter(None, arguments)], "rooroo", standalone_mode=False
            )
        except Exception as error:
            if not hasattr(error, "format_message"):
                raise
            raise UserError(error.format_message()) from None


def _words(text: str) -> list[str]:
    try:
        return shlex.split(text)
    except ValueError as error:
        raise UserError(f"{error}. Check the quotes.") from None
