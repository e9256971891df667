"""Checks run side by side on real worktrees, and each commit was checked as it lands."""

import threading

import pytest

from navigator.engine import merge_queue
from tests.harness.model import command, done, give_up, held, write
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


def behind_a_red_task(project, model, board, b_writes, *flags):
    """A and B make the same change to same.txt. B is stacked on A, which then fails."""
    a_waits = f"touch {board}/a; until [ -e {board}/go ]; do sleep 0.02; done; false"
    project.queue(task("A", verify=a_waits), task("B"))
    model.on("A", write("same.txt") + done(), give_up())
    model.on("B", held(b_writes + done(), a_is_in_line := threading.Event()), give_up())
    running = batch(project, "--jobs", 2, "--check-jobs", 2, *flags)
    until((board / "a").exists)
    a_is_in_line.set()
    return running


def test_a_change_that_a_red_task_made_too_still_lands(project, model, board):
    running = behind_a_red_task(project, model, board, write("same.txt"))
    until(lambda: project.read(".rooroo/logs/debug.jsonl").count('"action": "COMMIT"'))
    (board / "go").touch()
    running.wait(1)
    assert project.landed() == ["B"] and project.exists("same.txt")


@pytest.mark.parametrize("protected", [False, True])
def test_what_a_hook_stages_on_a_base_that_drops_out_is_inspected_and_loses_nothing(project, model, board, protected):
    project.write(
        ".git/hooks/pre-commit", f"[ -f b.txt ] || exit 0; echo hooked > log.txt; git add log.txt; touch {board}/b"
    )
    (project.root / ".git/hooks/pre-commit").chmod(0o755)
    flags = ["--protect", "log.txt"] if protected else []
    running = behind_a_red_task(project, model, board, write("same.txt") + write("b.txt"), *flags)
    until(lambda: "staged changes" in project.read(".rooroo/logs/activity.jsonl"))
    (board / "go").touch()
    running.wait(1)
    if protected:
        assert not project.landed() and "protected" in model.heard("B")[1].last
    else:
        assert project.exists("same.txt") and project.read("log.txt") == "hooked\n"
