"""The commands that continue a run, with the flags that it was given."""

import os
import re
import shlex
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any

from experts.secrets import masked
from experts.text import quoted
from navigator.cli.display.output import label
from navigator.cli.options import Invocation
from navigator.config.last_run import LastRun

if TYPE_CHECKING:
    from navigator.store.task import Task
    from navigator.tasks.summary import Summary


def next_commands(call: Invocation, summary: "Summary", again: str) -> list[str]:
    """`again` is the command that continues the work, such as "resume" or "batch FILE"."""
    flags = _as_words(to_repeat(call))
    if len(summary.tasks) == 1 and summary.tasks[0].status == "done":
        idea = call.layout.brainstorming / f"{summary.tasks[0].id}_handoff.md"
        if idea.exists():
            return [f"rooroo run --file {quoted(os.path.relpath(idea))}{flags}"]
    return summary.next_commands(f"rooroo {again}{flags}", label)


def command_to_run(call: Invocation, tasks: "Iterable[Task]") -> str:
    """The command that runs these tasks, with the last run's flags. It names their file, if they share one."""
    last, sources = LastRun.of(call.root), {task.entry.source for task in tasks if not task.finished}
    source = sources.pop() if len(sources) == 1 else None
    if source and (call.root / source).exists():
        return f"batch {quoted(os.path.relpath(call.root / source))}{_as_words(last.flags)}"
    return f"{'batch' if last.batch else 'resume'}{_as_words(last.flags)}"


def to_repeat(call: Invocation) -> dict[str, Any]:
    """The flags that a later run needs in order to continue this one, without passwords."""
    flags = {name: given for name, given in call.setting_flags.items() if name not in ("json", "trust")}
    secret = (name for name in ("api_base", "remote") if re.search(r"://.*[@?]", flags.get(name, "")))
    return dict(masked(flags | dict.fromkeys(secret, "...")))


def _as_words(flags: dict[str, Any]) -> str:
    words = ""
    for name, given in flags.items():
        flag = f" --{name.replace('_', '-')}"
        for value in given if isinstance(given, list | tuple) else [given]:
            words += flag if value is True else f"{flag} {shlex.quote(value)}"
    return words
