from hypothesis import given, settings
from hypothesis import strategies as st

from navigator.engine.schedule import Schedule
from navigator.store.queue.entry import Entry
from navigator.store.queue.reader import ParsedQueue
from navigator.tasks.board import Board


@st.composite
def graphs(draw):
    """Entries in any order, with no cycle, and how each would end."""
    count = draw(st.integers(1, 12))
    needs = [draw(st.sets(st.integers(0, n - 1), max_size=3)) if n else set() for n in range(count)]
    entries = [Entry(task_id=f"t{n}", goal="Go.", dependencies=[f"t{m}" for m in needs[n]]) for n in range(count)]
    endings = {entry.task_id: draw(st.sampled_from(["done", "done", "done", "failed", "waiting"])) for entry in entries}
    return draw(st.permutations(entries)), endings


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(graphs())
def test_each_task_starts_once_after_its_dependencies_or_is_blocked(tmp_path_factory, graph):
    entries, endings = graph
    board = Board(tmp_path_factory.getbasetemp()).load(ParsedQueue(entries=entries)).require_sound()
    schedule, started = Schedule(board), []
    schedule.offer(board.tasks)
    while task := schedule.take():
        assert task.id not in started and all(board.tasks[other].status == "done" for other in task.entry.dependencies)
        started.append(task.id)
        task.become("running")
        task.become(endings[task.id])
        if task.status == "done":
            schedule.release(task)
    assert sorted([*started, *board.blocked()]) == sorted(endings)
