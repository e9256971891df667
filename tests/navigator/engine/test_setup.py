import asyncio
import subprocess

import pytest

from experts.errors import UserError
from experts.permissions.access import CommandPolicy
from experts.sandbox.shell import Shell, own_access
from experts.sandbox.view import record_origin
from navigator.engine.setup import Setup

pytestmark = pytest.mark.slow


class Site:
    """A checkout with installed dependencies, and one worktree."""

    def __init__(self, folder, commands):
        self.root, self.tree, self.events = folder / "project", folder / "cache/slot/tree", []
        self.shell = Shell(CommandPolicy(commands=commands))
        self.root.mkdir()
        script = """git init -q; echo deps > .gitignore; echo one > requirements.txt; mkdir deps; touch deps/users
            git add -A; git -c user.name=t -c user.email=t@t commit -qm Start; git clone -qs . "$0" """
        subprocess.run(["sh", "-ec", script, self.tree], cwd=self.root, check=True)
        record_origin(self.tree, self.root, self.root)

    def first(self, command):
        self.setup = Setup(self.shell, command, self.root, self.events.append)
        asyncio.run(self.setup.first(self.tree))

    def refresh(self, task_id, requirements):
        (self.tree / "requirements.txt").write_text(requirements)
        access = own_access(self.tree, self.root).model_copy(update={"task_id": task_id})
        return asyncio.run(self.setup.refresh(access))

    def check(self, command):
        return asyncio.run(self.shell.run(command, own_access(self.tree, self.root), approved=True)).output.split()


@pytest.fixture(params=["auto", "allow"])
def site(tmp_path, monkeypatch, request):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    return Site(tmp_path, request.param)


def test_setup_runs_again_only_when_a_manifest_changes(site):
    site.first("cat requirements.txt >> deps/installed")
    assert site.refresh("A", "one\n") is None and len(site.events) == 2
    assert site.refresh("A", "two\n") is None and site.refresh("A", "two\n") is None
    assert site.check("cat deps/installed") == ["one", "two"]
    assert not (site.root / "deps/installed").exists()


def test_one_tasks_dependencies_do_not_reach_the_next(site):
    site.first("cat requirements.txt >> deps/installed")
    site.refresh("A", "two\n")
    site.refresh("B", "one\n")
    assert site.check("cat deps/installed") == ["one"]


def test_a_failed_run_is_returned_and_tried_again(site):
    site.first("grep one requirements.txt")
    assert [site.refresh("A", "two\n").exit_code for _ in range(2)] == [1, 1]
    assert site.refresh("A", "one\n") is None


def test_only_the_users_own_manifests_get_the_network(site, monkeypatch):
    site.first("true")
    asked, run = [], site.shell.run
    monkeypatch.setattr(site.shell, "run", lambda *given, **more: asked.append(more["network"]) or run(*given, **more))
    site.refresh("A", "two\n")
    (site.root / "requirements.txt").write_text("three\n")
    site.refresh("B", "three\n")
    assert asked == [False, True]


def test_a_setup_that_expects_a_bare_worktree_gets_one(site):
    site.first("mkdir deps && touch deps/own")
    assert site.check("ls deps") == ["own"]
    with pytest.raises(UserError, match="exited with 3"):
        site.first("exit 3")


def test_a_dependency_that_a_task_added_and_dropped_is_gone(site):
    site.first("cat requirements.txt >> deps/installed")
    site.refresh("A", "two\n")
    site.refresh("A", "one\n")
    assert site.check("cat deps/installed") == ["one"]


def test_a_setup_that_builds_the_project_runs_again_when_the_code_changes(site):
    (site.tree / "code").write_text("old")
    site.first("test -d dist || { mkdir dist; cp cod? dist; }")
    assert asyncio.run(site.setup.refresh(own_access(site.tree, site.root))) is None
    assert len(site.events) == 2
    (site.tree / "code").write_text("new")
    assert site.refresh("A", "one\n") is None
    assert site.check("cat dist/code") == ["new"]


def test_a_setup_that_generates_code_runs_again_when_its_source_changes(site):
    (site.tree / "calc.ts").write_text("before")
    site.first("test -d site || { mkdir site; cp calc.ts site/calc.js; }")
    (site.tree / "other.ts").write_text("other work")
    assert asyncio.run(site.setup.refresh(own_access(site.tree, site.root))) is None
    assert len(site.events) == 2
    (site.tree / "calc.ts").write_text("after")
    assert asyncio.run(site.setup.refresh(own_access(site.tree, site.root))) is None
    assert site.check("cat site/calc.js") == ["after"]
