"""Which checks a task must pass before it lands, and which it may leave to the end of its plan."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, field

from experts.envelope import Outcome, Plan
from navigator.store.task import Task
from navigator.tasks.board import Board


@dataclass
class Due:
    now: list[str] = field(default_factory=list)
    deferred: list[str] = field(default_factory=list)
    rechecks: dict[str, Task] = field(default_factory=dict)  # checks that earlier tasks of the plan passed, and whose
    left_by_plan: set[str] = field(default_factory=set)  # checks that earlier tasks of the plan deferred
    ends_plan: bool = False

    @property
    def all(self) -> list[str]:
        return [*self.now, *self.rechecks]


def due_checks(board: Board, task: Task, outcome: Outcome, passes_on: bool, ahead: Collection[str] = ()) -> Due:
    """`passes_on` says that other tasks follow from this outcome. The tasks in `ahead` will land before this one."""
    route, role = task.entry.route, board.role_of(task)
    if task.role == board.team_of(task).brainstorm:  # an idea does not have to make the project's check pass
        return Due(distinct([task.entry.verify]))

    def is_last(group: Iterable[Task]) -> bool:
        return all(other is task or other.finished or other.id in ahead for other in group)

    earlier = [other for other in board.plan(task.plan_id) if other.status == "done" or other.id in ahead]
    left_by_plan = {command for other in earlier if other.changes for command in other.attempt.deferred_checks}
    # A planner, or a role that may not touch the code, cannot make a check pass: the work that it passes on must.
    excused = passes_on and (isinstance(outcome, Plan) or not role.edits_freely)
    ends_plan = not excused and not (passes_on and task.entry.plan_id) and is_last(board.plan(task.plan_id))
    now: list[str | None] = []
    deferred: list[str | None] = []
    (deferred if excused else now).append(task.entry.verify)
    if not passes_on:
        now += [other.entry.verify for other in handed_on(board, task) if is_last(board.family([other.id]))]
    if route and route.pipeline in (None, "goal"):
        # A role that has only read is not bound by the project's check, unless it ends a plan that changed files.
        is_bound = role.edits_freely or any(other.changes for other in [task, *earlier])
        if not ends_plan:
            deferred.append(route.verify)
        elif is_bound:
            now.append(route.verify)
    paths = set(task.changed_paths)
    rechecks = {
        other.entry.verify: other
        for other in earlier
        if other.entry.verify
        and other.entry.verify not in now
        and (other.passed(other.entry.verify) or other.id in ahead)
        and (ends_plan or not paths.isdisjoint(other.changed_paths))
    }
    return Due(distinct(now), distinct(deferred), rechecks, left_by_plan, ends_plan)


def handed_on(board: Board, task: Task) -> list[Task]:
    """Earlier tasks on this route whose own check was left to the tasks after them."""
    return [other for other in board.among(task.after) if other.entry.verify and not other.passed(other.entry.verify)]


def distinct(commands: Iterable[str | None]) -> list[str]:
    return [command for command in dict.fromkeys(commands) if command]
