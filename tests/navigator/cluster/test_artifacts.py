"""Which files are sent beside the code, and which of a worker's changes are let into the workspace."""

import pytest

from experts.permissions.access import Access
from experts.permissions.path_guard import PathGuard
from experts.roles.role import Role
from navigator.cluster import artifacts
from navigator.workspace.git.files import LINK, PLAIN, Version


@pytest.fixture
def guard(project):
    def for_role(**abilities):
        role = Role(slug="r", name="R", prompt="", groups=("read", "edit"), **abilities)
        return PathGuard(
            Access(role=role, folder=project.base / "tree", home=project.root, task_id="me", plan_id="plan")
        )

    return for_role


def plain(text):
    return Version(PLAIN, text.encode())


def test_only_the_tasks_own_files_the_bank_and_what_is_linked_are_sent(project, guard):
    sent = [".rooroo/tasks/me/notes.md", ".rooroo/plans/plan/a.md", "memory-bank/re/b.md"]
    sent += [".rooroo/tasks/an other/report.md", ".rooroo/plans/v1.2_plan_overview.md"]
    kept = [".rooroo/tasks/me/state.json", ".rooroo/tasks/me/.env", ".rooroo/tasks/third/c.md", ".rooroo/config.toml"]
    for path in [*sent, *kept, "../outside.md"]:
        project.write(path)
    (project.root / "memory-bank/link.md").symlink_to(project.base / "outside.md")

    links = "- .rooroo/plans/v1.2_plan_overview.md\nFiles: .rooroo/tasks/an other/report.md, .rooroo/tasks/../"

    assert sorted(artifacts.gather(guard(), links)) == sorted(sent)


def test_a_worker_changes_only_what_the_task_may(project, guard):
    project.write(".rooroo/tasks/me/gone.md")
    before = {".rooroo/tasks/me/gone.md": plain("x")}
    forbidden = [".rooroo/tasks/me/state.json", ".rooroo/tasks/other/a.md", ".rooroo/config.toml", ".rooignore"]
    forbidden += ["memory-bank/progress.md", "code.py", ".rooroo/tasks/me/../../../../outside"]
    after = dict.fromkeys([".rooroo/tasks/me/out/a.md", *forbidden], plain("new"))
    after[".rooroo/tasks/me/link"] = Version(LINK, b"../../config.toml")

    refused = artifacts.apply_changes(guard(), before, after)

    assert sorted(refused) == sorted([*forbidden, ".rooroo/tasks/me/link"])
    assert project.files() == {project.root / ".rooroo/tasks/me/out/a.md": b"new"}


def test_a_memory_update_keeps_what_was_added_to_the_bank_meanwhile(project, guard):
    name = "memory-bank/progress.md"
    project.write(name, "old\nby the navigator\n")
    change = {name: plain("old\n")}, {name: plain("old\nby the worker\n")}

    for _ in range(2):  # as after a crash
        assert artifacts.apply_changes(guard(updates_memory=True), *change) == []
        assert project.read(name) == "old\nby the navigator\nby the worker\n"
    shrinking = {name: plain(project.read(name))}, {name: plain("shorter\n")}
    assert artifacts.apply_changes(guard(updates_memory=True), *shrinking) == [name]
