"""Sends a run's events to the activity log and to the display."""

from navigator.engine.interfaces import Listener
from navigator.store.activity import Activity
from navigator.store.task import Task
from navigator.tasks.events import ModelLoading, Notice, RunEvent, Warned, write


class Events:
    def __init__(self, activity: Activity, listener: Listener) -> None:
        self.activity, self.listener = activity, listener
        self._loaded = ("", 0)

    def emit(self, event: RunEvent, task: Task | None = None, role: str | None = None) -> None:
        self.listener.show(write(self.activity, event, task, role))

    def notify(self, message: str) -> None:
        self.emit(Notice(message))

    def warn(self, message: str, task: Task | None = None) -> None:
        self.emit(Warned(message), task)

    def loading(self, label: str, done: int, total: int | None) -> None:
        percent = 100 * done // total if total else 0
        if (label, percent) != self._loaded:
            self._loaded = (label, percent)
            self.emit(ModelLoading(label, percent, total))
