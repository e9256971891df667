"""Merges the file given to `batch` or `check` into the workspace's queue. That file is never written."""

import os
from dataclasses import dataclass
from pathlib import Path

from experts.errors import UserError
from navigator.store.queue.entry import Entry
from navigator.store.queue.reader import MAX_QUEUE_BYTES, ParsedQueue, read_queue
from navigator.tasks.board import Board


@dataclass(frozen=True)
class QueueFile:
    name: str  # relative to the workspace, so that it means the same in a copy
    reading: ParsedQueue

    @classmethod
    def read(cls, path: Path, root: Path) -> "QueueFile":
        try:
            with path.open("rb") as file:
                data = file.read(MAX_QUEUE_BYTES + 1)
        except OSError as error:
            raise UserError(f"{path} cannot be read: {error.strerror}. Give the path of a queue file.") from None
        return cls(Path(os.path.relpath(path.resolve(), root)).as_posix(), read_queue(data, str(path)))

    @property
    def ids(self) -> list[str]:
        return [entry.task_id for entry in self.reading.entries]


class Intake:
    """The file's entries are copied into the queue, so that `status`, `answer` and `resume` know them."""

    def __init__(self, board: Board, file: QueueFile | None, new: list[Entry]) -> None:
        self._board = board
        queued = board.queue.read()
        self._queued = {entry.task_id: entry for entry in queued.entries}
        self._incoming = {entry.task_id: entry for entry in new}
        self._stale: set[str] = set()  # copies of entries that the file has since changed or dropped
        self.reading = ParsedQueue(warnings=list(queued.warnings), errors=list(queued.errors))
        if file and file.name != board.layout.relative(board.layout.queue):
            self._take(file)
        kept = {task_id: entry for task_id, entry in self._queued.items() if task_id not in self._stale}
        self.reading.entries = list((kept | self._incoming).values())

    def _take(self, file: QueueFile) -> None:
        self.reading.errors[:0] = file.reading.errors
        self.reading.warnings[:0] = file.reading.warnings
        for entry in file.reading.entries:
            self._incoming[entry.task_id] = entry.model_copy(update={"source": file.name})
        for task_id, entry in self._queued.items():
            theirs = self._incoming.get(task_id)
            if entry.source == file.name and theirs != entry:
                self._stale.add(task_id)
            elif theirs and theirs.goal != entry.goal:
                where = entry.source or "the workspace's queue"
                self.reading.errors.append(
                    f"Task {task_id} has one goal in {file.name} and another in {where}. Give one a new id."
                )
            elif theirs and theirs != entry:
                self._stale.add(task_id)

    def commit(self) -> None:
        self._board.queue.remove(self._stale)
        tasks = self._board.tasks
        absent = (
            entry
            for entry in self._incoming.values()
            if entry.task_id in self._stale or entry.task_id not in self._queued
        )
        self._board.queue.append([entry for entry in absent if not tasks[entry.task_id].finished])
