"""What the user has told a task, with `tell` or as a hint. Each fresh context of the task gets all of it once."""

import json
from pathlib import Path

from pydantic import TypeAdapter, ValidationError

from experts import disk
from experts.errors import UserError
from experts.permissions.path_guard import STATE
from experts.secrets import mask
from experts.steps import Answer, Step, messages_read
from navigator import locks


class Messages:
    """The file only grows, so a transcript records what it has read as a count."""

    def __init__(self, root: Path, task_id: str) -> None:
        # Not in the task's folder, which may not exist yet and which its expert can write to.
        self.path = root / f"{STATE}/messages/{task_id}.json"

    def read(self) -> list[str]:
        if not self.path.exists():
            return []
        try:
            return TypeAdapter(list[str]).validate_json(self.path.read_bytes())
        except ValidationError:
            raise UserError(f"{self.path} is damaged. Delete it, and repeat what you told that task.") from None

    def add(self, text: str) -> None:
        self.path.parent.mkdir(parents=True, exist_ok=True)
        with locks.held(self.path.parent):
            disk.replace(self.path, json.dumps([*self.read(), mask(text.encode(errors="replace").decode())]).encode())


class Inbox:
    """Delivers each message once."""

    def __init__(self, root: Path, task_id: str, steps: list[Step]) -> None:
        self._messages, self._read = Messages(root, task_id), messages_read(steps)

    def take(self) -> list[Step]:
        """The step for the caller to record, if any message is unread."""
        unread = self._messages.read()[self._read :]
        self._read += len(unread)
        return [Answer(text=for_model(unread), told=self._read)] if unread else []


def for_model(messages: list[str]) -> str:
    """The messages as a section of a briefing, or as a turn of the conversation."""
    if not messages:
        return ""
    listed = "\n".join(f"- {message}" for message in messages)
    return f"## The user adds\n\n{listed}\n\nWhere this conflicts with earlier instructions, the latest holds."
