"""Half a plan, which is held off the branch, and tasks that the user finishes."""

import pytest

from tests.harness.model import command, done, give_up, question, write
from tests.harness.project import task

pytestmark = pytest.mark.slow

CHECK = "test ! -e a || test -e c"


@pytest.fixture
def half_a_plan(project, model):
    """A is held, B has failed with edits, and C would make the check pass."""
    project.commit()
    project.queue(task("A", plan_id="P"), task("B", "A", plan_id="P"), task("C", "B", plan_id="P"))
    model.on("A", write("a") + done())
    model.on("B", write("b") + give_up())
    model.on("C", write("c") + done())
    return project.run("batch", "--verify", CHECK, code=1)


def test_every_view_says_that_a_commit_is_held_and_how_to_get_the_work(project, half_a_plan):
    assert "rooroo apply B" in half_a_plan.out
    assert [name for name, facts in project.run("status", "--json").tasks.items() if facts["commit_held"]] == ["A"]
    assert "commit held" in project.run("show", "A").out
    project.run("cancel", "B")
    project.run("cancel", "C")
    status = project.run("status").out
    assert "commit held" in status and "rooroo apply A" in status


def test_a_task_that_builds_on_held_work_gets_it_whatever_the_runs_isolation(project, half_a_plan):
    project.run("done", "B")
    project.run("resume", "--verify", CHECK)
    assert project.landed() == ["A", "C"]


def test_apply_after_done_still_gives_the_edits_with_the_held_work_under_them(project, half_a_plan):
    project.run("done", "B")
    assert not project.exists("b")
    project.run("apply", "B")
    assert (project.read("a"), project.read("b")) == ("x", "x")
    project.run("apply", "B", code=2)
    project.run("undo", "B")
    assert not project.exists("b")


def test_undo_says_that_it_has_cancelled_an_unfinished_task(project, model):
    project.queue(task("A"))
    model.on("A", question("Which?"))
    project.run("batch", code=3)
    assert "rooroo retry A" in project.run("undo", "A").out and project.statuses() == {"A": "cancelled"}


def test_a_mistaken_done_can_be_undone(project):
    project.queue(task("A"))
    project.run("done", "A")
    project.run("undo", "A")
    project.run("retry", "A")
    assert project.statuses() == {"A": "pending"}


def test_what_a_command_installed_is_named_though_the_task_lands_in_a_later_run(project, model):
    project.write(".gitignore", "node_modules\n")
    project.write("node_modules/old/index.js")
    project.commit()
    project.queue(task("A"))
    project.write("a", "mine")
    model.on("A", command("echo new > node_modules/new.js; echo a > a"), done())
    project.run("batch", code=3)
    (project.root / "a").unlink()
    assert "node_modules" in project.run("batch").out
