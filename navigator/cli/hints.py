"""The commands that continue a run."""

import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from experts.text import quoted
from navigator.cli.display.output import label
from navigator.cli.options import Invocation
from navigator.config.kept_flags import KeptFlags, as_words
from navigator.store.lock import engine_is_running

if TYPE_CHECKING:
    from navigator.store.task import Task
    from navigator.tasks.summary import Summary


def next_commands(call: Invocation, summary: "Summary", again: str) -> list[str]:
    """`again` is the command that continues the work, such as "resume" or "batch FILE"."""
    flags = {name: given for name, given in call.setting_flags.items() if name not in ("json", "trust")}
    if len(summary.tasks) == 1 and summary.tasks[0].status == "done":
        idea = call.layout.brainstorming / f"{summary.tasks[0].id}_handoff.md"
        if idea.exists():
            return [f"rooroo run --file {quoted(os.path.relpath(idea))}{as_words(flags)}"]
    if engine_is_running(call.layout):  # it takes up answers and retries by itself
        return summary.next_commands("rooroo log --follow", label)
    # A run that was refused at its start has taken nothing on, so it has kept no flags.
    kept = KeptFlags(call.layout)
    stored = [kept.of(task.id, task.plan_id) for task in summary.tasks if not task.finished]
    not_kept = {name: given for name, given in flags.items() if any(one.get(name) != given for one in stored)}
    return summary.next_commands(f"rooroo {again}{as_words(not_kept)}", label)


def command_to_run(call: Invocation, tasks: "Iterable[Task]") -> str:
    """The command that runs these tasks. It names their file, if they share one."""
    sources = {task.entry.source for task in tasks if not task.finished}
    source = sources.pop() if len(sources) == 1 else None
    if source and (call.root / source).exists():
        return f"batch {quoted(os.path.relpath(call.root / source))}"
    return "batch" if KeptFlags(call.layout).was_batch else "resume"
