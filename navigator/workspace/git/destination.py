"""Where commits go: the checked-out branch, or a named one."""

from collections.abc import Mapping
from pathlib import Path

from experts.errors import UserError
from experts.text import quoted, some_of
from navigator.workspace.git import commits, files, history, joining, landing, objects
from navigator.workspace.git.objects import Edit
from navigator.workspace.git.repo import Head, Repo
from navigator.workspace.isolation import HEADS, CannotLand

# In a checkout's git folder, these name the branch that a detached HEAD will return to.
_RETURNS_TO = ("rebase-merge/head-name", "rebase-apply/head-name", "BISECT_START")


class CheckedOut:
    """The branch that the user had checked out when the run started."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._head = repo.head()

    def tip(self) -> Head:
        """If the user has switched branch, the last tip that we saw. `advance` then says why the task has to wait."""
        head = self._repo.head()
        if head.ref == self._head.ref:
            self._head = head
        return self._head

    def advance(self, head: Head, new: str, edits: Mapping[str, Edit]) -> bool:
        """Move from `head` to its child `new`. False if the tip has moved. Raises CannotLand."""
        return landing.fast_forward(self._repo, head, new, edits)


class NamedBranch:
    """Its first commit creates it. Until then, its tip is that of `start`."""

    def __init__(self, repo: Repo, name: str, start: str = "HEAD") -> None:
        self._repo, self._name, self._ref, self._start = repo, name, HEADS + name, start

    def tip(self) -> Head:
        resolve = self._repo.resolve
        return Head(self._ref, resolve(self._ref) or resolve(self._start) or resolve("HEAD"))

    def advance(self, head: Head, new: str, edits: Mapping[str, Edit]) -> bool:
        repo = self._repo
        if repo.head().ref == self._ref:  # the user's files must move with the branch
            return landing.fast_forward(repo, head, new, edits)
        if problem := _in_use(repo, self._name):
            raise CannotLand(problem)
        old = repo.resolve(self._ref)
        if old not in (None, head.commit):
            return False
        return landing.move_ref(repo, self._ref, old, new)

    def include(self, *refs: str, known: joining.Joins | None = None) -> None:
        """Merge other branches into this one, or start it from them. Raises CannotLand.

        Tasks that build on the same branches share `known`, so that only the first pays for each of them.
        """
        known = {} if known is None else known
        while True:
            tips = history.tips(self._repo, [self._ref, *refs])
            if gone := next((ref.removeprefix(HEADS) for ref in refs if ref not in tips), None):
                raise CannotLand(
                    f"It builds on the branch {gone}, which is gone. Check out a commit that has that work, "
                    f"run `git branch {quoted(gone)}`, then run again."
                )
            ours, names = tips.get(self._ref), {tips[ref]: ref.removeprefix(HEADS) for ref in refs}
            if (ours, *names) not in known:
                known[ours, *names] = joining.join(self._repo, ours, *names)
            join = known[ours, *names]
            new = self._commit_of(join, names)
            edits = objects.edits(self._repo.git, ours, new) if ours else {}
            if new == ours or self.advance(Head(self._ref, ours), new, edits):
                break
        if join.blocker:
            other = names[join.blocker]
            raise CannotLand(
                f"It builds on the branch {other}, which conflicts with {self._name} in {some_of(join.conflicts)}. "
                f"Run `git switch {quoted(self._name)} && git merge {quoted(other)}`, resolve that, then run again."
            )

    def _commit_of(self, join: joining.Join, names: Mapping[str, str]) -> str:
        if join.tree is None:
            return join.parents[0]
        merged = some_of((names[parent] for parent in join.parents[1:]), 3)
        return commits.make_signed(self._repo, join.tree, join.parents, f"Merge {merged} into {self._name}")


AnyBranch = CheckedOut | NamedBranch


def require_usable(repo: Repo, name: str) -> None:
    """Raise UserError if no work could land on this branch."""
    if name == "HEAD" or name.startswith(("-", "refs/")) or not repo.git.succeeds("check-ref-format", HEADS + name):
        raise UserError(f"{name!r} cannot be a branch's name. Give one such as night or rooroo/{{id}}.")
    if repo.git.succeeds("symbolic-ref", "--quiet", HEADS + name):
        raise UserError(f"{name} is only another name for a branch. Give that branch's own name.")
    for other in repo.git.line("for-each-ref", "--format=%(refname:lstrip=2)", HEADS).split("\n"):
        if other.startswith(f"{name}/") or name.startswith(f"{other}/"):
            raise UserError(f"git cannot have a branch {name} beside the branch {other}. Give another name.")
    if repo.head().ref != HEADS + name and (problem := _in_use(repo, name)):
        raise UserError(problem)


def _in_use(repo: Repo, name: str) -> str | None:
    """Why moving only the ref would harm one of the user's checkouts. `git worktree list` would miss a rebase."""
    git_dirs = list(repo.common_dir.glob("worktrees/*"))
    git_dirs += [] if repo.enabled("core.bare", False) else [repo.common_dir]
    for git_dir in git_dirs:
        used = [repo.git.using(GIT_DIR=git_dir).attempt("symbolic-ref", "--quiet", "HEAD").stdout]
        used += [found.data for file in _RETURNS_TO if (found := files.read(git_dir, file))]
        # Some file systems take Main for main.
        if name.casefold() in (ref.decode(errors="replace").strip().removeprefix(HEADS).casefold() for ref in used):
            link = files.read(git_dir, "gitdir")
            folder = (Path(link.data.decode(errors="replace")) if link else git_dir).parent
            return f"The branch {name} is in use in {folder}. Switch to another branch there, then run again."
    return None
