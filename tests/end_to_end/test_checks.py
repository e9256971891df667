"""Done is a claim until the engine has checked it."""

import json
import shutil

import pytest

from tests.harness.model import Turn, command, done, plan, question, write
from tests.harness.project import KEY, task

pytestmark = pytest.mark.slow

needs_sandbox = pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")


def test_a_red_check_goes_back_with_its_output(project, model):
    project.queue(task("A", verify="grep right a.txt || { echo NOT-$((1+1)); false; }"), path="q.jsonl")
    model.on("A", write("a.txt", "wrong") + done(), write("a.txt", "right") + done())
    assert project.run("batch", "q.jsonl", "--json").tasks["A"]["verified"] is True
    assert "NOT-2" in model.requests[1].last


def test_with_no_check_a_task_is_done_but_not_verified(project, model):
    project.queue(task("A"))
    model.on("A", write("a.txt") + done(message="All tests pass."))
    assert "nothing is verified" in project.run("batch").out
    assert not project.run("status", "--json").tasks["A"]["verified"]


def checks_run(ended):
    return {event["details"]["command"] for event in ended.events if event["event_type"] == "CHECK_STARTED"}


def test_a_check_gets_no_keys(project, model):
    model.on("*", done())
    project.run("run", "Go.", "--expert", "developer", "--verify", f"env | grep ^PATH= && ! env | grep {KEY[:-1]}")


def test_a_tasks_check_is_fixed_once_it_starts(project, model):
    project.queue(task("A", verify="false"), path="q.jsonl")
    model.on("A", question("May I?"), done())
    project.run("batch", "q.jsonl", code=3)
    project.queue(task("A", verify="true"), path="q.jsonl")
    project.run("answer", "A", "Yes.")
    assert "edited after it started" in project.run("batch", "q.jsonl", code=1).err


@pytest.mark.parametrize("in_git", [False, True])
def test_a_batch_does_not_start_on_a_red_project(project, model, in_git):
    in_git and project.commit()
    project.queue(task("A"))
    model.on("A", done())
    assert "--allow-red" in project.run("batch", "--verify", "false", code=2).err and not model.requests
    assert project.run("batch", "--verify", "false", "--allow-red", "--json").tasks["A"]["verified"] is False


def test_half_done_work_does_not_count_as_a_red_project(project, model):
    project.queue(task("A"))
    model.on("A", write("broken") + question("Now what?"), command("rm broken") + done())
    arguments = ("batch", "--verify", "! test -e broken", "--commands", "allow")
    project.run(*arguments, code=3)
    project.run("answer", "A", "Mend it.")
    project.run(*arguments)


def test_a_plan_whose_last_task_is_cancelled_is_still_checked(project, model):
    project.queue(task("A", plan_id="P"), task("B", "A", plan_id="P"))
    project.run("cancel", "B")
    model.on("A", write("broken") + done())
    assert project.run("resume", "--json", "--verify", "! test -e broken", code=1).statuses["A"] == "failed"
    project.run("cancel", "A")
    project.queue(task("C", plan_id="Q"), task("D", "C", plan_id="Q"))
    model.on("C", write("worse") + done())
    model.on("D", question("Really?"))
    project.run("resume", "--verify", "! test -e worse", code=3)
    project.run("cancel", "D")
    assert "cut short" in project.run("resume", "--verify", "! test -e worse", code=1).err


def test_the_check_of_a_planners_entry_falls_to_its_plan(project, model):
    project.queue(task("P", expert="planner", verify="test -e made"), path="q.jsonl")
    model.on("P", plan("a"))
    model.on("rooroo-developer", done(), write("made") + done())
    assert [one["verified"] for one in project.run("batch", "q.jsonl", "--json").tasks.values()] == [False, True]


def test_a_check_that_a_stranger_queued_waits_for_approval(project, model):
    project.queue(task("A", verify="touch ran"), task("B", verify="touch never"))
    model.on("*", done())
    ended = project.run("batch", "--commands", "ask", "--yes", "--json", code=3)
    assert "touch ran" in ended.tasks["A"]["question"] and not model.requests
    project.run("answer", "A", "yes")
    project.run("answer", "B", "no")
    ended = project.run("batch", "--commands", "ask", "--json", code=1)
    assert ended.statuses == {"A": "done", "B": "failed"} and checks_run(ended) == {"touch ran"}


def test_an_approval_does_not_travel_with_a_copied_workspace(project, model):
    project.queue(task("A", verify="touch ran"))
    project.run("batch", "--commands", "deny", code=3)
    project.run("answer", "A", "yes")
    project.root = shutil.copytree(project.root, project.base / "clone")
    project.run("batch", "--commands", "deny", code=3)
    assert not project.exists("ran")


def test_the_users_own_check_needs_no_approval(project, model):
    project.run("add", "Go.", "--verify", "touch ran")
    model.on("*", done())
    assert checks_run(project.run("batch", "--commands", "deny", "--json")) == {"touch ran"}


def test_a_planners_check_that_cannot_run_goes_back_to_it(project, model):
    model.on("rooroo-planner", plan({"id": "a", "verify": "touch ran"}), plan("a"))
    model.on("rooroo-developer", done())
    project.run("run", "Go.", "--plan", "--commands", "deny")
    assert "cannot run here" in model.requests[1].last and not project.exists("ran")


@pytest.mark.parametrize("where", ["outside git", "inplace", "worktree"])
def test_a_protected_file_that_a_command_changed_refuses_done_and_is_put_back(project, model, where):
    project.write("tests/check.sh", "exit 1\n")
    where == "outside git" or project.commit()
    project.queue(task("A", verify="sh tests/check.sh"), path="../q.jsonl")
    model.on("A", write("tests/check.sh", "exit 0"), command("echo true > tests/check.sh"), done())
    isolation = [] if where == "outside git" else ["--isolation", where]
    project.run("batch", "../q.jsonl", "--protect", "tests/", "--commands", "allow", *isolation, code=1)
    assert "protected" in model.requests[-1].last
    if where == "inplace":  # it might be the user's edit, so it stays, but no other task's check relies on it
        project.queue(task("B", verify="sh tests/check.sh"), path="../q.jsonl")
        model.on("B", done())
        project.run("batch", "../q.jsonl", *isolation, code=1)
        project.run("undo", "A")
    assert project.read("tests/check.sh") == "exit 1\n"


def test_changes_to_existing_tests_are_listed(project, model):
    project.write("tests/test_old.py", "assert False")
    project.commit()
    project.queue(task("A"))
    model.on("A", write("tests/test_old.py", "# skipped") + write("tests/test_new.py") + done())
    assert project.run("batch", "--json", "--verify", "").tasks["A"]["evidence"] == "tests-changed"
    assert project.run("status", "--json").tasks["A"]["changed_tests"] == ["tests/test_old.py"]


@needs_sandbox
def test_by_default_commands_and_checks_run_in_the_sandbox(project, model):
    project.write("mine.txt", "committed")
    project.commit()
    outside = project.home / "outside"
    model.on("*", command(f"touch inside '{outside}'; rm -rf .git .rooroo"), done("inside"))
    project.run("run", "Go.", "--expert", "developer", "--verify", f"touch '{outside}'; test -e inside")
    assert not outside.exists() and project.git("show", "HEAD:mine.txt") == "committed"


@pytest.mark.parametrize("setting", ['verify = "touch ran"', 'commands = "allow"', 'setup = "touch ran"'])
def test_project_settings_need_trust_once_for_each_content(project, model, setting):
    project.write(".rooroo/config.toml", setting)
    model.on("*", done())
    goal = ("run", "Go.", "--expert", "developer")
    assert "--trust" in project.run(*goal, "--yes", code=2).err and not model.requests
    project.run(*goal, "--trust")
    project.run(*goal)
    project.write(".rooroo/config.toml", 'verify = "touch other"')
    project.run(*goal, code=2)


def test_a_projects_api_base_gets_no_key_until_trusted(project, model):
    project.write(".rooroo/config.toml", f'api_base = "{project.env.pop("ROOROO_API_BASE")}"')
    project.run("run", "Go.", code=2)
    assert not model.requests


def test_allow_red_holds_for_a_plan_that_continues_in_a_later_run(project, model):
    project.queue(task("A", plan_id="P"), task("B", "A", plan_id="P"))
    model.on("A", write("a.txt") + done())
    model.on("B", question("Sure?"), done())
    project.run("batch", "--verify", "false", "--allow-red", code=3)
    project.run("answer", "B", "Yes.")
    ended = project.run("batch", "--verify", "false", "--allow-red", "--json")
    assert "already red" in model.heard("B")[0].text and not ended.tasks["B"]["verified"]


def test_a_task_that_has_only_started_does_not_excuse_a_red_project(project, model):
    project.queue(task("A"))
    model.on("A", Turn(status=401))
    project.run("batch", code=5)
    project.run("batch", "--verify", "false", code=2)


def test_the_deadline_cuts_the_first_check_too(project):
    project.queue(task("A"))
    project.run("batch", "--verify", "sleep 600", "--deadline", "0.5s", code=4)


@pytest.mark.parametrize("how", ["cancelled", "withdrawn"])
def test_a_goals_check_is_owed_until_it_is_green(project, model, how):
    model.on("rooroo-planner", plan("a", {"id": "b", "dependencies": ["a"]}))
    model.on("rooroo-developer", write("broken") + done())
    project.run("run", "Go.", "--plan", "--queue-only", "--verify", "! test -e broken")
    first, last = project.read(".rooroo/queue.jsonl").splitlines()
    project.write(".rooroo/queue.jsonl", f"{first}\n{last.replace('rooroo-developer', 'rooroo-analyzer')}")
    model.on("rooroo-analyzer", Turn(status=401))
    project.run("resume", code=5)
    project.run("cancel", json.loads(last)["taskId"])
    if how == "withdrawn":
        shutil.rmtree(project.root / ".rooroo/tasks" / json.loads(last)["taskId"])
        project.write(".rooroo/queue.jsonl", "")
    for _ in range(2):
        assert "cut short" in project.run("resume", code=1).err
    (project.root / "broken").unlink()
    assert "check passed" in project.run("resume").err and "check" not in project.run("resume").err


def test_a_parked_task_leaves_no_weakened_check_for_the_next(project, model):
    project.write("tests/check.sh", "exit 1")
    project.commit()
    project.queue(task("A"), task("B", verify="sh tests/check.sh"))
    model.on("A", command("echo true > tests/check.sh") + question("Fine?"))
    model.on("B", done())
    ended = project.run("resume", "--protect", "tests/", "--commands", "allow", "--json", code=1)
    assert ended.statuses == {"A": "waiting", "B": "failed"} and project.read("tests/check.sh") == "exit 1"


@pytest.mark.parametrize("isolation", ["inplace", "worktree"])
def test_a_check_that_rewrites_a_protected_file_is_red(project, model, isolation):
    project.write("tests/check.sh", "exit 1")
    project.commit()
    project.queue(task("A", verify="sh build.sh && sh tests/check.sh"), path="../q.jsonl")
    model.on("A", write("build.sh", "echo true > tests/check.sh") + done())
    project.run("batch", "../q.jsonl", "--protect", "tests/", "--isolation", isolation, code=1)
    assert "changed the protected" in model.requests[1].last and project.read("tests/check.sh") == "exit 1"


def test_the_idea_sparker_is_held_to_its_own_check_but_not_the_projects(project, model):
    model.on("*", done())
    project.run("brainstorm", "Boats.", "--verify", "false")
    project.run("add", "Ships.", "--expert", "idea-sparker", "--verify", "false")
    project.run("resume", code=1)


@pytest.mark.parametrize(
    ("words", "roles"), [("No: use SQLite.", 2), ("Yes, but use SQLite.", 2), ("Yes, go ahead!", 1)]
)
def test_yes_never_overrides_an_answer(project, model, words, roles):
    model.on("re", write("memory-bank/re/requirements.md") + done())
    model.on("*", done())
    (waiting,) = project.run("run", "Add dark mode", "--team", "requirements", "--json", code=3).tasks
    assert f"counts as {'a change' if roles == 2 else 'yes'}" in project.run("answer", waiting, words).out
    project.run("resume", "--yes")
    assert len(model.heard("re")) == roles


@needs_sandbox
@pytest.mark.parametrize("start", [("batch",), ("run", "Go.", "--expert", "developer")])
def test_only_landed_code_fills_the_cache_of_checks(project, model, start):
    script = """
        test -e a.txt || { mkdir -p "$GOCACHE"; touch "$GOCACHE/warm"; }
        if grep -s wrong a.txt; then touch "$GOCACHE/spoilt"; exit 1; fi
        test "$(ls "$GOCACHE")" = warm
    """
    project.write("check.sh", script)
    project.commit()
    project.queue(*([task("A")] if start == ("batch",) else []))
    model.on("*", write("a.txt", "wrong") + done(), write("a.txt", "right") + done())
    project.run(*start, "--verify", "sh check.sh")
    assert project.read("a.txt") == "right"
