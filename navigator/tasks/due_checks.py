"""Which checks a task must pass before it lands, and which it may leave to the end of its plan."""

from collections.abc import Iterable
from dataclasses import dataclass

from experts.envelope import Outcome, Plan
from navigator.store.task import Task
from navigator.tasks.board import Board


@dataclass(frozen=True)
class Due:
    now: list[str]
    deferred: list[str]


def due_checks(board: Board, task: Task, outcome: Outcome, passes_on: bool) -> Due:
    """`passes_on` says that other tasks follow from this outcome."""
    route, role = task.entry.route, board.role_of(task)
    if task.role == board.team_of(task).brainstorm:  # an idea does not have to make the project's check pass
        return Due(distinct([task.entry.verify]), [])
    # A planner, or a role that may not touch the code, cannot make a check pass: the work that it passes on must.
    excused = passes_on and (isinstance(outcome, Plan) or not role.edits_freely)
    now: list[str | None] = []
    deferred: list[str | None] = []
    (deferred if excused else now).append(task.entry.verify)
    if not passes_on:
        now += [other.entry.verify for other in handed_on(board, task) if _is_last(task, board.family([other.id]))]
    if route and route.pipeline in (None, "goal"):
        in_the_middle = excused or (passes_on and task.entry.plan_id) or not _is_last(task, board.plan(task.plan_id))
        (deferred if in_the_middle else now).append(route.verify)
    return Due(distinct(now), distinct(deferred))


def handed_on(board: Board, task: Task) -> list[Task]:
    """Earlier tasks on this route whose own check was left to the tasks after them."""
    earlier = filter(None, map(board.tasks.get, task.entry.route.after if task.entry.route else ()))
    return [other for other in earlier if other.entry.verify and not other.passed(other.entry.verify)]


def distinct(commands: Iterable[str | None]) -> list[str]:
    return [command for command in dict.fromkeys(commands) if command]


def _is_last(task: Task, group: Iterable[Task]) -> bool:
    return all(other is task or other.finished for other in group)
