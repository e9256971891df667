"""Delivers the user's messages to a task, each of them once."""

from pathlib import Path

from experts.steps import Answer, Step, messages_read
from navigator.tasks.conversation_messages import Messages, for_model


class Inbox:
    def __init__(self, root: Path, task_id: str, steps: list[Step]) -> None:
        self._messages, self._read = Messages(root, task_id), messages_read(steps)

    def take(self) -> list[Step]:
        """The step for the caller to record, if any message is unread."""
        unread = self._messages.read()[self._read :]
        self._read += len(unread)
        return [Answer(text=for_model(unread), told=self._read)] if unread else []
