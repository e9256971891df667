"""The interactive prompt, which takes goals and commands between runs."""

import asyncio
import hashlib
import os
import re
import signal
import subprocess
import sys
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

import typer

from experts.errors import UserError, explain
from experts.folders import user_folder
from experts.models.api_base import api_base_for
from experts.models.budget import Budget
from experts.models.endpoint import shown_url
from experts.models.registry import Models
from experts.text import suggest
from navigator.cli.ask.during_run import PromptState
from navigator.cli.ask.keyboard import CtrlC, read_line, screen, take_unread
from navigator.cli.display.output import complain, has_keyboard, note, one_line
from navigator.cli.display.summary import tally
from navigator.cli.launch import launch
from navigator.cli.options import Invocation
from navigator.cli.prompt_commands import ABOUT_A_TASK, PromptCommands, first_word, words_of
from navigator.cli.run_requests import brainstorm_request, correction_request, goal_request
from navigator.cli.typed import is_slash_command
from navigator.engine.context import RunRequest
from navigator.store.ids import short
from navigator.tasks import conversation
from navigator.tasks.summary import Summary

HELP = """\
Type a goal. It knows the recent goals and their results. Or type:
  new                          forget those, and start a new subject
  revise ID TEXT               change a finished task's result
  show, diff, undo [ID]        look at the last goal, or take it back
  status, log                  see how things stand
  proceed                      work the queue
  answer, tell ID TEXT         answer a task, or send it a message
  retry ID, cancel ID          try a task again, or drop it
  brainstorm TOPIC             think an idea through
  UMB                          update the memory bank
  switch to ROLE               give goals to one role; "auto" ends that
  /model [NAME]                show the model, or change it
  !COMMAND                     run it in your shell; no model sees it
  rooroo ...                   any other command, as in a shell
  quit                         leave; so does Ctrl-D
`last` works as an ID. Tab completes @file. For a second line, press Alt-Enter or end with \\.
During a run, just type: it becomes a message to the task, or the next goal."""
_SWITCH = re.compile(r"/?switch\s+to\s+(?:the\s+)?([\w-]+(?: [\w-]+)??)(\s+(?:mode|role))?[.!]?", re.I)
_WORDS = ("proceed", "brainstorm", "help", "new", "quit", "UMB", "last", "status", *ABOUT_A_TASK)


def converse(call: Invocation) -> int:
    if not has_keyboard():
        raise UserError('The prompt needs a terminal. Use `rooroo run "goal"` or `rooroo batch`; see `rooroo --help`.')
    prompt = _Prompt(call)
    settings = call.config.settings
    with suppress(UserError):  # the first run says what is wrong with the model
        Models(settings, Budget(), note).warm()  # a slow import overlaps the user's typing
    prompt.greet()
    while True:
        try:
            line = prompt.read()
            if line is None or line.lower().removeprefix("/") in ("quit", "exit"):
                return 0
            if line and prompt.handle(line) == 143:
                return 143
        except (CtrlC, KeyboardInterrupt):
            note("Type `quit` or press Ctrl-D to leave.", screen())
        except (UserError, OSError) as error:
            complain(explain(error), screen())


async def _until_a_signal(reading: Awaitable[str | None]) -> str | None:
    """Exit from the event loop, which takes the terminal out of raw mode. A plain handler's exit can get lost."""
    for number in (signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) is signal.SIG_DFL:
            asyncio.get_running_loop().add_signal_handler(number, sys.exit, 143)
    return await reading


class _Prompt:
    def __init__(self, call: Invocation) -> None:
        self.call = call
        self.role: str | None = None
        self._opening_flags = dict(call.flags)
        self.state = call.context.meta["prompt"] = PromptState(announced={f"Workspace: {call.root}"})
        self.commands: dict[str, Any] = call.context.command.commands  # type: ignore[attr-defined]

    def greet(self) -> None:
        note(f"rooroo in {self.call.root}", screen())
        with suppress(UserError):
            board = self.call.board()
            team = board.catalog.team(board.team_name)
            note(f"Team {team.name}: {', '.join(role.removeprefix('rooroo-') for role in team.roles)}", screen())
            if recent := conversation.recent_goals(board):
                note(f'Going on from "{one_line(recent[-1].goal, 36)}"; `new` starts afresh.', screen())
            if unfinished := [task for task in board.tasks.values() if not task.finished]:
                note(f"Unfinished: {tally(Summary(unfinished, board.blocked()))}. `proceed` carries on.", screen())
        note("Type a goal, or `help`.", screen())

    def read(self) -> str | None:
        name, ids = self.role or "rooroo", []
        with suppress(UserError, OSError):
            board = self.call.board()
            ids = [short(task_id) for task_id in board.tasks]
            if self.state.was_interrupted and (tasks := conversation.interrupted(board)):
                name = ", ".join(short(task.id) for task in tasks)
                note(f"Type a correction for {name}, or `proceed`. For another goal, type `new` first.", screen())
        if self.state.was_interrupted:  # goals that were waiting must not become corrections
            while self.state.next_lines:
                self.state.draft.add(self.state.next_lines.pop(0))
        line: str | None
        if self.state.next_lines:
            line = self.state.next_lines.pop(0)
            note(f"{name}> {line}", screen())
        else:
            words = [*_WORDS, *(f"/{word}" for word in (*_WORDS, "model")), *ids]
            root, draft = self.call.root, self.state.draft
            reading = read_line(f"{name}> ", words=words, history=_history(root), draft=draft, root=root)
            line = asyncio.run(_until_a_signal(reading))
        self.call = Invocation(self.call.flags, self.call.context)  # the config may have been edited meanwhile
        return line

    def handle(self, line: str) -> int:
        if line.startswith("!"):
            return self._shell(line[1:].strip())
        is_marked = is_slash_command(line)
        word, rest = first_word(line[1:] if is_marked else line)
        word = word.lower()
        if is_marked and word == "model":
            return self._model(rest)
        if word == "rooroo" and (not rest or rest.startswith("-") or rest.split()[0] in self.commands):
            return self._command(*words_of(rest or "--help"))
        if (switch := _SWITCH.fullmatch(line)) and self._switch_to(switch[1], must_exist=is_marked or bool(switch[2])):
            return 0
        if word == "umb" and is_marked:
            return self._launch(lambda: self._request(word))
        if word in ("help", "", "?", "--help", "-h") and (not rest or rest in self.commands):
            if rest:
                return self._command(rest, "--help")
            note(HELP, screen())
            return 0
        if not rest and word in ("new", "clear"):
            conversation.start_anew(self.call.board())
            self.state.was_interrupted = False
            note("The next goal starts a new subject.", screen())
            return 0
        if not rest and word in ("proceed", "resume", "continue"):
            return self._launch(RunRequest)
        if word == "brainstorm":
            if not rest:
                raise UserError("Give it a topic, as in `brainstorm faster imports`.")
            return self._launch(lambda: brainstorm_request(self.call, rest))
        commands = PromptCommands(self.commands, lambda: self.call.board().tasks.values())
        if arguments := commands.arguments(word, rest, is_marked):
            return self._command(*arguments)
        if is_marked:
            if word in _WORDS:
                raise UserError(f"Type /{word} alone.")
            close = suggest(word, [*self.commands, *_WORDS, "model"])
            raise UserError(f"/{word} is not a command.{close} `help` lists them. For a goal, put a word before it.")
        return self._launch(lambda: self._request(line))

    def _shell(self, command: str) -> int:
        """The user typed it, so it runs as in their own terminal: with no sandbox, and no record."""
        if not command:
            raise UserError("Give a command after it, as in `!git status`.")
        shell = os.environ.get("SHELL") or "/bin/sh"
        # Ctrl-C is for the command. A handler, unlike SIG_IGN, is not inherited.
        earlier = signal.signal(signal.SIGINT, lambda *_: None)
        try:
            code = subprocess.run([shell, "-c", command], cwd=self.call.root, check=False).returncode
        finally:
            signal.signal(signal.SIGINT, earlier)
        if code:
            note(f"It exited with {code if code > 0 else 128 - code}.", screen())
        return 0

    def _model(self, name: str) -> int:
        if len(name.split()) > 1:
            raise UserError("Give one name, as in `/model anthropic/NAME` or `/model local`.")
        if name:
            opening = Invocation(self._opening_flags, self.call.context).config.settings
            flags = self._opening_flags | {"model": name}
            changed = Invocation(flags, self.call.context).config.settings
            if api_base_for(changed, name) and not api_base_for(opening, name):
                if opening.models or opening.fallback_models or opening.escalate_to:
                    raise UserError("Your other models need api_base, which is not for that provider. Edit the config.")
                flags["api_base"] = ""  # it was set with another model
            self.call = Invocation(flags, self.call.context)
        settings = self.call.config.settings
        base = api_base_for(settings, settings.model) if settings.model else settings.api_base
        where = f" at {shown_url(base)}" if base else ""
        others = "".join(f", {model} for {role}" for role, model in settings.models.items())
        note(f"Model: {settings.model or 'the first that is found'}{where}{others}", screen())
        return 0

    def _request(self, line: str) -> RunRequest:
        if line.lower().rstrip(".") == "analyze project":
            return goal_request(self.call, "Analyze the project.", self.role, pipeline="analyze")
        request = goal_request(self.call, line, self.role, follows=True)
        is_correction = self.state.was_interrupted and not request.goals[0].updates_memory
        return (correction_request(self.call, line) if is_correction else None) or request

    def _switch_to(self, name: str, must_exist: bool) -> bool:
        """False for a goal such as "switch to pytest"."""
        team = self.call.team
        try:
            self.role = None if name.lower() == "auto" else self.call.catalog.role(name, team).slug
        except UserError:
            if must_exist:
                raise
            return False
        note(f"Goals now go to {self.role or 'triage'}.", screen())
        return True

    def _launch(self, make_request: Callable[[], RunRequest]) -> int:
        try:
            return launch(self.call, make_request)
        finally:
            self.state.draft.add(take_unread())  # a "yes" for a question that never came must not run as a goal

    def _command(self, *words: str) -> int:
        """Run one of rooroo's commands, with the flags that the prompt was started with."""
        group, shared = self.call.context.command, {**self.call.flags, "workspace": str(self.call.root)}
        try:
            with group.make_context("rooroo", list(words), obj=shared) as context:
                context.meta["prompt"] = self.state
                return int(group.invoke(context) or 0)
        except typer.Exit:  # as after --help
            return 0
        except typer.TyperException as error:
            raise UserError(error.format_message()) from None


def _history(root: Path) -> Path:
    """The history file. It is outside the project, so that opening the prompt creates nothing there."""
    folder = user_folder("state") / "history"
    with suppress(OSError):
        folder.mkdir(parents=True, exist_ok=True, mode=0o700)
    return folder / hashlib.sha256(os.fsencode(root)).hexdigest()[:16]
