"""A run is killed just before a git command, rename or removal, and the next run carries on.

Every 11th such instant is tried; set KILL_STRIDE=1 to try them all.
"""

import asyncio
import itertools
import os
import shutil
import signal
import sys

import pytest

from navigator.workspace import leftovers
from tests.navigator.workspace.project import Project, finish, shell, write

STRIDE = int(os.environ.get("KILL_STRIDE", "11"))
EVENTS = {"subprocess.Popen", "os.rename", "os.remove", "os.symlink"}
pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")]


def killed(story, when):
    """Run `story` in a child that is killed at the first event that `when` accepts. False if it ran to its end."""
    if (child := os.fork()) == 0:
        try:
            sys.addaudithook(lambda e, a: e in EVENTS and when(e, a) and os.kill(os.getpid(), signal.SIGKILL))
            asyncio.run(story())
            os._exit(0)
        finally:
            os._exit(1)
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    assert status in (0, -signal.SIGKILL)
    return status != 0


def each_kill(template, story, stride):
    for instant in itertools.count(stride // 2, stride):
        project = Project(shutil.copytree(template.root, template.root.with_name(f"kill {instant}"), symlinks=True))
        seen = itertools.count()
        if not killed(lambda: story(project), lambda *_: next(seen) == instant):  # noqa: B023
            assert instant > stride // 2
            return
        yield project


@pytest.mark.parametrize("isolation", ["worktree", "copy", "inplace"])
def test_no_edit_is_lost_and_none_lands_twice(project, isolation):
    async def story(project):
        async with project.run(isolation) as run, run.task("A") as tree:
            if project.state("A")[0].landed:
                return
            if not project.has(".rooroo/wrote"):  # stands for the transcript: what it records is never done again
                write(tree, {"new/a": "a", "old": "new"})
                project.put(".rooroo/wrote", "")
            if not project.has(".rooroo/ran"):
                shell(tree, "rm -f gone")
                project.put(".rooroo/ran", "")
            if isolation == "worktree":  # moves the tip
                await run.do("B", {"b": "b"})
            await finish(tree, "A", "touch litter")

    async def resume(project):
        async with project.run(isolation) as run:
            await run.do("C", command="echo c > c")
        await story(project)
        patch = await project.diff("A")
        assert [line.split(b" b/")[1] for line in patch.splitlines() if line.startswith(b"diff")] == [
            b"gone",
            b"new/a",
            b"old",
        ]

    project.init({"old": "old", "gone": "x"})
    project.put("mine", "mine")
    project.git("add", "mine")
    for copy in each_kill(project, story, STRIDE):
        asyncio.run(resume(copy))
        assert (copy.read("new/a"), copy.read("old"), copy.has("gone")) == ("a", "new", False)
        if isolation == "worktree":
            assert sorted(copy.landed()) == ["A", "B", "C"] and copy.status() == ["A  mine"]
            assert not copy.has(".git/worktrees") and not os.path.lexists(copy.root / ".git/index.lock")


@pytest.mark.parametrize("isolation", ["worktree", "copy", "inplace"])
def test_an_undo_that_was_cut_short_happens_once(project, isolation):
    async def work():
        async with project.run(isolation) as run:
            await run.do("A", {"a": "a", "old": "new", "other": "new"})

    project.init({"old": "old", "other": "old"})
    asyncio.run(work())
    for copy in each_kill(project, lambda copy: copy.undo("A"), STRIDE if isolation == "worktree" else 1):
        asyncio.run(copy.undo("A"))
        assert (copy.read("old"), copy.read("other"), copy.has("a")) == ("old", "old", False)
        assert copy.git("log", "--format=%s").count("Revert") == (isolation == "worktree")


def test_the_locks_of_a_git_that_died_with_us_are_cleared(project):
    async def story():
        async with project.run() as run:
            await run.do("A", {"a": "a"})

    project.init({})
    assert killed(story, lambda event, details: event == "subprocess.Popen" and "update-ref" in details[1])
    project.put(".git/refs/heads/main.lock", project.state("A")[0].commit + "\n")
    project.put(".git/HEAD.lock", "")
    asyncio.run(story())
    assert project.landed() == ["A"] and project.status() == [] and not project.has(".git/HEAD.lock")


def test_a_commit_that_the_user_has_since_rebased_is_known_by_its_trailer(project):
    async def story():
        async with project.run() as run:
            await run.do("A", {"a": "a"})

    def landed(event, details):
        return event == "os.remove" and str(details[0]).endswith("index.lock") and project.has("a")

    project.init({})
    assert killed(story, landed) and not project.state("A")[0].landed
    leftovers.remove_all(project.root)
    project.git("commit", "-q", "--amend", "-m", "Reworded\n\n" + project.git("log", "-1", "--format=%b"))
    asyncio.run(story())
    assert project.landed() == ["A"] and project.state("A")[0].commit == project.git("rev-parse", "HEAD").strip()


def test_work_on_a_snapshot_or_in_part_survives_without_the_other_task(project):
    async def story(project):
        async with project.run() as run, run.task("A") as ahead, run.task("B") as tree:
            write(ahead, {"a": "a", "both": "same"})
            await tree.catch_up(await ahead.snapshot())
            async with tree.checkout([]) as part:
                (part.folder / "litter").touch()
            await tree.catch_up()

    async def edit():
        async with project.run() as run, run.task("B") as tree:
            write(tree, {"b": "b", "both": "same"})

    async def resume(project):
        async with project.run() as run:
            return await run.do("B")

    project.init({})
    asyncio.run(edit())
    for copy in each_kill(project, story, STRIDE * 2 - 1):
        assert asyncio.run(resume(copy)) == {"b": "added", "both": "added"} and copy.state("B")[0].lost is None


def test_diff_after_a_crash_does_not_finish_the_landing(project):
    async def story():
        async with project.run() as run:
            await run.do("A", {"a": "a"})

    def everything():
        return {path: path.lstat().st_mtime_ns for path in project.root.parent.rglob("*")}

    project.init({})
    assert killed(story, lambda event, details: event == "subprocess.Popen" and "update-ref" in details[1])
    before = everything()
    assert b"+a" in asyncio.run(project.diff("A")) and everything() == before
