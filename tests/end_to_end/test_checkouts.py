"""`batch` and `doctor` on a checkout with dependencies, secrets and hooks, as a developer has it."""

import json
import os
import signal

import pytest

from experts.sandbox import bubblewrap
from navigator.workspace.git import landing
from tests.harness.model import call, command, done, give_up, write
from tests.harness.project import task, until

pytestmark = pytest.mark.slow

needs_sandbox = pytest.mark.skipif(not bubblewrap.find(), reason="needs bubblewrap")


@pytest.fixture
def checkout(project, model):
    project.write(".gitignore", "node_modules\ndist\n.env\n")
    project.write("src/calc.py")
    project.commit()
    for name in ("node_modules/a", "dist/a", ".env", "draft.txt", "env/pyvenv.cfg"):
        project.write(name, "MODE=test\n")
    project.queue(task("A"))
    model.on("*", write("a.txt"), done("a.txt"))
    model.on("doctor", done())
    return project


def hook(project, script):
    project.write(".git/hooks/pre-commit", f"#!/bin/sh\n{script}\n")
    (project.root / ".git/hooks/pre-commit").chmod(0o755)


def findings(ended):
    return {check["name"]: check for check in ended.json["checks"]}


def test_links_that_the_file_tools_delete_or_write_through_land_as_such(project, model):
    project.write("target.txt", "old")
    for name, target in {"deleted": "target.txt", "outside": "/nowhere", "written": "target.txt"}.items():
        (project.root / name).symlink_to(target)
    project.commit()
    project.queue(task("A"), task("B"), task("C"))
    model.on("A", call("delete_file", path="deleted") + done())
    model.on("B", call("delete_file", path="outside") + done())
    model.on("C", write("written", "new") + done())
    project.run("batch")
    assert project.git("ls-files").split() == ["target.txt", "written"] and project.read("target.txt") == "new"


def test_a_red_check_lists_how_a_worktree_differs_from_the_terminal(checkout, model):
    said = checkout.run("batch", "--verify", "cat node_modules/a dist/a", code=2).err
    assert all(clue in said for clue in ('expose = [".env"]', "left out: draft.txt.", "left out: dist."))
    assert not model.requests


@pytest.mark.parametrize("start", [["batch"], ["run", "Add a file.", "--jobs", "2"]])
def test_a_check_that_would_import_the_checkout_is_refused_before_any_call(checkout, model, start):
    environment = checkout.base / "environment"
    checkout.write(environment / "lib/python3.11/site-packages/calc.pth", f"{checkout.root}/src\n")
    checkout.env["VIRTUAL_ENV"] = str(environment)
    said = checkout.run(*start, "--commands", "allow", "--verify", "true", code=2).err
    assert "calc.pth" in said and "PYTHONPATH=src" in said and not model.requests


def test_in_place_a_red_check_goes_back_to_the_expert_even_if_no_copy_can_be_checked(checkout, model):
    environment = checkout.base / "environment"
    checkout.write(environment / "lib/python3.11/site-packages/calc.pth", f"{checkout.root}/src\n")
    checkout.env["VIRTUAL_ENV"] = str(environment)
    model.on("A", write("bad"), done("bad"), command("mv bad good"), done("good"))
    checkout.run("batch", "--isolation", "inplace", "--commands", "allow", "--verify", "test ! -e bad")
    assert checkout.exists("good")


def test_a_hook_that_lacks_a_program_stops_the_batch_before_any_call(checkout, model):
    hook(checkout, "no-such-linter")
    assert "no-such-linter" in checkout.run("batch", code=2).err and not model.requests
    assert findings(checkout.run("doctor", "--json", code=2))["hooks"]["status"] == "problem"


def test_a_hook_that_only_wants_something_staged_is_a_warning(checkout):
    hook(checkout, "test -e node_modules/a && ! git diff --cached --quiet")
    assert "nothing staged" in checkout.run("batch").err and checkout.landed() == ["A"]


def test_signing_that_cannot_work_stops_the_batch_before_any_call(checkout, model):
    checkout.git("config", "commit.gpgsign", "true")
    checkout.git("config", "gpg.program", "false")
    assert "sign" in checkout.run("batch", code=2).err and not model.requests
    assert findings(checkout.run("doctor", "--json", code=2))["signing"]["status"] == "problem"


@needs_sandbox
def test_doctor_runs_the_check_in_a_worktree(checkout):
    check = "cat node_modules/a .env"
    hidden = findings(checkout.run("doctor", "--json", "--verify", check, code=2))
    assert "node_modules" in hidden["worktree"]["text"] and "expose" in hidden["check"]["fix"]
    checkout.write(".rooroo/config.toml", 'expose = [".env"]\n')
    assert "passes" in findings(checkout.run("doctor", "--json", "--trust", "--verify", check))["check"]["text"]


def test_setup_is_shown_and_logged(checkout):
    checkout.env["ROOROO_SETUP"] = "expr 40 + 2"
    assert "expr 40 + 2" in checkout.run("batch").err
    events = map(json.loads, checkout.read(".rooroo/logs/activity.jsonl").splitlines())
    assert [event["details"]["output"] for event in events if event["event_type"] == "SETUP_ENDED"] == ["42\n"]


def test_an_expert_does_not_see_what_setup_installed_for_an_earlier_task(project, model):
    project.write(".gitignore", "deps\n")
    project.write("requirements.txt", "users\n")
    project.commit()
    project.env["ROOROO_SETUP"] = "mkdir -p deps && cat requirements.txt >> deps/installed"
    project.queue(task("A", verify="false"), task("B"))
    model.on("A", command("echo abandoned > requirements.txt"), done("requirements.txt"), give_up("It is red."))
    model.on("B", command("cp deps/installed seen.txt"), done("seen.txt"))
    project.run("batch", "--commands", "allow", "--trust", code=1)
    assert project.read("seen.txt") == "users\n"


def die_while_landing():
    landing._check_out = lambda *arguments: os._exit(9)


def test_reading_commands_change_nothing_after_a_crash_in_a_landing(checkout):
    checkout.run("batch", first=die_while_landing, code=9)
    before = checkout.files()
    assert "a.txt" in checkout.run("show", "A").out and "a.txt" in checkout.run("diff", "A").out
    checkout.run("report", "--output", checkout.base / "report.html")
    assert checkout.files() == before and checkout.landed() == []
    checkout.run("batch")
    assert checkout.landed() == ["A"]


def test_a_file_that_was_lent_when_the_run_was_killed_is_not_saved_as_work(project, model):
    project.write(".worktreeinclude", "private.txt\n")
    project.commit()
    project.write("private.txt", "the user's\n")
    project.queue(task("A"))
    model.on("A", command(f"cat private.txt && touch made.txt '{project.base}/started'; sleep 60"))
    running = project.start("batch", "--commands", "allow")
    until((project.base / "started").exists)
    running.signal(signal.SIGKILL)
    running.wait(-signal.SIGKILL)
    project.run("clean")
    patch = project.run("diff", "A").out
    assert "made.txt" in patch and "private.txt" not in patch
