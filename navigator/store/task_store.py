"""Task folders: state.json and context.md."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from pydantic import ValidationError

from experts import disk
from experts.errors import UserError
from experts.text import read_text
from navigator import locks
from navigator.config.layout import Layout
from navigator.store.generated import sealed, unsealed
from navigator.store.task import FORMAT, Task


class Tasks:
    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._seen: dict[str, tuple[int, int] | None] = {}  # each state.json as this process last read or wrote it
        self._pokes_read = 0  # bytes

    def folder(self, task_id: str) -> Path:
        return self._layout.tasks / task_id

    def load_all(self) -> list[Task]:
        """Every task that has started, in that order."""
        self.changed_ids()  # what is read below holds those changes
        folders = list(os.scandir(self._layout.tasks)) if self._layout.tasks.is_dir() else []
        tasks = (self.load(folder.name) for folder in folders)
        return sorted(filter(None, tasks), key=lambda task: task.started_at or 0)

    def load(self, task_id: str) -> Task | None:
        path = self._state(task_id)
        self._seen[task_id] = _stamp(path)
        if self._seen[task_id] is None:
            return None
        data = path.read_bytes()
        try:
            task = Task.model_validate_json(data)
        except ValidationError:
            task = None
        if task and task.format == FORMAT and task.id == task_id:
            return task
        raise UserError(f"{self._layout.relative(path)} {_diagnosis(data, task)}")

    def save(self, task: Task) -> bool:
        """Returns True if another command had changed the task's status meanwhile; that change is kept."""
        with locks.held(self._layout.tasks):
            changed = self.absorb(task)
            self._write(task)
        return changed

    def absorb(self, task: Task) -> bool:
        """Apply what `answer`, `retry` or `cancel` did to the task in another process. False if there was nothing."""
        if _stamp(self._state(task.id)) == self._seen.get(task.id) or not (stored := self.load(task.id)):
            return False
        if task.work and task.work.landed and stored.status == "cancelled" and not (stored.work or task.work).undone:
            return False  # the cancellation came too late
        # A running job knows its edits and its cost better than the file does.
        own = ("work", "changes", "usage") if task.status == "running" else ()
        task.__dict__.update((name, value) for name, value in stored if name not in own)
        return True

    @contextmanager
    def edit(self, task: Task) -> Iterator[Task]:
        """Change a task from outside the navigator, and let a running one know."""
        self._layout.create()
        with locks.held(self._layout.tasks):
            task = self.load(task.id) or task
            yield task
            self._write(task)
            disk.append(self._layout.pokes, f"{task.id}\n".encode())

    def changed_ids(self) -> list[str]:
        """The tasks that were edited from outside since the last call."""
        if not self._layout.pokes.exists():
            return []
        with self._layout.pokes.open("rb") as file:
            file.seek(self._pokes_read)
            *lines, _unfinished = file.read().split(b"\n")
        self._pokes_read += sum(len(line) + 1 for line in lines)
        return [line.decode(errors="replace") for line in lines]

    def context(self, task_id: str) -> tuple[str, bool]:
        """The text of context.md, and whether a person wrote it."""
        path = self.folder(task_id) / "context.md"
        if not path.is_file():
            return "", False
        text = read_text(path)
        body = unsealed(text)
        return (text, bool(text)) if body is None else (body, False)

    def write_context(self, task_id: str, text: str) -> None:
        """Does nothing to a file that a person wrote."""
        text = text.encode(errors="replace").decode()
        current, user_edited = self.context(task_id)
        if not user_edited and current != text:
            self._put(task_id, "context.md", sealed(text).encode(), sync=False)  # it can be made again

    def _write(self, task: Task) -> None:
        # Defaults are written too: a note's time is one, and must not be made anew when the file is read.
        state = task.model_dump(mode="json", exclude_none=True)
        self._put(task.id, "state.json", json.dumps(state, ensure_ascii=False).encode(errors="replace") + b"\n")
        self._seen[task.id] = _stamp(self._state(task.id))

    def _put(self, task_id: str, name: str, data: bytes, sync: bool = True) -> None:
        folder = self.folder(task_id)
        if folder.is_dir():
            disk.replace(folder / name, data, sync)
            return
        # An empty folder would pass for a task that another tool has finished, so it appears with its first file.
        draft = self._layout.folder / f".draft-{os.urandom(6).hex()}"
        draft.mkdir()
        disk.replace(draft / name, data)
        draft.rename(folder)
        disk.sync_folder(self._layout.tasks)

    def _state(self, task_id: str) -> Path:
        return self._layout.tasks / task_id / "state.json"


def _stamp(path: Path) -> tuple[int, int] | None:
    try:
        status = path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    return status.st_ino ^ status.st_size << 64, status.st_mtime_ns


def _diagnosis(data: bytes, task: Task | None) -> str:
    try:
        if json.loads(data)["format"] > FORMAT:
            return "was written by a newer rooroo. Upgrade rooroo to open this workspace."
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    if task:
        return f"belongs to the task {task.id}. Give its folder that name again, or move it out of .rooroo/tasks/."
    return "is damaged. Restore it, or move its folder out of .rooroo/tasks/ to run that task from the start."
