"""Questions about a branch's history: whose commits it holds, and whether they have been merged or squashed."""

import re
from collections.abc import Iterable

from navigator.workspace.git import merge
from navigator.workspace.git.ancestors import Ancestors
from navigator.workspace.git.repo import Repo, split
from navigator.workspace.isolation import HEADS
from navigator.workspace.message import IDENTITY_TRAILER

REMOTES = "refs/remotes/"
# The body of the empty commit that closes a pull request's issues.
CLOSING_NOTE = "A pull request's description closes issues only if its base is the default branch."
# The body of a merge commit that must not be pushed without the commit after it.
UNRESOLVED_NOTE = "Files that conflict are taken from the base. The next commit brings this branch's changes back."
_MOST_CANDIDATES = 20


def messages(repo: Repo, tip: str, outside: Iterable[str], *options: str) -> dict[str, str]:
    """The commits of `tip` that none of `outside` has, newest first, each with its message."""
    span = "".join([f"{tip}\n", *(f"^{ref}\n" for ref in outside)]).encode(errors="surrogateescape")
    listing = repo.git.run(
        "log", "-z", "--format=%H %B", "--no-show-signature", "--ignore-missing", *options, "--stdin", feed=span
    )
    return {commit: message for commit, _, message in (item.partition(" ") for item in split(listing))}


def tips(repo: Repo, refs: Iterable[str]) -> dict[str, str]:
    """The commit of each of these refs that exists."""
    names = list(refs)
    asked = "".join(f"{ref}^{{commit}}\n" for ref in names).encode(errors="surrogateescape")
    found = repo.git.line("cat-file", "--batch-check=%(objectname)", feed=asked).split("\n")
    return {ref: commit for ref, commit in zip(names, found, strict=True) if " " not in commit}  # "NAME missing"


def parents(repo: Repo, ends: Iterable[str], outside: str) -> dict[str, list[str]]:
    """The commits in the history of `ends` that `outside` lacks, each with its parents."""
    span = "".join(f"{line}\n" for line in [*ends, f"^{outside}"]).encode(errors="surrogateescape")
    listing = repo.git.line("rev-list", "--parents", "--ignore-missing", "--stdin", feed=span)
    return {commit: others for commit, *others in map(str.split, listing.splitlines())}


def is_unresolved_merge(repo: Repo, commit: str) -> bool:
    is_named = any(UNRESOLVED_NOTE in message for message in messages(repo, commit, [], "-1").values())
    return is_named and repo.resolve(f"{commit}^2") is not None


def identities(text: str) -> list[str]:
    """The work that a commit message or a description names. `git merge --squash` indents the messages it joins."""
    return re.findall(rf"(?m)^[ \t]*{IDENTITY_TRAILER}: (\w+)\r?$", text)


def is_merged(repo: Repo, commit: str, tip: str) -> bool:
    """Whether `tip` has everything up to `commit`: merged, rebased or squashed."""
    own = [text for text in messages(repo, commit, [tip], "--no-merges").values() if CLOSING_NOTE not in text]
    if not own:
        return repo.contains(commit, tip)
    named = set(identities("\n".join(messages(repo, tip, [commit], f"--grep={IDENTITY_TRAILER}: ").values())))
    return all(named.intersection(identities(text)) for text in own) or was_squashed(repo, commit, tip)


def was_squashed(repo: Repo, commit: str, tip: str) -> bool:
    """Whether `tip` got the changes up to `commit` under some other message. It may have edited them since."""
    git = repo.git
    bases = git.attempt("merge-base", "--all", "--end-of-options", commit, tip).stdout.decode().split()
    if not bases:
        return False
    base = Ancestors(repo).merged(bases)
    ours, theirs = (
        set(split(git.run("diff-tree", "-r", "-z", "--name-only", base, end, "--"))) for end in (commit, tip)
    )
    if not ours or not ours <= theirs:
        return False
    paths = [f":(top,literal){path}" for path in sorted(ours)[:100]]
    touching = git.line("rev-list", "--reverse", "--first-parent", f"{base}..{tip}", "--", *paths).split()
    return any(merge.trees(repo, base, one, commit) == (repo.tree_of(one), []) for one in touching[:_MOST_CANDIDATES])


def push_remote(repo: Repo) -> str:
    remotes = repo.git.line("remote").split()
    return repo.config.get("remote.pushdefault") or (remotes[0] if len(remotes) == 1 else "origin")


def remote_copy(repo: Repo, ref: str, remote: str) -> str | None:
    """The remote's branch of the same name as last seen, as a ref."""
    copy = f"{REMOTES}{remote}/{ref.removeprefix(HEADS)}"
    return copy if repo.resolve(copy) else None


def is_trunk(repo: Repo, name: str, remote: str) -> bool:
    default = repo.git.attempt("symbolic-ref", "--quiet", f"{REMOTES}{remote}/HEAD").stdout.decode(errors="replace")
    return name in ("main", "master", default.strip().removeprefix(f"{REMOTES}{remote}/"))
