"""After and during a task: revise it, steer it, follow it up and take it back."""

import asyncio
import os
import signal
import threading
from functools import partial

import pytest

from navigator.engine.context import RunRequest
from navigator.engine.phases import drive
from navigator.machine import Action
from tests.harness.model import Turn, call, done, give_up, held, plan, question, write
from tests.harness.project import task, until

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def bank_declined(project):
    project.write(".rooroo/memory-declined", "")


def each_writes_its_own_file(heard):
    return write(f"{heard.task[-6:]}.txt", "planned\n") + done(message="Wrote a part.")


def pause_before_finishing(started, go):
    finish = drive.ACTIONS[Action.FINISH]

    async def paused(job):
        started.touch()
        await asyncio.to_thread(until, go.exists)
        return await finish(job)

    drive.ACTIONS[Action.FINISH] = paused


def test_a_revision_gets_the_earlier_work_and_must_pass_its_check(project, model):
    project.commit()
    project.run("add", "Draw the map.", "--id", "A", "--verify", "grep -q north map.txt")
    model.on("A", question("Which way up?"), write("map.txt", "north up\n") + done(message="Used ink."))
    project.run("batch", code=3)
    assert "rooroo tell A" in project.run("revise", "A", "Again.", code=2).err
    project.run("answer", "A", "Sideways.")
    project.run("answer", "A", "Pole on top.")
    project.run("batch")
    model.on("*", write("map.txt", "east\n") + done(), write("map.txt", "north left\n") + done())
    project.run("revise", "last", "Turn it.")
    briefing = model.requests[2].text
    assert all(part in briefing for part in ("Draw the map.", "Used ink.", "+north up", "Pole on top.", "Turn it."))
    assert "Sideways." not in model.requests[1].text + briefing and project.read("map.txt") == "north left\n"
    assert "no open question" in project.run("answer", "A", "Too late.", code=2).err
    model.on("*", done())
    project.run("revise", "last", "Once more.")
    assert "Draw the map." in model.requests[-1].text and "Turn it." in model.requests[-1].text


def test_revising_a_queued_plan_replaces_its_tasks(project, model):
    model.on("rooroo-planner", lambda heard: plan("new") if "Smaller" in heard.text else plan("old"))
    model.on("rooroo-developer", done())
    project.run("run", "Big job.", "--plan", "--queue-only")
    project.run("revise", "last", "Smaller steps.")
    assert "Do old." in model.requests[1].text
    tasks = project.run("status", "--json").tasks.values()
    assert {one["goal"]: one["status"] for one in tasks if one["plan_id"]} == {
        "Do old.": "cancelled",
        "Do new.": "done",
    }


def test_a_revision_lands_on_the_branch_of_the_work_that_it_revises(project, model):
    project.commit()
    model.on("*", write("map.txt", "north\n") + done())
    project.run("run", "Draw it.", "--expert", "developer", "--branch", "maps")
    model.on("*", call("read_file", path="map.txt"), write("map.txt", "east\n") + done())
    project.run("revise", "last", "Turn it.")
    assert "north" in model.requests[-1].last and project.git("show", "maps:map.txt") == "east\n"
    assert not project.exists("map.txt")


def test_an_undo_that_meets_a_conflict_part_way_can_be_finished_later(project, model):
    project.commit()
    model.on("rooroo-planner", plan("one", {"id": "two", "dependencies": ["one"]}))
    model.on("*", each_writes_its_own_file)
    project.run("run", "Do both.", "--plan", "--isolation", "worktree")
    first, second = (f"{heard.task[-6:]}.txt" for heard in model.requests[1:])
    project.write(first, "mine\n")
    project.commit()
    error = project.run("undo", "last", code=2).err
    assert "Reverted" in error and f"{first} conflict" in error and "Only a part of the goal is undone" in error
    patch = project.run("diff", "last").out
    assert first in patch and second not in patch and not project.exists(second)
    project.git("revert", "--no-edit", "HEAD~")
    project.run("undo", "last")
    assert set(project.statuses().values()) == {"cancelled"} and not project.exists(first)


def test_diff_and_undo_of_a_goal_cover_its_plan_and_name_what_built_on_it(project, model):
    project.commit()
    model.on("rooroo-planner", plan("one", {"id": "two", "dependencies": ["one"]}))
    model.on("*", each_writes_its_own_file)
    project.run("run", "Do both.", "--plan", "--isolation", "worktree")
    goal = model.requests[0].task
    assert project.run("diff", "last").out.count("+planned") == 2
    project.run("add", "More.", "--id", "later", "--after", goal)
    project.run("batch")
    assert "their changes stay: later" in project.run("undo", goal).out
    assert [path.name for path in project.root.glob("*.txt")] == ["later.txt"]
    assert "already undone" in project.run("undo", goal, code=2).err


def test_undo_last_after_a_question_changes_nothing_and_names_the_last_change(project, model):
    model.on("rooroo-developer", write("a.txt") + done(message="Chose ink."))
    model.on("rooroo-analyzer", done())
    project.run("run", "Draw it.", "--expert", "developer")
    project.run("run", "Why?", "--expert", "analyzer")
    assert "Chose ink." not in model.requests[-1].text
    project.run("run", "--continue", "Why?", "--expert", "analyzer")
    assert "Draw it." in model.requests[-1].text and "Chose ink." in model.requests[-1].text
    assert model.requests[0].task[-6:] in project.run("undo", "last", code=2).err and project.exists("a.txt")


@pytest.mark.parametrize("reply", [write("a.txt"), done(), give_up()], ids=["working", "done", "failing"])
def test_a_message_is_read_before_the_next_model_call(project, model, reply):
    project.queue(task("A"))
    model.on("A", held(reply, gate := threading.Event()), done())
    running = project.start("batch")
    model.wait("A")
    project.run("tell", "A", "Use tabs.")
    gate.set()
    running.wait()
    assert len(model.requests) == 2 and model.requests[1].text.count("Use tabs.") == 1
    assert "rooroo revise A" in project.run("tell", "A", "Too late.", code=2).err


def test_a_message_sent_during_the_check_is_read_before_the_commit(project, model):
    project.commit()
    check = f"for n in $(seq 1200); do test -e {project.base}/sent -o -e tabs.txt && exit; sleep 0.05; done"
    project.run("add", "Indent.", "--id", "A", "--verify", check)
    model.on("A", write("a.txt") + done(), write("tabs.txt") + done())
    running = project.start("batch", "--commands", "allow", "--proof", "off")
    until(lambda: "CHECK_STARTED" in project.read(".rooroo/logs/activity.jsonl"))
    project.run("tell", "A", "Use tabs.")
    project.write("../sent")
    running.wait()
    assert "Use tabs." in model.requests[1].last and project.exists("tabs.txt")


def test_a_message_reaches_a_task_that_waits_in_the_merge_queue(project, model):
    project.commit()
    started, go = project.base / "started", project.base / "go"
    project.queue(
        task("A", verify=f"touch {started}; until [ -e {go} ]; do sleep 0.02; done"), task("B", verify="true")
    )
    model.on("A", write("a.txt") + done())
    model.on("B", held(write("b.txt") + done(), a_is_ahead := threading.Event()), write("tabs.txt") + done())
    running = project.start("batch", "--jobs", 2, "--check-jobs", 2, "--trust", "--commands", "allow", "--proof", "off")
    until(started.exists)
    a_is_ahead.set()
    until(lambda: '"B", "event_type": "CHECK_PASSED"' in project.read(".rooroo/logs/activity.jsonl"))
    project.run("tell", "B", "Use tabs.")
    go.touch()
    running.wait()
    assert project.landed() == ["A", "B"] and project.exists("b.txt") and project.exists("tabs.txt")


def test_a_message_that_comes_during_the_commit_is_not_lost_in_silence(project, model):
    project.commit()
    started, go = project.base / "started", project.base / "go"
    project.queue(task("A"))
    model.on("A", write("a.txt") + done())
    running = project.start("batch", first=partial(pause_before_finishing, started, go))
    until(started.exists)
    project.run("tell", "A", "Use tabs.")
    go.touch()
    assert "before your message came. Use `rooroo revise A`" in running.wait().err


def test_messages_survive_a_kill_and_are_read_once(project, model):
    project.queue(task("A"))
    project.run("tell", "A", "First word.")
    model.on("A", held(write("a.txt"), gate := threading.Event()), held(done()), done())
    running = project.start("batch")
    model.wait("A")
    project.run("tell", "A", "Second word.")
    gate.set()
    model.wait("A", 2)
    project.run("tell", "A", "Third word.")
    running.signal(signal.SIGKILL)
    running.wait(None)
    assert "killed" in project.run("status").out
    project.run("batch")
    assert [model.requests[-1].text.count(f"{nth} word.") for nth in ("First", "Second", "Third")] == [1, 1, 1]


def test_hints_add_up_and_advice_for_the_model_is_not_shown(project, model):
    project.run("add", "Try.", "--id", "A", "--verify", "echo no such $((6*7)); false")
    model.on("A", done(message="Surely fine."))
    ended = project.run("batch", code=1)
    assert "no such 42" in ended.out and "Surely fine." in ended.out and "Fix the cause" in model.requests[1].last
    assert "Fix the cause" not in ended.out + ended.err + project.run("show", "A").out
    project.run("retry", "A", "--hint", "...", code=2)
    model.on("A", Turn(text="Hm."))
    for hint in ("Go north.", "Then east."):
        project.run("retry", "A", "--hint", hint)
        assert "Use a tool" not in project.run("batch", code=1).out
    assert [model.requests[-1].text.count(hint) for hint in ("Go north.", "Then east.")] == [1, 1]


def test_a_refusal_is_worded_for_the_user_too(project, model):
    project.queue(task("A"))
    model.on("A", done(next_role="nobody"))
    ended = project.run("batch", code=1)
    assert "cannot be passed on: nobody is not one of" in ended.out and "next_role" not in ended.out + ended.err


def test_status_says_why_the_last_run_stopped(project, model):
    project.queue(task("A"))
    model.on("A", Turn(status=401, text="Bad key."))
    project.run("batch", code=5)
    assert "401: Bad key" in project.run("status").out


def test_status_and_the_reports_say_that_a_long_run_was_killed(project, model):
    project.queue(task("B"))
    model.on("B", write("a.txt"), held(done()))
    running = project.start("batch")
    model.wait("B", 2)
    running.signal(signal.SIGKILL)
    running.wait(None)
    log = project.read(".rooroo/logs/activity.jsonl")
    project.write(".rooroo/logs/activity.jsonl", log + "".join(log.splitlines(keepends=True)[-2:]) * 1000)
    for command in (["status"], *(["report", "--format", kind, "-o", "-"] for kind in ("html", "md", "junit"))):
        assert "It was killed" in project.run(*command).out


def test_changed_tests_come_first_with_their_files_and_the_command(project, model):
    project.write("test_it.sh", "grep -q old code.txt\n")
    project.write("code.txt", "old\n")
    project.commit()
    project.queue(task("Q"), task("A"))
    model.on("Q", question("Well?"))
    model.on("A", write("code.txt", "new\n") + write("test_it.sh", "true\n") + done())
    for out in (project.run("batch", "--verify", "sh test_it.sh", code=3).out, project.run("status").out):
        before_the_question = out[: out.index("Well?")]
        assert "test_it.sh" in before_the_question and "rooroo diff A" in before_the_question
        assert "developer (tests-changed)" in out and "Next: rooroo diff A" in out
    assert "Evidence: tests-changed" in project.run("show", "A").out


def test_an_approval_shows_the_document_and_can_be_dropped(project, model):
    path = "memory-bank/re/requirements.md"
    model.on("re", write(path, "# Needs\n\nGrades are **letters**.\n") + done(path))
    terminal = project.terminal("run", "Add grades", "--team", "requirements", columns=80)
    terminal.expect(r"Grades are \S+letters")
    terminal.reply("Do you approve?", "drop")
    terminal.ends_with(0)
    assert set(project.statuses().values()) == {"cancelled"} and not project.exists(path)


def test_a_conversation_at_the_prompt(project, model):
    model.on("rooroo-navigator", call("triage", route="simple"))
    model.on("rooroo-developer", write("a.txt") + done(message="Chose ink."))
    terminal = project.terminal(columns=80)
    terminal.reply("Team rooroo", "Draw a map\rof the coast")
    terminal.reply("Next: diff", "diff")
    terminal.reply("+x", "/nonsense")
    terminal.reply("is not a command", "tell me why\\")
    terminal.send("you did that\r")
    terminal.reply("Next:", "new")
    assert "Model:" not in terminal.before
    terminal.reply("new subject", "switch to pytest\x1b\rtoday")  # Alt-Enter
    terminal.reply("Next:", "switch to unittest")
    terminal.reply("Next:", "quit")
    terminal.ends_with(0)
    first, second, third, fourth = (heard.text for heard in model.heard("rooroo-navigator"))
    assert "switch to unittest" in fourth
    assert "Draw a map\nof the coast" in first and "tell me why\nyou did that" in second and "Chose ink." in second
    assert "switch to pytest\ntoday" in third and "Chose ink." not in third


def test_typing_during_a_run_and_after_ctrl_c(project, model):
    model.on("rooroo-developer", held(done()), held(done(), gate := threading.Event()), done())
    model.on("rooroo-archivist", done())
    terminal = project.terminal()
    terminal.reply("Type a goal", "switch to developer")
    terminal.reply("Goals now go", "Draw it.")
    model.wait("*")
    terminal.sendintr()
    terminal.reply("Type a correction", "In ink.")
    model.wait("*", 2)
    terminal.send("With a legend.\r")
    terminal.reply("keep it as the next goal?", "tell")
    terminal.expect_exact("thinking")
    terminal.send("UMB\r")
    terminal.expect_exact("will pause")
    terminal.send("status\r")
    terminal.reply("keep it as the next goal?", "next")
    terminal.expect_exact("thinking")
    terminal.send("half a thou")
    terminal.expect_exact("thou")
    gate.set()
    terminal.expect_exact("> status")
    terminal.expect_exact("half a thou")
    requests = model.heard("rooroo-developer")
    assert len({heard.task for heard in requests}) == 1 and model.heard("rooroo-archivist")
    assert "In ink." in requests[1].last and "With a legend." in requests[2].last


def test_continue_after_ctrl_c_corrects_the_interrupted_task(project, model):
    model.on("*", held(done()), done())
    running = project.start("run", "Draw it.", "--expert", "developer")
    model.wait("*")
    running.signal(signal.SIGINT)
    running.wait(130)
    project.run("run", "--continue", "In ink.")
    assert list(project.statuses().values()) == ["done"] and "In ink." in model.requests[-1].text


def test_an_escalation_says_who_failed_and_why_and_a_flaky_check_is_named(project, model):
    project.commit()
    check = 'test -e "$TMPDIR/once" || { touch "$TMPDIR/once"; false; }'
    project.run("add", "Try.", "--id", "A", "--verify", check)
    model.on("A", give_up("Too hard."), write("a.txt") + done(), done())
    project.env["TMPDIR"] = str(project.base)
    ended = project.run("batch", "--escalate-to", "openai/big", "--commands", "allow", "--proof", "off")
    assert "passed to openai/big, because rooroo-developer failed: Too hard." in ended.err
    assert all("Flaky, passed only on a second run: `test -e" in out for out in (ended.out, project.run("status").out))
    assert "(flaky)" in project.run("show", "A").out


def test_slashes_reach_no_model_and_messages_at_the_prompt_use_short_ids(project, model):
    model.on("*", write("a.txt") + done())
    project.run("run", "Draw it.", "--expert", "developer")
    name = model.requests[0].task[-6:]
    terminal = project.terminal(columns=80)
    terminal.reply("Type a goal", "/")
    terminal.reply("start a new subject", "/Status")
    terminal.reply("1 done", "/v2")
    terminal.reply("is not a command", "tell last to hurry")
    terminal.reply(f"`rooroo revise {name} ", "undo")
    terminal.reply(f"edits of {name} to a.txt", "quit")
    terminal.ends_with(0)
    assert len(model.requests) == 1


def ask_and_die_before_finishing():
    RunRequest.asks = True
    drive.ACTIONS[Action.FINISH] = lambda job: os._exit(9)


def test_an_idea_that_the_user_chose_to_run_outlasts_a_kill(project, model):
    model.on("rooroo-idea-sparker", done(message="Decision: add an index."))
    model.on("rooroo-navigator", call("triage", route="simple"))
    model.on("rooroo-developer", done())
    project.run("brainstorm", "speed", first=ask_and_die_before_finishing, code=3)
    project.run("answer", "last", "run")
    project.run("resume", first=ask_and_die_before_finishing, code=9)
    assert list(project.run("resume", "--json").statuses.values()) == ["done", "done"]
    assert "add an index" in model.heard("rooroo-developer")[0].text
