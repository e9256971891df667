"""Tests that a second expert writes from the goal alone."""

import shutil
import signal

import pytest

from tests.harness.model import call, command, done, give_up, held, question, write
from tests.harness.project import task

pytestmark = pytest.mark.slow

GOAL = "Add greet.sh. It prints a greeting. A name in capitals gets an exclamation mark."
SHOUTS = "A name in capitals gets an exclamation mark"
HALF = 'echo "hi $1" # BY-THE-AUTHOR\n'
WHOLE = 'case $1 in *[a-z]*) echo "hi $1";; *) echo "hi $1!";; esac # BY-THE-AUTHOR\n'
EXAMINER, JUDGE, AUTHOR = "rooroo-examiner", "rooroo-judge", "rooroo-developer"


def submit(*requirements):
    return call("submit_tests", requirements=[{"quote": quote, "command": line} for quote, line in requirements])


def writes_test(expected="hi QUINN!"):
    test = write(
        "exam.sh", f'got=$(sh greet.sh QUINN); echo "got $got, expected {expected}"; test "$got" = "{expected}"'
    )
    return test + submit((SHOUTS, "sh exam.sh"), ("It prints a greeting.", None), ("Add greet.sh", "true"))


def night(project, *more, code=0):
    if not project.exists(".git"):
        project.commit()
        project.queue(task("A", goal=GOAL))
    return project.run("batch", "--examine", "--json", *more, code=code).tasks["A"]


def standings(result):
    return [requirement["status"] for requirement in result["requirements"]]


def heard(model, role):
    return "".join(request.text for request in model.heard(role))


@pytest.mark.parametrize("isolation", ["worktree", "copy", "inplace"])
def test_half_done_work_goes_back_and_neither_side_sees_the_other(project, model, isolation):
    if isolation == "inplace" and not shutil.which("bwrap"):
        pytest.skip("needs bubblewrap: with no mounts, git's objects are hidden altogether")
    everything = "git cat-file --batch-all-objects --batch; cat greet.sh exam.sh; grep -rs '' .rooroo"
    look = command(f"git log --oneline && ({everything}) | grep -a -e QUIN[N] -e BY-THE-AUTHO[R]")
    peeks = call("read_file", path=".rooroo/tasks/A/.exam/files/exam.sh")
    half = command(f"echo '{HALF}' > greet.sh")
    model.on(AUTHOR, half + done(), look + peeks, write("greet.sh", WHOLE) + done())
    model.on(EXAMINER, look + call("read_file", path=".rooroo/tasks/A/transcript.jsonl"), writes_test())
    model.on(JUDGE, done(message="QUINN must get one."))
    result = night(project, "--isolation", isolation)
    assert (result["evidence"], result["verified"]) == ("confirmed", True)
    assert standings(result) == ["confirmed", "untested", "untested"]
    assert project.read("greet.sh") == WHOLE and not project.exists("exam.sh")
    assert model.heard(AUTHOR)[1].text.count(SHOUTS) == 2 and "QUINN" not in heard(model, AUTHOR)
    assert "BY-THE-AUTHOR" not in heard(model, EXAMINER) + heard(model, JUDGE)
    assert "fatal" not in heard(model, EXAMINER) + heard(model, AUTHOR)
    assert result["usage"]["tokens"] == sum(request.tokens + 10 for request in model.requests)


def test_a_wrong_test_is_dropped_and_a_false_quote_is_refused(project, model):
    model.on(AUTHOR, write("greet.sh", WHOLE) + done())
    project.write("old.sh", "")
    misquote, edit = submit(("It says goodbye", "false")), command("echo x > old.sh") + submit((SHOUTS, "sh old.sh"))
    model.on(EXAMINER, misquote, edit, writes_test("HI QUINN"))
    model.on(JUDGE, give_up())
    result = night(project)
    assert (result["evidence"], standings(result)[0], project.landed()) == ("unchecked", "disputed", ["A"])
    assert "It says goodbye" in model.heard(EXAMINER)[1].last and "old.sh" in model.heard(EXAMINER)[2].last
    assert SHOUTS in project.run("report", "--format", "md").out


def test_what_the_goal_leaves_open_waits_for_the_user_who_sees_both_values(project, model):
    model.on(AUTHOR, write("greet.sh", WHOLE) + done())
    model.on(EXAMINER, done(), writes_test("hi QUINN !"))
    model.on(JUDGE, question("With a space?"))
    assert "got hi QUINN!, expected hi QUINN !" in night(project, code=3)["question"]
    project.run("answer", "A", "yes")
    assert standings(night(project))[0] == "disputed" and len(model.requests) == 4


def test_the_users_choice_of_a_value_reaches_the_author_and_the_judge(project, model):
    model.on(AUTHOR, write("greet.sh", WHOLE) + done(), done())
    model.on(EXAMINER, writes_test("hi QUINN !"))
    model.on(JUDGE, question("With a space or without?"), give_up())
    night(project, code=3)
    project.run("answer", "A", "The second.")
    assert night(project)["status"] == "done"
    for role in (AUTHOR, JUDGE):
        assert "The second." in model.heard(role)[1].last and "or without?" in model.heard(role)[1].last


def test_work_that_stays_half_done_waits_and_the_author_still_cannot_read_the_test(project, model):
    model.on(AUTHOR, done("missing"), write("greet.sh", HALF) + done(), done(), done())
    model.on(EXAMINER, writes_test())
    model.on(JUDGE, done())
    result = night(project, code=3)
    assert SHOUTS in result["question"] and "QUINN" not in project.read(".rooroo/tasks/A/state.json")
    assert "expected hi QUINN!" in project.read(".rooroo/tasks/A/.exam/failures.txt")
    assert len(model.heard(JUDGE)) == 1 and f"Disputed: {SHOUTS}" in project.run("status").out


def test_a_kill_does_not_have_the_tests_written_twice(project, model):
    project.commit()
    project.queue(task("A", goal=GOAL))
    model.on(AUTHOR, write("greet.sh", WHOLE) + done())
    hands_in = submit((SHOUTS, "sh exam.sh"))
    model.on(EXAMINER, write("exam.sh", "sh greet.sh X | grep !"), held(hands_in), hands_in)
    running = project.start("batch", "--examine")
    model.wait(EXAMINER, 2)
    running.signal(signal.SIGKILL)
    running.wait(None)
    assert night(project)["evidence"] == "confirmed" and len(model.requests) == 4


def test_a_document_is_not_examined(project, model):
    model.on(AUTHOR, write("README.md", "Greets.") + done())
    assert night(project)["requirements"] == [] and len(model.requests) == 1
