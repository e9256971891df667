"""Task folders: state.json and context.md."""

import json
import os
import threading
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from experts import disk
from experts.errors import UserError
from experts.text import read_text
from navigator.config.layout import Layout
from navigator.store.generated import STAMP
from navigator.store.task import FORMAT, Task


class Tasks:
    """Anybody may read. Only the holder of the writer's lock saves."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._old_messages = layout.folder / "messages"  # where format 2 kept them, one file for each task
        self._saving = threading.RLock()  # git steps save from their threads

    def folder(self, task_id: str) -> Path:
        return self._layout.tasks / task_id

    def load_all(self) -> list[Task]:
        """Every task that has a state, in the order in which they started. A message gives one before that."""
        folders = list(os.scandir(self._layout.tasks)) if self._layout.tasks.is_dir() else []
        tasks = (self.load(folder.name) for folder in folders)
        return sorted(filter(None, tasks), key=lambda task: task.started_at or 0)

    def load(self, task_id: str) -> Task | None:
        path = self._state(task_id)
        try:
            data = path.read_bytes()
        except (FileNotFoundError, NotADirectoryError):
            return None
        try:
            task = Task.model_validate_json(data)
        except ValidationError:
            task = None
        if task and task.format == FORMAT and task.id == task_id:
            return task
        raise UserError(f"{self._layout.relative(path)} {_diagnosis(data, task)}")

    def save(self, task: Task) -> None:
        # Defaults are written too: a note's time is one, and must not be made anew when the file is read.
        with self._saving:
            state = task.model_dump(mode="json", exclude_none=True)
            self._put(task.id, "state.json", json.dumps(state, ensure_ascii=False).encode(errors="replace") + b"\n")

    def save_messages(self, task: Task, messages: list[str]) -> None:
        """And nothing else, since a job may be between two changes that belong together."""
        with self._saving:
            self.save((self.load(task.id) or task).model_copy(update={"messages": messages}))
            task.messages[:] = messages  # in place, since its job reads this very list
            if not self._old_messages.is_symlink() and (old := self._old_messages / f"{task.id}.json").exists():
                old.unlink()

    def old_messages(self) -> dict[str, list[str]]:
        """By task. They count until its state holds them."""
        messages = {}
        for path in self._old_messages.glob("*.json"):
            try:
                messages[path.stem] = TypeAdapter(list[str]).validate_json(path.read_bytes())
            except ValidationError:
                raise UserError(f"{path} is damaged. Delete it, and repeat what you told that task.") from None
        return messages

    def records(self, task_id: str) -> list[Path]:
        """The conversations of all its experts, with the long command outputs."""
        from navigator.store import transcript

        folder = self.folder(task_id)
        names = (transcript.NAME, *transcript.SIDE_TRANSCRIPTS.values())
        paths = [*(folder / name for name in names), *folder.glob(".output-*.log")]
        ours = self._layout.folder.resolve()  # a linked folder may lead elsewhere
        return [path for path in paths if path.is_file() and path.parent.resolve().is_relative_to(ours)]

    def context(self, task_id: str) -> tuple[str, bool]:
        """The text of context.md, and whether a person wrote it."""
        path = self.folder(task_id) / "context.md"
        if not path.is_file():
            return "", False
        text = read_text(path)
        body = STAMP.unedited_body(text)
        return (text, bool(text)) if body is None else (body, False)

    def write_context(self, task_id: str, text: str) -> None:
        """Does nothing to a file that a person wrote."""
        text = text.encode(errors="replace").decode()
        current, user_edited = self.context(task_id)
        if not user_edited and current != text:
            self._put(task_id, "context.md", STAMP.add(text).encode(), sync=False)  # it can be made again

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


def _diagnosis(data: bytes, task: Task | None) -> str:
    try:
        if json.loads(data)["format"] > FORMAT:
            return "was written by a newer rooroo. Upgrade rooroo to open this workspace."
    except (ValueError, LookupError, TypeError, RecursionError):
        pass
    if task:
        return f"belongs to the task {task.id}. Give its folder that name again, or move it out of .rooroo/tasks/."
    return "is damaged. Restore it, or move its folder out of .rooroo/tasks/ to run that task from the start."
