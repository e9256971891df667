from navigator.store.queue.entry import Entry
from navigator.tasks.board import Board
from navigator.tasks.events import TaskInterrupted


def test_finished_entries_leave_the_queue_but_not_a_new_goal_under_such_an_id(tmp_path):
    board = Board(tmp_path)
    board.layout.create()
    board.queue.append([Entry(task_id=name, goal="Old.") for name in "ABC"])
    for task in board.load().among("AB"):
        board.set_status(task, "cancelled", TaskInterrupted())
    board.queue.path.write_text(board.queue.path.read_text().replace("Old.", "New.", 1))

    board.unqueue_finished()

    assert [(entry.task_id, entry.goal) for entry in board.queue.read().entries] == [("A", "New."), ("C", "Old.")]
