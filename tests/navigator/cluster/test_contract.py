"""What a user sees must not depend on where the experts run."""

import json
import os
import threading
from functools import partial
from types import SimpleNamespace

import pytest

from tests.harness.model import Turn, call, command, done, give_up, held, plan, question, write
from tests.harness.project import task, until

pytestmark = pytest.mark.slow


@pytest.fixture(params=["local", "temporal"])
def executor(request, project, model):
    if request.param == "local":
        return SimpleNamespace(model=model, start=lambda *words: project.start(*words, "--commands=allow"))
    cluster = request.getfixturevalue("cluster")
    return SimpleNamespace(model=cluster.model, start=partial(cluster.start, project))


def _is_about(event, task_id):
    return event.get("task_id") == task_id and event["event_type"] != "PHASE_ENTERED"


def test_edits_are_checked_on_the_tip_and_land_once_with_the_same_files_and_events(project, executor):
    project.write(".gitignore", "*.gen\n")
    project.write("old.txt")
    project.commit()
    edits = write("a b/é.txt", "1") + write("table.gen") + call("delete_file", path="old.txt")
    shell = command(r"printf '\0\1' > blob; chmod +x blob; ln -s blob link; mkdir deps; touch deps/x")
    executor.model.on("edit", edits, shell, write(".gitignore", "*.gen\ndeps/\n"), done())
    executor.model.on("fix", done(), write("fixed") + done())
    project.queue(task("edit"), task("fix", "edit", verify="test -x blob && test -f fixed"), path="../queue.jsonl")

    ended = executor.start("batch", "../queue.jsonl", "--json", "--verify", "touch by-check").wait()

    assert project.landed() == ["edit", "fix"]
    assert project.git("ls-files", "-z").split("\0")[:-1] == [
        *(".gitignore", "a b/é.txt", "blob", "fixed", "link", "table.gen")
    ]
    assert project.read("link") == "\0\1" and os.access(project.root / "blob", os.X_OK)
    assert ended.tasks["fix"]["verified"] and "exited with 1" in executor.model.heard("fix")[1].last
    assert ended.json["usage"]["tokens"] == sum(heard.tokens + 10 for heard in executor.model.requests)
    kinds = [event["event_type"] for event in ended.events if _is_about(event, "fix")]
    assert [kind for kind in kinds if kind != "CHECK_COMPARED"] == [
        *("TASK_QUEUED", "TASK_STARTED", "MODEL_REPLIED", "CHECK_STARTED", "CHECK_FAILED", "REPORT_REFUSED"),
        *(
            "MODEL_REPLIED",
            "TOOL_CALLED",
            "CHECK_STARTED",
            "CHECK_PASSED",
            "CHECK_STARTED",
            "CHECK_PASSED",
            "TASK_DONE",
        ),
    ]
    steps = map(json.loads, project.read(".rooroo/tasks/fix/transcript.jsonl").splitlines())
    assert " ".join(step["kind"] for step in steps) == "briefing reply outcome refusal reply call result outcome"


def test_artifacts_plans_the_bank_and_the_ignore_rules_reach_the_expert_and_come_back(project, executor):
    project.commit()
    project.write("memory-bank/decisionLog.md", "* [2025-01-01 10:00:00] - Quokkas are counted twice.\n")
    project.write("memory-bank/private.md", "hidden words")
    project.write(".rooignore", "private.md\n")
    report, notes = ".rooroo/tasks/look/report.md", ".rooroo/plans/look/notes.md"
    keep = call("remember", kind="decision", text="Wombats are counted once.")
    executor.model.on("look", write(report, "seventeen") + write(notes, "n") + keep + done(report))
    reads = (call("read_file", path=path) for path in (report, "memory-bank/private.md"))
    executor.model.on("use", sum(reads, call("search_memory", query="quokkas")), done())
    project.queue(task("look", expert="analyzer"), task("use", "look"))

    executor.start("batch").wait()

    found, read, refused = (message["content"] for message in executor.model.heard("use")[1].body["messages"][-3:])
    assert "counted twice" in found and "seventeen" in read and ".rooignore hides it" in refused
    assert (project.read(report), project.read(notes)) == ("seventeen", "n")
    assert "Wombats" in project.read("memory-bank/decisionLog.md") and project.landed() == []


def test_a_goal_is_triaged_and_planned_in_a_workspace_below_the_top(project, executor):
    project.write("app/.rooroo/config.toml", "")
    project.commit()
    executor.model.on("rooroo-navigator", call("triage", route="complex"))
    executor.model.on("rooroo-planner", plan({"id": "one", "verify": "test -f made"}))
    executor.model.on("rooroo-developer", write("made") + done())

    ended = executor.start("run", "Make it", "--workspace=app", "--isolation=worktree", "--json").wait()

    assert project.git("ls-files", "app/made") and len(project.landed()) == 1
    assert [task["verified"] for task in ended.tasks.values()] == [False, True]


def test_a_question_parks_a_failure_blocks_and_an_answer_continues_the_conversation(project, executor):
    project.commit()
    executor.model.on("asks", write("half") + question("Which colour?"), write("rest") + done())
    executor.model.on("fails", give_up())
    project.queue(task("asks"), task("fails"), task("after", "fails"))

    assert executor.start("batch", "--json").wait(1).statuses == {
        "asks": "waiting", "fails": "failed", "after": "blocked"
    }  # fmt: skip
    project.run("answer", "asks", "Teal")
    executor.start("batch").wait(1)

    assert "Teal" in executor.model.heard("asks")[1].last and len(executor.model.requests) == 3
    assert project.git("ls-files").split() == ["half", "rest"]


def test_a_conflict_goes_back_to_the_expert_as_markers(project, executor):
    project.write("shared", "base\n")
    project.commit()
    both_started, overtaken = threading.Event(), threading.Event()
    executor.model.on("first", held(write("shared", "first\n") + done(), both_started))
    look, fix = call("read_file", path="shared"), write("shared", "both\n") + done()
    executor.model.on("second", held(write("shared", "second\n") + done(), overtaken), look, fix)
    project.queue(task("first"), task("second"))

    running = executor.start("batch", "--jobs=2")
    executor.model.wait("second")
    both_started.set()
    until(project.landed)
    overtaken.set()
    running.wait()

    assert "<<<<<<<" in executor.model.heard("second")[2].last
    assert project.read("shared") == "both\n" and project.landed() == ["first", "second"]


def test_cancel_ends_the_command_keeps_the_work_and_leaves_the_budget_to_other_tasks(project, executor, tmp_path):
    project.commit()
    os.mkfifo(lifeline := tmp_path / "lifeline")
    executor.model.on("doomed", write("half"), command(f"exec sleep 600 > '{lifeline}'"))
    executor.model.on("next", write("whole") + done())
    project.queue(task("doomed"), task("next"))

    running = executor.start("batch", "--json", "--max-tokens=100k")
    executor.model.wait("doomed", 2)
    with lifeline.open() as command_output:
        project.run("cancel", "doomed")
        assert running.wait().statuses == {"doomed": "cancelled", "next": "done"}
        assert command_output.read() == ""  # returns once the command has ended

    assert project.landed() == ["next"] and "half" in project.read(".rooroo/tasks/doomed/work.patch")


def test_the_token_cap_is_hard_and_a_small_share_of_it_is_not_the_end(project, executor):
    project.commit()
    executor.model.on("spender", lambda heard: write(f"f{heard.tokens}", "words " * 1500))
    project.queue(task("spender"))

    ended = executor.start("batch", "--json", "--jobs=4", "--max-tokens=24k").wait(4)

    used = sum(heard.tokens + 10 for heard in executor.model.requests)
    assert 24_000 / 4 < used == ended.json["usage"]["tokens"] <= 24_000
    assert ended.statuses == {"spender": "pending"} and "--max-tokens" in ended.err
    assert project.read(".rooroo/tasks/spender/work.patch").count("new file") == len(executor.model.requests)


def test_a_bad_key_stops_the_run_with_the_task_pending(project, executor):
    project.commit()
    executor.model.on("locked-out", Turn(status=401, text="Incorrect API key"))
    project.queue(task("locked-out"))

    ended = executor.start("batch", "--json").wait(5)

    assert ended.statuses == {"locked-out": "pending"} and "key" in ended.err


def test_a_check_that_changes_a_protected_file_of_any_size_fails(project, executor):
    project.write("rows.csv", "1,2\n" * 1_500_000)
    project.commit()
    executor.model.on("spoils", write("test.sh", "echo 3,4 >> rows.csv") + done(), give_up())
    project.queue(task("spoils", verify="sh test.sh"), path="../queue.jsonl")

    executor.start("batch", "../queue.jsonl", "--protect", "rows.csv").wait(1)

    assert "changed the protected rows.csv" in executor.model.heard("spoils")[1].last and project.landed() == []
