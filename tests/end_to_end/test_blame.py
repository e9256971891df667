"""A task is not blamed for its surroundings, and its trouble does not reach other tasks."""

import json
import shutil
import threading

import pytest

from navigator.engine.phases import dispatch
from tests.harness.model import Turn, call, command, done, give_up, held, question, write
from tests.harness.project import KEY, task, until

pytestmark = pytest.mark.slow

needs_sandbox = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
OFFLINE = "echo 'Could not resolve host: example.invalid'; false"


def warnings(ended):
    return [event["details"]["message"] for event in ended.events if event["event_type"] == "WARNING"]


def half_a_plan(project, model, *second_half):
    project.commit()
    project.queue(task("P1", plan_id="P"), task("X"), task("P2", plan_id="P"))
    model.on("P1", write("broken") + done())
    model.on("X", write("x") + done())
    model.on("P2", *second_half)
    return "batch", "--json", "--verify", "test ! -e broken"


def test_half_a_plan_stays_off_the_branch_until_the_rest_makes_it_green(project, model):
    arguments = half_a_plan(project, model, question("How?"), call("delete_file", path="broken") + done())
    tasks = project.run(*arguments, code=3).tasks
    assert (tasks["P1"]["status"], tasks["P1"]["commit"], project.landed()) == ("done", None, ["X"])
    project.run("answer", "P2", "Delete it.")
    project.run(*arguments)
    assert project.landed() == ["X", "P1", "P2"] and len(model.heard("P1")) == 1
    assert project.run("status", "--json").tasks["P1"]["commit"] == project.git("rev-parse", "HEAD~").strip()


def test_the_user_can_take_a_held_plan_as_it_is(project, model):
    arguments = half_a_plan(project, model, write("second") + question("How?"))
    project.run(*arguments, code=3)
    project.run("apply", "P2")
    assert project.exists("broken") and project.exists("second")
    project.run("done", "P2")
    tasks = project.run("status", "--json").tasks
    assert (tasks["P2"]["status"], tasks["P2"]["evidence"], tasks["P2"]["verified"]) == ("done", "unchecked", False)
    project.run("undo", "P2")
    assert not project.exists("second") and project.landed() == ["X"]


def test_a_task_waits_while_the_tip_is_red_without_it(project, model):
    arguments = half_a_plan(project, model, question("How?"))
    waiting = project.run(*arguments, "--branch", "night", code=3).tasks["X"]
    assert waiting["status"] == "waiting" and "not at fault" in waiting["question"] and len(model.heard("X")) == 1


def test_it_lands_in_the_same_run_once_the_tip_is_green_again(project, model):
    project.run(*half_a_plan(project, model, call("delete_file", path="broken") + done()), "--branch", "night")
    project.git("switch", "night")
    assert project.landed() == ["P1", "P2", "X"] and len(model.heard("X")) == 1


def test_a_check_that_was_red_from_the_start_is_the_goals_to_fix(project, model):
    project.commit()
    model.on("*", write("wrong") + done(), write("right") + done())
    ended = project.run("run", "Fix it.", "--expert", "developer", "--json", "--verify", "test -e right")
    assert [task["evidence"] for task in ended.tasks.values()] == ["proved"]


def test_red_then_green_on_the_same_files_is_flaky_and_proves_nothing(project, model):
    project.commit()
    runs = project.base / "runs"
    project.queue(task("A", verify=f"echo >> {runs}; test $(wc -l < {runs}) = 3"))
    model.on("A", write("a") + done(), write("a", "other"), write("a") + done())
    ended = project.run("batch", "--json", "--commands", "allow")
    assert ended.tasks["A"]["flaky_checks"] and ended.tasks["A"]["evidence"] == "checked"
    assert "(flaky)" in project.git("log", "-1")


def test_a_hook_that_refuses_everything_stops_the_run_at_the_second_task(project, model):
    project.commit()
    project.write(".git/hooks/pre-commit", "echo 'The licence server is away.'; exit 1")
    (project.root / ".git/hooks/pre-commit").chmod(0o755)
    project.queue(*map(task, "ABC"))
    model.on("*", lambda heard: write(heard.task) + done())
    ended = project.run("batch", "--json", code=2)
    assert set(ended.statuses.values()) == {"pending"} and "licence server" in ended.json["error"]
    assert not model.heard("C")


@needs_sandbox
def test_a_task_that_needs_a_download_waits_and_goes_on_with_the_network(project, model):
    project.commit()
    project.queue(task("A"), task("B", verify=f"test ! -e b || {{ {OFFLINE}; }}"))
    model.on("A", command(OFFLINE), give_up(), command(OFFLINE), give_up(), write("a") + done())
    model.on("B", write("b") + done())
    tasks = project.run("batch", "--json", code=3).tasks
    assert all("network = true" in tasks[name]["question"] for name in "AB") and len(model.heard("B")) == 1
    project.run("cancel", "B")
    project.env["ROOROO_NETWORK"] = "wrong.test"
    assert "only wrong.test" in project.run("batch", "--json", code=3).tasks["A"]["question"]
    project.env["ROOROO_NETWORK"] = "1"
    project.run("batch")
    assert project.landed() == ["A"]


def break_the_briefing_of_a():
    original = dispatch.first_message
    dispatch.first_message = lambda board, task, *more: original(board, task, *more) if task.id != "A" else 1 / 0


def test_a_bug_sets_its_task_aside_and_leaves_a_traceback_in_the_log(project, model):
    project.queue(task("A"), task("B"))
    model.on("B", Turn(status=503, text=f"Busy, {KEY}."), done())
    running = project.start("batch", "--json", first=break_the_briefing_of_a)
    running.process.join()
    assert running.process.exitcode == 2 and project.statuses() == {"A": "pending", "B": "done"}
    text = project.read(".rooroo/logs/debug.jsonl")
    lines = [json.loads(line) for line in text.splitlines()]
    assert any("ZeroDivisionError" in line.get("exception", "") and line["task_id"] == "A" for line in lines)
    of_b = [line for line in lines if line.get("task_id") == "B"]
    assert any(line.get("status") == 503 for line in of_b) and any(line.get("action") == "COMMIT" for line in of_b)
    assert KEY not in text


def test_a_damaged_transcript_holds_up_only_its_own_task(project, model):
    project.queue(task("A"), task("B"))
    project.write(".rooroo/tasks/A/transcript.jsonl", "nonsense\n")
    model.on("*", done())
    ended = project.run("batch", "--json", code=2)
    assert ended.statuses == {"A": "pending", "B": "done"} and "damaged at line 1" in ended.json["error"]


def test_max_steps_covers_escalations_and_a_retry_starts_anew(project, model):
    project.queue(task("A"))
    model.on("A", call("list_files"), give_up(), *(call("list_files", path=str(n)) for n in range(9)))
    project.run("batch", "--max-steps", 4, "--escalate-to", "openai/strong", code=1)
    assert [heard.body["model"] for heard in model.requests] == ["fake", "fake", "strong", "strong"]
    project.run("batch", "--max-steps", 2, "--retry-failed", code=1)
    assert len(model.requests) == 6


def test_entries_that_vanish_in_mid_run_are_named(project, model):
    project.queue(task("A"), task("B"))
    model.on("A", held(done(), edited := threading.Event()))
    running = project.start("batch", "--json")
    until(lambda: model.heard("A"))
    project.queue(task("A"))
    edited.set()
    assert any("left the queue" in warning and "B" in warning for warning in warnings(running.wait()))


def test_the_phase_is_logged_and_shown(project, model):
    project.queue(task("A"))
    model.on("A", held(done(), looked := threading.Event()))
    running = project.start("batch", "--json")
    until(lambda: model.heard("A"))
    assert "Phase: dispatch" in project.run("show", "A").out
    looked.set()
    events = running.wait().events
    assert [event["details"]["phase"] for event in events if event["event_type"] == "PHASE_ENTERED"] == [
        "dispatch",
        "report",
    ]


def test_a_brainstorm_role_may_plan(project, model):
    project.write(".rooroo/teams/mine.yaml", "roles: [developer]\nbrainstorm: planner\n")
    model.on(
        "rooroo-planner", call("submit_plan", summary="One.", tasks=[{"id": "a", "expert": "developer", "goal": "A."}])
    )
    model.on("*", write("a") + done())
    project.run("brainstorm", "Tides", "--team", "mine")
    assert project.exists("a")


def test_the_briefing_describes_the_surroundings(project, model):
    project.commit()
    project.queue(task("A"))
    model.on("A", done())
    project.run("batch", "--commands", "allow", "--command-timeout", 77)
    assert all(words in model.requests[0].text for words in ("git worktree", "can reach the network", "77 s"))


def test_a_plan_that_ended_long_ago_does_not_excuse_a_red_check(project, model):
    project.write("ok")
    project.commit()
    project.queue(task("P1", plan_id="P"), task("P2", "P1", plan_id="P"))
    model.on("*", lambda heard: write(heard.task) + done())
    project.run("batch", "--verify", "test -f ok")
    project.git("rm", "--quiet", "ok")
    project.commit()
    model.on("*", write("wrong") + done(), write("ok") + done())
    project.run("run", "Fix it.", "--expert", "developer", "--verify", "test -f ok")
    assert project.exists("ok")


@needs_sandbox
def test_a_command_that_once_failed_offline_does_not_explain_a_later_failure(project, model):
    project.queue(task("A", verify="false"))
    model.on("A", command(OFFLINE), write("a") + done(), done())
    assert project.run("batch", "--json", "--trust", code=1).statuses == {"A": "failed"}
