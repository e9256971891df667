import pytest

from experts.errors import Mistake, UserError
from tests.experts.bench import role


@pytest.mark.parametrize(
    "path",
    [
        *("../out", "a/../../out", "~/x", "up/out", "a\0b", ".git/config", "lib/.GIT/hooks/x", "to-env"),
        *(".env", "api/.env.local", ".ENV", ".envrc", "private", "private/a", "PRIVATE/a", "to-private/a", "b/k.pem"),
    ],
)
def test_off_limits(bench, path):
    bench.put(".rooignore", "\ufeff# mine\r\nprivate/\r\n!\r\n*.pem\r\n")
    bench.put("private/a")
    for link, target in {"up": "..", "to-env": ".env", "to-private": "private"}.items():
        (bench.root / link).symlink_to(target)
    for admit in (bench.guard.readable, bench.guard.writable):
        with pytest.raises(Mistake):
            admit(path)


@pytest.mark.parametrize(
    "path",
    [
        *(".rooignore", ".RooIgnore", ".rooroo", ".rooroo/config.toml", ".ROOROO/queue.jsonl", ".rooroo/tasks/U/a.md"),
        *(".rooroo/tasks/T/state.json", ".rooroo/tasks/T/Context.md", ".rooroo/tasks/T/work.patch/x"),
        ".rooroo/tasks/T/pull_request.json",
        *(".rooroo/tasks/T/.hidden", ".rooroo/tasks/TT/a.md", ".rooroo/plans/P/handoff-1.md", ".rooroo/plans/T/a.md"),
        *("memory-bank", "memory-bank/progress.md", "Memory-Bank/new.md", "tests/a.py", "Tests/a.py", "to-state"),
    ],
)
def test_readable_but_not_writable(bench, path):
    bench.grant(plan_id="P", protect=["tests/**"])
    (bench.root / "to-state").symlink_to(".rooroo/tasks/T/state.json")
    assert bench.guard.readable(path).is_relative_to(bench.root)
    with pytest.raises(Mistake, match="Cannot change"):
        bench.guard.writable(path)


@pytest.mark.parametrize("path", ["a.py", "./src//a.py", ".env.example", ".gitignore", "..a", ".environment.yml"])
def test_ordinary_paths_relative_or_absolute(bench, path):
    assert bench.guard.writable(path) == bench.guard.writable(f"{bench.root}/{path}") == bench.root / path


def test_an_invented_absolute_path_is_shown_its_relative_form(bench):
    bench.put("src/app.py")
    with pytest.raises(Mistake, match=r"such as src/app\.py\."):
        bench.guard.readable("/home/user/project/src/app.py")


def test_in_a_worktree_state_and_memory_are_the_main_workspaces(bench, tmp_path):
    tree = tmp_path / "tree"
    tree.mkdir()
    bench.grant(folder=tree)
    assert bench.guard.writable("a.py") == bench.guard.writable(str(bench.root / "a.py")) == tree / "a.py"
    assert bench.guard.writable(f"{tree}/.rooroo/tasks/T/a.md") == bench.root / ".rooroo/tasks/T/a.md"
    assert bench.guard.readable("memory-bank/progress.md") == bench.root / "memory-bank/progress.md"
    (tree / "back").symlink_to(bench.root)
    with pytest.raises(Mistake, match="symlink"):
        bench.guard.writable("back/a.py")


def test_a_reader_writes_only_artifacts_even_if_they_are_ignored(bench):
    bench.put(".rooignore", ".rooroo/\n")
    bench.grant(role=role("analyzer", ("read",)), others=[role("writer", writes=(r"\.md$",)), role("coder")])
    for path in (".rooroo/tasks/T/report.md", ".rooroo/tasks/T/data/state.json", ".rooroo/plans/T/plan.md"):
        assert bench.guard.writable(path) == bench.root / path
    with pytest.raises(Mistake, match=r"/T/\. coder may: .*next_role"):
        bench.guard.writable("a.py")


def test_a_symlink_does_not_widen_a_roles_patterns(bench):
    bench.grant(role=role(writes=(r"\.md$",)))
    (bench.root / "alias.md").symlink_to("a.py")
    assert bench.guard.writable("docs/a.md")
    with pytest.raises(Mistake, match=r"a\.py"):
        bench.guard.writable("alias.md")


def test_an_owned_folder_is_its_owners_alone(bench):
    owner = role("re", ("read",), owns=("memory-bank/re/",))
    bench.grant(others=[owner])
    with pytest.raises(Mistake, match="belongs to re"):
        bench.guard.writable("memory-bank/RE/requirements.md")
    bench.grant(role=owner, others=[role()])
    assert bench.guard.writable("memory-bank/re/requirements.md")


def test_a_memory_update_loses_no_history(bench):
    log = bench.put("memory-bank/decisionLog.md", "# Log\r\n* one\r\n")
    bench.put("memory-bank/activeContext.md", "old\n")
    bench.grant(role=role(updates_memory=True))
    bench.call("write_file", path="memory-bank/activeContext.md", content="new\n")
    bench.call("edit_file", path="memory-bank/decisionLog.md", old="* one", new="* zero\n* one")
    with pytest.raises(Mistake, match="only grows"):
        bench.call("write_file", path="memory-bank/decisionLog.md", content="# Log\n* zero\n* two\n* three\n")
    with pytest.raises(Mistake, match="only grows"):
        bench.call("edit_file", path="memory-bank/decisionLog.md", old="one", new="other")
    with pytest.raises(Mistake, match="Cannot delete"):
        bench.call("delete_file", path="memory-bank/activeContext.md")
    assert log.read_bytes() == b"# Log\r\n* zero\r\n* one\r\n"


@pytest.mark.parametrize("path", ["n" * 300, "new/" + "é" * 130, "a/" * 2040 + "b", "loop", "loop/a", "chain0"])
def test_a_path_that_the_system_cannot_look_up_is_a_mistake(bench, path):
    (bench.root / "loop").symlink_to("loop")
    for number in range(1100):
        (bench.root / f"chain{number}").symlink_to(f"chain{number + 1}")
    for admit in (bench.guard.readable, bench.guard.writable):
        with pytest.raises(Mistake):
            admit(path)
    assert bench.guard.writable("loop", follow=False).name == "loop"


def test_ignore_rules_that_cannot_be_read_are_not_taken_for_none(bench):
    bench.put(".rooignore", b"private/\n" + "list.csv\r\n".encode("utf-16-le"))
    with pytest.raises(UserError, match="UTF-8"):
        bench.guard.readable("private/a")
