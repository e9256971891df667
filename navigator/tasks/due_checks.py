"""Which checks a task must pass before it lands, and which it may leave to the end of its plan."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from experts.envelope import Outcome, Plan
from navigator.store.task import Task
from navigator.tasks.board import Board

# Of earlier tasks that changed the same files, the latest. All run at the end of the plan, and of the run.
_MOST_RECHECKS = 2


@dataclass
class Due:
    now: list[str] = field(default_factory=list)
    deferred: list[str] = field(default_factory=list)
    rechecks: dict[str, Task] = field(default_factory=dict)  # checks that earlier tasks passed, and whose
    ends_plan: bool = False
    awaited: list[str] = field(default_factory=list)  # the work is held, off the user's branch, unless these pass
    tried: list[str] = field(default_factory=list)  # those of them that are run now, though the task may leave them red

    @property
    def all(self) -> list[str]:
        return [*self.now, *self.rechecks]


def due_checks(board: Board, task: Task, outcome: Outcome, passes_on: bool, ahead: Collection[str] = ()) -> Due:
    """`passes_on` says that other tasks follow from this outcome. The tasks in `ahead` will land before this one."""
    route, role = task.entry.route, board.role_of(task)
    # An idea does not have to make the project's check pass. But a project's team may give that job to any role.
    is_idea = task.role == board.team_of(task).brainstorm and "edit" not in role.groups
    if is_idea and not _has_changes(board, task.plan_id, ahead):
        return Due(distinct([task.entry.verify]))

    def is_last(group: Iterable[Task]) -> bool:
        return all(other is task or other.finished or other.id in ahead for other in group)

    # A planner, or a role that may not touch the code, cannot make a check pass: the work that it passes on must.
    excused = passes_on and (isinstance(outcome, Plan) or not role.edits_freely)
    ends_plan = not excused and not (passes_on and task.entry.plan_id) and is_last(board.plan(task.plan_id))
    now = [] if excused else [task.entry.verify]
    deferred = [task.entry.verify] if excused else []
    if not passes_on:
        now += [other.entry.verify for other in handed_on(board, task) if is_last(board.family([other.id]))]
    if route and (route.pipeline in (None, "goal") or task.changes or _has_changes(board, task.plan_id, ahead)):
        if not ends_plan:
            deferred.append(route.verify)
        # A role that has only read is not bound by the project's check, unless it ends a plan that changed files.
        elif role.edits_freely or task.changes or _has_changes(board, task.plan_id, ahead):
            now.append(route.verify)
    landing = [other for other in board.among(ahead) if task.plan_id in (other.plan_id, other.id)]
    paths, rechecks = set(task.changed_paths), dict[str, Task]()
    for other in landing[::-1] + checked_before(board, task):
        command, is_mate = other.entry.verify, task.plan_id in (other.plan_id, other.id)
        is_affected = (ends_plan and is_mate) or (
            len(rechecks) < _MOST_RECHECKS and not paths.isdisjoint(other.changed_paths)
        )
        if command and command not in now and is_affected and (other.passed(command) or other.id in ahead):
            rechecks[command] = other
    return Due(distinct(now), distinct(deferred), rechecks, ends_plan)


def _has_changes(board: Board, plan_id: str, ahead: Collection[str]) -> bool:
    return any(other.changes for other in board.plan(plan_id) if other.status == "done" or other.id in ahead)


def checked_before(board: Board, task: Task) -> list[Task]:
    """The done tasks with a check of their own that this one may break: its dependencies, and then its plan's."""
    needed = [other for other in board.among(task.entry.dependencies) if other.status == "done" and other.entry.verify]
    return needed + board.checked_in(task.plan_id)


def handed_on(board: Board, task: Task) -> list[Task]:
    """Earlier tasks on this route whose own check was left to the tasks after them."""
    return [other for other in board.among(task.after) if other.entry.verify and not other.passed(other.entry.verify)]


def distinct(commands: Iterable[str | None]) -> list[str]:
    return [command for command in dict.fromkeys(commands) if command]
