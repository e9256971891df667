"""What the gates and the merge queue do with a task's work before it lands."""

import pytest

from navigator.workspace.folder import store
from navigator.workspace.worktree import by_products
from tests.navigator.workspace.project import Project, changes, check, finish, shell, write


def listing(folder):
    paths = (path for path in folder.rglob("*") if path.is_file() and path.name[0] != "." and ".git" not in path.parts)
    return {str(path.relative_to(folder)): path.read_text() for path in paths}


@pytest.mark.parametrize("first_lands", [True, False])
async def test_work_on_a_snapshot_keeps_the_other_tasks_changes_only_if_they_land(project, first_lands):
    project.init({})
    async with project.run() as run, run.task("A") as first, run.task("B") as second:
        write(first, {"a": "a", "both": "same"})
        write(second, {"b": "b", "both": "same"})
        ahead = await first.snapshot()
        assert await second.merges_cleanly(ahead) and not (second.folder / "a").exists()
        assert await second.catch_up(ahead) == []
        checked = await second.current()
        assert checked.base == ahead and set(listing(checked.folder)) == {"a", "b", "both"}
        assert not await second.commit("Too early")
        if first_lands:
            await finish(first, "A")
            assert await second.commit("Do B")
            assert project.git("rev-parse", "HEAD^{tree}").strip() == checked.tree
        else:
            await finish(second, "B")
    assert project.git("ls-files").split() == (["a", "b", "both"] if first_lands else ["b", "both"])
    assert (b"both" in await project.diff("B")) != first_lands


async def test_asking_about_a_conflict_changes_nothing(project):
    project.init({"text": "old\n"})
    async with project.run() as run, run.task("A") as first, run.task("B") as second:
        write(first, {"text": "A\n"})
        write(second, {"text": "B\n"})
        assert not await second.merges_cleanly(await first.snapshot()) and await second.merges_cleanly(None)
        assert listing(second.folder) == {"text": "B\n"}
        await finish(first, "A")
        assert await second.catch_up() == ["text"] and "\nA\n=======\nB\n" in await second.conflict_hunks("text")


@pytest.mark.parametrize(
    ("isolation", "in_git"),
    [("worktree", True), ("copy", True), ("copy", False), ("inplace", True), ("inplace", False)],
)
async def test_a_part_holds_only_the_chosen_changes(project, isolation, in_git):
    for path, text in {"code": "old", "gone": "old", "node_modules/x": "x", ".gitignore": "node_modules\n"}.items():
        project.put(path, text)
    if in_git:
        project.init({})
    project.put("mine", "mine")
    mine = {} if isolation == "worktree" else {"mine": "mine"}
    async with project.run(isolation) as run, run.task("A") as tree:
        write(tree, {"code": "new", "gone": None, "tests/t": "t", "image": b"\0"})
        before = await changes(tree)
        assert (await tree.versions("code"), await tree.versions("tests/t")) == ((b"old", b"new"), (None, b"t"))
        assert "+new" in await tree.patch() and "literal" not in await tree.patch()
        assert await tree.tree_id(["tests/t"]) != await tree.tree_id(before) == await tree.tree_id()
        async with tree.checkout(["tests/t"]) as part:
            assert listing(part.folder) == {"code": "old", "gone": "old", "tests/t": "t"} | mine
            assert project.read("code") == ("new" if isolation == "inplace" else "old")
            check(part, "echo spoilt | tee code litter")
        async with tree.checkout(before) as part:
            assert "litter" not in listing(part.folder)
        assert await changes(tree) == before and (tree.folder / "code").read_text() == "new"


@pytest.mark.parametrize("isolation", ["worktree", "copy", "inplace"])
async def test_a_check_sees_a_real_commit_on_the_branch_with_a_clean_status(project, isolation):
    project.init({".gitattributes": "*.bat text eol=crlf\n", "run.bat": "a\r\n", "old": "old"})
    project.git("tag", "base")
    async with project.run(isolation) as run, run.task("A") as tree:
        write(tree, {"new": "new", "old": None})
        await tree.changes()
        async with tree.checkout(command="check", message="Add new") as checkout:
            seen = Project(checkout.folder)
            assert (seen.status(), seen.git("branch", "--show-current")) == ([], "main\n")
            assert seen.git("log", "-1", "--format=%s", "--name-status").split() == [
                "Add",
                "new",
                "A",
                "new",
                "D",
                "old",
            ]
            assert "new" in seen.git("diff", "--name-only", "base...HEAD").split()


async def test_a_part_of_a_workspace_below_the_git_root_has_its_neighbours(project, monkeypatch):
    project.init({"app/code": "old", "shared": "x"})
    async with Project(project.root / "app").run("inplace") as run, run.task("A") as tree:
        async with tree.checkout([]) as part:
            assert listing(part.folder.parent) == {"app/code": "old", "shared": "x"}
        project.put("data", "x")
        monkeypatch.setattr(store, "MOST_FILES", 0)
        async with tree.checkout([], "check") as part:
            assert part is None
        async with tree.checkout(None, "check") as whole:
            assert whole.folder == project.root / "app"


async def test_no_check_sees_a_file_that_will_not_land(project):
    project.init({".gitignore": "out\nlib/\n"})
    async with project.run() as run:
        async with run.task("failed") as tree, tree.checkout() as checkout:
            check(checkout, "mkdir out; echo x > out/helper")
        async with run.task("A") as tree:
            assert listing(tree.folder) == {}
            shell(tree, "mkdir -p src/lib empty __pycache__; echo x | tee src/lib/x src/main __pycache__/x.pyc")
            write(tree, {"git~1/a": "a", "lib/on-purpose": "x"})
            assert set(await changes(tree)) == set(listing(tree.folder)) == {"src/main", "lib/on-purpose"}
            reasons = {path: why.reason for path, why in tree.left_out.items()}
            assert reasons == {"src/lib/": "ignored", "git~1/a": "refused"}
            assert not (tree.folder / "empty").exists()


async def test_by_products_of_commands_land_only_if_they_are_named(project, monkeypatch):
    monkeypatch.setattr(by_products, "HUGE_MEGABYTES", 1)
    project.init({})
    make = "mkdir -p env/lib; touch env/pyvenv.cfg env/lib/a.py main.c; echo K=1 > .env; truncate -s 2M dump"
    async with project.run() as run, run.task("A") as tree:
        shell(tree, f"{make}; printf '\\177ELF' | tee a.out > tool")
        assert {change.path for change in await tree.changes(["tool"])} == {"main.c", "tool"}
        assert set(tree.left_out) == {"env/", ".env", "dump", "a.out"}
        assert set(await finish(tree, "A")) == {"main.c", "tool"}
    assert project.state("A")[0].discarded == [".env", "a.out", "dump", "env"]


async def test_a_file_that_git_cannot_store_is_kept_aside_and_the_rest_is_saved(project):
    project.init({".gitattributes": "*.ps1 text working-tree-encoding=UTF-16\n"})
    async with project.run() as run, run.task("A") as tree:
        write(tree, {"a": "a", "deploy.ps1": "Write-Host\n", "z": "z"})
        assert set(await changes(tree)) == {"a", "z"}
        assert "BOM" in tree.left_out["deploy.ps1"].detail
    assert project.read(".rooroo/tasks/A/not-stored/deploy.ps1") == "Write-Host\n"


@pytest.mark.parametrize(
    ("command", "suspects"),
    [
        ("echo built > out", {"out"}),
        ("test out -nt main.c || printf '\\0' > out", {"out"}),  # as make does
        ("true", set()),
    ],
)
async def test_a_new_file_that_a_check_writes_again_may_be_its_output(project, command, suspects):
    project.init({"main.c": "old"})
    async with project.run() as run, run.task("A") as tree:
        shell(tree, f"echo new | tee main.c made; touch -t 201001010000 main.c made; {command}")
        shell(tree, "find . -name out | xargs touch -t 201101010000 made")
        async with tree.checkout() as checkout:
            check(checkout, command)
            assert tree.maybe_built() == [suspects]


async def test_with_a_makefile_any_new_file_from_a_command_may_be_output(project):
    project.init({"Makefile": "", "page.md": "old"})
    async with project.run() as run, run.task("A") as tree:
        shell(tree, "echo new | tee page.md page.html")
        write(tree, {"notes.md": "notes"})
        async with tree.checkout():
            assert tree.maybe_built() == [set(), {"page.html"}]
