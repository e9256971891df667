"""`status`, `show` and `log`, and the commands that they suggest."""

import shlex
import signal

import pytest

from tests.harness.model import call, command, done, give_up, plan, question, write
from tests.harness.project import task, until

pytestmark = pytest.mark.slow


def hints(ended):
    return [line.strip() for line in ended.out.partition("Next:")[2].strip().splitlines()]


def test_status_draws_a_plan_as_a_tree_that_fits_the_terminal(project, model):
    model.on("rooroo-planner", plan({"id": "a", "goal": "画一张地图 " * 30}, {"id": "b", "dependencies": ["a"]}))
    model.on("rooroo-developer", question("Which of the many seas " * 6))
    _, first, second = project.run("run", "Chart it.", "--plan", "--json", code=3).tasks
    assert f"waiting   ├─ {first}" in (out := project.run("status").out) and f"blocked   └─ {second}" in out
    project.env["NO_COLOR"] = "1"
    lines = project.terminal("status", columns=80).ends_with(0).splitlines()
    assert max(len(line) + sum(letter > "\u3000" for letter in line) for line in lines) <= 80
    assert "(0/2 done)" in lines[0] and f'Next: rooroo answer {first.rpartition("_")[2]} "..."' in lines


def test_show_gives_a_plans_tasks_the_statuses_that_status_gives_them(project, model):
    model.on("rooroo-planner", plan({"id": "a"}, {"id": "b", "dependencies": ["a"]}))
    model.on("rooroo-developer", question("Which sea?"))
    project.run("run", "Chart it.", "--plan", code=3)
    members = project.run("show", "last", "--json").json["plan"]
    assert {member["status"] for member in members} == {"waiting", "blocked"}


@pytest.mark.parametrize("isolation", ["inplace", "worktree"])
def test_show_counts_the_changed_lines(project, model, isolation):
    project.write("kept.txt", "one\n-- two\nthree\n")
    project.write("gone.txt", "a\nb\n")
    project.commit()
    project.queue(task("A", verify="echo fine"))
    edits = write("kept.txt", "one\n++ 2\n@@ 3\nthree\n") + write('a "café" b/c.txt', "diff --git a/x b/x\n")
    edits += call("delete_file", path="gone.txt") + command("printf 'a\\0b' > blob.bin")
    model.on("A", call("read_file", path="kept.txt"), edits, done(message="Changed."))
    project.run("batch", "--isolation", isolation, "--commands", "allow")
    changes = project.run("show", "A", "--json").json["changes"]
    assert {change["path"]: (change["added"], change["removed"]) for change in changes} == {
        'a "café" b/c.txt': (1, 0),
        "blob.bin": (None, None),
        "gone.txt": (0, 2),
        "kept.txt": (2, 1),
    }
    out = project.run("show", "A").out
    assert all(part in out for part in ("Work on A.", "Changed.", "passed: echo fine", "4 files, +3 -3"))
    assert "read_file" not in out and "call read_file" in project.run("show", "A", "--conversation").out


def test_state_can_be_read_with_a_broken_config(project, model):
    project.queue(task("A"))
    model.on("A", give_up("The well is dry."))
    project.run("batch", code=1)
    project.write(".rooroo/config.toml", "jobs = = 3")
    for arguments in (["status"], ["show", "A"], ["log", "A"]):
        ended = project.run(*arguments)
        assert "The well is dry." in ended.out and "config.toml line 1" in ended.err


def test_log_follows_what_is_added(project):
    project.run("add", "The first.")
    following = project.start("log", "--follow")
    until(lambda: "The first." in project.read("../1.out"))
    project.run("add", "The second.")
    until(lambda: "The second." in project.read("../1.out"))
    following.signal(signal.SIGINT)
    assert following.wait(130).out.count("TASK_QUEUED") == 2


def test_the_suggested_commands_work_as_printed(project, model):
    project.write("inner/.rooroo/config.toml", "")
    project.queue(task("it's A"), path="inner/to do.jsonl")
    model.on("*", question("Well?"), done())
    name, place = project.env.pop("ROOROO_MODEL"), ["--workspace", "inner"]
    answer, again = hints(project.run("batch", "inner/to do.jsonl", "--model", name, *place, code=3))
    assert hints(project.run("status", *place))[-1] == again
    project.run(*shlex.split(answer)[1:], code=2)
    project.run(*shlex.split(answer.replace("...", "That."))[1:])
    assert again == "rooroo batch 'inner/to do.jsonl' --workspace inner"
    assert project.run(*shlex.split(again)[1:], "--json").statuses == {"it's A": "done"}


def test_the_suggested_commands_work_for_names_that_start_with_a_dash(project, model):
    project.queue(task("-q"), path="-night.jsonl")
    model.on("*", question("Well?"), done())
    answer, again = hints(project.run("batch", "--", "-night.jsonl", code=3))
    project.run(*shlex.split(answer.replace("...", "That."))[1:])
    assert project.run(*shlex.split(again)[1:], "--json").statuses == {"-q": "done"}
