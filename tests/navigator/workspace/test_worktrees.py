"""Work in pooled worktrees, and its landing."""

import asyncio
import shutil

import pytest

from experts.errors import Mistake, UserError
from experts.folders import user_folder
from navigator.workspace import leftovers
from navigator.workspace.git import landing
from navigator.workspace.git.repo import Repo
from navigator.workspace.isolation import CannotLand
from tests.navigator.workspace.project import Project, changes, check, finish, put, shell, write

LINES = "".join(f"{n}\n" for n in range(12))


async def test_parallel_tasks_land_once_spare_the_user_and_leave_nothing(project):
    project.init({"staged": "old", "edited": "old", "gone/file": "x"})
    project.put("staged", "staged")
    project.git("add", "staged")
    project.put("edited", "edited")
    project.put("untracked", "mine")
    before, turn = project.status(), asyncio.Lock()

    async def job(run, name):
        async with run.task(name) as tree:
            write(tree, {f"new/{name}": name} | ({"gone/file": None} if name == "A" else {}))
            async with turn:
                await finish(tree, name)

    async with project.run() as run:
        await asyncio.gather(*(job(run, name) for name in "ABC"))
        assert await run.do("nothing") == {}
    assert sorted(project.landed()) == list("ABC") and project.state("nothing")[0].landed
    assert project.status() == before and project.read("new/B") == "B" and not project.has("gone")
    assert await Repo.find(project.root).uncommitted() == ["edited", "staged", "untracked"]
    assert len(project.git("worktree", "list").splitlines()) == len(project.git("for-each-ref").splitlines()) == 1
    assert not any((user_folder("cache") / "worktrees").iterdir())


@pytest.mark.parametrize("left", ["echo x > d/f", "rm -r d", "touch ignored", "chmod +x d/f", "mv d e; ln -s e d"])
async def test_the_next_task_gets_a_clean_worktree(project, left):
    project.init({"d/f": "f", ".gitignore": "ignored\n"})
    (project.root / ".git/hooks").mkdir()
    (project.root / ".git/hooks/post-commit").write_text(f"#!/bin/sh\n{left}\n")
    (project.root / ".git/hooks/post-commit").chmod(0o755)
    async with project.run() as run:
        await run.do("A", {"a": "a"})
        async with run.task("B") as tree:
            shell(tree, 'test -z "$(git status --porcelain --ignored)" && test ! -L d && test "$(cat d/f a)" = fa')


async def test_a_conflict_is_marked_until_mended_even_across_runs(project):
    project.init({"same": LINES, "apart": LINES, "dropped": "x\n"})
    async with project.run() as run, run.task("A") as tree:
        write(tree, {"same": LINES.replace("5", "task"), "apart": "top\n" + LINES, "dropped": "kept\n"})
        (project.root / "dropped").unlink()
        project.commit({"same": LINES.replace("5", "user"), "apart": LINES + "end\n"})
        assert await tree.catch_up() == ["dropped", "same"]
        assert "user\n=======\ntask" in (tree.folder / "same").read_text()
    async with project.run() as run, run.task("A") as tree:
        write(tree, {"dropped": None})
        assert await tree.catch_up() == ["same"]
        write(tree, {"same": "both\n"})
        await finish(tree, "A")
    assert project.read("apart") == f"top\n{LINES}end\n" and project.read("same") == "both\n"


async def test_a_conflict_that_is_not_text_keeps_both_sides(project):
    project.init({"image": b"\0base"})
    async with project.run() as run, run.task("A") as tree:
        write(tree, {"image": b"\0task", "x/y": "task", "z": "task"})
        project.commit({"image": b"\0user", "x": "user", "z/y": "user"})
        assert await tree.catch_up() == ["image.conflict", "x.conflict", "z.conflict"]
        found = [(tree.folder / path).read_bytes() for path in ("image", "image.task", "x.tip", "x/y", "z/y", "z.task")]
        assert found == [b"\0user", b"\0task", b"user", b"task", b"user", b"task"]


async def test_a_tip_that_moves_after_the_checks_means_checking_again(project):
    project.init({})
    async with project.run() as run, run.task("A") as tree:
        write(tree, {"a": "a"})
        await tree.catch_up()
        await tree.changes()
        project.commit({"b": "b"})
        assert not await tree.commit("A") and not project.has("a")
        assert await finish(tree, "A", "test -e b") == {"a": "added"}


@pytest.mark.parametrize(
    ("block", "clear", "named"),
    [
        ("echo mine > old", "git checkout -q old", "old"),
        ("echo mine > old; git add old; printf old > old", "git reset -q", "old"),
        ("rm old", "git checkout -q old", "old"),
        ("echo mine > new", "rm new", "new"),
        ("echo mine > new.log", "rm new.log", "new.log"),
        ("echo mine > deep", "rm deep", "deep"),
        ("mkdir new; echo mine > new/x.log", "rm new/x.log", "new/x.log"),
        ("git checkout -qb other", "git checkout -q main", "switched from main to other"),
        ("mkdir .git/rebase-merge", "rmdir .git/rebase-merge", "rebase"),
        ("touch .git/index.lock", "rm .git/index.lock", "index.lock"),
        ("touch .git/refs/heads/main.lock", "rm .git/refs/heads/main.lock", "main.lock"),
    ],
)
async def test_a_task_waits_while_the_user_is_in_the_way(project, monkeypatch, block, clear, named):
    monkeypatch.setattr(landing, "INDEX_PATIENCE", 0)
    project.init({"old": "old", ".gitignore": "*.log\n"})
    project.folder = project.root
    async with project.run() as run:
        async with run.task("A") as tree:
            write(tree, {"old": "task", "new": "task", "new.log": "task", "deep/er": "task"})
            check(project, block)
            before = project.git("status", "--porcelain", "--ignored") + project.git("diff")
            with pytest.raises(CannotLand, match=named):
                await finish(tree, "A")
        assert project.git("status", "--porcelain", "--ignored") + project.git("diff") == before
        check(project, clear)
        await run.do("A")
    assert project.landed() == ["A"] and project.read("new.log") == "task" and project.status() == []


async def test_an_unborn_branch_gets_a_root_commit(project):
    project.init()
    async with project.run() as run, run.task("B") as late:
        write(late, {"b": "b"})
        await run.do("A", {"a": "a"})
        await finish(late, "B")
    assert project.git("log", "--format=%an %s").splitlines() == ["rooroo Do B", "rooroo Do A"]
    await project.undo("A")
    assert project.git("ls-files").split() == ["b"] and project.status() == []


async def test_parked_work_resumes_in_a_shallow_detached_clone_that_lacks_its_base(project, tmp_path):
    project.init({"text": LINES})
    async with project.run() as run, run.task("A") as tree:
        write(tree, {"text": "top\n" + LINES, "binary": b"\0\xff"})
    assert b"+top" in await project.diff("A")
    project.commit({"later": "x"})
    project.git("clone", "-q", "--depth=1", project.root.as_uri(), str(tmp_path / "clone"))
    clone = Project(tmp_path / "clone")
    clone.git("checkout", "-q", "--detach")
    shutil.copytree(project.root / ".rooroo", clone.root / ".rooroo")
    assert Repo.find(clone.root).head().ref == "HEAD"
    async with clone.run() as run:
        assert await run.do("A") == {"binary": "added", "text": "modified"}
    assert clone.landed() == ["A"] and (clone.root / "binary").read_bytes() == b"\0\xff"


async def test_a_workspace_below_the_git_root_lands_only_its_own_paths(project):
    project.init({"app/old": "old", "outside": "old", "app/memory-bank/progress.md": "old"})
    app = Project(project.root / "app")
    app.put(".rooroo/.gitignore", "*\n")
    async with app.run() as run, run.task("A") as tree:
        shell(tree, "echo new | tee old ../outside ../extra memory-bank/progress.md >/dev/null")
    async with app.run() as run:
        assert await run.do("A") == {"old": "modified"}
    assert project.git("show", "--name-only", "--format=").split() == ["app/old"]
    await app.undo("A")
    assert app.read("old") == "old"


async def test_an_enclosing_repository_that_ignores_the_workspace_does_not_count(project):
    project.init({".gitignore": "scratch/\n"})
    assert Repo.find(Project(project.root / "scratch/app").root) is None


async def test_what_setup_and_checks_make_is_never_work(project):
    project.init({"lock": "old", "code": "old"})
    calls = []

    async def setup(folder):
        calls.append(folder)
        put(folder / "env/tool", "x")
        put(folder / "lock", "set up")

    async with project.run(setup=setup) as run:
        async with run.task("A") as tree:
            shell(tree, "echo a > a; mkdir __pycache__; touch __pycache__/x.pyc")
            await tree.changes()
            async with tree.checkout() as checkout:
                check(checkout, "touch coverage.xml; echo checked > code")
            assert await changes(tree) == {"a": "added"}
            check(tree, "touch coverage.xml")  # and the run is killed in that check
        async with run.task("parked") as tree:
            shell(tree, "echo junk > .gitignore; touch junk")
        async with run.site.checkout() as tip:
            folder = tip.folder
            assert sorted(path.name for path in folder.iterdir()) == [".git", "code", "env", "lock"]
            assert (folder / "lock").read_text() == "set up"
        assert await run.do("A") == {"a": "added"}
    assert len(calls) == 1


async def test_the_experts_own_git_commands_do_no_harm(project):
    project.init({"old": "old"})
    async with project.run() as run:
        command = "git checkout -qb side; echo a > a; git add a; git commit -qm mine; git init -q lib; touch lib/x"
        assert await run.do("A", command=command + "; rm -r .git") == {"a": "added", "lib/x": "added"}
        await run.do("B", command='test -z "$(git status --porcelain)"; echo b > b')
    assert project.git("log", "--format=%s").splitlines() == ["Do B", "Do A", "By the user"]
    assert project.git("branch", "--format=%(refname:short)").split() == ["main"]


async def test_a_submodule_is_left_as_it_is(project, tmp_path):
    library = Project(tmp_path / "library").init({"x": "x"})
    project.init({})
    project.git("-c", "protocol.file.allow=always", "submodule", "-q", "add", str(library.root), "lib")
    project.commit({})
    async with project.run() as run, run.task("A") as tree:
        write(tree, {"lib/x": "y"})
        with pytest.raises(Mistake, match="submodule"):
            await finish(tree, "A")
        shell(tree, "rm -r lib; touch a")
        assert await finish(tree, "A") == {"a": "added"}
    assert project.status() == []


async def test_restore_snapshot_and_adopt(project):
    project.init({"kept": "old"})
    async with project.run() as run, run.task("A") as first, run.task("B") as second:
        write(first, {"kept": "new", "unwanted": "x", "wanted": "x"})
        await first.restore(["kept", "unwanted"])
        write(second, {"replaced": "x"})
        commit = await first.snapshot()
        await second.adopt(commit)
        assert await changes(first) == await changes(second) == {"wanted": "added"}
        assert project.git("rev-parse", f"{commit}^") == project.git("rev-parse", "HEAD")


async def test_clean_leaves_a_live_run_alone(project, monkeypatch):
    monkeypatch.setattr(leftovers, "_BRIEFLY", 0)
    project.init({})
    async with project.run() as run, run.task("A") as tree:
        with pytest.raises(UserError, match="run is using"):
            leftovers.remove_all(project.root)
        assert tree.folder.is_dir()
