"""A branch that builds on many others."""

import pytest

from navigator.engine.bases import Bases
from navigator.store.queue.entry import Entry
from navigator.store.task import Task
from navigator.workspace.git.destination import NamedBranch
from navigator.workspace.git.history import was_squashed
from navigator.workspace.git.repo import Git, Repo
from navigator.workspace.isolation import Branch, CannotLand, Work

MAIN = "refs/heads/main"


def branch(name):
    return Branch(name=name, pattern="{id}", start=MAIN)


def landed(project, name, files=None, on="main"):
    project.git("switch", "-qc", name, on)
    project.commit(files or {f"{name}.txt": name})
    work = Work(isolation="worktree", branch=branch(name), commit=project.git("rev-parse", "HEAD").strip(), landed=True)
    project.git("switch", "-q", "main")
    return Task(entry=Entry(task_id=name, goal="Go."), role="rooroo-developer", work=work)


def files_on(project, name):
    return project.git("ls-tree", "--name-only", name).replace(".txt", "").split()


@pytest.fixture
def repo(project):
    return Repo.find(project.init({"base.txt": "x"}).root)


def test_git_runs_a_few_times_for_each_dependency_and_only_for_the_first_task(project, repo, monkeypatch):
    needed, calls, attempt = [landed(project, f"d{n}") for n in range(9)], [], Git.attempt
    monkeypatch.setattr(Git, "attempt", lambda *given, **named: calls.append(given) or attempt(*given, **named))

    def count(name, tasks, bases, known):
        calls.clear()
        NamedBranch(repo, name).include(*bases.of(branch(name), tasks), known=known)
        assert files_on(project, name) == ["base", *(task.id for task in tasks)]
        return len(calls)

    narrow, wide = (Bases(repo, MAIN), {}), (Bases(repo, MAIN), {})
    assert count("wide", needed, *wide) <= 4 * count("narrow", needed[:3], *narrow)  # 8 merges, and 2
    assert count("wide2", needed, *wide) == count("narrow2", needed[:3], *narrow)


def test_work_that_another_branch_holds_needs_no_branch_of_its_own(project, repo):
    early, merged, other = landed(project, "early"), landed(project, "merged"), landed(project, "other")
    late, bases = landed(project, "late", on="early"), Bases(repo, MAIN)
    assert bases.of(branch("new"), [merged]) == ["refs/heads/merged"]
    project.git("merge", "-q", "merged")
    project.git("branch", "-D", "early", "merged")
    assert bases.of(branch("new"), [merged]) == []
    assert bases.of(branch("new"), [other, late, merged, early]) == ["refs/heads/other", "refs/heads/late", MAIN]


def test_the_branches_before_a_conflict_stay_merged(project, repo):
    for name, files in (("a", None), ("b", None), ("c", None), ("d", {"b.txt": "mine"}), ("e", None)):
        landed(project, name, files)
    with pytest.raises(CannotLand, match="git switch new && git merge d"):
        NamedBranch(repo, "new").include(*(f"refs/heads/{name}" for name in "abcde"))
    assert files_on(project, "new") == ["a", "b", "base", "c"]


def test_work_that_was_squashed_into_another_branch_and_edited_there_is_no_conflict(project, repo):
    first, early, late = landed(project, "first"), landed(project, "early"), landed(project, "late")
    project.git("switch", "-q", "late")
    project.commit({"early.txt": "early"})
    project.commit({"early.txt": "edited"})
    project.git("switch", "-q", "main")
    NamedBranch(repo, "new").include(*Bases(repo, MAIN).of(branch("new"), [first, late, early]))
    assert project.git("show", "new:early.txt") == "edited"


def test_branches_that_have_each_merged_the_same_work_keep_their_changes_to_it(project, repo):
    landed(project, "a"), landed(project, "b")
    for name, removed in (("left", "a.txt"), ("right", "b.txt")):
        NamedBranch(repo, name).include("refs/heads/a", "refs/heads/b")
        project.git("switch", "-q", name)
        project.git("rm", "-q", removed)
        project.commit({f"{name}.txt": name})
    project.git("switch", "-q", "main")
    NamedBranch(repo, "new").include("refs/heads/left", "refs/heads/right")
    assert files_on(project, "new") == ["base", "left", "right"]


@pytest.mark.parametrize("removed", ["a.txt", "b.txt"])
def test_a_squash_must_hold_the_changes_to_all_the_work_that_both_have_merged(project, repo, removed):
    landed(project, "a"), landed(project, "b")
    for name in ("left", "right"):
        NamedBranch(repo, name).include("refs/heads/a", "refs/heads/b")
    project.git("switch", "-q", "left")
    project.git("rm", "-q", removed)
    project.commit({"new.txt": "new"})
    project.git("switch", "-q", "right")
    project.commit({"new.txt": "new"})
    assert not was_squashed(repo, repo.resolve("left"), "right")
    project.git("rm", "-q", removed)
    project.git("commit", "-qm", "The rest")
    assert was_squashed(repo, repo.resolve("left"), "right")
