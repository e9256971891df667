"""Merging a task's tree onto a tip. Put another git first on PATH to test that version."""

import pytest

from navigator.workspace.git import files, merge, objects
from navigator.workspace.git.repo import Repo
from tests.navigator.workspace.project import check

LINES = "".join(f"line {n}\n" for n in range(12))


def merged(project, on_tip, in_task):
    """The merged tree's files and its conflicts, after each side has run a shell command on the same base."""
    project.init({"text": LINES, "image": b"\0base", "log": "one\n", ".gitattributes": "log merge=union\n"})
    project.folder, base, sides = project.root, project.git("rev-parse", "HEAD").strip(), []
    for command in (in_task, on_tip):
        project.git("reset", "-q", "--hard", base)
        check(project, command)
        project.commit({})
        sides.append(project.git("rev-parse", "HEAD").strip())
    repo = Repo.find(project.root)
    tree, conflicts = merge.trees(repo, base, sides[1], project.git("rev-parse", f"{sides[0]}^{{tree}}").strip())
    assert project.status() == []
    blobs = {path: edit.new for path, edit in objects.edits(repo.git, repo.git.line("mktree"), tree).items()}
    versions = objects.load(repo.git, blobs.values())
    return {path: versions[blob] for path, blob in blobs.items()}, conflicts


@pytest.mark.parametrize("sides", [("mv text moved", "echo end >> text"), ("echo end >> text", "mv text moved")])
def test_a_rename_beside_an_edit_merges(project, sides):
    found, conflicts = merged(project, *sides)
    assert conflicts == [] and "text" not in found and found["moved"].data == f"{LINES}end\n".encode()


def test_a_union_attribute_is_honoured(project):
    found, conflicts = merged(project, "echo tip >> log", "echo task >> log")
    assert conflicts == [] and found["log"].data == b"one\ntip\ntask\n"


def test_a_merge_driver_does_not_run(project, tmp_path):
    (tmp_path / "home/.gitconfig").write_text(f"[merge \"own\"]\ndriver = touch '{tmp_path}/ran'\n")
    attribute = "echo 'text merge=own' > .gitattributes"
    found, conflicts = merged(project, f"{attribute}; echo tip >> text", "echo task >> text")
    assert conflicts == ["text"] and not (tmp_path / "ran").exists()
    assert files.conflict_hunks(found["text"]) == b"<<<<<<< branch tip\ntip\n=======\ntask\n>>>>>>> this task"


@pytest.mark.parametrize(
    ("on_tip", "in_task", "marked", "kept"),
    [
        ("echo tip > new", "echo task > new", ["new"], {}),
        ("rm text", "echo task >> text", ["text"], {}),
        ("echo tip >> text", "rm text", ["text"], {}),
        ("mv text one", "mv text two", ["one", "two"], {}),
        ("mv text moved; echo tip >> moved", "echo task >> text", ["moved"], {}),
        ("printf '\\0a' > image", "printf '\\0b' > image", ["image.conflict"], {"image": b"\0a", "image.task": b"\0b"}),
        ("rm image", "printf '\\0b' > image", ["image.conflict"], {"image.task": b"\0b"}),
        ("ln -s a new", "printf b > new", ["new.conflict"], {"new": b"a", "new.task": b"b"}),
        ("printf a > x", "mkdir x; printf b > x/y", ["x.conflict"], {"x.tip": b"a", "x/y": b"b"}),
        ("mkdir x; printf a > x/y", "printf b > x", ["x.conflict"], {"x/y": b"a", "x.task": b"b"}),
    ],
)
def test_every_conflict_is_marked_and_keeps_both_sides(project, on_tip, in_task, marked, kept):
    found, conflicts = merged(project, on_tip, in_task)
    assert conflicts and sorted(path for path, version in found.items() if files.has_markers(version)) == marked
    assert {path: found[path].data for path in kept} == kept and not any("~" in path for path in found)
