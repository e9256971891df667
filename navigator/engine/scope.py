"""Which tasks a run is about, and the flags that stay with them."""

from collections.abc import Iterable

from experts.errors import UserError
from experts.text import some_of
from navigator.config.kept_flags import Flags, KeptFlags, as_words
from navigator.engine.context import RunContext, RunRequest
from navigator.store.task import Task
from navigator.tasks.board import Board


def asked_for(board: Board, request: RunRequest) -> list[str]:
    """The ids of the request's tasks, and of those that they need."""
    if request.whole_queue:
        return [task.id for task in board.tasks.values() if not task.finished or task.id in board.queued]
    asked = [entry.task_id for entry in request.goals] + (request.file.ids if request.file else [])
    needed = {task.id for task in board.family(asked, with_dependencies_of=lambda task: not task.finished)}
    return list(dict.fromkeys([*asked, *(task_id for task_id in board.tasks if task_id in needed)]))


class Scope:
    def __init__(self, run: RunContext, ids: Iterable[str], kept: KeptFlags, flags: Flags) -> None:
        """`flags` gave the run its settings."""
        self._run, self._board = run, run.board
        self.kept, self.flags = kept, flags
        self.ids = dict.fromkeys(ids)  # without the goals that another process has handed over
        self._asked: set[str] = set()  # all that has been among them, even if it has left the queue
        self._kept_count = 0  # how many tasks there were when their flags were last kept
        self.leave_queued(self._board.among(self.ids))

    def covers(self, task: Task) -> bool:
        return task.id in self.ids or task.plan_id in self._run.standing.guests

    def tasks(self) -> list[Task]:
        return list(filter(self.covers, self._board.tasks.values()))

    def has_own_flags(self, task: Task) -> bool:
        """Any other task needs a run of its own."""
        return self.kept.of(task.id, task.plan_id) == self.flags

    def accepts(self, task: Task, is_new: bool) -> bool:
        """Whether a task that was added or changed during the run becomes a part of it."""
        request = self._run.request
        if task.plan_id in self._run.standing.guests:
            return False
        return request.whole_queue or (is_new and (request.batch or task.updates_memory))

    def follow_edit(self, new: list[Task]) -> None:
        """Call after an editor has changed the queue, with the tasks that this added."""
        board = self._board
        if gone := [task_id for task_id in self.ids if task_id not in board.tasks and task_id not in board.archive.ids]:
            self._run.events.warn(f"These entries have left the queue, and will not run: {some_of(gone)}.")
        # An entry that an editor has cut may be pasted back, so what was asked for is not forgotten.
        self._asked.update(self.ids, (task.id for task in new if self.accepts(task, is_new=True)))
        self.ids = {task_id: None for task_id in board.tasks if task_id in self._asked}

    def leave_queued(self, tasks: list[Task]) -> None:
        """With --queue-only, a goal that needs no triage or planning is only queued."""
        for task in tasks:
            if self._run.terms(task).queue_only and self._board.role_of(task).finishes == ("report",):
                self._run.standing.left_queued.add(task.id)

    def keep_flags(self) -> None:
        guests = self._run.standing.guests
        if len(self.ids) + len(guests) == self._kept_count:
            return
        self._kept_count = len(self.ids) + len(guests)
        unfinished = (task for task in self._board.among([*self.ids, *guests]) if task.status != "done")
        try:
            self.kept.keep(((task.id, task.plan_id) for task in unfinished), self._run.request.batch)
        except OSError as error:
            self._run.events.warn(f"The flags cannot be kept ({error}). Give them again if you continue this work.")

    def announce_flags(self, tasks: list[Task]) -> None:
        """Name those that come from an earlier run. Raises UserError if some cannot be found."""
        if earlier := {key: value for key, value in self.flags.items() if key not in self.kept.given}:
            self._run.events.notify(f"Kept from an earlier run:{as_words(earlier)}")
        if not self.kept.given and (lost := [task.id for task in tasks if self.kept.is_lost(task.id)]):
            raise UserError(
                f"The flags of {some_of(lost)} were given on another machine or by another user. "
                f"Give them again, or delete {self._run.layout.flags} to do without."
            )
