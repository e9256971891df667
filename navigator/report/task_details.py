"""A task's diff and conversation, cut to a size that keeps the page small."""

import json
from dataclasses import dataclass
from itertools import accumulate, groupby
from pathlib import Path

from pydantic import ValidationError

from experts.errors import UserError
from experts.secrets import is_secret_file
from experts.steps import STEP, Call, Ending, Step
from experts.text import quoted
from navigator.report.escape import line, plain
from navigator.report.patches import FilePatch, files_in
from navigator.store import transcript
from navigator.store.task import Task
from navigator.tasks.board import Board
from navigator.workspace.undo import diff

_TASKS_ROOM, _PAGE_ROOM, _STEP_ROOM = 400_000, 20_000_000, 4_000  # bytes
_MARKUP_BYTES = 100  # roughly, around each message
_SPEAKERS = {"reply": "Model", "refusal": "Refused", "answer": "You"}  # the other kinds go by their own names


@dataclass
class Message:
    kind: str
    speaker: str
    title: str
    text: str
    failed: bool = False


@dataclass
class Details:
    diff: list[tuple[str, str]]  # runs of lines of one kind
    diff_note: str
    conversation: list[Message]
    conversation_note: str


async def gather(board: Board) -> dict[str, Details]:
    """Finished and unfinished tasks have separate size limits, so the few that went wrong are shown in full."""
    found = {}
    for finished in (True, False):
        tasks = [task for task in board.tasks.values() if task.started_at and task.finished == finished]
        for task in tasks:
            room = min(_TASKS_ROOM, _PAGE_ROOM // len(tasks)) // 2
            found[task.id] = Details(
                *await _diff(board.layout.root, task, room), *_conversation(board.store.folder(task.id), room)
            )
    return found


async def _diff(root: Path, task: Task, room: int) -> tuple[list[tuple[str, str]], str]:
    if not task.work or (not task.changes and task.status in ("done", "failed", "waiting")):
        return [], ""
    try:
        patch = await diff(root, task.id, task.work)
    except (UserError, OSError, ValueError, LookupError, TypeError):  # the last three: a damaged edits.log
        return [], "Its patch cannot be read."
    files = list(files_in(patch))
    rows = [row for file in files for row in _rows(file)]
    shown = []
    for kind, text in rows:
        text = text if len(text) <= 1000 else text[:1000] + "…"
        room -= len(text.encode()) + 30
        if room < 0:
            break
        shown.append((kind, text))
    runs = [(kind, "\n".join(text for _, text in run)) for kind, run in groupby(shown, lambda row: row[0])]
    if len(shown) < len(rows):
        names = ", ".join(file.name for file in files)
        left_out = f"The last {len(rows) - len(shown):,} lines are left out"
        return runs, f"{left_out}; rooroo diff {quoted(task.id)} prints them all. Changed files: {names}"
    return runs, "Its patch is no longer kept." if task.changes and not rows else ""


def _rows(file: FilePatch) -> list[tuple[str, str]]:
    """One file's part of a patch, under its name and without git's other headings."""
    title = ("file", plain(file.name))
    if is_secret_file(file.name.rpartition("/")[2]):
        return [title, ("hunk", "Not shown, since such files hold secrets.")]
    if not file.hunks:
        return [title, ("hunk", "Binary file." if file.is_binary else plain("\n".join(file.header)))]
    kinds = {"+": "added", "-": "removed", "@": "hunk"}
    return [title, *((kinds.get(row[:1], "same"), row) for row in plain("\n".join(file.hunks)).split("\n"))]


def _conversation(folder: Path, room: int) -> tuple[list[Message], str]:
    try:
        lines = (folder / transcript.NAME).read_bytes().splitlines()
    except OSError:
        return [], "No transcript is kept."
    messages, notes, damaged = [], [], 0
    for data in lines:
        try:
            messages += _messages(STEP.validate_json(data), min(_STEP_ROOM, max(room // 6, 200)))
        except ValidationError:
            damaged += 1
    if damaged:
        notes.append(f"{damaged:,} damaged line(s) of its transcript are skipped.")
    # Keep the briefing, and as many of the last messages as fit.
    sizes = (len((message.title + message.text).encode()) + _MARKUP_BYTES for message in reversed(messages[1:]))
    if left_out := sum(total >= room for total in accumulate(sizes)):
        messages[1 : 1 + left_out] = [Message("gap", "", f"{left_out:,} steps are left out.", "")]
        notes.append(f"rooroo show {quoted(folder.name)} --conversation prints every step.")
    return messages, " ".join(notes)


def _messages(step: Step, room: int) -> list[Message]:
    title, text = step.role if step.kind == "briefing" else "", step.text
    if step.kind == "reply":
        text = _as_text(step.message.get("content") or "")
    elif isinstance(step, Call | Ending):
        title = f"{step.tool} {step.text}"
        arguments = {name: value for name, value in (step.arguments or {}).items() if value != step.text}
        text = "\n".join(f"{name}: {_as_text(value).rstrip()}" for name, value in arguments.items())
    if step.kind in ("process", "session") or not (title or text):
        return []
    failed = step.kind == "refusal" or step.to_json().get("failed", False)
    speaker = _SPEAKERS.get(step.kind, step.kind.capitalize())
    return [Message(step.kind, speaker, line(title), plain(text, room).strip("\n"), failed)]


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
