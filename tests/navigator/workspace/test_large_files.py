"""Binary files in a change: what they cost, and their limit."""

import pytest

from navigator.workspace.edit_log import EditLog
from navigator.workspace.git import files, objects, patch, redaction
from navigator.workspace.git.files import PLAIN, Version
from navigator.workspace.git.repo import Repo
from tests.navigator.workspace.project import changes, shell


async def test_a_file_past_the_limit_is_taken_back_and_the_other_work_stays(project, monkeypatch):
    monkeypatch.setattr(files, "MOST_MEGABYTES", 1)
    project.init({"data.bin": "old"})
    async with project.run() as run, run.task("A") as tree:
        shell(tree, "head -c 1000001 /dev/zero > data.bin; touch kept")
        assert await changes(tree) == {"kept": "added"}
        assert tree.left_out["data.bin"].reason == "refused" and (tree.folder / "data.bin").read_text() == "old"


def test_an_edit_in_place_is_compared_once_however_often_its_patch_is_read(tmp_path, monkeypatch):
    compared, log = [], EditLog(tmp_path, "A")
    monkeypatch.setattr(patch, "render", lambda path, old, new: compared.append(new.data) or new.data)
    log.write({"a": (None, Version(PLAIN, b"1")), "b": (None, Version(PLAIN, b"2"))})
    assert log.patch() == log.patch() == b"12"
    log.write({"b": (Version(PLAIN, b"2"), Version(PLAIN, b"3"))})
    assert log.patch() == b"13" and compared == [b"1", b"2", b"3"]


def test_a_patch_only_names_a_file_past_the_limit(monkeypatch):
    monkeypatch.setattr(patch, "MOST_MEGABYTES", 1)
    shown = patch.render("a", Version(PLAIN, b"x"), Version(PLAIN, bytes(1_000_001)))
    assert shown == b"diff --git a/a b/a\nBinary files a/a and b/a differ\n"


def test_a_binary_patch_without_a_secret_is_made_once(project, monkeypatch):
    project.init({}).commit({"a.bin": "\0a", "b.bin": "\0b", "c": "text\n"})
    git = Repo.find(project.root).git
    base, tree = project.git("rev-parse", "HEAD^", "HEAD^{tree}").split()
    made = objects.edits_and_patch(git, base, tree, "")[1]
    monkeypatch.setattr(objects, "edits_and_patch", pytest.fail)
    assert redaction.masked_patch(git, base, tree, made, "") == made
    shown = files.without_binary_data(made)
    assert shown.count(b"\nBinary files differ\ndiff --git") == 2 and shown.endswith(b"+text\n")
