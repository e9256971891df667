"""Which checks a task must pass now, and which it leaves to the end of its plan."""

import pytest

from experts.envelope import Envelope
from experts.roles.team import Stage
from navigator.store.queue.entry import Entry, Route
from navigator.store.queue.reader import ParsedQueue
from navigator.store.task import Check, Findings
from navigator.tasks.board import Board
from navigator.tasks.due_checks import due_checks
from navigator.workspace.isolation import Change


def add(board, name, role="rooroo-developer", changes="", done=False, plan="P", verify=True):
    route = Route(team="rooroo", verify="suite")
    task = board.add(Entry(task_id=name, expert=role, plan_id=plan, verify=name if verify else None, route=route))
    task.changes = [Change(path, "modified") for path in changes]
    if done:
        task.attempt.verdicts["checks"] = Findings(checks=[Check(command=name, passed=True)])
        task.become("running")
        task.become("done")
        board.note_done(task)
    return task


def due(board, task, passes_on=False, ahead=()):
    found = due_checks(board, task, Envelope(status="Done", message="Done."), passes_on, ahead)
    return found.now, found.deferred, sorted(found.rechecks)


# Each case is the task, the others in its plan, and (now, deferred, run again).
CASES = {
    "alone": ({}, {}, (["t", "suite"], [], [])),
    "in the middle": ({}, {"a": {"done": True}, "z": {}}, (["t"], ["suite"], [])),
    "on an earlier task's file": (
        {"changes": "x"},
        {"a": {"done": True, "changes": "x"}, "b": {"done": True, "changes": "y"}, "z": {}},
        (["t"], ["suite"], ["a"]),
    ),
    "last": ({}, {"a": {"done": True}, "b": {"done": True}}, (["t", "suite"], [], ["a", "b"])),
    "beside another plan": ({}, {"a": {"done": True, "plan": "Q"}, "z": {"plan": "Q"}}, (["t", "suite"], [], [])),
    "a reader": ({"role": "rooroo-analyzer"}, {}, (["t"], [], [])),
    "a reader that ends a plan of changes": (
        {"role": "rooroo-analyzer", "verify": False},
        {"a": {"done": True, "changes": "x"}},
        (["suite"], [], ["a"]),
    ),
    "an idea": ({"role": "rooroo-idea-sparker", "changes": "x"}, {}, (["t"], [], [])),
    "an idea that ends a plan of changes": (
        {"role": "rooroo-idea-sparker", "verify": False},
        {"a": {"done": True, "changes": "x"}},
        (["suite"], [], ["a"]),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_due_checks(tmp_path, case):
    own, others, expected = CASES[case]
    board = Board(tmp_path)
    for name, keys in others.items():
        add(board, name, **keys)
    assert due(board, add(board, "t", **own)) == expected


def test_a_team_cannot_excuse_a_change_by_calling_it_an_idea(tmp_path):
    (tmp_path / ".rooroo/teams").mkdir(parents=True)
    (tmp_path / ".rooroo/teams/rooroo.yaml").write_text("roles: [developer]\nbrainstorm: developer\n")
    board = Board(tmp_path)
    assert due(board, add(board, "t", changes="x")) == (["t", "suite"], [], [])


@pytest.mark.parametrize(("own", "earlier", "now"), [("", "", []), ("x", "", ["suite"]), ("", "x", ["suite"])])
def test_an_analysis_is_checked_only_if_it_changes_the_project(tmp_path, own, earlier, now):
    board = Board(tmp_path)
    add(board, "a", changes=earlier, done=True, verify=False)
    task = add(board, "t", changes=own, verify=False)
    task.entry.route.pipeline = "analyze"
    assert due(board, task) == (now, [], [])


def test_a_memory_update_which_may_have_no_check_changes_no_code(tmp_path):
    board = Board(tmp_path)
    task = add(board, "t")
    task.entry.route = Route(team="rooroo", pipeline="memory", stages=(Stage(role="rooroo-developer"),))
    assert board.role_of(task).writes == ()


def test_a_task_ends_its_plan_if_the_others_land_before_it(tmp_path):
    board = Board(tmp_path)
    add(board, "a")
    assert due(board, add(board, "t"), ahead=["a"]) == (["t", "suite"], [], ["a"])


def test_a_reader_that_passes_work_on_leaves_its_check_to_the_task_after_it(tmp_path):
    board = Board(tmp_path)
    reader = add(board, "r", "rooroo-analyzer")
    assert due(board, reader, passes_on=True) == ([], ["r", "suite"], [])
    following = add(board, "t", verify=False)
    following.entry.route.after, reader.children = ("r",), ["t"]
    reader.become("running")
    reader.become("done")
    board.note_done(reader)
    assert due(board, following) == (["r", "suite"], [], [])


def test_earlier_checks_run_again_after_the_queue_is_read_anew(tmp_path):
    board = Board(tmp_path)
    add(board, "a", done=True)
    board.apply_queue(ParsedQueue())
    assert due(board, add(board, "t")) == (["t", "suite"], [], ["a"])


def test_a_task_in_the_middle_of_a_long_plan_does_not_walk_it(tmp_path, monkeypatch):
    board = Board(tmp_path)
    tasks = [add(board, f"t{number}", done=number < 50, verify=False) for number in range(100)]
    walk = board.plan("P")
    monkeypatch.setattr(board, "plan", lambda plan_id: walk)
    assert due(board, tasks[50]) == ([], ["suite"], [])
    assert len(list(walk)) == 99
