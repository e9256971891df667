"""Parallel work in git, through the real command."""

import shutil
import threading

import pytest

from tests.harness.model import Turn, call, command, done, give_up, held, plan, question, write
from tests.harness.project import task, until

pytestmark = pytest.mark.slow


@pytest.fixture(autouse=True)
def repository(project):
    project.write("list.txt", "first\n")
    project.commit()


def own_file(heard):
    return write(f"{heard.task}.txt", heard.task) + done(f"{heard.task}.txt")


def assert_tidy(project):
    assert len(project.git("worktree", "list").splitlines()) == 1
    assert project.git("for-each-ref", "--format=%(refname)").split() == ["refs/heads/main"]


def test_a_night_of_25_tasks(project, model):
    project.write("list.txt", "my edit\n")
    project.write("mine.txt")
    names = [f"t{n:02}" for n in range(25)]
    project.queue(
        *(
            task(name, *names[n - 5 : n - 4] if n >= 20 else (), verify=f"test -e {name}.txt")
            for n, name in enumerate(names)
        ),
        path="../q.jsonl",
    )
    model.on("t03", question("Which way?"))
    model.on("t04", write("junk.txt") + give_up())
    model.on("*", own_file)
    ended = project.run("batch", "../q.jsonl", "--jobs", 4, "--json", "--max-tokens", "500k", code=1)
    finished = [name for name in names if name not in ("t03", "t04")]
    assert sorted(project.landed()) == finished == [name for name, one in ended.tasks.items() if one["verified"]]
    assert "list.txt, mine.txt" in ended.err and project.read("list.txt") == "my edit\n"
    assert project.git("status", "--porcelain").split() == ["M", "list.txt", "??", "mine.txt"]
    assert "Checked with: test -e" in project.git("log", "-1") and "junk.txt" in project.run("diff", "t04").out
    assert_tidy(project)


def test_a_conflict_goes_back_as_markers_and_done_is_refused_while_they_remain(project, model):
    project.queue(task("A"), task("B"))
    model.on("A", lambda _: model.wait("B") or write("list.txt", "from A\n") + done())
    first = lambda _: until(project.landed) or write("list.txt", "from B\n") + done()  # noqa: E731
    model.on("B", first, call("read_file", path="list.txt"), done(), write("list.txt", "both\n") + done())
    project.run("batch", "--jobs", 2)
    said = [heard.last for heard in model.heard("B")]
    assert "conflict" in said[1] and "<<<<<<<" in said[2] and "markers remain" in said[3]
    assert project.landed() == ["A", "B"] and project.read("list.txt") == "both\n"


def test_the_check_runs_on_a_tip_that_the_user_moved(project, model):
    project.queue(task("A", verify="! test -e theirs.txt"), path="../q.jsonl")

    def meanwhile(heard):
        project.write("theirs.txt")
        project.commit("Theirs")
        return own_file(heard)

    model.on("A", meanwhile, done())
    project.run("batch", "../q.jsonl", code=1)
    assert project.landed() == []


@pytest.mark.parametrize("obstacle", ["untracked file", "other branch"])
def test_a_landing_that_is_in_the_users_way_waits_and_then_needs_no_model(project, model, obstacle):
    project.queue(task("A"))

    def meanwhile(heard):
        project.write("A.txt", "mine") if obstacle == "untracked file" else project.git("switch", "-qc", "other")
        return own_file(heard)

    model.on("A", meanwhile)
    assert project.run("batch", "--json", code=3).statuses == {"A": "waiting"} and project.landed() == []
    if obstacle == "untracked file":
        assert project.read("A.txt") == "mine"
        (project.root / "A.txt").unlink()
    else:
        project.git("switch", "-q", "main")
    project.run("batch")
    assert project.landed() == ["A"] and len(model.requests) == 1


def test_a_task_waits_while_its_dependencys_edits_are_uncommitted(project, model):
    project.queue(task("A"))
    model.on("*", own_file)
    project.run("resume")
    model.on("between", done())
    project.run("add", "Look.", "--id", "between", "--after", "A")
    project.run("resume")
    project.run("add", "Next.", "--id", "B", "--after", "between")
    assert "A.txt" in project.run("batch", "--json", code=3).tasks["B"]["question"] and not model.heard("B")
    project.commit("A's work")
    project.run("batch")


@pytest.mark.parametrize("kind", ["unborn", "detached", "shallow", "no identity", "below the root"])
def test_unusual_repositories(project, model, kind):
    if kind == "unborn":
        project.git("switch", "-q", "--orphan", "fresh")
    elif kind == "detached":
        project.git("switch", "-q", "--detach")
    elif kind == "shallow":
        project.commit("Second")
        project.git("clone", "-q", "--depth=1", project.root.as_uri(), "../shallow")
        project.root = project.base / "shallow"
    elif kind == "no identity":
        project.env = {name: value for name, value in project.env.items() if not name.startswith("GIT_")}
    else:
        project.write("part/a.py")
        project.commit("Part")
        project.root /= "part"
    project.queue(task("A"), task("B", "A", verify="cat A.txt"), path=".rooroo/queue.jsonl")
    model.on("*", own_file)
    project.run("batch", "--jobs", 2, "--trust")
    assert project.landed() == ["A", "B"] and project.read("B.txt") == "B"


def test_a_failing_commit_hook_goes_back_to_the_expert(project, model):
    project.write(
        ".git/hooks/pre-commit", "#!/bin/sh\n! git diff --cached | grep -q sloppy || { echo too sloppy; exit 1; }\n"
    )
    (project.root / ".git/hooks/pre-commit").chmod(0o755)
    project.queue(task("A"))
    model.on("A", write("a.txt", "sloppy") + done(), write("a.txt", "neat") + done())
    project.run("batch")
    assert "too sloppy" in model.requests[1].last and project.read("a.txt") == "neat"


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_what_a_hook_runs_is_confined(project, model):
    project.write(".git/hooks/pre-commit", "#!/bin/sh\nsh ./lint.sh\n")
    (project.root / ".git/hooks/pre-commit").chmod(0o755)
    project.queue(task("A"))
    model.on("A", write("lint.sh", f"touch '{project.home}/escaped'; echo linted; false") + done(), give_up())
    project.run("batch", code=1)
    assert "linted" in model.requests[1].last and not (project.home / "escaped").exists()


def test_setup_prepares_a_worktree_and_its_files_do_not_land(project, model):
    project.env["ROOROO_SETUP"] = "echo ready > prepared"
    project.queue(task("A", verify="cat prepared"), path="../q.jsonl")
    model.on("A", command("cat prepared"), own_file)
    project.run("batch", "../q.jsonl", "--commands", "allow")
    assert project.git("show", "--format=", "--name-only").split() == ["A.txt"]
    project.env["ROOROO_SETUP"] = "echo no such package; false"
    project.queue(task("B"))
    assert "no such package" in project.run("batch", code=2).err and project.statuses()["B"] == "pending"
    assert_tidy(project)


def test_an_artifact_that_would_not_land_is_refused(project, model):
    project.write(".gitignore", "out/\n")
    project.commit()
    project.queue(task("A"))
    model.on("A", command("mkdir out; echo x > out/result") + done("out/result"), give_up())
    project.run("batch", "--commands", "allow", code=1)
    assert "Git ignores" in model.requests[1].last


@pytest.mark.parametrize("how", ["batch", "resume"])
def test_undo_takes_back_one_task_which_can_then_be_redone(project, model, how):
    project.queue(task("A"), task("B"))
    model.on("A", command("echo second >> list.txt") + done())
    model.on("B", own_file)
    project.run(how, "--commands", "allow")
    assert "+second" in project.run("diff", "A").out
    project.run("undo", "A")
    assert project.read("list.txt") == "first\n" and project.exists("B.txt") and project.statuses()["A"] == "cancelled"
    project.run("undo", "A", code=2)
    project.run("retry", "A")
    project.run(how, "--commands", "allow")
    assert project.read("list.txt") == "first\nsecond\n"


@pytest.mark.parametrize("before_retry", ["first\n", "mine\n"])
def test_a_retry_in_place_knows_nothing_of_the_undone_edits(project, model, before_retry):
    project.queue(task("A"))
    model.on("A", write("list.txt", "old try\n") + done(), write("new.txt") + done())
    project.run("resume")
    project.run("undo", "A")
    (project.root / "list.txt").write_text(before_retry)
    project.run("retry", "A")
    assert "lost" not in project.run("resume").err
    assert "list.txt" not in project.run("diff", "A").out
    project.run("undo", "A")
    assert project.read("list.txt") == before_retry and not project.exists("new.txt")


@pytest.mark.parametrize("how", ["batch", "resume"])
def test_undo_refuses_a_conflict_and_changes_nothing(project, model, how):
    project.queue(task("A"))
    model.on("A", write("list.txt", "theirs\n") + done())
    project.run(how)
    project.write("list.txt", "mine\n")
    assert "list.txt" in project.run("undo", "A", code=2).err
    assert project.read("list.txt") == "mine\n" and project.statuses() == {"A": "done"}


def test_uncommitted_work_that_a_git_command_wiped_comes_back(project, model):
    project.write("list.txt", "hours of work\n")
    project.write("draft.txt", "more of it")
    project.queue(task("A"))
    model.on("A", command("git checkout . && git clean -f") + give_up())
    project.run("resume", "--commands", "allow", code=1)
    project.run("undo", "A")
    assert (project.read("list.txt"), project.read("draft.txt")) == ("hours of work\n", "more of it")


def test_a_task_keeps_the_isolation_that_it_started_with(project, model):
    project.queue(task("A"))
    model.on("A", write("a.txt") + question("Go on?"), done("a.txt"))
    project.run("batch", code=3)
    project.run("answer", "A", "Yes.")
    project.run("resume")
    assert project.landed() == ["A"]


def test_answers_reach_the_task_that_asked(project, model):
    project.queue(*map(task, "ABC"))
    model.on(
        "*", lambda heard: question(f"Name for {heard.task}?"), lambda heard: write(heard.task, heard.last) + done()
    )
    project.run("batch", "--jobs", 3, code=3)
    for name in "CAB":
        project.run("answer", name, name * 3)
    project.run("batch", "--jobs", 3)
    assert [project.read(name)[-3:] for name in "ABC"] == ["AAA", "BBB", "CCC"] and len(model.requests) == 6


def test_a_question_at_the_terminal_does_not_stall_the_other_jobs(project, model):
    project.queue(*map(task, "ABCD"))
    for name in "AB":
        model.on(name, question(f"What of {name}?"), own_file)
    model.on("*", own_file)
    terminal = project.terminal("resume", "--jobs", "2", "--yes")
    terminal.expect("What of [AB]")
    until(lambda: sorted(project.landed()) == ["C", "D"])
    for name in "AB":
        project.run("answer", name, "Go on.")  # from another terminal
    terminal.ends_with(0)


def test_a_rate_limit_holds_back_every_job(project, model):
    project.queue(task("A"), task("B"))
    limited = threading.Event()
    model.on("A", lambda _: model.wait("B") or Turn(status=429, headers={"Retry-After": "300"}))
    model.on("B", held(write("b.txt"), limited), done())
    running = project.start("batch", "--jobs", 2, "--json")
    until(
        lambda: (
            project.exists(".rooroo/logs/activity.jsonl") and "NOTICE" in project.read(".rooroo/logs/activity.jsonl")
        )
    )
    limited.set()
    until(lambda: '"result"' in project.read(".rooroo/tasks/B/transcript.jsonl"))
    project.run("status")  # long enough for a request to have been made
    running.signal(15)
    assert set(running.wait(143).statuses.values()) == {"pending"} and len(model.requests) == 2
    assert_tidy(project)


def test_a_failed_attempts_edits_do_not_land_with_the_plan_that_replaces_it(project, model):
    project.queue(task("A"))
    model.on("rooroo-planner", plan("again"))
    model.on("*", lambda heard: write("broken.txt") + give_up() if heard.task == "A" else done())
    terminal = project.terminal("resume", "--isolation", "worktree", "--yes")
    terminal.reply("Failed", "replan")
    terminal.reply("hint", "")
    terminal.ends_with(0)
    assert project.landed() == [] and project.exists(".rooroo/tasks/A/taken-back/broken.txt")
