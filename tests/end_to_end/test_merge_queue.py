"""Checks run side by side on real worktrees, and each commit was checked as it lands."""

import threading

import pytest

from navigator.engine import merge_queue
from tests.harness.model import command, done, held, write
from tests.harness.project import task, until


def overtake_soon():
    merge_queue.OVERTAKE_SECONDS = 0.2


@pytest.fixture
def board(project):
    """A folder in which checks can meet."""
    folder = project.base / "board"
    folder.mkdir()
    project.write("log.txt", "start\n")
    project.commit()
    return folder


def batch(project, *flags, **options):
    return project.start("batch", "--json", "--trust", "--commands", "allow", *flags, **options)


def test_checks_overlap_and_each_commit_is_a_tree_that_passed(project, model, board):
    project.queue(*map(task, "ABC"))
    model.on("*", lambda heard: write(f"{heard.task}.txt") + done())
    # No task's check ends before all three have started.
    check = f"""n=$(echo ?.txt); [ "$n" = '?.txt' ] && exit; touch "{board}/$n"
        until [ $(ls {board} | wc -l) = 3 ]; do sleep 0.02; done"""
    batch(project, "--jobs", 3, "--check-jobs", 3, "--verify", check).wait()
    trees = [project.git("ls-tree", "--name-only", f"HEAD~{n}").split()[:-1] for n in range(3)]
    assert {" ".join(files) for files in trees} == {path.name for path in board.iterdir()}


def test_work_behind_a_red_task_is_checked_again_without_it_and_without_a_model_call(project, model, board):
    project.queue(task("A", verify=f"touch {board}/a; until [ -e {board}/b ]; do sleep 0.02; done; false"),
                  task("B", verify=f"touch {board}/b; ! test -e A.txt"))  # fmt: skip
    model.on("A", write("A.txt") + done())
    model.on("B", held(write("B.txt") + done(), a_is_in_line := threading.Event()))
    running = batch(project, "--jobs", 2, "--check-jobs", 2, "--proof", "off")
    until((board / "a").exists)
    a_is_in_line.set()
    ended = running.wait(1)
    assert project.landed() == ["B"] and len(model.heard("B")) == 1
    assert any(event["event_type"] == "CHECK_FAILED" and event["task_id"] == "A" for event in ended.events)


def test_a_task_that_is_stuck_in_its_check_is_overtaken_and_still_lands(project, model, board):
    project.queue(task("A", verify=f"touch {board}/a; until [ -e {board}/go ]; do sleep 0.02; done"), task("B"))
    model.on("A", write("A.txt") + done())
    model.on("B", held(write("B.txt") + done(), a_is_stuck := threading.Event()))
    running = batch(project, "--jobs", 2, first=overtake_soon)
    until((board / "a").exists)
    a_is_stuck.set()
    until(lambda: project.landed() == ["B"])
    assert not project.exists("A.txt")
    (board / "go").touch()
    running.wait()
    assert project.landed() == ["B", "A"]


def test_without_a_sandbox_checks_run_one_at_a_time(project, model, board):
    project.queue(*map(task, "ABC"))
    model.on("*", lambda heard: write(f"{heard.task}.txt") + done())
    batch(project, "--jobs", 3, "--verify", f"mkdir {board}/port && sleep 0.1 && rmdir {board}/port").wait()
    assert len(model.requests) == 3


def test_tasks_on_one_file_each_resolve_at_most_one_conflict(project, model, board):
    def expert(heard):
        if "conflict markers" in heard.last:
            assert "<<<<<<<" in heard.last
            return command("sed -i -E '/^(<<<<<<<|=======|>>>>>>>)/d' log.txt") + done()
        return command(f"echo {heard.task} >> log.txt") + done()

    project.queue(*map(task, "ABCDEF"))
    model.on("*", expert)
    batch(project, "--jobs", 6).wait()
    assert sorted(project.read("log.txt").split()) == [*"ABCDEF", "start"]
    assert max(len(model.heard(name)) for name in "ABCDEF") <= 2
