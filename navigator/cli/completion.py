"""Shell completion of task ids and roles. Errors are ignored, so that Tab prints nothing else."""

import re
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import typer

from experts.errors import UserError
from navigator.cli.display.output import one_line
from navigator.config.paths import find_root
from navigator.store.ids import short

# Only plain words are offered, since a queue may be untrusted and a shell may evaluate a completion.
_PLAIN_WORD = re.compile(r"\w[\w#.-]*")
_STATUSES_BY_COMMAND = {
    "answer": ("waiting",),
    "tell": ("pending", "running", "waiting"),
    "revise": ("done", "cancelled"),
    "retry": ("failed", "cancelled"),
    "cancel": ("pending", "running", "waiting", "failed"),
}


def task_ids(context: typer.Context, incomplete: str) -> list[tuple[str, str]]:
    from navigator.tasks.board import Board

    with suppress(UserError, OSError):
        statuses = _STATUSES_BY_COMMAND.get(context.command.name or "")
        tasks = Board(_root(context)).load().tasks.values()
        return _offers(
            (short(task.id) if short(task.id).startswith(incomplete) else task.id, f"{task.status} - {task.goal}")
            for task in tasks
            if statuses is None or task.status in statuses
        )
    return []


def roles(context: typer.Context) -> list[tuple[str, str]]:
    from experts.roles.catalog import Catalog

    with suppress(UserError, OSError):
        return _offers((role.slug, role.description) for role in Catalog(_root(context)).roles)
    return []


def _offers(pairs: Iterable[tuple[str, str]]) -> list[tuple[str, str]]:
    return [(word, re.sub(r"[^\w ,.-]", "", one_line(text, 60))) for word, text in pairs if _PLAIN_WORD.fullmatch(word)]


def _root(context: typer.Context) -> Path:
    override = context.params.get("workspace") or context.find_root().params.get("workspace")
    return find_root(Path.cwd(), Path(override) if override else None)
