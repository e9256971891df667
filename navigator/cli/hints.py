"""The commands to type next, written for the shell or for the prompt."""

import os
import re
import shlex
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from experts.secrets import masked
from experts.text import quoted
from navigator.cli.display.output import label
from navigator.cli.options import Invocation
from navigator.config.last_run import LastRun
from navigator.config.layout import Layout
from navigator.store.task import Task
from navigator.tasks.summary import Summary

_NOT_REPEATED = ("workspace", "json", "trust")


def next_commands(call: Invocation, summary: Summary, again: str) -> list[str]:
    """`again` is the command that carries on, as "resume" or "batch FILE"."""
    commands = summary.next_commands(f"rooroo {again}{_typed(to_repeat(call))}", label)
    if idea := _unused_idea(call, summary):
        commands = [f"rooroo run --file {quoted(idea)}{_typed(to_repeat(call))}"]
    return [from_here(call, command) for command in commands]


def from_here(call: Invocation, command: str) -> str:
    if call.at_prompt:
        return "proceed" if re.match("rooroo (resume|batch)", command) else command.removeprefix("rooroo ")
    workspace = call.flags.get("workspace")
    return f"{command} --workspace {shlex.quote(workspace)}" if workspace else command


def way_on(call: Invocation, tasks: Iterable[Task]) -> str:
    """The command that runs these tasks, with the last run's flags. It names their file, if they share one."""
    last, sources = LastRun.of(call.root), {task.entry.source for task in tasks if not task.finished}
    if len(sources) == 1 and (source := sources.pop()) and (call.root / source).exists():
        return f"batch {quoted(os.path.relpath(call.root / source))}{_typed(last.flags)}"
    return f"{'batch' if last.batch else 'resume'}{_typed(last.flags)}"


def to_repeat(call: Invocation) -> dict[str, Any]:
    """The flags that a later run needs in order to continue this one, without passwords."""
    flags = {name: given for name, given in call.flags.items() if name not in _NOT_REPEATED}
    secret = (name for name in ("api_base", "remote") if re.search(r"://.*[@?]", flags.get(name, "")))
    repeated: dict[str, Any] = masked(flags | dict.fromkeys(secret, "..."))
    return repeated


def _typed(flags: dict[str, Any]) -> str:
    words = []
    for name, given in flags.items():
        for value in given if isinstance(given, list | tuple) else [given]:
            flag = f"--{name.replace('_', '-')}"
            words.append(flag if value is True else f"{flag} {shlex.quote(value)}")
    return "".join(f" {word}" for word in words)


def _unused_idea(call: Invocation, summary: Summary) -> str | None:
    if len(summary.tasks) != 1 or summary.tasks[0].status != "done":
        return None
    path = Layout(call.root).brainstorming / f"{summary.tasks[0].id}_handoff.md"
    return Path(os.path.relpath(path)).as_posix() if path.exists() else None
