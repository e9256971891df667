"""`batch`, and the commands that tend a queue before, during and after a run."""

import json
import signal
import subprocess
import threading
import time

import pytest

from tests.harness.model import command, done, give_up, held, question, write
from tests.harness.project import task, until

pytestmark = pytest.mark.slow


def test_a_night_parks_blocks_and_continues(project, model):
    project.queue(task("ask"), task("next", "ask"), task("bad"), task("fine"), path="night.jsonl")
    model.on("ask", question("Red or blue?"), done())
    model.on("bad", give_up("The well is dry."), done())
    model.on("*", done())
    statuses = project.run("batch", "night.jsonl", "--json", code=1).statuses
    assert statuses == {"ask": "waiting", "next": "blocked", "bad": "failed", "fine": "done"} == {**project.statuses()}
    project.run("answer", "ask", "  ", code=2)
    project.run("answer", "fine", "Blue.", code=2)
    project.run("answer", "ask", "Blue.")
    project.run("batch", "night.jsonl", "--retry-failed")
    assert "Blue." in model.heard("ask")[1].last and "well is dry" in model.heard("bad")[1].text
    asked = len(model.requests)
    assert set(project.run("batch", "night.jsonl", "--json").statuses.values()) == {"done"}
    assert len(model.requests) == asked and project.read(".rooroo/queue.jsonl") == ""


def test_an_empty_queue_needs_no_model(project):
    del project.env["ROOROO_MODEL"]
    assert project.run("batch", "--json").json["tasks"] == []


def test_fail_fast_starts_nothing_more(project, model):
    project.queue(task("A"), task("B"))
    model.on("*", give_up())
    assert project.run("batch", "--json", "--fail-fast", code=1).statuses == {"A": "failed", "B": "pending"}


def test_a_cancelled_task_is_fine_unless_something_depends_on_it(project, model):
    project.queue(task("A"), task("B", "A"))
    model.on("*", done())
    project.run("cancel", "A")
    assert project.run("batch", "--json", code=1).statuses == {"A": "cancelled", "B": "blocked"}
    project.run("retry", "A", "--model", "openai/other")
    project.run("cancel", "B")
    assert project.run("batch", "--json").statuses == {"A": "done", "B": "cancelled"}
    assert [heard.body["model"] for heard in model.requests] == ["other"]


def test_a_file_owns_its_entries_until_they_start(project, model):
    project.queue(task("A"), task("B", "A"), task("C", "A"), path="q.jsonl")
    model.on("A", question("Why?"), done())
    model.on("*", done())
    project.run("batch", "q.jsonl", code=3)
    project.run("answer", "A", "Because.")
    project.queue(task("A"), task("B", "A", goal="A better goal."), path="q.jsonl")
    project.run("batch", "q.jsonl")
    assert "A better goal." in model.heard("B")[0].text and "C" not in project.statuses()


def test_an_old_id_with_a_new_goal_is_not_taken_for_done(project, model):
    model.on("*", done())
    project.queue(task("A"), path="q.jsonl")
    project.run("batch", "q.jsonl")
    project.queue(task("A", goal="Something else."), path="q.jsonl")
    assert "new id" in project.run("batch", "q.jsonl", code=2).err


def test_retry_takes_an_edit_to_a_failed_tasks_entry(project, model):
    model.on("*", done())
    project.queue(task("A", verify="flase"), path="q.jsonl")
    project.run("batch", "q.jsonl", code=1)
    project.queue(task("A", verify="true"), path="q.jsonl")
    assert project.run("batch", "q.jsonl", "--retry-failed", "--json").statuses == {"A": "done"}


def test_a_queue_comes_from_stdin_or_a_checklist(project, model):
    model.on("*", done())
    project.write("todo.md", "# Tonight\n\n- [x] Old news\n- [ ] Feed the cat\n")
    project.run("batch", "todo.md")
    project.run("batch", "-", stdin=json.dumps(task("piped")))
    assert ["Feed the cat" in heard.text for heard in model.requests] == [True, False]


def test_a_persons_briefing_is_used_and_kept(project, model):
    project.write("notes/brief.md", "Mind the otter.")
    project.queue(task("A"), {"id": "B", "context_file": "notes/brief.md", "dependencies": ["A"]})
    project.run("add", "Third.", "--id", "C", "--after", "B")
    edited = project.read(".rooroo/tasks/C/context.md") + "Mind the stoat.\n"
    project.write(".rooroo/tasks/C/context.md", edited)
    model.on("*", lambda heard: done(message=f"News from {heard.task}."))
    project.run("batch")
    assert "otter" in model.heard("B")[0].text and "notes/brief.md" in project.read(".rooroo/tasks/B/context.md")
    assert "stoat" in model.heard("C")[0].text and "News from B." in model.heard("C")[0].text
    assert project.read(".rooroo/tasks/C/context.md") == edited


def test_a_withdrawn_task_does_not_pass_for_a_finished_one(project):
    project.run("add", "First.", "--id", "A")
    project.queue(task("B", "A"))
    assert "neither queued nor recorded" in project.run("check", code=2).err


@pytest.mark.parametrize(
    ("arguments", "clue"),
    [
        (["batch", "missing.jsonl"], "missing.jsonl"),
        (["batch", "broken.jsonl"], "line 2"),
        (["batch", "secret.jsonl"], "context file"),
        (["batch", "--jobs", "0"], "--jobs"),
        (["batch", "--deadline", "soon"], "--deadline"),
        (["batch", "--isolation", "worktree"], "git"),
        (["batch", "--frobnicate"], "--frobnicate"),
        (["run", " "], "empty"),
        (["run", "Go.", "--expert", "develper"], "mean developer"),
        (["run", "Go.", "--team", "flwo"], "flow"),
        (["add", "Go.", "--id", "a/b"], "separator"),
        (["add", "Go.", "--after", "ghost"], "ghost"),
        (["answer", "ghost", "Boo."], "ghost"),
        (["status", "--workspace", "nowhere"], "nowhere"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(project, model, arguments, clue):
    project.write("broken.jsonl", '{"goal": "a"}\n{"goal": \n')
    project.write(".env", "A_TOKEN=abcdefgh12345678")
    project.queue({"context_file": ".env"}, path="secret.jsonl")
    before = project.files()
    (line,) = project.run(*arguments, code=2).err.splitlines()
    assert clue in line and project.files() == before and not project.exists(".rooroo") and not model.requests


def test_a_damaged_state_is_named_and_never_run_again(project, model):
    project.queue(task("A"), path="q.jsonl")
    model.on("*", done())
    project.run("batch", "q.jsonl")
    project.write(".rooroo/tasks/A/state.json", "{")
    assert "tasks/A/state.json is damaged" in project.run("batch", "q.jsonl", code=2).err
    project.write(".rooroo/tasks/A/state.json", '{"format": 99}')
    assert "newer rooroo" in project.run("status", code=2).err and len(model.requests) == 1


def test_add_answer_cancel_and_edits_work_beside_a_run(project, model):
    project.queue(task("asks"), task("slow"), task("edited"), task("withdrawn"), task("unwanted"))
    model.on("asks", question("Well?"), done())
    model.on("slow", write("half.txt"), held(done()))
    model.on("*", done())
    running = project.start("batch", "--json")
    model.wait("slow", 2)
    assert f"pid {running.process.pid}" in project.run("resume", code=2).err
    assert project.statuses()["slow"] == "running"
    project.queue(task("asks"), task("slow"), task("edited", goal="Changed."), task("unwanted"))
    project.run("add", "Late.", "--id", "late")
    project.run("answer", "asks", "Yes.")
    project.run("cancel", "unwanted")
    project.run("cancel", "slow")
    expected = {"asks": "done", "slow": "cancelled", "edited": "done", "unwanted": "cancelled", "late": "done"}
    assert running.wait().statuses == expected == project.statuses()
    assert "Changed." in model.heard("edited")[0].text and project.read(".rooroo/queue.jsonl") == ""


@pytest.mark.parametrize(
    ("added", "clue"), [('{"goal": "half', "line 3"), ('{"id": "old", "goal": "Something new."}\n', "a new id")]
)
def test_a_queue_that_is_damaged_in_mid_run_is_left_alone(project, model, added, clue):
    project.queue(task("old"))
    project.run("done", "old")
    project.queue(task("A"), task("B"))
    model.on("A", held(done(), gate := threading.Event()))
    model.on("B", done())
    running = project.start("batch", "--json")
    model.wait("A")
    project.write(".rooroo/queue.jsonl", damaged := project.read(".rooroo/queue.jsonl") + added)
    gate.set()
    ended = running.wait(2)
    assert clue in ended.err and set(ended.statuses.values()) == {"done"}
    assert project.read(".rooroo/queue.jsonl") == damaged


@pytest.mark.parametrize(("number", "code"), [(signal.SIGINT, 130), (signal.SIGTERM, 143), (signal.SIGKILL, -9)])
def test_a_command_that_a_signal_cuts_short_is_ended_and_never_replayed(project, model, number, code):
    project.queue(task("A"))
    model.on("A", command("echo $$ >> pids; sleep 600"), done())
    running = project.start("batch", "--commands", "allow", "--isolation", "inplace")
    until(lambda: project.exists("pids") and project.read("pids").endswith("\n"))
    running.signal(number)
    assert code < 0 or "rooroo" in running.wait(code).out.rpartition("Next:")[2]
    running.wait(code)
    assert project.statuses() == {"A": "pending"}
    project.write(
        ".rooroo/tasks/A/transcript.jsonl", project.read(".rooroo/tasks/A/transcript.jsonl") + '{"kind": "res'
    )
    project.run("batch", "--commands", "allow")
    (pid,) = project.read("pids").split()
    assert "outcome is unknown" in model.requests[-1].last
    until(lambda: not _is_alive(pid))


def _is_alive(pid):
    return subprocess.run(["ps", "-o", "stat=", "-p", pid], capture_output=True, text=True).stdout.strip()[:1] not in (
        "",
        "Z",
    )


def test_the_workspace_is_found_from_below_and_hidden_from_git(project, model):
    project.write("src/a.py")
    project.commit()
    project.run("init")
    project.root /= "src"
    project.run("add", "Go.")
    project.root = project.root.parent
    assert project.git("status", "--porcelain", "-uall", ".rooroo").split() == ["??", ".rooroo/config.toml"]
    assert list(project.statuses().values()) == ["pending"]


def test_an_old_id_with_a_new_context_file_is_not_taken_for_done(project, model):
    model.on("*", done())
    for name, code in (("one.md", 0), ("two.md", 2)):
        project.write(name, f"Do {name}.")
        project.queue({"id": "T", "context_file": name}, path="q.jsonl")
        project.run("batch", "q.jsonl", code=code)


def test_an_entry_that_is_cut_and_pasted_back_in_mid_run_still_runs(project, model):
    project.queue(task("A"), task("B"), path="q.jsonl")
    model.on("A", held(done(), gate := threading.Event()))
    model.on("B", done())
    running = project.start("batch", "q.jsonl", "--json")
    model.wait("A")
    whole = project.read(".rooroo/queue.jsonl")
    project.write(".rooroo/queue.jsonl", "")
    time.sleep(0.5)  # the runner looks every 0.2 s
    project.write(".rooroo/queue.jsonl", whole)
    gate.set()
    assert running.wait().statuses == {"A": "done", "B": "done"}


def test_a_second_retry_keeps_the_first_ones_hint(project, model):
    project.queue(task("A"))
    model.on("A", give_up("The well is dry."), done())
    project.run("batch", code=1)
    project.run("retry", "A", "--hint", "Dig deeper.")
    project.run("retry", "A", "--model", "openai/other")
    project.run("batch")
    assert "Dig deeper." in model.requests[-1].text and "well is dry" in model.requests[-1].text


def test_a_role_that_keeps_passing_work_to_itself_is_stopped_after_five_hops(project, model):
    project.queue(task("A"))
    model.on("*", done(next_role="developer"))
    assert list(project.run("batch", "--json", code=1).statuses.values()) == ["done"] * 5 + ["failed"]
