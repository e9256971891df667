"""Which goals a new goal is told of."""

from experts.envelope import Envelope
from navigator.store.queue.entry import Entry
from navigator.store.task import Attempt, Task
from navigator.tasks import conversation
from navigator.tasks.board import Board


def board_of(root, *rows):
    """Each row is a done task's id, the id of its plan, and its message."""
    board = Board(root)
    for at, (task_id, plan_id, message) in enumerate(rows, 1):
        entry = Entry(task_id=task_id, goal=f"Goal {task_id}.", plan_id=plan_id)
        attempt = Attempt(envelope=Envelope(status="Done", message=message))
        board.tasks[task_id] = Task(entry=entry, role="dev", status="done", attempt=attempt, started_at=at, ended_at=at)
    return board


def test_the_recap_keeps_to_its_budget_and_gives_the_newest_goal_the_most(tmp_path):
    recap = conversation.recap(board_of(tmp_path, *((f"g{n}", None, chr(0x3B1 + n) * 20_000) for n in range(20))))
    assert len(recap.encode()) < conversation.RECENT_BYTES + 200
    assert "Goal g13." not in recap and recap.index("Goal g18.") < recap.index("Goal g19.")
    assert recap.count(chr(0x3B1 + 19)) > recap.count(chr(0x3B1 + 18)) > 0


def test_last_is_the_goal_whose_plan_ran_last_unless_a_task_has_that_id(tmp_path):
    rows = [("plan", None, ""), ("blast", None, ""), ("part", "plan", "")]
    assert conversation.find(board_of(tmp_path, *rows), "last").id == "plan"
    assert conversation.find(board_of(tmp_path, ("last", None, ""), *rows), "last").id == "last"
