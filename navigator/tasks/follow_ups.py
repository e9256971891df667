"""What follows a finished task: its plan's tasks, the role that it passes work to, or its pipeline's next stage."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from itertools import pairwise

from experts.envelope import Envelope, Outcome, Plan, Triage
from navigator.store import ids
from navigator.store.queue.entry import Entry, Route
from navigator.store.task import Task
from navigator.tasks.board import Board
from navigator.tasks.routing import after_triage

MAX_HOPS = 5


@dataclass(frozen=True)
class NextSteps:
    entries: list[Entry]  # to queue when the task is done
    next_role: str | None = None  # the role that the report names, if that role will get the work
    plan: Plan | None = None  # the plan whose tasks come first in `entries`: the task's own, or one that it reviewed


def next_steps(board: Board, task: Task, outcome: Outcome, new_id: Callable[[str], str] = ids.new_id) -> NextSteps:
    """The entries to queue if this outcome is accepted. Reads no file and changes nothing."""
    router = _Router(board, task, new_id, isinstance(outcome, Plan))
    if isinstance(outcome, Triage):  # the run only queues
        role, route = after_triage(board.catalog, router.route, task.goal, outcome)
        place = {"pipeline": route.pipeline, "stages": route.stages, "at": route.at}
        return NextSteps([router.entry(role, task.goal, notes=outcome.goal, prefix="ROO#TASK", **place)])
    next_role = router.next_role(outcome) if isinstance(outcome, Envelope) else None
    if isinstance(outcome, Envelope) and (entry := router.for_next_role(outcome)):
        return NextSteps([entry], next_role)
    plan = outcome if isinstance(outcome, Plan) else router.route.plan
    return NextSteps(router.advance(plan), next_role, None if router.holds_plan else plan)


def follow_up(task_id: str, plan_id: str, role: str, goal: str, route: Route, changes: Mapping[str, object]) -> Entry:
    """A new task of the plan. It takes over `route` with these changes, but not its place in a pipeline."""
    route = route.model_copy(update={"stages": (), "at": 0, "detour": False, "plan": None, **changes})
    context = f".rooroo/tasks/{task_id}/context.md"
    return Entry(task_id=task_id, expert=role, goal=goal, context_file_path=context, plan_id=plan_id, route=route)


class _Router:
    def __init__(self, board: Board, task: Task, new_id: Callable[[str], str], submits_plan: bool) -> None:
        self.new_id = new_id
        self.board, self.task, self.team = board, task, board.team_of(task)
        self.route = task.entry.route or Route(team=self.team.name)
        self.roles = [stage.role for stage in self.route.stages]
        self.upcoming = self.route.at if self.route.detour else self.route.at + 1
        has_plan = submits_plan or self.route.plan is not None
        if not has_plan and self.upcoming < len(self.roles) and self.route.stages[self.upcoming].reviews_plan:
            self.upcoming += 1  # the planner did the work itself, so there is no plan to review
        self.following = self.route.stages[self.upcoming] if self.upcoming < len(self.roles) else None
        self.holds_plan = self.following is not None and self.following.reviews_plan

    def next_role(self, report: Envelope) -> str | None:
        role = self.board.catalog.role(report.next_role, self.team).slug if report.next_role else None
        # A memory update, an analysis or a question must not turn into other work.
        leaves_pipeline = self.route.pipeline not in (None, "goal") and role not in self.roles
        return None if leaves_pipeline or (role == self.task.role and self.roles) else role

    def for_next_role(self, report: Envelope) -> Entry | None:
        """The task for the report's next role. None if the work reaches that role anyway, in its turn."""
        route, hops = self.route, self.route.hops + 1
        if (role := self.next_role(report)) is None or role in self.roles_ahead():
            return None
        if earlier := [at for at, other in enumerate(self.roles) if other == role]:
            return self.stage(earlier[-1], hops=hops)
        pipeline = self.team.pipelines.get("goal", ())
        if not self.roles and pipeline and pipeline[0].role == role:
            return self.stage(0, hops=hops, stages=pipeline, pipeline="goal", goal=route.goal or self.task.goal)
        comes_back = route.stage is not None and (route.stage.rechecks or route.stage.reviews_plan)
        at = route.at if comes_back else self.upcoming
        goal = f"Continue from {self.task.role}: {report.message or self.task.goal}"
        is_planned_task = not self.roles and route.pipeline == "goal"
        for stage, review in pairwise(pipeline):
            if is_planned_task and stage.role == role and review.reviews_plan:  # a new plan is reviewed too
                return self.entry(role, goal, stages=(stage, review), hops=hops)
        return self.entry(role, goal, stages=route.stages, at=at, detour=True, hops=hops, plan=route.plan)

    def roles_ahead(self) -> set[str]:
        """The roles that get the work later anyway: in the later stages, or in the plan that is held for review."""
        ahead = set(self.roles[self.upcoming :])
        if self.route.plan and not self.holds_plan:
            ahead |= {self.board.catalog.role(task.expert, self.team).slug for task in self.route.plan.tasks}
        if self.route.pipeline and not self.roles:  # a planned task: the pipeline's next stage is already queued
            waiting = (other.entry.route for other in self.board.plan(self.task.plan_id) if not other.started_at)
            ahead |= {stage.role for route in waiting if route for stage in route.stages[route.at :]}
        return ahead

    def advance(self, plan: Plan | None) -> list[Entry]:
        if self.holds_plan:
            return [self.stage(self.upcoming, plan=plan)]
        entries = self.planned(plan) if plan else []
        if self.following:
            following = self.stage(self.upcoming)
            following.dependencies = [entry.task_id for entry in entries]
            entries.append(following)
        return entries

    def planned(self, plan: Plan) -> list[Entry]:
        entries = {}
        for task in plan.tasks:
            role = self.board.catalog.role(task.expert, self.team)
            hops = self.route.hops
            if "submit_plan" in role.finishes:  # so that planners cannot nest for ever
                hops += 1
            entries[task.id] = self.entry(role.slug, task.goal, notes=task.context, hops=hops)
            entries[task.id].verify = task.verify
        for task in plan.tasks:
            entries[task.id].dependencies = [entries[other].task_id for other in task.dependencies]
        return list(entries.values())

    def stage(self, at: int, **changes: object) -> Entry:
        route = self.route.model_copy(update=changes)
        changes = {"stages": route.stages, "at": at, **changes}
        notes = self.task.entry.notes if self.route.stage else None
        return self.entry(route.stages[at].role, route.goal, notes=notes, prefix="ROO#SUB", **changes)

    def entry(
        self, role: str, text: str, /, notes: str | None = None, prefix: str = "ROO#SUB", **route: object
    ) -> Entry:
        # A stage waits for the plan's tasks, and the stages after it need their reports too.
        awaited = [other.id for other in self.board.family(self.task.entry.dependencies if self.route.stage else [])]
        after = (*self.route.after, *reversed(awaited), self.task.id)
        changes = {"after": after, "goal": self.route.goal or self.task.goal, **route}
        entry = follow_up(self.new_id(prefix), self.task.plan_id, role, text, self.route, changes)
        entry.notes = notes
        return entry
