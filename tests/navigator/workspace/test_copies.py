"""Work in a private copy of the user's folder."""

import os
import shutil
from pathlib import Path

import pytest

from experts.errors import CopyVanished
from navigator.store.queue.entry import Entry
from navigator.store.task import Findings, Proof, Task
from navigator.workspace import leftovers
from navigator.workspace.apply import apply
from navigator.workspace.edit_log import EditLog
from navigator.workspace.folder import to_folder
from navigator.workspace.folder.store import home_of, remove_old
from navigator.workspace.git import files
from navigator.workspace.git.files import Version
from navigator.workspace.isolation import CannotLand
from tests.navigator.workspace.project import Project, changes, finish, shell, write

LINES = "".join(f"{n}\n" for n in range(12))


def git_state(project):
    return project.git("for-each-ref"), project.git("ls-files", "--stage"), project.git("count-objects")


async def test_it_starts_from_the_folder_and_ends_as_edits_with_git_untouched(project):
    project.init({"text": LINES, "gone": "x"})
    project.put("staged", "staged")
    project.git("add", "staged")
    project.put("text", "mine\n" + LINES)
    before = git_state(project)
    async with project.run("copy") as run, run.task("A") as tree:
        tree.note_command()
        assert Project(tree.folder).status() == project.status() == ["A  staged", " M text"]
        shell(tree, "echo task >> text; rm gone")
        assert await changes(tree) == {"gone": "deleted", "text": "modified"} and project.has("gone")
        project.put("text", project.read("text").replace("5", "meanwhile"))
        await finish(tree, "A")
    assert project.read("text") == "mine\n" + LINES.replace("5", "meanwhile") + "task\n" and not project.has("gone")
    assert git_state(project) == before


@pytest.mark.parametrize("in_git", [True, False])
async def test_a_conflict_with_the_users_edit_is_marked_in_the_copy_alone(project, in_git):
    project.init({"text": "old\n"}) if in_git else project.put("text", "old\n")
    async with project.run("copy") as run, run.task("A") as tree:
        write(tree, {"text": "task\n"})
        project.put("text", "mine\n")
        assert not await tree.commit("A")
        assert await tree.catch_up() == ["text"] and "\nmine\n=======\ntask\n" in await tree.conflict_hunks("text")
    assert project.read("text") == "mine\n"


@pytest.mark.parametrize("start", [[], ["--detach"]])
async def test_work_waits_after_a_switch_to_other_commits_but_follows_to_a_new_branch(project, start):
    project.init({"text": "old\n"})
    project.git("switch", "-qc", "hotfix")
    project.git("commit", "-qm", "Other work", "--allow-empty")
    project.git("switch", "-q", *start, "-")
    async with project.run("copy") as run, run.task("A") as tree:
        write(tree, {"a": "a"})
        project.git("switch", "-q", "hotfix")
        with pytest.raises(CannotLand, match="to hotfix"):
            await finish(tree, "A")
        assert not project.has("a")
        project.git("switch", "-q", *start, "-")
        project.git("switch", "-qc", "feature")
        await finish(tree, "A")
    assert project.read("a") == "a"


async def test_on_a_detached_head_work_follows_a_new_commit_but_not_a_move_to_another(project):
    project.init({"text": "old\n"})
    project.git("switch", "-q", "--detach")
    project.git("commit", "-qm", "Second", "--allow-empty")
    async with project.run("copy") as run, run.task("A") as tree:
        write(tree, {"a": "a"})
        project.git("switch", "-q", "--detach", "HEAD^")
        with pytest.raises(CannotLand):
            await finish(tree, "A")
        project.git("switch", "-q", "--detach", "-")
        project.git("commit", "-qm", "Third", "--allow-empty")
        await finish(tree, "A")
    assert project.read("a") == "a"


async def test_what_the_user_stashes_meanwhile_stays_stashed(project):
    project.init({"text": LINES})
    project.put("text", "mine\n" + LINES)
    project.put("new", "mine\n")
    async with project.run("copy") as run, run.task("A") as tree:
        write(tree, {"text": f"mine\n{LINES}task\n"})
        project.git("stash", "-qu")
        assert not await tree.commit("A")  # it must be checked without those edits
        await finish(tree, "A")
    assert project.read("text") == LINES + "task\n" and not project.has("new")
    project.git("commit", "-qam", "The task's")
    project.git("stash", "pop")
    assert project.read("text") == f"mine\n{LINES}task\n" and project.has("new")


async def test_a_user_who_keeps_saving_another_file_does_not_keep_the_work_out(project):
    project.init({"expected.out": "old"})
    async with project.run("copy") as run, run.task("A") as tree:
        write(tree, {"a": "a"})
        landed = []
        for number in range(3):
            await tree.catch_up()
            for name in ("expected.out", "other.py", "server.log"):
                project.put(name, "x" * (number + 1))
            landed.append(await tree.commit("A"))
    assert landed == [False, False, True] and project.read("a") == "a"
    task = Task(entry=Entry(task_id="A", goal="Go."), role="rooroo-developer", work=tree._work)
    task.attempt.verdicts["proof"] = Findings(proof=Proof(finding="proved"))
    assert (task.work.saved_meanwhile, task.evidence) == (["expected.out", "other.py"], "unchecked")


@pytest.mark.parametrize("path", ["local.yaml", "library/code"])
async def test_a_file_tools_edit_to_a_lent_file_is_merged_into_it(project, path):
    project.init({".gitignore": "local.yaml\n"})
    Project(project.root / "library").init({})
    project.put(path, LINES)
    async with project.run("copy") as run, run.task("A") as tree:
        assert not (tree.folder / path).exists()
        write(tree, {path: "task\n" + LINES})
        project.put(path, LINES + "mine\n")
        assert await finish(tree, "A") == {path: "modified"}
    assert project.read(path) == f"task\n{LINES}mine\n"
    await project.undo("A")
    assert project.read(path) == LINES + "mine\n"


async def test_an_untracked_secret_is_neither_copied_nor_overwritten(project):
    project.put(".env", "KEY=mine\n")
    async with project.run("copy") as run, run.task("A") as tree:
        assert not (tree.folder / ".env").exists()
        shell(tree, "echo KEY=task > .env")
        await tree.changes([".env"])
        with pytest.raises(CannotLand, match=r"\.env"):
            await finish(tree, "A")
    assert project.read(".env") == "KEY=mine\n"


async def test_undo_brings_a_private_file_back_private(project):
    project.put("private", "mine")
    (project.root / "private").chmod(0o600)
    async with project.run("copy") as run:
        await run.do("A", command="rm private")
    await project.undo("A")
    assert (project.root / "private").stat().st_mode & 0o777 == 0o600
    assert (project.root / ".rooroo/tasks/A/edits.log").stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("isolation", ["copy", "worktree"])
async def test_a_copy_that_has_vanished_is_no_deletion_and_is_made_again(project, isolation):
    project.init({"old": "old"})
    async with project.run(isolation) as run:
        async with run.task("A") as tree:
            write(tree, {"saved": "x"})
            await tree.changes()
            write(tree, {"unsaved": "x"})
            shutil.rmtree(Path.home() / ".cache")
            tree.folder.mkdir(parents=True)
            with pytest.raises(CopyVanished):
                await tree.changes()
        assert await run.do("A") == {"saved": "added"}
    assert project.has("old") and project.state("A")[0].lost == ["unsaved"]


async def test_the_next_run_starts_from_the_same_copy_until_it_is_cleaned(project):
    project.init({"same": "same", "other": "old"})
    files = []
    for name in "AB":
        async with project.run("copy") as run, run.task(name) as tree:
            files.append((tree.folder / "same").stat().st_ctime_ns)
            assert (tree.folder / "other").read_text() == project.read("other") and not (tree.folder / "A").exists()
            write(tree, {name: "unfinished"})
        project.put("other", "newer")
    assert files[0] == files[1]
    for name in "AB":
        await project.undo(name)
    leftovers.remove_all(project.root)
    assert not home_of(project.root).exists()


@pytest.mark.parametrize("isolation", ["copy", "worktree"])
async def test_apply_merges_unfinished_work_into_the_folder_and_marks_a_conflict(project, isolation):
    project.init({"apart": LINES, "same": "old\n"})
    async with project.run(isolation) as run, run.task("A") as tree:
        write(tree, {"apart": "task\n" + LINES, "same": "task\n", "new": "new"})
    project.put("apart", LINES + "mine\n")
    project.put("same", "mine\n")
    for _ in range(2):
        assert apply(project.root, "A", project.state("A")[0])[1] == ["same"]
        assert (project.read("apart"), project.read("new")) == (f"task\n{LINES}mine\n", "new")
        assert project.read("same") == "<<<<<<< your folder\nmine\n=======\ntask\n>>>>>>> this task\n"


async def test_a_second_apply_leaves_what_the_user_made_of_the_first(project):
    project.init({"text": "old\n" + LINES})
    async with project.run("copy") as run:
        async with run.task("A") as tree:
            write(tree, {"text": "half\n" + LINES})
        apply(project.root, "A", project.state("A")[0])
        project.put("text", "finished\n" + LINES)
        async with run.task("A") as tree:
            write(tree, {"text": f"half\n{LINES}more\n"})
    assert apply(project.root, "A", project.state("A")[0])[1] == []
    assert project.read("text") == f"finished\n{LINES}more\n"


async def test_the_users_empty_folders_are_there_for_commands_and_checks(project):
    (project.root / "logs/old").mkdir(parents=True)
    (project.root / "src").mkdir()
    async with project.run("copy") as run, run.task("A") as tree:
        shell(tree, "test -d logs/old; echo x > src/new")
        assert await finish(tree, "A", "test -d logs/old; echo x > logs/left") == {"src/new": "added"}
        assert [path.name for path in (tree.folder / "logs").iterdir()] == ["old"]


async def test_an_emptied_folder_is_there_and_an_ignored_one_is_not(project):
    project.init({".gitignore": "out/\n", "src/deep/gone": "x", "src/kept": "x"})
    (project.root / "src/deep/gone").unlink()
    for name in ("out", "src/out", "src/new"):
        (project.root / name).mkdir()
    async with project.run("copy") as run, run.task("A") as tree:
        shell(tree, "test -d src/deep; test -d src/new; test ! -e out; test ! -e src/out")


async def test_no_empty_folder_is_made_through_a_link_of_the_tasks(project, tmp_path):
    (project.root / "logs/old").mkdir(parents=True)
    (elsewhere := tmp_path / "elsewhere").mkdir()
    async with project.run("copy") as run, run.task("A") as tree:
        shell(tree, f"rm -r logs; ln -s '{elsewhere}' logs")
        assert await changes(tree) == {"logs": "added"}
    assert not any(elsewhere.iterdir())


async def test_a_cache_inside_the_project_is_not_copied(project, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(project.root / "cache"))
    project.init({"old": "old"})
    async with project.run("copy") as run, run.task("A") as tree:
        assert tree.folder.is_relative_to(project.root) and not (tree.folder / "cache/rooroo/copies").exists()
    assert project.status() == []


async def test_a_check_sees_the_commit_that_the_users_git_would_make(project):
    project.init()
    project.git("config", "filter.shout.clean", "tr a-z A-Z")
    project.git("config", "filter.shout.smudge", "tr A-Z a-z")
    attributes = "*.bat text eol=crlf\n*.big filter=shout\n"
    texts = {"in/same.bat": "1\r\n", "in/edited.bat": "1\r\n2\r\n", "in/same.big": "big", "in/gone": "x", "out/a": "x"}
    project.commit({".gitattributes": attributes, **texts})
    project.git("sparse-checkout", "set", "in")
    project.git("branch", "base")
    async with project.run("copy") as run, run.task("A") as tree:
        for last in "34":
            write(tree, {"in/edited.bat": f"1\r\n{last}\r\n"} | ({"in/gone": None} if last == "3" else {}))
            async with tree.checkout() as checkout:
                seen = Project(checkout.folder)
                assert seen.git("diff", "--numstat", "base...HEAD") == "1\t1\tin/edited.bat\n0\t1\tin/gone\n"
                assert seen.git("show", "main:in/edited.bat") == f"1\n{last}\n"
                assert seen.status() == []
                seen.put("in/same.bat", "generated\r\n")
                assert seen.status() == [" M in/same.bat"]
        await finish(tree, "A")
    assert project.read("in/edited.bat") == "1\r\n4\r\n"


@pytest.mark.parametrize("mode", [files.EXECUTABLE, files.LINK])
def test_a_landing_that_was_killed_between_two_steps_of_one_file_is_taken_back(project, mode):
    log = EditLog(project.root, "A")
    log.record([("before", "run", Version(files.PLAIN, b"old")), ("after", "run", Version(mode, b"new"))])
    project.put(".rooroo/.landing", "A")
    if mode == files.EXECUTABLE:
        project.put("run", "new")
    to_folder.settle(project.root)
    assert project.read("run") == "old" and not log.file.exists()


async def test_a_task_that_goes_on_sees_what_the_user_has_fixed_since(project):
    project.init({"config": "broken"})
    async with project.run("copy") as run:
        async with run.task("A") as tree:
            write(tree, {"a": "a"})
        project.commit({"config": "fixed"})
        async with run.task("A") as tree:
            tree.note_command()
            assert (tree.folder / "config").read_text() == "fixed" and Project(tree.folder).status() == ["?? a"]


async def test_work_waits_for_a_merge_that_the_user_has_begun_since(project):
    project.init({"text": "old\n"})
    async with project.run("copy") as run:
        async with run.task("A") as tree:
            write(tree, {"a": "a"})
            project.put(".git/MERGE_HEAD", project.git("rev-parse", "HEAD"))
            with pytest.raises(CannotLand, match="merge"):
                await finish(tree, "A")
        await run.do("B", {"text": "resolved\n"})
        project.git("commit", "-qam", "Merge")
        await run.do("A")
    assert project.read("text") == "resolved\n" and project.has("a")


async def test_an_old_store_stays_for_as_long_as_unlanded_work_is_based_on_it(project):
    project.put("text", LINES)
    async with project.run("copy") as run, run.task("A") as tree:
        write(tree, {"text": LINES.replace("5", "task")})
    os.utime(home_of(project.root) / "git/HEAD", (0, 0))
    project.put("text", LINES.replace("3", "mine"))
    async with project.run("copy") as run:
        await run.do("A")
    assert project.read("text") == LINES.replace("5", "task").replace("3", "mine")
    remove_old()
    assert not home_of(project.root).exists()
