"""git's batch commands, and the trees and commits that are written through them."""

import os
import random
import time

import pytest

from experts.errors import RunError, UserError
from navigator.workspace.git import batch, commits, objects
from navigator.workspace.git.files import Version
from navigator.workspace.git.repo import Repo

PATHS = ["a", "a/b", "a/b/c", "a.b", "a0", "a-", "a/b.c", "é\n\udcff", "z/y/x"]


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_an_edited_tree_is_the_one_that_gits_index_gives(project, object_format):
    project.git("init", "-q", f"--object-format={object_format}")
    git, chance = Repo.find(project.root).git, random.Random(1)
    blobs = [objects.store(git, Version(mode, mode.encode())) for mode in ("100644", "100755", "120000")]
    tree = git.line("write-tree")
    for _ in range(25):
        edits = {path: chance.choice([None, *blobs]) for path in chance.sample(PATHS, 3)}
        edits = {path: blob for path, blob in edits.items() if not (blob and objects.below(path, edits))}
        objects.put(git, edits, tree)
        tree = objects.tree_with(git, tree, edits)
        assert tree == git.line("write-tree")


def test_a_tree_can_be_edited_though_git_would_warn_of_it(project):
    """From 2.40 on, hash-object refuses such a tree."""
    (project.init().root / ".mailmap").symlink_to("docs/mailmap")
    project.commit({"a": "a"})
    tree = objects.tree_with(Repo.find(project.root).git, "HEAD", {"a": None})
    assert project.git("ls-tree", "--name-only", tree).split() == [".mailmap"]


def test_a_commit_is_the_one_that_git_makes(project):
    project.init({"a": "a"}).git("config", "user.name", " Zoë <O'Neil>. ")
    repo = Repo.find(project.root)
    head = repo.head()
    ours = commits.make(repo, head.tree, [head.commit], "Sübject\0\n\nBody\n\n")
    date = project.git("log", "-1", "--date=raw", "--format=%ad", ours).strip()
    git = repo.git_with_identity.using(GIT_AUTHOR_DATE=date, GIT_COMMITTER_DATE=date)
    assert ours == git.line("commit-tree", "-p", head.commit, head.tree, feed="Sübject\n\nBody\n".encode())


def test_the_head_follows_what_the_user_does(project):
    project.init({"a": "a"})
    repo = Repo.find(project.root)
    for command in (
        "commit --allow-empty -m Two",
        "gc -q",
        "switch -c other",
        "reset --hard HEAD^",
        "switch --detach main",
        "symbolic-ref refs/heads/alias refs/heads/other",
        "symbolic-ref HEAD refs/heads/alias",
        "switch main",
    ):
        project.git(*command.split())
        head = repo.head()
        wanted = project.git("rev-parse", "HEAD", "HEAD^{tree}", "--symbolic-full-name", "HEAD").split()
        assert [head.commit, head.tree, head.ref] == wanted


def test_a_batch_command_says_why_it_failed_and_starts_again(project):
    project.init({"a": "a"})
    git = Repo.find(project.root).git
    with pytest.raises(UserError, match="hash-object failed"):
        objects.write_commit(git, "no tree", [], [], b"")
    assert git.find(objects.empty_commit(git)) and git.find("HEAD:no such file") is None


def test_a_batch_command_is_replaced_after_many_requests(project, monkeypatch):
    monkeypatch.setattr(batch, "MOST_REQUESTS", 2)
    git, processes = Repo.find(project.init({"a": "a"}).root).git, set()
    for _ in range(5):
        assert git.read("HEAD:a").data == b"a"
        processes.update(one._process for one in git._batches.values())
    assert len(processes) >= 3 and sum(process.poll() is None for process in processes) <= 1


def test_a_batch_command_ends_by_itself(project, monkeypatch):
    monkeypatch.setattr(batch, "LIFETIME", 0)
    repo = Repo.find(project.init({"a": "a"}).root)
    assert repo.git.read("HEAD:a").data == b"a"
    (process,) = (one._process for one in repo.git._batches.values())
    while process.returncode is None:
        time.sleep(0.01)
    assert repo.git.read("HEAD:a").data == b"a"


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs /dev/full")
def test_a_full_disk_stops_the_run_in_any_language(project, monkeypatch):
    monkeypatch.setenv("LC_ALL", "C.UTF-8")
    monkeypatch.setenv("LANGUAGE", "de")
    git = Repo.find(project.init({"a": "a"}).root).git
    with pytest.raises(RunError):
        git.run("archive", "--output=/dev/full", "HEAD")
