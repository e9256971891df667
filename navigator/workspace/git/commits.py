"""Makes a task's commit, and finds it again in the history."""

import time

from experts.errors import UserError
from navigator.workspace.git import history, objects
from navigator.workspace.git.repo import Repo
from navigator.workspace.isolation import CannotLand, Work
from navigator.workspace.message import IDENTITY_TRAILER, TASK_TRAILER


def make(repo: Repo, tree: str, parents: list[str], message: str) -> str:
    now = f"{int(time.time())} {time.strftime('%z')}"
    people = [f"{role} {who} {now}" for role, who in repo.people.items()]
    return objects.write_commit(repo.git, tree, parents, people, _as_text(message))


def make_signed(repo: Repo, tree: str, parents: list[str], message: str) -> str:
    """A commit for the user's branch, signed if their config asks for that."""
    if not repo.enabled("commit.gpgsign", False):
        return make(repo, tree, parents, message)
    options = [word for parent in parents for word in ("-p", parent)]
    try:
        return repo.git_with_identity.line("commit-tree", "--gpg-sign", *options, tree, feed=_as_text(message))
    except UserError as error:
        raise CannotLand(
            f"commit.gpgsign is set, but signing failed: {error}. rooroo cannot ask for a passphrase, so unlock "
            "the key in gpg-agent or ssh-agent, or run `git config commit.gpgsign false`. Then run again."
        ) from error


def trailers(task_id: str, work: Work) -> dict[str, str]:
    assert work.identity
    return {TASK_TRAILER: task_id, IDENTITY_TRAILER: work.identity}


def find(repo: Repo, task_id: str, work: Work, patch: bytes, tip: str) -> str | None:
    """The task's commit in the history of `tip`: the recorded one, or its copy after the user's rebase.

    Other workspaces may use the same task id. So a copy must carry the work's identity, or else carry no identity and
    make the same change as `patch`.
    """
    if work.commit and repo.contains(work.commit, tip):
        return work.commit
    for commit, identities in _with_task_id(repo, task_id, work.base, tip).items():
        if work.identity in identities:
            return commit
        if identities or not (work.commit and patch):
            continue
        theirs = repo.git.attempt("diff-tree", *objects.PATCH_OPTIONS, "--root", f"--relative={repo.prefix}", commit)
        if _patch_id(repo, theirs.stdout) == _patch_id(repo, patch):
            return commit
    return None


def is_in(repo: Repo, task_id: str, work: Work, ref: str) -> bool:
    """Whether the task's commit is in the history of `ref`: itself, rebased or squashed."""
    if not work.commit:
        return False
    if find(repo, task_id, work, b"", ref):
        return True
    ends = [work.commit]
    if work.branch and work.branch.ref != ref and repo.contains(work.commit, work.branch.ref):
        ends += filter(None, [repo.resolve(work.branch.ref)])  # later work there may have changed the same lines
    return any(history.was_squashed(repo, end, ref) for end in ends)


def parent_of(repo: Repo, commit: str) -> str:
    """The first parent, or the empty tree. Read from the commit, since a shallow clone hides parents."""
    header = repo.git.read(f"{commit}^{{commit}}").data.decode(errors="replace").partition("\n\n")[0]
    parents = [line.removeprefix("parent ") for line in header.split("\n") if line.startswith("parent ")]
    return parents[0] if parents else objects.empty_tree(repo.git)


def _with_task_id(repo: Repo, task_id: str, since: str | None, tip: str) -> dict[str, list[str]]:
    """The commits that name this task id, newest first, each with the identities that it carries."""
    line = f"{TASK_TRAILER}: {task_id}"
    found = history.messages(repo, tip, [since] if since else [], "-F", f"--grep={line}")
    return {
        commit: history.identities(message)
        for commit, message in found.items()
        if line in map(str.strip, message.split("\n"))
    }


def _patch_id(repo: Repo, patch: bytes) -> str:
    return repo.git.line("patch-id", "--stable", feed=patch).partition(" ")[0]


def _as_text(message: str) -> bytes:
    return message.replace("\0", "").strip().encode(errors="replace") + b"\n"
