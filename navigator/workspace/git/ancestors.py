"""Finds the commit that a merge starts from."""

from navigator.workspace.git import merge, objects
from navigator.workspace.git.repo import Repo


class Ancestors:
    """Where two branches have each merged the same others, no single ancestor holds all that they share."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._merged: dict[frozenset[str], str] = {}

    def base_of(self, one: str, other: str) -> str:
        """The commit that a merge of the two starts from."""
        return self.merged(self._repo.git.line("merge-base", "--all", one, other).split())

    def merged(self, bases: list[str]) -> str:
        """One commit for these merge bases. As in git's own merge, conflict markers stay in it."""
        repo, key = self._repo, frozenset(bases)
        if key not in self._merged:
            so_far = bases[0]
            for other in bases[1:]:
                earlier = repo.git.attempt("merge-base", "--all", so_far, other).stdout.decode().split()
                tree, _ = merge.trees(repo, self.merged(earlier or [objects.empty_commit(repo.git)]), so_far, other)
                so_far = objects.fixed_commit(repo.git, tree, so_far, "The base of a merge", other)
            self._merged[key] = so_far
        return self._merged[key]
