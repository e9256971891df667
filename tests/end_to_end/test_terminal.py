"""Questions, reviews and the standing prompt, in a pseudo-terminal."""

import os
import signal
import subprocess
import termios
import threading
from dataclasses import replace

import pexpect
import pytest

from tests.harness.model import PATIENCE, call, command, done, give_up, held, plan, question, write
from tests.harness.project import INSTALLED, KEY, Terminal, task, until

pytestmark = pytest.mark.slow

READING = "\x1b[?2004h"


@pytest.fixture(autouse=True)
def bank_declined(project):
    project.write(".rooroo/memory-declined", "")


def echoes(terminal):
    modes = termios.tcgetattr(terminal.child_fd)[3]
    return bool(modes & termios.ECHO and modes & termios.ICANON)


def test_a_plan_is_changed_then_edited_until_it_is_valid_and_then_run(project, model):
    project.write(
        "../editor",
        'if grep -q wizard "$1"; then sed s/wizard/analyzer/ "$1"; else sed s/developer/wizard/ "$1"; fi >"$1.new"\n'
        'mv "$1.new" "$1"',
    )
    project.env["EDITOR"] = f"sh '{project.base}/editor'"
    model.on("rooroo-planner", plan("first"), plan("second"))
    model.on("rooroo-analyzer", done())
    terminal = project.terminal("run", "Big job.", "--plan", columns=80)
    terminal.reply("Do first.", "c")
    terminal.reply("What should change?", "Be brief.")
    terminal.reply("Do second.", "edit")
    terminal.reply("wizard is not one", "edit")
    terminal.reply("analyzer", "run")
    terminal.ends_with(0)
    assert "Be brief." in model.requests[1].last and model.roles == ["rooroo-planner", "rooroo-analyzer"]


def test_what_was_typed_ahead_approves_nothing(project, model):
    model.on("*", held(command("touch ran"), gate := threading.Event()), command("touch again"), done())
    terminal = project.terminal("run", "Do it.", "--expert", "developer", "--commands", "ask")
    model.wait("*")
    terminal.send("yes\ryes")
    gate.set()
    terminal.reply("touch ran", "no\ryes")  # nor does what follows an answer answer the next question
    terminal.reply("touch again", "no")
    terminal.ends_with(0)
    assert not project.exists("ran") and not project.exists("again")


def test_after_a_failure_the_user_retries_skips_or_stops(project, model):
    project.queue(task("A"), task("B"), task("C"), task("D"))
    model.on("A", give_up("Lost.", error_details="No map."), done())
    model.on("*", give_up())
    terminal = project.terminal("resume")
    terminal.reply("No map.", "re")
    terminal.reply("retry or replan", "ret")
    terminal.reply("Any hint?", "Go north.")
    terminal.reply("[B] Failed", "skip")
    terminal.reply("[C] Failed", "stop")
    assert "rooroo retry B" in terminal.ends_with(1) and "Go north." in model.heard("A")[1].text
    assert project.statuses() == {"A": "done", "B": "failed", "C": "failed", "D": "pending"}


def test_enter_parks_a_question_and_ctrl_c_at_the_next_says_how_to_resume(project, model):
    project.queue(task("A"), task("B"))
    model.on("*", lambda heard: question(f"What of {heard.task}?"))
    terminal = project.terminal("resume", "--max-steps", "7")
    terminal.reply("[A] What of A?", "")
    terminal.expect_exact("[B] What of B?")
    terminal.expect_exact(READING)
    terminal.send("half an ans\x03")
    terminal.expect_exact("rooroo resume\r")
    assert echoes(terminal)
    terminal.ends_with(130)
    assert project.statuses() == {"A": "waiting", "B": "waiting"}


def test_ctrl_c_before_any_work_changes_nothing(project, model):
    project.write(".rooroo/config.toml", 'verify = "true"')
    terminal = project.terminal("run", "Do it.")
    terminal.expect_exact(READING)
    terminal.send("\x03")
    assert "same command" in terminal.ends_with(130) and not model.requests and project.statuses() == {}


@pytest.mark.parametrize("turn", [question("Well?"), held(done())], ids=["at a question", "under the live view"])
def test_a_closed_terminal_stops_the_run_and_loses_nothing(project, model, turn):
    project.queue(task("A"))
    model.on("A", write("a.txt"), turn)
    terminal = project.terminal("resume")
    model.wait("A", 2)
    terminal.expect_exact("thinking" if turn.gate else READING)
    with open(os.devnull) as nothing:  # noqa: PTH123
        os.dup2(nothing.fileno(), terminal.child_fd)  # hangs up, and leaves pexpect something to close
    assert terminal.wait() in ((143,) if turn.gate else (143, 3))  # the end of input may come before the signal
    assert project.statuses() == {"A": "pending" if turn.gate else "waiting"}
    assert "a.txt" in project.run("diff", "A").out


def test_a_dumb_terminal_gets_no_escape_codes(project, model):
    project.env["TERM"] = "dumb"
    model.on("*", question("Which sea?"), done())
    terminal = project.terminal("run", "Chart it.", "--expert", "developer")
    terminal.expect(r"(?s).*Which sea\?.*> ")
    asked = terminal.after
    terminal.sendline("The Baltic.")
    assert "\x1b" not in asked + terminal.ends_with(0) and "The Baltic." in model.requests[1].last


def test_a_question_reaches_the_terminal_when_both_outputs_are_redirected(project, model):
    model.on("*", question("Which sea?"), done(message="Charted."))
    line = f"'{INSTALLED}' run Chart --expert developer >../out 2>../err"
    env = {"TERM": "xterm", "PROMPT_TOOLKIT_NO_CPR": "1", **project.env}
    with Terminal("sh", ["-c", line], cwd=project.root, env=env, encoding="utf-8", timeout=PATIENCE) as terminal:
        terminal.reply("Which sea?", "The Baltic.")
        terminal.ends_with(0)
    assert "Charted." in project.read("../out") and "\x1b" not in project.read("../out") + project.read("../err")


def test_a_reader_that_goes_away_changes_neither_the_run_nor_its_exit_code(project, model):
    project.queue(task("A"), task("B"))
    model.on("A", give_up())
    model.on("B", done())
    reader, writer = os.pipe()
    os.close(reader)
    ran = subprocess.run(
        [INSTALLED, "batch", "--json"], cwd=project.root, env=project.env, stdout=writer, stderr=writer
    )
    os.close(writer)
    assert ran.returncode == 1 and project.statuses() == {"A": "failed", "B": "done"}


def test_the_bank_is_offered_after_the_result_and_a_refusal_is_remembered(project, model):
    (project.root / ".rooroo/memory-declined").unlink()
    model.on("*", done())
    terminal = project.terminal("run", "One.", "--expert", "developer")
    terminal.expect_exact("Next:")
    terminal.reply("Create memory-bank/", "no")
    terminal.ends_with(0)
    assert "memory-bank/" not in project.terminal("run", "Two.", "--expert", "developer").ends_with(0)
    assert not project.exists("memory-bank")


def test_a_brainstorm_is_a_dialogue_whose_decision_can_be_run(project, model):
    model.on("rooroo-idea-sparker", question("Cache or index?"), done(message="Decision: add an index."))
    model.on("rooroo-navigator", call("triage", route="simple"))
    model.on("rooroo-developer", done())
    terminal = project.terminal("brainstorm", "speed")
    terminal.reply("Cache or index?", "The second.")
    terminal.reply("Run this as a goal?", "run")
    terminal.ends_with(0)
    (document,) = (project.root / ".rooroo/brainstorming").iterdir()
    assert "> The second." in document.read_text() and "add an index" in model.heard("rooroo-developer")[0].text


def test_the_prompt_outlives_interrupted_runs_and_keeps_its_history(project, model):
    model.on("*", held(done()))
    terminal = project.terminal()
    terminal.reply("Type a goal", "switch to developer mode")
    terminal.reply("Goals now go to rooroo-developer", f"show a spinner, with the key {KEY}")
    for number, line in enumerate(["proceed", "rooroo status"], 1):
        model.wait("*", number)
        terminal.sendintr()
        terminal.reply("Next: proceed", line)
    terminal.reply("1 pending", "show nothing")
    terminal.expect_exact("No task matches")
    terminal.expect_exact(READING)
    terminal.send("\x03")
    terminal.expect_exact("Ctrl-D to leave")
    terminal.expect_exact(READING)
    terminal.kill(signal.SIGTERM)
    terminal.expect(pexpect.EOF)
    assert echoes(terminal) and terminal.wait() == 143
    (history,) = project.home.rglob("history/*")
    assert "show a spinner" in history.read_text() and KEY not in history.read_text()

    model.on("*", question("Which colour?"), done())
    terminal = project.terminal()
    terminal.reply("Unfinished: 1 pending", "proceed")
    terminal.reply("Which colour?", "")
    terminal.reply("Next: answer", f'answer {model.requests[0].task[-6:]} "Blue, or --so."')
    terminal.reply("`proceed` runs it", "proceed")
    until(lambda: "answered: Blue, or --so." in model.requests[-1].last)
    terminal.reply("Next:", "quit")
    terminal.ends_with(0)


def test_slash_and_shell_commands_reach_no_model(project, model):
    project.write("notes/tides.md", "")
    model.on("*", question("Which?"), replace(write("a.txt", "1\n2\n"), text="One file will do."), done())
    terminal = project.terminal()
    terminal.reply("Type a goal", "/compact keep the plan")
    terminal.reply("is not a command", "!echo $((6 * 7)) > answer; exit 3")
    terminal.reply("exited with 3", "/model anthropic/other")
    terminal.reply("Model: anthropic/other\r\n", "/model openai/second")
    terminal.reply("Model: openai/second at ", "/switch to developer")
    assert not model.requests and project.read("answer") == "42\n"
    terminal.reply("Goals now go", "/etc/hosts is ignored")
    terminal.reply("Which?", "/help")
    terminal.expect_exact("put it in quotes")
    terminal.expect_exact(READING)
    terminal.send("As in @tide\t")
    terminal.expect_exact("s.md")
    terminal.send("\r")
    terminal.expect_exact("says: One file will do.")
    terminal.reply("Next:", "diff --stat")
    terminal.reply("a.txt | +2 -0", "quit")
    terminal.ends_with(0)
    assert model.requests[0].body["model"] == "second" and "As in @notes/tides.md" in model.requests[1].last
