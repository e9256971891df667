"""`pr` and --pr, with the real gh, a loopback GitHub and a bare repository as the remote."""

import json
import re
import shutil
import signal

import pytest
from markdown_it import MarkdownIt

from navigator.delivery.pull_requests import PullRequests
from tests.harness.github import REPOSITORY, FakeGitHub
from tests.harness.model import call, done, plan, question, write
from tests.harness.project import KEY, task

pytestmark = pytest.mark.skipif(not shutil.which("gh"), reason="needs gh on PATH")


@pytest.fixture(autouse=True)
def github(project):
    project.commit()
    project.git("clone", "--quiet", "--bare", ".", "../remote.git")
    project.git("remote", "add", "origin", f"{REPOSITORY}.git")
    project.git("config", "remote.origin.pushurl", project.base / "remote.git")
    with FakeGitHub(lambda branch: remote(project, "rev-parse", branch).strip()) as server:
        project.env |= server.env | {"NO_PROXY": "127.0.0.1"}
        yield server


def remote(project, *arguments):
    return project.git("--git-dir", "../remote.git", *arguments)


def pushed(project):
    return remote(project, "branch", "--format=%(refname:short)").split()


def own_file(heard):
    return write(f"{heard.task}.txt", heard.task) + done(message=f"Wrote the file of {heard.task}.")


def test_a_stack_is_opened_updated_and_left_alone_once_merged(project, model, github):
    project.queue(task("A", verify="test -e A.txt"), task("B", "A"), task("other"), path="../q.jsonl")
    model.on("*", own_file)
    assert "rooroo pr" in project.run("batch", "../q.jsonl", "--branch", "rooroo/{id}").out
    assert pushed(project) == ["main"]
    assert project.run("pr", "B").out == f"rooroo/A: {REPOSITORY}/pull/1\nrooroo/B: {REPOSITORY}/pull/2\n"
    first, second = github.pulls
    assert [(pull["baseRefName"], pull["isDraft"]) for pull in github.pulls] == [("main", False), ("rooroo/A", True)]
    assert first["title"] == "Work on A." and pushed(project) == ["main", "rooroo/A", "rooroo/B"]
    for fact in ("Wrote the file of A.", "`A.txt`", "`test -e A.txt` passed", "tokens"):
        assert fact in first["body"] and (fact in second["body"]) == (fact == "tokens")

    project.run("undo", "A")
    project.run("pr", "A")
    assert "Undone" in first["body"] and first["isDraft"]

    github.has_classic_projects = False
    first.update(state="MERGED")
    model.on("*", write("more.txt") + done())
    ended = project.run("revise", "B", "Add more.", "--pr", "--json")
    assert [one["url"] for one in ended.json["pull_requests"]] == [second["url"]] and "more.txt" in second["body"]
    second.update(state="CLOSED")
    assert project.run("pr").out == f"rooroo/other: {REPOSITORY}/pull/3\n"


def test_only_the_tasks_own_issue_is_closed_and_nobody_is_mentioned(project, model, github):
    noise = "cc @team, fixes #9 and `closes #10` <img src=x> [a](http://b.invalid) GH-11"
    issues = [
        {"number": 7, "title": f"--web $(touch x) {noise}", "body": f"```\n{noise}"},
        {"number": 8, "title": "Here", "url": f"{REPOSITORY}/issues/8"},
        {"number": 9, "title": "There", "url": "http://github.localhost/other/project/issues/9"},
    ]
    model.on("*", lambda heard: write(f"{heard.task}.txt") + done(message=f"{noise} {KEY}\n\nResolves: #12"))
    project.run("batch", "-", "--pr", stdin=json.dumps(issues))
    closing = [
        re.findall(r"(?i)(?:close|fixe|resolve)s:? (\S*\d)", pull["title"] + pull["body"]) for pull in github.pulls
    ]
    assert closing == [["#7"], ["#8"], [issues[2]["url"]]]
    body = github.pulls[0]["body"]
    inline = [child for token in MarkdownIt().parse(body) for child in token.children or ()]
    prose = " ".join(child.content for child in inline if child.type != "code_inline").replace("Closes #7", "")
    assert "@team" in body and KEY not in body and not re.search(r"[@#<]|GH-|http", prose)


def test_a_plan_is_a_draft_until_its_check_has_passed(project, model, github):
    steps = [
        {"id": "one", "expert": "rooroo-developer", "goal": "First half"},
        {"id": "two", "expert": "rooroo-developer", "goal": "Second half", "dependencies": ["one"]},
    ]
    model.on("rooroo-planner", call("submit_plan", summary="Halves.", tasks=steps, assumptions=["It is metric"]))
    model.on(
        "rooroo-developer",
        lambda heard: question("Which unit?") if project.git("branch", "--list", "x") else own_file(heard),
    )
    flags = ("--branch", "x", "--pr", "--yes", "--verify", "true")
    project.run("run", "Do both.", "--plan", *flags, code=3)
    (pull,) = github.pulls
    assert pull["isDraft"] and "Assumed: It is metric" in pull["body"]
    model.reset()
    model.on("*", own_file)
    project.run("answer", "last", "Metres")
    project.run("resume", *flags)
    assert not pull["isDraft"] and "Which unit? **Answer:** Metres" in pull["body"] and len(github.pulls) == 1


def test_a_plan_that_is_cut_short_with_a_red_check_is_a_draft(project, model, github):
    steps = [
        {"id": "one", "expert": "rooroo-developer", "goal": "Add it", "verify": "true"},
        {"id": "two", "expert": "rooroo-developer", "goal": "Remove it", "dependencies": ["one"]},
    ]
    model.on("rooroo-planner", plan(*steps))
    model.on(
        "*", lambda heard: question("Sure?") if project.git("branch", "--list", "rooroo/*") else write("a") + done()
    )
    flags = ("--branch", "rooroo/{id}", "--yes", "--verify", "test ! -e a")
    ended = project.run("run", "Do both.", "--plan", "--json", *flags, code=3)
    project.run("cancel", next(task_id for task_id, status in ended.statuses.items() if status == "waiting"))
    assert "cut short" in project.run("resume", *flags, code=1).err
    project.run("pr")
    (pull,) = github.pulls
    assert pull["isDraft"] and "not passed:** `test ! -e a`" in pull["body"]


def test_unverified_work_and_an_unchecked_merge_from_other_branches_make_a_draft(project, model, github):
    project.queue(task("A"), task("B", verify="true"), task("C", "A", "B", verify="true"))
    model.on("D", question("Which?"))
    model.on("*", own_file)
    project.run("batch", "--pr")
    joined = github.pulls[-1]
    assert joined["baseRefName"] == "rooroo/B" and joined["isDraft"] and "work from `rooroo/A`." in joined["body"]

    project.queue(task("N", verify="true"), task("D", "N", "B"))
    project.run("batch", "--branch", "night", code=3)
    project.run("pr", "N")
    assert github.pulls[-1]["isDraft"] and "last commit is a merge" in github.pulls[-1]["body"]


def test_somebody_elses_commit_is_never_overwritten_and_main_is_never_pushed(project, model, github):
    theirs = remote(project, "commit-tree", "-p", "main", "-m", "Theirs", "main^{tree}").strip()
    remote(project, "branch", "rooroo/A", theirs)
    project.queue(task("A"), task("B"))
    model.on("*", own_file)
    ended = project.run("batch", "--pr", code=2)
    assert "rejected" in ended.err and [pull["headRefName"] for pull in github.pulls] == ["rooroo/B"]
    project.queue(task("C"))
    assert "bypass the review" in project.run("batch", "--pr", "--branch", "main", code=2).err
    assert remote(project, "rev-parse", "rooroo/A", "main").split() == [theirs, project.git("rev-parse", "main^")[:-1]]


def test_without_gh_the_branch_is_pushed_and_the_description_printed(project, model):
    (programs := project.base / "bin").mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    project.queue(task("A"))
    model.on("*", own_file)
    assert "--branch" in project.run("pr", code=2).err
    project.run("batch", "--branch", "night")
    project.env["PATH"] = str(programs)
    ended = project.run("pr")
    assert "Wrote the file of A." in ended.out and "gh is not installed" in ended.err and "night" in pushed(project)
    project.git("remote", "remove", "origin")
    assert "git remote add" in project.run("run", "More.", "--pr", code=2).err and len(model.requests) == 1


def test_pre_push_runs_unless_the_tasks_work_is_in_the_checkout(project, model):
    project.write(".git/hooks/pre-push", "#!/bin/sh\necho Not today >&2; exit 1\n")
    (project.root / ".git/hooks/pre-push").chmod(0o755)
    project.queue(task("A"))
    model.on("*", own_file)
    assert "Not today" in project.run("batch", "--pr", code=2).err and pushed(project) == ["main"]
    project.git("switch", "--quiet", "rooroo/A")
    assert "/pull/1" in project.run("pr").out


def interrupt_the_push():
    PullRequests._push = lambda *_: signal.raise_signal(signal.SIGINT)


def test_an_interrupted_push_still_reports_the_work(project, model):
    model.on("*", own_file)
    project.queue(task("A"))
    ended = project.run("batch", "--pr", first=interrupt_the_push, code=130)
    assert "rooroo pr" in ended.out and "before any work" not in ended.err


def test_a_long_description_is_cut_between_its_parts(project, model, github):
    project.queue(*(task(name) for name in "ABCD"))
    model.on("*", lambda heard: write(heard.task) + done(message="\n\n".join(["語 " * 900] * 6)))
    project.run("batch", "--pr", "--branch", "night")
    (pull,) = github.pulls
    assert len(pull["body"].encode()) < 65_536 and "left out" in pull["body"] and pull["title"].endswith("3 more)")
