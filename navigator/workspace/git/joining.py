"""Works out the merge of several branches, without moving any."""

from typing import NamedTuple

from navigator.workspace.git import commits, history, merge, objects
from navigator.workspace.git.repo import Repo


class Join(NamedTuple):
    parents: list[str]  # with only one, no merge is needed
    tree: str | None  # of the merge
    blocker: str | None = None  # the first commit that conflicts. It and those after it are left out
    conflicts: tuple[str, ...] = ()


Joins = dict[tuple[str | None, ...], Join]  # by the arguments of `join`


class Ancestors:
    """Where two branches have each merged the same others, no single ancestor holds all that they share."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._merged: dict[frozenset[str], str] = {}

    def base_of(self, one: str, other: str) -> str:
        """The commit that a merge of the two starts from."""
        return self._merge(self._repo.git.line("merge-base", "--all", one, other).split())

    def _merge(self, bases: list[str]) -> str:
        """As in git's own merge, conflict markers stay in it."""
        repo, key = self._repo, frozenset(bases)
        if key not in self._merged:
            so_far = bases[0]
            for other in bases[1:]:
                earlier = repo.git.attempt("merge-base", "--all", so_far, other).stdout.decode().split()
                tree, _ = merge.trees(repo, self._merge(earlier or [objects.empty_commit(repo.git)]), so_far, other)
                so_far = commits.make(repo, tree, [so_far, other], "The base of a merge")
            self._merged[key] = so_far
        return self._merged[key]


def join(repo: Repo, ours: str | None, *others: str) -> Join:
    """`ours` is None for a branch that does not exist yet."""
    so_far = ours or others[0]
    parents, tree, ancestors = [so_far], None, Ancestors(repo)
    for theirs in others:
        base = so_far if theirs == so_far else ancestors.base_of(so_far, theirs)
        if base == theirs:
            continue
        if base == so_far:
            so_far, parents = theirs, [theirs]
            continue
        merged, conflicts = merge.trees(repo, base, so_far, theirs)
        if not conflicts:
            so_far, tree = commits.make(repo, merged, [so_far, theirs], "A step of a merge"), merged
            parents.append(theirs)
        # An earlier branch may have had this work squashed into it, and then edited the same lines.
        elif theirs == others[0] or not any(history.is_merged(repo, theirs, one) for one in parents):
            return Join(parents, tree, theirs, tuple(conflicts))
    return Join(parents, tree)
