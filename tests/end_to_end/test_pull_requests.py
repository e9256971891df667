"""`pr` and --pr, with the real gh, a loopback GitHub and a bare repository as the remote."""

import json
import re
import shutil
import signal

import pytest
from markdown_it import MarkdownIt

from navigator.delivery import gh
from navigator.delivery.pull_requests import PullRequests
from tests.harness.github import REPOSITORY, FakeGitHub
from tests.harness.model import call, done, plan, question, write
from tests.harness.project import KEY, task

pytestmark = [pytest.mark.slow, pytest.mark.skipif(not shutil.which("gh"), reason="needs gh on PATH")]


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

    github.end(first, "MERGED")
    model.on("*", write("more.txt") + done())
    ended = project.run("revise", "B", "Add more.", "--pr", "--json")
    assert [one["url"] for one in ended.json["pull_requests"]] == [second["url"]] and "more.txt" in second["body"]
    github.end(second, "CLOSED")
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
    assert not pull["isDraft"] and "Metres" not in pull["body"] and len(github.pulls) == 1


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


def hook(project, script):
    project.write(".git/hooks/pre-push", f"#!/bin/sh\n{script}\n")
    (project.root / ".git/hooks/pre-push").chmod(0o755)


@pytest.mark.skipif(not shutil.which("bwrap"), reason="needs bubblewrap")
def test_pre_push_can_refuse_but_has_no_keys_and_is_confined(project, model):
    hook(project, 'read ref rest; touch "$HOME/outside"; echo "Not $ref to $1 [$OPENAI_API_KEY$GH_TOKEN]"; exit 1')
    project.queue(task("A"))
    model.on("*", own_file)
    assert "Not refs/heads/rooroo/A to origin []" in project.run("batch", "--pr", code=2).err
    assert pushed(project) == ["main"] and not (project.home / "outside").exists()
    hook(project, "true")
    (project.root / ".git/hooks").rename(project.home / "hooks")
    project.git("config", "core.hooksPath", "~/hooks")  # the sandbox hides the rest of the home folder
    assert "/pull/1" in project.run("pr").out


@pytest.mark.skipif(not (shutil.which("git-lfs") and shutil.which("bwrap")), reason="needs git-lfs and bubblewrap")
@pytest.mark.parametrize("script", [None, 'git lfs pre-push "$@" && true'], ids=["its own hook", "the user's hook"])
def test_lfs_objects_are_pushed(project, model, script):
    project.git("lfs", "install", "--local")
    project.git("lfs", "track", "*.txt")
    project.commit("Use LFS")
    project.git("remote", "set-url", "--push", "origin", (project.base / "remote.git").as_uri())
    project.git("push", "--quiet", "--no-verify", "origin", "main")
    if script:
        hook(project, script)
    project.queue(task("A"))
    model.on("*", own_file)
    project.run("batch", "--pr")
    assert [path.read_text() for path in (project.base / "remote.git/lfs/objects").glob("*/*/*")] == ["A"]


def elsewhere(project, *arguments):
    """git in a reviewer's clone."""
    if not (project.base / "reviewer").exists():
        project.git("clone", "--quiet", "../remote.git", "../reviewer")
    project.git("-C", "../reviewer", "fetch", "--quiet")
    return project.git("-C", "../reviewer", *arguments)


def add_suggestion(project, branch):
    elsewhere(project, "switch", "--quiet", "--detach", f"origin/{branch}")
    project.write("../reviewer/suggested", elsewhere(project, "rev-parse", "HEAD"))
    elsewhere(project, "add", "suggested")
    elsewhere(project, "commit", "--quiet", "--message", "Apply a suggestion")
    elsewhere(project, "push", "--quiet", "origin", f"HEAD:{branch}")


def squash(project, github, pull, delete=False):
    github.end(pull, "MERGED")
    elsewhere(project, "switch", "--quiet", "main")
    elsewhere(project, "merge", "--quiet", "--squash", pull["headRefOid"])
    elsewhere(project, "commit", "--quiet", "--message", pull["title"])
    elsewhere(project, "push", "--quiet", "origin", "main", *[f":{pull['headRefName']}"] * delete)


def shown_in(project, pull):
    return remote(project, "diff", "--name-only", f"{pull['baseRefName']}...{pull['headRefName']}").split()


def night(project, name, *flags, code=0):
    project.queue(task(name, verify="true"))
    return project.run("batch", "--branch", "night", *flags, code=code)


def test_a_reviewers_commits_and_edits_stay_and_what_they_reject_is_not_opened_again(project, model, github):
    model.on("*", own_file)
    night(project, "A", "--pr")
    (pull,) = github.pulls
    add_suggestion(project, "night")
    pull.update(isDraft=True, body="Migrate first.\r\n" + pull["body"].replace("\n", "\r\n"))
    project.run("pr")
    night(project, "B", "--pr")
    assert pull["isDraft"] and pull["body"].startswith("Migrate first.") and pull["body"].count("file of A") == 1
    assert remote(project, "log", "-2", "--format=%s", "night") == "Work on B\nApply a suggestion\n"

    pull.update(isDraft=False, body=pull["body"].replace("Wrote the file of A", "My own words"))
    night(project, "C")
    add_suggestion(project, "night")
    project.run("pr")
    assert "My own words" in pull["body"] and "file of C" in pull["body"] and pull["isDraft"], "it ends in a merge"

    add_suggestion(project, "night")
    github.end(pull, "CLOSED")
    pull["body"] = "No."
    assert "Nothing to push" in project.run("pr").out
    assert "rooroo undo C" in night(project, "D", "--pr", code=2).err and len(github.pulls) == 1


@pytest.mark.parametrize("delete", [True, False], ids=["deleted", "kept"])
def test_the_night_after_a_squash_starts_from_it_without_a_pull(project, model, github, delete):
    model.on("*", own_file)
    night(project, "A", "--pr")
    add_suggestion(project, "night")
    squash(project, github, github.pulls[0], delete)
    night(project, "B", "--pr")
    assert shown_in(project, github.pulls[1]) == ["B.txt"] and not github.pulls[1]["isDraft"]
    assert "file of A" not in github.pulls[1]["body"]


def test_work_on_top_of_a_squashed_branch_does_not_show_it_again(project, model, github):
    project.queue(task("A"), task("B", "A"))
    model.on("*", own_file)
    project.run("batch", "--branch", "rooroo/{id}")
    project.run("pr", "A")
    squash(project, github, github.pulls[0], delete=True)
    project.run("pr")
    assert github.pulls[1]["baseRefName"] == "main" and shown_in(project, github.pulls[1]) == ["B.txt"]


def test_the_users_unpushed_commits_hold_the_push_until_they_push_them(project, model):
    project.commit("Private")
    model.on("*", own_file)
    said = night(project, "A", "--pr", code=2).err
    assert said.count("not pushed") == 2 and "`git push origin main`" in said and pushed(project) == ["main"]
    project.git("push", "--quiet", "origin", "main")
    assert "/pull/1" in project.run("pr").out


def test_a_fork_opens_its_pull_request_in_the_repository_that_gh_is_set_to(project, model, github):
    project.git("remote", "add", "upstream", f"{REPOSITORY}.git")
    project.git("config", f"url.{project.base / 'remote.git'}.insteadOf", f"{REPOSITORY}.git")
    project.git("remote", "set-url", "origin", "http://github.localhost/me/project.git")
    project.git("config", "remote.upstream.gh-resolved", "base")
    for number in range(120):
        github.add_pull(f"stranger{number}:night", headRefOid="0" * 40)
    model.on("*", own_file)
    night(project, "A", "--pr")
    pull = github.pulls.pop()
    assert pull["headRepositoryOwner"]["login"] == "me" and github.owners == {"owner"}
    github.pulls.insert(0, pull | {"state": "CLOSED"})  # on the second page
    assert "Nothing to push" in project.run("pr").out


def test_an_issue_is_closed_by_a_commit_if_the_base_is_not_the_default_branch(project, model, github):
    project.git("switch", "--quiet", "--create", "develop")
    project.git("push", "--quiet", "origin", "develop")
    model.on("*", own_file)
    project.run("batch", "-", "--pr", stdin=json.dumps([{"number": 7, "title": "Add it"}]))
    project.run("pr")
    assert remote(project, "log", "--format=%B", "rooroo/issue-7").count("Closes #7") == 1


def wait_briefly():
    gh.FIRST_WAIT = 0.001


def test_a_rate_limit_is_waited_out(project, model, github):
    model.on("*", own_file)
    night(project, "A")
    github.too_quick, github.rate_limited = 2, 1
    assert project.run("pr", first=wait_briefly).err.count("Waiting") == 3 and len(github.pulls) == 1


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


def test_the_summary_keeps_its_tasks_when_no_push_can_start(project, model):
    def remove_the_remote(heard):
        project.git("remote", "remove", "origin")
        return own_file(heard)

    project.queue(task("A"))
    model.on("*", remove_the_remote)
    assert project.run("batch", "--pr", "--json", code=2).statuses == {"A": "done"}
