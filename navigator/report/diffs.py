"""A task's diff by file, cut so that a long file never pushes out another."""

import re
from dataclasses import dataclass
from itertools import accumulate, groupby
from pathlib import Path

from experts.errors import UserError
from experts.secrets import is_secret_file
from navigator.report.escape import plain
from navigator.report.patches import FilePatch, files_in
from navigator.store.task import Task
from navigator.tasks.summary import Summary
from navigator.workspace.undo import diff

_MARKUP_BYTES = 30  # roughly, around a line
_MOST_FILES = 200
_LONG = 300  # lines
Row = tuple[str, str]  # a kind of line, and its text


@dataclass
class FileDiff:
    name: str
    flag: str  # why to read it first
    rows: list[Row]
    added: int
    removed: int
    left_out: int = 0  # lines

    @property
    def is_long(self) -> bool:
        return len(self.rows) + self.left_out > _LONG

    @property
    def runs(self) -> list[Row]:
        return [(kind, "\n".join(text for _, text in run)) for kind, run in groupby(self.rows, lambda row: row[0])]


async def diff_of(root: Path, task: Task, room: int) -> tuple[list[FileDiff], str]:
    """The files, and a note on what is missing. `room` is in bytes."""
    if not task.work or (not task.changes and task.status in ("done", "failed", "waiting")):
        return [], ""
    try:
        patch = await diff(root, task.id, task.work)
    except (UserError, OSError, ValueError, LookupError, TypeError):  # the last three: a damaged edits.log
        return [], "Its patch cannot be read."
    files = by_file(patch, _flags(task), room)
    if len(files) > _MOST_FILES:
        return files[:_MOST_FILES], f"{len(files) - _MOST_FILES:,} more files are left out."
    return files, "Its patch is no longer kept." if task.changes and not files else ""


def by_file(patch: bytes, flags: dict[str, str], room: int) -> list[FileDiff]:
    """Flagged files come first, and may take three quarters of the room. Long files come last."""
    files = [
        FileDiff(file.name, flags.get(file.name, ""), _rows(file), file.added, file.removed) for file in files_in(patch)
    ]
    order = {name: place for place, name in enumerate(flags)}
    files.sort(key=lambda file: (order.get(file.name, len(order)), file.is_long))
    shown = files[:_MOST_FILES]
    room -= _share([file for file in shown if file.flag], room * 3 // 4)
    _share([file for file in shown if not file.flag], room)
    return files


def _flags(task: Task) -> dict[str, str]:
    asked = task.question.text if task.question else ""
    flags = dict.fromkeys(task.attempt.proof.files, "the test in doubt")
    named = (path for path in task.changed_paths if re.search(rf"(?<![\w./-]){re.escape(path)}(?![\w/])", asked))
    flags |= {path: "named in the question" for path in named if path not in flags}
    return flags | {path: "an existing test" for path in Summary().describe(task)["changed_tests"] if path not in flags}


def _share(files: list[FileDiff], room: int) -> int:
    """Cut each file to an equal share, passing on what the short ones leave. Returns the bytes that are used."""
    used = 0
    totals = [list(accumulate(len(text.encode()) + _MARKUP_BYTES for _, text in file.rows)) for file in files]
    for place, (file, sizes) in enumerate(sorted(zip(files, totals, strict=True), key=lambda pair: pair[1][-1])):
        share = (room - used) // (len(files) - place)
        kept = sum(size <= share for size in sizes)
        file.rows, file.left_out = file.rows[:kept], len(sizes) - kept
        used += sizes[kept - 1] if kept else 0
    return used


def _rows(file: FilePatch) -> list[Row]:
    if is_secret_file(file.name.rpartition("/")[2]):
        return [("hunk", "Not shown, since such files hold secrets.")]
    if not file.hunks:
        return [("hunk", "Binary file." if file.is_binary else plain("\n".join(file.header)))]
    kinds = {"+": "added", "-": "removed", "@": "hunk"}
    lines = plain("\n".join(file.hunks)).split("\n")
    return [(kinds.get(text[:1], "same"), text if len(text) <= 1000 else text[:1000] + "…") for text in lines]
