"""--branch, through the real command."""

import os
import re
import signal

import pytest

from navigator.engine.branches import branch_name
from navigator.workspace.git.destination import NamedBranch
from navigator.workspace.git.repo import Git
from tests.harness.model import done, give_up, plan, question, write
from tests.harness.project import task

pytestmark = pytest.mark.slow

EACH = ("--branch", "rooroo/{id}")


@pytest.fixture(autouse=True)
def repository(project):
    project.commit()


def own_file(heard):
    return write(f"{heard.task}.txt", heard.task) + done()


def files_on(project, branch):
    return " ".join(name.removesuffix(".txt") for name in project.git("ls-tree", "-r", "--name-only", branch).split())


def branches(project):
    return project.git("branch", "--format=%(refname:short)").split()


def test_the_user_goes_on_working_beside_a_shared_branch(project, model):
    project.write("A.txt", "mine")
    project.git("add", "A.txt")
    index = (project.root / ".git/index").read_bytes()
    project.queue(task("A"), task("B"), task("C", "A", verify="test -e A.txt"))
    model.on("*", own_file)
    assert "Landed on: night" in project.run("batch", "--branch", "night", "--jobs", 3).out
    assert files_on(project, "night") == "A B C" and project.git("rev-list", "--count", "night") == "4\n"
    assert (project.root / ".git/index").read_bytes() == index and project.read("A.txt") == "mine"
    assert not project.landed() and "+B" in project.run("diff", "B").out

    def switch(heard):
        project.git("switch", "--quiet", "--create", "other")
        project.commit("Mine")
        return own_file(heard)

    project.queue(task("D"))
    model.on("D", switch)
    project.run("batch", "--branch", "night", "--verify", "test -e C.txt")  # green only on the branch
    assert files_on(project, "night") == "A B C D" and files_on(project, "other") == "A"


def test_each_task_gets_a_branch_that_starts_from_those_it_depends_on(project, model):
    project.queue(
        *(task("A"), task("B"), task("bad"), task("idle", "A")),
        *(task("C", "idle"), task("D", "B", "C", "A", verify="test -e A.txt -a -e B.txt")),
    )
    model.on("idle", done())
    model.on("bad", write("junk.txt") + give_up())
    model.on("*", own_file)
    project.run("batch", *EACH, "--jobs", 2, code=1)
    assert [files_on(project, f"rooroo/{name}") for name in "ABCD"] == ["A", "B", "A C", "A B C D"]
    assert "rooroo/bad" not in branches(project) and files_on(project, "main") == ""


def test_a_plan_shares_one_branch_and_keeps_it_in_a_run_without_the_flag(project, model):
    steps = [{"id": name, "expert": "rooroo-developer", "goal": name} for name in ("one", "two")]
    model.on("rooroo-planner", plan(*steps))
    model.on("*", own_file)
    project.run("run", "Do both.", "--plan", "--queue-only", "--yes", *EACH)
    project.run("resume")
    _, branch = branches(project)
    assert len(files_on(project, branch).split()) == 2 and project.git("status", "--porcelain") == ""


def test_dependencies_that_conflict_wait_for_the_user_to_merge_them(project, model):
    project.queue(task("A"), task("B"), task("C", "A", "B"))
    model.on("C", own_file)
    model.on("*", lambda heard: write("same.txt", heard.task) + done())
    ended = project.run("batch", *EACH, "--json", code=3)
    assert "git switch rooroo/C && git merge rooroo/A" in ended.tasks["C"]["question"] and not model.heard("C")
    project.git("switch", "--quiet", "rooroo/C")
    project.git("merge", "--strategy=ours", "--no-edit", "rooroo/A")
    project.run("batch")
    assert files_on(project, "rooroo/C") == "C same" and project.git("status", "--porcelain") == ""


def test_later_commands_follow_the_branch_without_the_flag(project, model):
    project.queue(task("A"), task("B", "A"))
    model.on("A", write("A.txt") + question("Sure?"), done(), own_file)
    model.on("B", own_file)
    project.run("batch", *EACH, code=3)
    project.run("answer", "A", "yes")
    project.run("resume")
    assert files_on(project, "rooroo/B") == "A B"

    model.on("*", write("more.txt") + done())
    project.run("revise", "B", "Add more.")
    assert files_on(project, "rooroo/B") == "A B more"
    assert "on rooroo/A" in project.run("undo", "A").out and files_on(project, "rooroo/A") == ""
    project.run("retry", "A")
    project.run("batch")
    assert files_on(project, "rooroo/A") == "A" and branches(project) == ["main", "rooroo/A", "rooroo/B"]
    assert not project.landed() and project.git("status", "--porcelain") == ""


def test_merged_work_needs_no_branch_and_work_that_is_gone_is_waited_for(project, model):
    project.queue(task("A"), task("B"))
    model.on("*", own_file)
    project.run("batch", *EACH)
    project.git("cherry-pick", "-x", "rooroo/A")
    gone = project.git("rev-parse", "rooroo/B").strip()
    project.git("branch", "-D", "rooroo/A", "rooroo/B")
    project.queue(task("C", "A"), task("D", "B"))
    ended = project.run("batch", "--json", code=3)
    assert project.landed() == ["A", "C"] and "rooroo/B, which is gone" in ended.tasks["D"]["question"]
    project.git("branch", "rooroo/B", gone)
    project.run("batch")
    project.run("undo", "A")
    assert files_on(project, "rooroo/D") == "B D" and files_on(project, "main") == "C"


@pytest.mark.parametrize("how", ["merge", "squash", "squash under a new message"])
def test_a_second_night_starts_from_todays_code(project, model, how):
    project.queue(task("A"))
    model.on("*", own_file)
    project.run("batch", "--branch", "night")
    project.git("merge", "--quiet", "--ff-only" if how == "merge" else "--squash", "night")
    if how != "merge":
        project.git("commit", "--quiet", "--no-edit" if how == "squash" else "--message=The night")
    project.write("A.txt", "edited since")
    project.commit("Mine")
    project.queue(task("B", "A"))
    project.run("batch", "--branch", "night", "--verify", "grep since A.txt")
    assert project.git("rev-parse", "night^") == project.git("rev-parse", "main")


def test_a_task_gets_the_revision_of_what_its_dependency_depends_on(project, model):
    project.queue(task("A"), task("B", "A"))
    model.on("*", own_file)
    project.run("batch", *EACH)
    model.on("*", write("A.txt", "revised") + done())
    project.run("revise", "A", "Change it.")
    project.queue(task("C", "B"))
    model.on("*", own_file)
    project.run("batch", *EACH)
    assert project.git("show", "rooroo/C:A.txt") == "revised" and files_on(project, "rooroo/C") == "A B C"


def test_a_task_is_not_run_on_a_branch_that_lacks_its_dependency(project, model):
    project.git("branch", "other")
    project.queue(task("A"))
    model.on("*", own_file)
    project.run("batch")
    project.git("switch", "--quiet", "other")
    project.queue(task("B", "A"))
    assert "`git switch main`" in project.run("batch", "--json", code=3).tasks["B"]["question"] and not model.heard("B")


@pytest.mark.parametrize("how", ["--no-ff", "--squash"])
def test_merged_work_is_undone_where_it_now_is(project, model, how):
    project.queue(task("A"), task("B"))
    model.on("*", own_file)
    project.run("batch", "--branch", "night")
    project.git("merge", "--quiet", "--no-commit", how, "night")
    project.commit("The night")
    project.git("switch", "--quiet", "night")
    assert "`git switch main`" in project.run("undo", "A", code=2).err
    project.git("switch", "--quiet", "main")
    assert "on main" in project.run("undo", "A").out and files_on(project, "main") == "B"


def test_a_branch_in_use_elsewhere_is_never_moved(project, model):
    elsewhere = project.base / "elsewhere"
    project.git("branch", "night")
    project.queue(task("A"))
    model.on("A", lambda heard: project.git("worktree", "add", "--quiet", elsewhere, "night") or own_file(heard))
    assert str(elsewhere) in project.run("batch", "--branch", "night", "--json", code=3).tasks["A"]["question"]
    assert str(elsewhere) in project.run("batch", "--branch", "night", code=2).err
    project.git("-C", elsewhere, "-c", "sequence.editor=echo break >", "rebase", "--interactive", "HEAD")
    project.run("batch", "--branch", "", code=3)
    assert files_on(project, "night") == ""
    project.run("batch", "--branch", "day")
    assert files_on(project, "day") == "A" and len(model.requests) == 1


def test_only_the_users_own_goal_can_close_an_issue_from_a_commit(project, model):
    model.on("rooroo-planner", plan({"id": "one", "expert": "rooroo-developer", "goal": "Half, closes #1"}))
    model.on("A", write("A.txt") + done(message="Resolves #2", commit_message="Fixes #3"))
    model.on("*", write("B.txt") + done(message="Fixed: other/project#4"))
    project.queue(task("A", goal="Fix #5"))
    project.run("batch", "--branch", "night")
    project.run("run", "Do it.", "--plan", "--yes", "--branch", "night")
    messages = project.git("log", "--format=%B", "night")
    assert sorted(re.findall(r"issue \S*#(\d)", messages)) == list("1234") and "Fix #5" in messages


def die_after_landing():
    advance = NamedBranch.advance
    NamedBranch.advance = lambda *arguments: advance(*arguments) and os.kill(os.getpid(), signal.SIGKILL)


def die_before_landing():
    NamedBranch.advance = lambda *_: os.kill(os.getpid(), signal.SIGKILL)


@pytest.mark.parametrize("death", [die_before_landing, die_after_landing])
def test_a_killed_landing_is_finished_once(project, model, death):
    project.queue(task("A"))
    model.on("A", own_file)
    project.run("batch", "--branch", "night", first=death, code=-signal.SIGKILL)
    commit = project.run("batch", "--json").tasks["A"]["commit"]
    assert project.git("rev-list", "main..night").split() == [commit] and len(model.requests) == 1


def die_with_git_holding_the_ref():
    attempt = Git.attempt

    def dying(git, *arguments, **options):
        if arguments[0] == "update-ref" and "refs/heads/night" in arguments:
            (git.folder / ".git/refs/heads/night.lock").write_text(f"{arguments[-2]}\n")
            os.kill(os.getpid(), signal.SIGKILL)
        return attempt(git, *arguments, **options)

    Git.attempt = dying


def test_only_a_ref_lock_that_our_own_git_left_is_removed(project, model):
    project.queue(task("A"))
    model.on("*", own_file)
    project.run("batch", "--branch", "night", first=die_with_git_holding_the_ref, code=-signal.SIGKILL)
    project.run("batch")
    assert files_on(project, "night") == "A" and len(model.requests) == 1
    project.queue(task("B"))
    project.write(".git/refs/heads/night.lock", "")
    assert "night.lock" in project.run("batch", "--branch", "night", code=3).out


def test_a_repository_with_no_commit_and_a_task_called_main(project, model):
    project.git("update-ref", "-d", "refs/heads/main")
    project.queue(task("A"))
    model.on("*", own_file)
    project.run("batch", "--branch", "night")
    assert branches(project) == ["night"] and files_on(project, "night") == "A"
    project.queue(task("night"))
    project.run("batch", "--branch", "{id}")
    assert len(branches(project)) == 2 and files_on(project, "night") == "A"


def test_a_name_that_cannot_work_is_refused_before_any_model_call(project, model):
    project.queue(task("A"))
    project.git("symbolic-ref", "refs/heads/alias", "refs/heads/main")
    for name in ("a b", "-x", "HEAD", "a..b/{id}", "main/{id}", "x/{ID}", "alias"):
        assert name in project.run("batch", f"--branch={name}", code=2).err
    assert "worktree" in project.run("batch", "--branch", "night", "--isolation", "inplace", code=2).err
    assert not model.requests


def test_any_id_gives_a_valid_name_of_its_own(project):
    ids = ["a b", "a-b", "a:b", "a..b", ".a", "-a", "a.", "a.lock", "@", "a@{1}", "~^*?[", "é" * 99, "é" * 100, "1.2"]
    names = [branch_name("{id}", task_id) for task_id in ids]
    project.git("update-ref", "refs/heads/" + names[-2], "HEAD")
    assert [project.git("check-ref-format", "--branch", name).strip() for name in names] == names
    assert len(set(names)) == len(ids) and {"a-b", "1.2"} <= set(names)
    assert branch_name("x/{id}", "ROO#TASK_20260101000000_3FA2B1") == "x/3FA2B1"


def test_a_night_on_another_branch_leaves_the_memory_bank_as_it_was(project, model):
    project.run("memory", "init")
    project.commit()
    project.queue(task("A"))
    model.on("A", write("a.txt") + done())
    project.run("batch", "--branch", "night")
    assert project.git("status", "--porcelain") == ""
