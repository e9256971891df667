"""What follows a finished task: its plan's tasks, the role that it passes work to, or its pipeline's next stage."""

from experts.envelope import Envelope, Outcome, Plan, Triage
from navigator.board import Board
from navigator.store.entry import Entry, Route
from navigator.store.ids import new_id
from navigator.store.task import Task

MAX_HOPS = 5


def successors(board: Board, task: Task, outcome: Outcome) -> list[Entry]:
    heirs = _Heirs(board, task)
    if isinstance(outcome, Triage):  # the run only queues
        role = board.catalog.role(outcome.expert or heirs.team.default, heirs.team).slug
        return [heirs.entry(role, task.goal, notes=outcome.goal, prefix="ROO#TASK")]
    if isinstance(outcome, Envelope) and outcome.next_role and (passed_on := heirs.pass_to(outcome)):
        return passed_on
    return heirs.advance(outcome if isinstance(outcome, Plan) else heirs.route.plan)


class _Heirs:
    def __init__(self, board: Board, task: Task) -> None:
        self.board, self.task, self.team = board, task, board.team_of(task)
        self.route = task.entry.route or Route(team=self.team.name)
        self.upcoming = self.route.at if self.route.detour else self.route.at + 1

    def pass_to(self, envelope: Envelope) -> list[Entry] | None:
        """None if the work goes where it would have gone anyway."""
        route, hops = self.route, self.route.hops + 1
        role = self.board.catalog.role(envelope.next_role or "", self.team).slug
        roles = [stage.role for stage in route.stages]
        if role == self.task.role or roles[self.upcoming : self.upcoming + 1] == [role]:
            return None
        if earlier := [n for n in range(min(self.upcoming, len(roles))) if roles[n] == role]:
            return [self.stage(earlier[-1], hops=hops)]
        pipeline = self.team.pipelines.get("goal", ())
        if not roles and pipeline and pipeline[0].role == role:
            return [self.stage(0, hops=hops, stages=pipeline, pipeline="goal", goal=route.goal or self.task.goal)]
        comes_back = route.stage is not None and (route.stage.rechecks or route.stage.reviews_plan)
        at = route.at if comes_back else self.upcoming
        goal = f"Continue from {self.task.role}: {envelope.message or self.task.goal}"
        return [self.entry(role, goal, stages=route.stages, at=at, detour=True, hops=hops, plan=route.plan)]

    def advance(self, plan: Plan | None) -> list[Entry]:
        stage = self.route.stages[self.upcoming] if self.upcoming < len(self.route.stages) else None
        if stage and stage.reviews_plan:
            return [self.stage(self.upcoming, plan=plan)]
        entries = self.planned(plan) if plan else []
        if stage:
            following = self.stage(self.upcoming)
            following.dependencies = [entry.task_id for entry in entries]
            entries.append(following)
        return entries

    def planned(self, plan: Plan) -> list[Entry]:
        entries = {}
        for task in plan.tasks:
            role = self.board.catalog.role(task.expert, self.team)
            hops = self.route.hops + ("submit_plan" in role.finishes)  # so that planners cannot nest for ever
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
        task_id = new_id(prefix)
        fresh = {"after": (*self.route.after, self.task.id), "stages": (), "at": 0, "detour": False, "plan": None}
        return Entry(
            task_id=task_id,
            expert=role,
            goal=text,
            context_file_path=f".rooroo/tasks/{task_id}/context.md",
            plan_id=self.task.plan_id,
            notes=notes,
            route=self.route.model_copy(update={**fresh, "goal": self.route.goal or self.task.goal, **route}),
        )
