"""Every task that a workspace knows: those in the queue, and those that have a recorded state."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

from experts.errors import Mistake, UserError
from experts.permissions.access import Access
from experts.permissions.path_guard import PathGuard
from experts.roles.catalog import Catalog, may_change_code
from experts.roles.role import Role
from experts.roles.team import Team
from experts.text import quoted, suggest
from navigator.config.layout import Layout
from navigator.machine import Status
from navigator.store.activity import Activity
from navigator.store.archive import Archive, named_by
from navigator.store.dependents import Dependents
from navigator.store.ids import match_id
from navigator.store.lock import engine_is_running
from navigator.store.queue.entry import Entry
from navigator.store.queue.file import Queue
from navigator.store.queue.reader import ParsedQueue
from navigator.store.task import Task
from navigator.store.task_store import Tasks
from navigator.tasks.emitter import Events, Listener
from navigator.tasks.events import RunEvent
from navigator.tasks.routing import memory_route

RECENT = 20  # the finished tasks that stay in memory in any case: a briefing lists them


class Board:
    def __init__(self, root: Path, team: str = "rooroo", listener: Listener | None = None) -> None:
        self.layout = Layout(root)
        self.events = Events(Activity(self.layout.activity), listener)
        self.store = Tasks(self.layout)
        self.archive = Archive(self.store)  # empty, except under `serve`
        self.queue = Queue(self.layout.queue)
        self.catalog = Catalog(root)
        self.team_name = team
        self.tasks: dict[str, Task] = {}
        self.queued: set[str] = set()  # the ids that stand in the queue
        self.edits: dict[str, Entry] = {}  # queue entries that were changed after their task started
        self.warnings: list[str] = []
        self.errors: list[str] = []
        self.abandoned: list[Task] = []  # stored as running, by an engine that was killed
        self._told: dict[str, list[str]] = {}  # to tasks that have not started, even if they have left the queue
        self._plans: dict[str, list[str]] = defaultdict(list)
        self._checked: dict[str, list[str]] = defaultdict(list)  # by plan, the done tasks that have their own check

    def load(self, reading: ParsedQueue | None = None) -> "Board":
        """`reading` stands in for the workspace's queue."""
        self.tasks, self._told = {task.id: task for task in self.store.load_all()}, self.store.old_messages()
        for task in self.tasks.values():
            task.messages = task.messages or self._told.pop(task.id, [])
        for task in (task for task in self.tasks.values() if task.status == "running"):
            from navigator.store.transcript import read_steps, side_steps, usage_in

            folder = self.store.folder(task.id)
            with suppress(UserError, OSError):  # its state has the usage only up to its last change of status
                task.usage = usage_in(read_steps(folder) + side_steps(folder))
        if not engine_is_running(self.layout):
            self.forget_runners()
        self.apply_queue(reading or self.queue.read())
        return self

    def set_status(self, task: Task, status: Status, event: RunEvent) -> None:
        """The one way in which a stored status changes."""
        task.become(status)
        self.store.save(task)
        self.events.emit(event, task)

    def forget_runners(self) -> None:
        """Take the tasks that a dead engine was working on as pending. Nothing is written."""
        for task in self.tasks.values():
            if task.has_job:
                task.questions = [asked for asked in task.questions if asked.kind != "command"]
                task.become("pending")
                self.abandoned.append(task)

    def apply_queue(self, reading: ParsedQueue) -> None:
        """Replace the tasks that have not started with these entries, and note what is wrong with them."""
        recalled = self.archive.take(task_id for entry in reading.entries for task_id in named_by(entry))
        started = {task.id: task for task in [*recalled, *self.tasks.values()] if task.started_at}
        self._told |= {task.id: task.messages for task in self.tasks.values() if task.messages and not task.started_at}
        pending = [entry for task in started.values() for entry in task.pending_entries]
        self.warnings, self.errors, self.edits = list(reading.warnings), list(reading.errors), {}
        queued = {entry.task_id: entry for entry in reading.entries}
        queued |= {entry.task_id: entry for entry in pending if entry.task_id not in queued}
        self.tasks, self.queued = {}, set(queued)
        self._plans, self._checked = defaultdict(list), defaultdict(list)
        for task in started.values():
            if task.id not in queued:
                self._put(task)
        for entry in queued.values():
            if entry.task_id in started:
                self._compare(started[entry.task_id], entry)
                self._put(started[entry.task_id])
            else:
                self.add(entry)
        if not reading.errors:  # an entry that could not be read would look like a missing dependency
            self._check_graph()

    def add(self, entry: Entry) -> Task:
        task = Task(entry=entry, role=entry.expert, messages=self._told.pop(entry.task_id, []))
        try:
            if entry.route is None and (route := memory_route(self.catalog, self.team_name, entry.goal or "")):
                task.entry, task.role = entry.model_copy(update={"route": route}), route.stages[0].role
            task.role = self.role_of(task).slug
            self._check_context(task)
        except UserError as error:
            self.errors.append(f"Task {task.id}: {error}")
        self._put(task)
        return task

    def unqueue_finished(self) -> None:
        """A new goal that has just been written under a finished task's id stays, for the user to rename."""
        finished = {task.id: task.entry.goal for task in self.tasks.values() if task.finished}
        entries = Queue(self.queue.path).read().entries if finished else []  # not `self.queue`: it may hold news
        unread = (entry for entry in entries if entry != self.edits.get(entry.task_id))
        reused = {entry.task_id for entry in unread if entry.goal != finished.get(entry.task_id)}
        self.queue.remove(finished.keys() - reused)

    def archive_finished(self) -> None:
        """Keep in memory only the latest finished tasks, and those that unfinished ones are linked to."""
        ended = [task for task in self.tasks.values() if task.finished and not task.is_held]
        ended = [task for task in ended if not (task.pending_entries or task.pending_notes)]
        for task in sorted(ended, key=lambda task: task.end_time)[:-RECENT]:
            self.archive.put(self.tasks.pop(task.id))
        linked = [task_id for task in self.tasks.values() for task_id in [*named_by(task.entry), *task.children]]
        tasks = [*self.archive.take(linked), *self.tasks.values()]
        self.tasks, self._plans, self._checked = {}, defaultdict(list), defaultdict(list)
        for task in tasks:
            self._put(task)

    def recall(self, ids: Iterable[str]) -> None:
        for task in self.archive.take(ids):
            self._put(task)

    def recall_all(self) -> None:
        self.recall(self.archive.ids)

    def withdraw(self, task: Task) -> None:
        """Take back `add` on a board that was sound."""
        del self.tasks[task.id]
        self.errors.clear()
        if task.entry.plan_id:
            self._plans[task.entry.plan_id].remove(task.id)

    def require_sound(self) -> "Board":
        if self.errors:
            more = f" `rooroo check` lists {len(self.errors) - 1} more." if len(self.errors) > 1 else ""
            raise UserError(self.errors[0] + more)
        return self

    def find(self, part: str) -> Task:
        self.recall([task_id := match_id(part, [*self.archive.ids, *self.tasks])])
        if task_id not in self.tasks:
            raise UserError(f"The folder of {task_id} has been removed from .rooroo/tasks/.")
        return self.tasks[task_id]

    def team_of(self, task: Task) -> Team:
        if task.entry.route:
            return self.catalog.team(task.entry.route.team)
        team = self.catalog.team(self.team_name)
        return team if task.role in team.roles else self.catalog.team_of(task.role) or team

    def role_of(self, task: Task) -> Role:
        team = task.entry.route.team if task.entry.route else self.team_name
        role = self.catalog.role(task.role, self.catalog.team(team))
        # No check is looked for before a memory update, so it changes no code, whatever the team says.
        is_read_only = task.stage and (task.stage.read_only or (task.updates_memory and may_change_code(role)))
        return role.model_copy(update={"writes": ()}) if is_read_only else role

    def among(self, ids: Iterable[str]) -> list[Task]:
        """The tasks with these ids. An id may name one that has been removed."""
        return [self.tasks[task_id] for task_id in ids if task_id in self.tasks]

    def plan(self, plan_id: str) -> Iterator[Task]:
        """A plan's tasks and the task that made it, latest first."""
        yield from (self.tasks[task_id] for task_id in reversed(self._plans[plan_id]))
        if plan_id in self.tasks and self.tasks[plan_id].entry.plan_id != plan_id:
            yield self.tasks[plan_id]

    def checked_in(self, plan_id: str) -> list[Task]:
        """Those of `plan` that are done and have their own check, latest first. It does not walk the whole plan."""
        return [task for task in self.among(reversed(self._checked[plan_id])) if task.status == "done"]

    def note_done(self, task: Task) -> None:
        if task.entry.verify:
            for plan_id in {task.plan_id, task.id}:  # it may head a plan too
                self._checked[plan_id].append(task.id)

    def family(self, ids: Iterable[str], with_dependencies_of: Callable[[Task], bool] | None = None) -> Iterator[Task]:
        """These tasks and all that they have planned or passed on, last first.

        The walk also goes on to the dependencies of each task that `with_dependencies_of` accepts.
        """
        stack, seen = list(ids), set()
        while stack:
            task = self.tasks.get(stack.pop())
            if task and task.id not in seen:
                seen.add(task.id)
                if with_dependencies_of and with_dependencies_of(task):
                    stack += task.entry.dependencies
                stack += task.children
                yield task

    def awaited_by(self, task: Task) -> Iterator[Task]:
        """The tasks that must be done first. A dependency is not met until the work that it passed on is done."""
        return (other for other in self.family(task.entry.dependencies) if other.status != "done")

    def held_up(self) -> Dependents[str]:
        """Finds the pending tasks that cannot start before a given task is done."""
        pending = (task for task in self.tasks.values() if task.status == "pending")
        return Dependents({task.id: [other.id for other in self.awaited_by(task)] for task in pending})

    def blocked(self) -> dict[str, Task]:
        """For each pending task that cannot start until the user acts, the task at the root of that."""
        held_up, causes = self.held_up(), dict[str, Task]()
        for status in ("cancelled", "failed", "waiting"):
            for cause in (task for task in self.tasks.values() if task.status == status):
                causes |= dict.fromkeys(held_up.of([cause.id], known=causes), cause)
        return causes

    def context_file(self, task: Task) -> Path | None:
        """The briefing that the entry names, if it exists. The queue may be a stranger's, so it passes the guard."""
        if not task.entry.context_file_path:
            return None
        root = self.layout.root
        access = Access(role=_READER, folder=root, home=root, task_id=task.id)
        try:
            path = PathGuard(access).readable(task.entry.context_file_path)
        except Mistake as refusal:
            raise UserError(f"its context file cannot be used. {refusal}") from None
        return path if path.is_file() else None

    def _put(self, task: Task) -> None:
        self.tasks[task.id] = task
        if task.entry.plan_id:
            self._plans[task.entry.plan_id].append(task.id)
        if task.status == "done":
            self.note_done(task)

    def _compare(self, task: Task, entry: Entry) -> None:
        def fields(one: Entry) -> tuple[object, ...]:
            return one.goal or one.context_file_path, one.verify, one.expert, one.dependencies

        if fields(entry) == fields(task.entry):
            return
        self.edits[task.id] = entry
        if task.finished and fields(entry)[0] != fields(task.entry)[0]:
            self.errors.append(f"Task {task.id} is already {task.status}, with another goal. Give this one a new id.")
        elif not task.finished:
            self.warnings.append(
                f"Task {task.id} was edited after it started. `rooroo retry {quoted(task.id)}` takes the edit."
            )

    def _check_context(self, task: Task) -> None:
        path = task.entry.context_file_path
        if path and not self.context_file(task):
            if not task.entry.goal:
                raise UserError(f"it has no goal, and its context file {path} does not exist. Add one of them.")
            if Path(path) != Path(".rooroo/tasks", task.id, "context.md"):
                self.warnings.append(f"Task {task.id}: its context file {path} does not exist; the goal is used alone.")

    def _check_graph(self) -> None:
        graph = {task.id: task.entry.dependencies for task in self.tasks.values() if not task.finished}
        for task_id, dependencies in graph.items():
            for other in dependencies:
                if other in self.tasks:
                    continue
                if self._was_finished_elsewhere(other):
                    self.warnings.append(f"Task {task_id} depends on {other}, which has left the queue: taken as done.")
                else:
                    guess = suggest(other, self.tasks) if len(self.errors) < 5 else ""
                    self.errors.append(
                        f"Task {task_id} depends on {other}, which is neither queued nor recorded. "
                        f"Add that task or remove the dependency.{guess}"
                    )
        if cycle := find_cycle(graph):
            self.errors.append(f"These tasks wait for each other: {cycle}. Remove one of the dependencies.")

    def _was_finished_elsewhere(self, task_id: str) -> bool:
        if "/" in task_id or not task_id.strip(".") or not self.store.folder(task_id).is_dir():
            return False
        text, user_edited = self.store.context(task_id)
        # With rooroo's own briefing, or a message to a task that never started, the task was withdrawn.
        return (user_edited or not text) and task_id not in self._told


def find_cycle(graph: dict[str, list[str]]) -> str | None:
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        cycle = error.args[1]
        return " -> ".join(cycle if len(cycle) < 12 else [*cycle[:10], "...", cycle[-1]])
    return None


_READER = Role(slug="navigator", name="Navigator", prompt="")
