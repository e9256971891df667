"""What follows a finished task, for each kind of outcome and each place in a pipeline."""

import pytest

from experts.envelope import Envelope, Plan, Triage
from navigator.store.queue.entry import Entry, Route
from navigator.tasks.board import Board
from navigator.tasks.follow_ups import next_steps

DONE = Envelope(status="Done", message="Found it.")
PLAN = Plan(
    summary="Two parts.",
    tasks=[
        {"id": "a", "expert": "code", "goal": "Do a.", "verify": "make a"},
        {"id": "b", "expert": "code", "goal": "Do b.", "dependencies": ["a"]},
    ],
)
MANAGER, ARCHITECT, CODE, VERIFIER = (f"adaptive-{name}" for name in ("manager", "architect", "code", "verifier"))


def to(role):
    return DONE.model_copy(update={"next_role": role})


def alone(team, role):
    return {"team": team, "role": role}


def stage(team, at, pipeline="goal", **more):
    return {"team": team, "pipeline": pipeline, "at": at, **more}


def steps_after(root, place, outcome):
    board, keys = Board(root), dict(place)
    if "at" in keys:
        keys["stages"] = board.catalog.team(keys["team"]).pipelines[keys["pipeline"]]
    role = keys.pop("role", None) or keys["stages"][keys["at"]].role
    task = board.add(Entry(task_id="first", expert=role, goal="The goal.", route=Route(goal="The goal.", **keys)))
    before, ids = task.model_dump(), iter("123456")
    steps = next_steps(board, task, outcome, lambda prefix: next(ids))
    assert task.model_dump() == before and not list(root.iterdir())
    return steps


# Each entry that follows is (role, its stage or None, hops).
CASES = {
    "a lone task ends": (alone("flow", "flow-code"), DONE, []),
    "triage queues its choice": (
        alone("flow", "rooroo-navigator"),
        Triage(route="simple", expert="test"),
        [("flow-test", None, 0)],
    ),
    "triage falls back on the default": (
        alone("flow", "rooroo-navigator"),
        Triage(route="simple"),
        [("flow-default", None, 0)],
    ),
    "passing on is a hop": (alone("flow", "flow-debug"), to("code"), [("flow-code", None, 1)]),
    "a plan is queued": (alone("flow", "flow-architect"), PLAN, [("flow-code", None, 0)] * 2),
    "a planned planner is a hop": (
        alone("flow", "flow-architect"),
        Plan(summary="s", tasks=[{"id": "a", "expert": "architect", "goal": "g"}]),
        [("flow-architect", None, 1)],
    ),
    "the next stage follows": (stage("requirements", 0), DONE, [("po", 1, 0)]),
    "the last stage ends": (stage("requirements", 4), DONE, []),
    "no stage is skipped": (stage("requirements", 0), to("dev"), [("po", 1, 0)]),
    "a stage cannot repeat itself": (stage("requirements", 1), to("po"), [("tm", 2, 0)]),
    "an earlier stage restarts": (stage("requirements", 3), to("re"), [("re", 0, 1)]),
    "the first role starts the pipeline": (alone("requirements", "dev"), to("re"), [("re", 0, 1)]),
    "an analysis stays one": (stage("rooroo", 0, "analyze"), to("developer"), []),
    "a plan is held for review": (stage("adaptive", 1), PLAN, [(MANAGER, 2, 0)]),
    "an accepted plan is queued": (
        stage("adaptive", 2, plan=PLAN),
        DONE,
        [(CODE, None, 0), (CODE, None, 0), (VERIFIER, 3, 0)],
    ),
    "a plan is sent back": (stage("adaptive", 2, plan=PLAN), to("architect"), [(ARCHITECT, 1, 1)]),
    "findings take a detour": (stage("adaptive", 3), to("code"), [(CODE, None, 1)]),
    "a detour returns": (stage("adaptive", 3, role=CODE, detour=True, hops=1), DONE, [(VERIFIER, 3, 1)]),
}


@pytest.mark.parametrize(("place", "outcome", "expected"), CASES.values(), ids=CASES)
def test_what_follows(tmp_path, place, outcome, expected):
    entries = steps_after(tmp_path, place, outcome).entries
    found = [(entry.expert, entry.route.at if entry.route.stage else None, entry.route.hops) for entry in entries]
    assert found == expected
    assert all(entry.plan_id == "first" and entry.route.after == ("first",) for entry in entries)


def test_a_plans_tasks_keep_their_order_and_checks_and_the_next_stage_waits_for_all(tmp_path):
    steps = steps_after(tmp_path, stage("adaptive", 2, plan=PLAN), DONE)
    assert steps.plan == PLAN
    found = [(entry.task_id, entry.dependencies, entry.verify) for entry in steps.entries]
    assert found == [("1", [], "make a"), ("2", ["1"], None), ("3", ["1", "2"], None)]


def test_a_held_plan_travels_with_its_review(tmp_path):
    steps = steps_after(tmp_path, stage("adaptive", 1), PLAN)
    assert steps.plan is None and steps.entries[0].route.plan == PLAN
