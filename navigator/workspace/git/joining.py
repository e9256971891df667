"""Works out the merge of several branches, without moving any."""

from typing import NamedTuple

from navigator.workspace.git import commits, history, merge
from navigator.workspace.git.ancestors import Ancestors
from navigator.workspace.git.repo import Repo


class Join(NamedTuple):
    parents: list[str]  # with only one, no merge is needed
    tree: str | None  # of the merge
    blocker: str | None = None  # the first commit that conflicts. It and those after it are left out
    conflicts: tuple[str, ...] = ()


Joins = dict[tuple[str | None, ...], Join]  # by the arguments of `join`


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
